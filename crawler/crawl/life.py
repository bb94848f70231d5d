"""A URL's life, as one table.

A URL has a status, and things happen to it: it is answered, it fails, it is forbidden, it is found to be a copy. The
table gives the status after each such event, what the event does to the count of failures, and whether the URL is due
again at once. Otherwise `schedule.py` works out the wait from the status and that count: the usual interval with no
failures, a short one that doubles with each, and a long one for a URL that is gone.

Only a site's own failures use up a URL's chances. A challenge or a proxy's refusal says nothing of the page, so it can
go on for ever and the URL is never gone.
"""

from enum import Enum, auto
from typing import NamedTuple

from crawler.fetch.capture import Capture
from crawler.parse.http.statuses import is_temporary
from crawler.store.rows import Row, Status


class Event(Enum):
    """What can happen to a URL in a run."""

    FETCHED = auto()
    CUT_SHORT = auto()  # by a stall or a disconnection, which the next try may be spared
    CAME_EMPTY = auto()  # a whole 200 with nothing in it, which is often a passing fault of the site's software
    NOT_MODIFIED = auto()
    REDIRECTED = auto()
    REFRESHES = auto()  # the page leads on by a meta refresh
    FAILED = auto()
    HOST_FAILED = auto()  # it was never asked for, as its host had failed
    MISSING = auto()
    POSTPONED = auto()  # something else answered in the site's place
    FORBIDDEN = auto()
    BAD_ADDRESS = auto()  # its name led to an address that we do not connect to, which may be the resolver's fault
    COPIES = auto()
    DIFFERS = auto()  # it can no longer count as a copy
    REPRIEVED = auto()  # the learned rule that skipped it has been refuted


class Failures(Enum):
    """What an event does to a URL's count of failures."""

    KEPT = auto()
    CLEARED = auto()
    COUNTED = auto()
    EXCUSED = auto()  # counted only so far that the URL keeps some chances
    LIMITED = auto()  # counted, and at RECRAWL_MAX_FAILURES the URL is gone


class Transition(NamedTuple):
    """What a URL is after an event."""

    status: Status
    failures: Failures = Failures.KEPT
    due: bool = False


ANY = None
_MOST_EXCUSED = 2
TRANSITIONS: dict[tuple[Status | None, Event], Transition] = {
    (ANY, Event.FETCHED): Transition(Status.FETCHED, Failures.CLEARED),
    (ANY, Event.CUT_SHORT): Transition(Status.FETCHED, Failures.COUNTED),
    (ANY, Event.CAME_EMPTY): Transition(Status.FETCHED, Failures.COUNTED),
    (ANY, Event.NOT_MODIFIED): Transition(Status.NOT_MODIFIED, Failures.CLEARED),
    (ANY, Event.REDIRECTED): Transition(Status.REDIRECT, Failures.CLEARED),
    (Status.FETCHED, Event.REFRESHES): Transition(Status.REDIRECT),
    (Status.NOT_MODIFIED, Event.REFRESHES): Transition(Status.REDIRECT),
    (ANY, Event.FAILED): Transition(Status.RETRY, Failures.LIMITED),
    # The first time that its host is down, a URL is due again in the next run.
    (ANY, Event.HOST_FAILED): Transition(Status.RETRY, Failures.LIMITED, due=True),
    (Status.RETRY, Event.HOST_FAILED): Transition(Status.RETRY, Failures.LIMITED),
    (Status.GONE, Event.HOST_FAILED): Transition(Status.GONE),
    (Status.GONE, Event.FAILED): Transition(Status.GONE, Failures.COUNTED),
    (ANY, Event.MISSING): Transition(Status.GONE, Failures.COUNTED),
    (ANY, Event.POSTPONED): Transition(Status.RETRY, Failures.EXCUSED),
    (ANY, Event.FORBIDDEN): Transition(Status.BLOCKED),
    (ANY, Event.BAD_ADDRESS): Transition(Status.BLOCKED, Failures.EXCUSED),
    (ANY, Event.COPIES): Transition(Status.DUPLICATE),
    (Status.DUPLICATE, Event.DIFFERS): Transition(Status.FETCHED),
    (Status.BLOCKED, Event.REPRIEVED): Transition(Status.UNFETCHED),
}
_TRUNCATIONS = {
    "length": "truncated: longer than DOWNLOAD_MAXSIZE",
    "time": "truncated: the download timed out",
    "disconnect": "truncated: the server disconnected",
}


def apply(row: Row, event: Event, reason: str | None, max_failures: int = 0) -> bool:
    """Move the row on, and return whether it is due at once. An event that the table lacks changes nothing."""
    step = TRANSITIONS.get((Status(row.status), event)) or TRANSITIONS.get((ANY, event))
    if step is None:
        return False
    timing, status = row.timing, step.status
    if step.failures is Failures.LIMITED and row.status == Status.FETCHED:  # a body that was cut short was an answer
        timing.retries = 0
    if step.failures is Failures.EXCUSED:
        timing.retries = min(timing.retries + 1, _MOST_EXCUSED)
    elif step.failures is not Failures.KEPT:
        timing.retries = 0 if step.failures is Failures.CLEARED else timing.retries + 1
    if step.failures is Failures.LIMITED and 0 < max_failures <= timing.retries:
        status = Status.GONE
    if event is Event.DIFFERS and not row.last.fetched_at:  # a learned rule had skipped it
        status = Status.UNFETCHED
    row.status, row.reason = status.value, reason
    if status is not Status.BLOCKED:
        row.cause = None
    return step.due and status is not Status.GONE


def event_of(capture: Capture) -> tuple[Event, str | None]:
    """Returns what a URL's best capture means, and the reason to give for it."""
    status = capture.status
    if capture.challenge:
        return Event.POSTPONED, f"a bot challenge by {capture.challenge} (HTTP {status})"
    if capture.confirms:
        return Event.NOT_MODIFIED, None
    if capture.fragment:
        return Event.POSTPONED, capture.fragment
    if capture.succeeded:
        passing = capture.truncated in ("time", "disconnect")
        return Event.CUT_SHORT if passing else Event.FETCHED, _TRUNCATIONS.get(capture.truncated or "")
    if status // 100 == 3 and status != 304:
        return Event.REDIRECTED, None if capture.redirect_to else "the redirect names no http or https URL"
    return Event.MISSING if status // 100 == 4 and not is_temporary(status) else Event.FAILED, f"HTTP {status}"
