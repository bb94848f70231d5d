"""Following a burst: when more of a host's pages have changed than their rates foretold, others are due too.

Each change beyond those that were expected earns a few more fetches, of the pages that were seen longest ago. If more
than a quarter of those have changed as well, they earn more fetches than they cost, and the whole host is gone through.
Otherwise it ends by itself, so one edit on a quiet site costs two or three requests.
"""

from collections.abc import Iterator
from math import sqrt

from crawler.store.crawling import due
from crawler.store.rows import Row
from crawler.store.store import Store

_FETCHES_PER_CHANGE = 4
_SLICES = 8  # to look through at a time, since the event loop waits


class Burst:
    """What one run's fetches of one host have shown, against what was expected of them."""

    def __init__(self, origin: int) -> None:
        self._origin = origin
        self._excess = 0.0  # changes found, less those expected
        self._variance = 0.0  # of that
        self._taken = 0
        self._read: list[bytes] = []  # the keys of the next pages, the first one last
        self._place = due.BEFORE_ALL_PAGES
        self._read_until = 0.0  # no page that was seen before this time is left to read

    def note(self, changed: bool, chance: float) -> None:
        """Count a fetch of a page that had this chance of having changed."""
        self._excess += changed - chance
        self._variance += chance * (1 - chance)

    def take(self) -> None:
        """Spend one of the fetches that the changes have earned."""
        self._taken += 1

    def candidates(self, store: Store, seen_before: float) -> Iterator[Row]:
        """Yield the host's URLs, each once in a run, for as long as there is a fetch to `take`."""
        slices = 0
        while self._taken + 1 < _FETCHES_PER_CHANGE * (self._excess - sqrt(self._variance)):
            if self._read:
                yield from store.by_keys([self._read.pop()])
            elif slices == _SLICES or seen_before <= self._read_until:
                return
            elif found := due.longest_unseen(store.db, self._origin, self._place, seen_before):
                slices += 1
                self._place = found[-1]
                self._read.extend(key for _, key in reversed(found))
            else:
                self._read_until = seen_before
