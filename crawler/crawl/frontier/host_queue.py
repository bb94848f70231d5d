"""The origins that have URLs in the store's queue and wait for a place in the frontier, at 8 bytes each."""

import math
from array import array
from typing import NamedTuple

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.tasks import RunContext
from crawler.crawl.team import Team
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.store.crawling import queue, runs
from crawler.store.rows import Row
from crawler.store.store import START, Place, Store, place_of

_READ_AHEAD = 32  # origins; a database may be milliseconds away


class Waiting(NamedTuple):
    """The start of an origin's queue."""

    first: Row
    rows: list[Row]
    place: Place | None
    read_ahead: tuple[object, ...]  # the store keeps in memory only what something holds


class HostQueue:
    """Gives the frontier one origin after another, with the start of its queue."""

    def __init__(self, config: Config, store: Store, context: RunContext, team: Team) -> None:
        self._team = team
        self._store = store
        self._line = array("q")
        self._at = 0
        self._added: LRUCache[int, bool] = LRUCache(10_000)
        self._ahead: dict[int, Waiting | None] = {}
        self._put_off = array("q")  # origins with URLs past the last cutoff
        self.urls = queue.count_waiting(store.db, context.shard)
        waiting = queue.waiting_origins(store.db, context.shard, context.process_start)
        self._line.extend(origin for origin, _ in waiting)
        self._cutoffs = _cutoffs(config, store, context)
        team.served_before(0 if self._cutoffs else math.inf)

    def __bool__(self) -> bool:
        return self._at < len(self._line)

    @property
    def empty(self) -> bool:
        """Whether no origin waits, before the cutoff or after it."""
        return not self and not self._put_off

    def add(self, origin: int) -> None:
        """Puts an origin at the end of the line."""
        self.changed(origin)
        if origin not in self._added:
            self._added[origin] = True
            self._line.append(origin)

    def changed(self, origin: int) -> None:
        """Forgets what was read ahead of the origin's queue."""
        self._ahead.pop(origin, None)

    def pop(self, rows: int) -> Waiting | None:
        """Returns the next origin, with that many rows at most, or None if its queue has emptied meanwhile."""
        origin = self._line[self._at]
        if origin not in self._ahead:
            self._read_ahead(rows)
        self._at += 1
        if self._at * 2 > len(self._line):
            del self._line[: self._at]
            self._at = 0
        self._added.pop(origin, None)
        return self._ahead.pop(origin)

    def _read_ahead(self, limit: int) -> None:
        wanted = [origin for origin in self._line[self._at : self._at + _READ_AHEAD] if origin not in self._ahead]
        queues = self._store.queues(dict.fromkeys(wanted, START), limit)
        # With no rows but a place, all that was read has been settled since the last commit.
        firsts = {
            key: rows[0] if rows else place and self._store.by_key(place[1]) for key, (rows, place) in queues.items()
        }
        names = {key: urls.origin_of(row.url) for key, row in firsts.items() if row}
        origins = {origin.key: origin for origin in self._store.origins(names.values())}
        rules = self._store.get_or_create(name + robots.PATH for name in names.values())
        for key, first in firsts.items():
            self._ahead[key] = (
                Waiting(first, *queues[key], (origins[key], rules[names[key] + robots.PATH])) if first else None
            )

    def before_cutoff(self, origin: int, rows: list[Row]) -> list[Row] | None:
        """Returns the rows whose turn it is, if that is not all. The origin then comes again after the cutoff."""
        if not (self._cutoffs and rows and place_of(rows[-1])[0] >= self._cutoffs[-1]):
            return None
        self._put_off.append(origin)
        return [row for row in rows if place_of(row)[0] < self._cutoffs[-1]]

    def pass_cutoff(self) -> bool:
        """Goes on past the cutoff, as all before it is served. False if there is none, or other workers are behind."""
        if not self._cutoffs or self._team.served_before(self._cutoffs[-1]) < self._cutoffs[-1]:
            return False
        self._cutoffs.pop()
        if not self._cutoffs:
            self._team.served_before()
        self._line, self._at, self._put_off = self._put_off, 0, array("q")
        return True


def _cutoffs(config: Config, store: Store, context: RunContext) -> list[int]:
    """Returns the places at which earlier runs ended, newest first, as far back as the command has leftovers.

    Under a page budget, one host's new URLs would use up what another's leftovers need. So the places from the last of
    these on wait until the earlier ones are served, by all the workers. Time is spent by all hosts at once.
    """
    if config.closespider_timeout or not (config.closespider_pagecount or config.closespider_itemcount):
        return []
    waiting = queue.waiting_origins(store.db, context.shard.of_command(config.workers), context.process_start)
    first = min((oldest for _, oldest in waiting), default=math.inf)
    return [int(end * 1e6) for end in runs.ends_after(store.db, min(first / 1e6, context.clock.time()))]
