"""Queueing what is due a slice at a time, when it is so much that the first fetch would wait long for it.

Nothing of this is stored. A URL that has not been queued when the run stops is still due at the next start.
"""

from collections import Counter

from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.tasks import RunContext
from crawler.store.crawling.due import Due
from crawler.store.store import Store


class DueQueuer:
    """Moves due URLs into the frontier as it runs short of hosts."""

    def __init__(self, store: Store, context: RunContext, counters: Counter[str], frontier: Frontier, due: Due) -> None:
        self._store = store
        self._context = context
        self._counters = counters
        self._frontier = frontier
        self._due = due
        self._slices = due.slices(store.db) if due.unqueued else None
        self._expected = due.unqueued  # the progress line counts them from the start
        counters["urls/queued"] += self._expected

    @property
    def busy(self) -> bool:
        """Whether any due URL is still to be queued."""
        return self._slices is not None

    @property
    def is_wanted(self) -> bool:
        """Whether the frontier needs the next slice."""
        return self.busy and not self._frontier.has_waiting_hosts

    def work(self) -> None:
        """Queues one slice."""
        keys = next(self._slices, []) if self._slices else []
        if not keys:
            self._slices = None
        taken = min(len(keys), self._expected) if keys else self._expected
        self._expected -= taken
        self._counters["urls/queued"] -= taken  # the frontier counts those that it takes
        for row in sorted(self._store.by_keys(keys), key=lambda row: -row.reach.depth):
            if not self._context.dealt_with(row):  # a redirect may have led to it since the last commit
                self._frontier.add(row)

    def count_left(self) -> int:
        """Counts the due URLs that were never queued. Call it once all is committed."""
        return self._due.count_timed(self._store.db) if self.busy else 0
