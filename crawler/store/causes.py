"""Why a URL was not fetched, as a code. Queries ask for the code; the words in `reason` are for people."""

from enum import StrEnum


class Cause(StrEnum):
    """The values of the column `cause`, which a URL has while its status is `blocked`. They are stored."""

    ROBOTS = "robots"
    MACHINERY = "machinery"
    LOGOUT = "logout"  # it would end a session that is in use
    REPEATS = "repeats"
    EXCLUDED = "excluded"
    WITHHELD = "withheld"
    TRAP = "trap"  # too long, or one path segment comes too often
    ADDRESS = "address"  # not public, and not in ALLOWED_NETWORKS
    COMPONENT = "component"  # a user's middleware or pipeline refused it
    BUDGET = "budget"  # never stored: such a URL stays in the queue with the status that it had
