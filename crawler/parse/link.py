"""A reference from one URL to another."""

from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    """How a URL was found. The numbers are stored."""

    ROBOTS = 0  # fetched only for a host's rules, and no part of the crawl
    SEED = 1
    FALLBACK = 2  # the http form of a seed that was written with no scheme
    LINK = 3
    REQUISITE = 4
    REDIRECT = 5
    REFRESH = 6
    CANONICAL = 7
    SITEMAP = 8
    LISTED = 9  # in a sitemap
    PLAIN = 10  # in place of a URL that a learned rule skipped
    FRAME = 11  # of a frameset: a page that costs no link hop
    REQUESTED = 12  # by another project's spider, or by a script with header fields or a body of its own
    FEED = 13  # the first that a page names in a <link>


class Hint(IntEnum):
    """What a page's markup says of a link, beside its URL. The numbers are stored."""

    NONE = 0
    # What a requisite is for, which decides the request's `Accept`.
    IMAGE = 1
    STYLE = 2
    SCRIPT = 3
    FRAME = 4
    OTHER = 5  # fonts, media and data
    # Signs that a link leads to a site's machinery, and not to a page.
    NOFOLLOW = 6  # rel=nofollow, on a page that also has links to its own site without it
    NOT_A_PAGE = 7  # a <link> whose rel or type names an API, a feed, a short form or the like
    LOGOUT = 8  # its text or URL says that it ends the session
    NEXT = 9  # it leads to the next page of a list


class Link(NamedTuple):
    kind: Kind
    url: str
    lastmod: float | None = None
    hint: Hint = Hint.NONE
