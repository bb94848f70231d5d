"""Which of a URL's captures in one run is the best, and which are written."""

from collections import Counter
from collections.abc import Iterable, Sequence

from crawler.fetch.capture import Capture
from crawler.parse.http.statuses import is_temporary


def rank(capture: Capture) -> tuple[int, int]:
    """Returns a capture's rank, which is lower for a better one."""
    if capture.confirms or capture.whole:
        return 0, 0
    if capture.challenge:
        return 4, 0
    if capture.succeeded:
        return 1, -capture.body.size
    if capture.status // 100 == 3:
        return 2, 0
    return (3, 0) if capture.status // 100 == 4 and not is_temporary(capture.status) else (4, 0)


def unbeatable(capture: Capture) -> bool:
    """Tells whether no later capture could be better."""
    return rank(capture) == (0, 0)


def best(captures: Sequence[Capture]) -> Capture:
    """Returns the best capture, and among equals the first."""
    return min(captures, key=rank)


def to_write(policy: str, captures: Sequence[Capture]) -> list[Capture]:
    """Returns the captures that WARC_DEDUP keeps, in the order of arrival."""
    if policy == "off":
        return list(captures)
    if policy == "first":
        return [captures[0]]
    winner = best(captures)
    # A redirect that is followed by another capture of its own URL has led back to it.
    led_back = [capture for capture in captures[:-1] if capture.redirect_to] if policy == "chain" else []
    return [capture for capture in captures if capture is winner or capture in led_back]


def combination(statuses: Iterable[int]) -> str:
    """Spells out a URL's statuses, like `1×200 + 2×429`."""
    return " + ".join(f"{count}×{status}" for status, count in sorted(Counter(statuses).items()))
