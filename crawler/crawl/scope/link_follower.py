"""Following links: bringing their targets into the crawl, and queueing those that are to be fetched.

A page's links are stored, so whatever improves a URL's reach (a shorter way to it, a new seed, a greater depth) is
passed on without fetching anything again. A long list is followed a slice at a time. Until it is through, a handover
to this very shard stands for it in the store, so a crash loses none of it.
"""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.recrawl import schedule
from crawler.crawl.scope import reach
from crawler.crawl.scope.scopes import Scopes
from crawler.crawl.tasks import RunContext
from crawler.parse import urls
from crawler.parse.link import Hint, Kind, Link
from crawler.store.rows import GOOD, DueFor, Handover, Reach, Row, Status
from crawler.store.store import RENDERED, Store, each_link

_URGENT = (*reach.REDIRECTS, Kind.CANONICAL, Kind.PLAIN, Kind.FALLBACK)
_SLICE = 250  # links
_SLICE_SECONDS = 0.02
_SHORT_LIST = 8192  # packed bytes
_HANDOVERS = 1000
_HANDED = ("depth", "scope", "base_interval", "redirects", "detours", "sitemap", "for_seed", "hint")

Step = tuple[Link, Reach]


class LinkFollower:
    """Brings the targets of a URL's links into the crawl, or hands them to the shard that owns them."""

    def __init__(
        self,
        config: Config,
        store: Store,
        context: RunContext,
        queue: Callable[[Row, bool], None],
        read_archived: Callable[[Row], bool] | None = None,
        dated: Callable[[Row, float], None] | None = None,
    ) -> None:
        """`queue` is given each URL that is to be fetched, and whether it is urgent.

        `read_archived` stores the links of a page that is in the archive, and returns whether it could.
        `dated` is given each URL for which a sitemap or feed has a date.
        """
        self._read_archived = read_archived
        self._dated = dated
        self._config = config
        self._store = store
        self._context = context
        self._queue = queue
        self._scopes = Scopes(store.db, context.epoch)
        self._offered: LRUCache[tuple[Kind, str, Hint], tuple[int, int]] = LRUCache(20_000)
        self._backlog: Iterator[None] | None = None
        self._taken: set[bytes] = set()  # handovers whose removal is not committed yet
        self._expects_handovers = True  # from itself

    def follow(self, row: Row, links: list[Link] | None = None) -> None:
        """Follow all that the URL leads to. `links` are its stored ones, if they are at hand and few."""
        self._spread(self._follow_soon(row, links))

    def offer(self, source: Row, links: Iterable[Link]) -> None:
        """Follow a few of the URL's links."""
        self._spread(self._admit(source, self._steps(source, links)))

    def require(self, page: Row, link: Link) -> Row:
        """A browser asks for a URL of this shard, whatever the settings say of requisites."""
        found = reach.inherit(page, link, self._config)
        found.detours += 1
        row = self._store.get_or_create([link.url])[link.url]
        self._spread(self._admit(page, [(link, found)]))
        return row

    def all_links(self, row: Row) -> Iterator[Link]:
        """Yields the URL's stored links, and those that its row implies."""
        return self._with_implied(row, chain(*map(each_link, self._stored(row, True))))

    def few_links(self, row: Row) -> list[Link] | None:
        """The URL's own stored links, unless they are too many to read at once."""
        packed = self._store.packed_links(row.key)
        return None if packed and len(packed) > _SHORT_LIST else list(each_link(packed))

    def unlink(self, row: Row, dropped: Iterable[str]) -> None:
        """The page no longer leads to these URLs. `unlinked.py` sees to them before the next run."""
        if not self._config.recrawl_unlinked:
            self._store.batch.unlinked += ((urls.key_of(url), row.key) for url in dropped)

    def _stored(self, row: Row, own: bool) -> list[bytes]:
        keys = [row.key] if own and row.page.parsed and reach.wants_links(row, self._config.at(row.url)) else []
        keys += [row.key + RENDERED] if row.page.rendered or row.page.unfinished else []
        return list(filter(None, map(self._store.packed_links, keys)))

    def _with_implied(self, row: Row, links: Iterable[Link]) -> Iterator[Link]:
        names_sitemap = False
        for link in links:
            names_sitemap |= link.kind == Kind.SITEMAP
            yield link
        yield from reach.implied_links(row, self._config.at(row.url), names_sitemap)

    def _follow_soon(self, row: Row, links: list[Link] | None = None) -> list[Row]:
        stored = self._stored(row, links is None)
        if sum(map(len, stored)) > _SHORT_LIST:
            self._put_off(row)
            return self._admit(row, self._steps(row, reach.implied_links(row, self._config.at(row.url), True)))
        return self._admit(row, self._steps(row, self._with_implied(row, chain(links or (), *map(each_link, stored)))))

    def _spread(self, grown: list[Row]) -> None:
        deadline, rows = self._context.clock.monotonic() + _SLICE_SECONDS, deque(grown)
        while rows and self._context.clock.monotonic() < deadline:
            rows.extend(self._follow_soon(rows.popleft()))
        for row in rows:
            self._put_off(row)

    def _put_off(self, row: Row) -> None:
        self._expects_handovers = True
        self._store.batch.handed.append(Handover(os.urandom(16), row.site, json.dumps({"page": row.key.hex()})))

    # Handovers.

    @property
    def busy(self) -> bool:
        """Whether handovers are still to be taken or committed."""
        return bool(self._taken) or self._expects_handovers

    @property
    def has_backlog(self) -> bool:
        """Whether `work` has anything to do."""
        return self._backlog is not None

    def take_handovers(self) -> None:
        """Reads the next links that other shards have found, or that this one has put off."""
        # Until their removal is committed, those that were taken would be read again.
        if self._taken or not (self._expects_handovers or self._context.shard.of > 1):
            return
        found = self._store.handovers(self._context.shard, _HANDOVERS)
        self._taken.update(found)
        self._expects_handovers &= bool(found) or self._store.hands_over
        if found:
            self._backlog = self._receive(found)

    def work(self) -> None:
        """Do one slice of the backlog."""
        if self._backlog and not list(islice(self._backlog, 1)):
            self._backlog = None

    def _receive(self, handovers: dict[bytes, str]) -> Iterator[None]:
        steps: list[Step] = []
        for message in map(json.loads, handovers.values()):
            if isinstance(message, list):
                steps.append(self._step_in(*message))
            elif row := self._store.by_key(bytes.fromhex(message["page"])):
                yield from self._in_slices(row, self.all_links(row))
        for at in range(0, len(steps), _SLICE):
            self._spread(self._admit(None, steps[at : at + _SLICE]))
            yield
        self._store.batch.taken.extend(handovers)
        self._store.batch.afterwards.append(self._taken.clear)

    def _in_slices(self, row: Row, links: Iterator[Link]) -> Iterator[None]:
        while some := list(islice(links, _SLICE)):
            self.offer(row, some)
            yield

    def _step_in(self, url: str, lastmod: float | None, kind: int, via: str, root: str, *rest: object) -> Step:
        found = Reach(self._context.epoch, kind, bytes.fromhex(via), bytes.fromhex(root))
        for name, value in zip(_HANDED, rest, strict=False):  # an earlier release sent fewer
            setattr(found, name, value)
        return Link(Kind(kind), url, lastmod), found

    def _hand_over(self, link: Link, found: Reach) -> None:
        way = [(found.via or b"").hex(), (found.root or b"").hex()]
        message = json.dumps([link.url, link.lastmod, found.kind, *way, *attrgetter(*_HANDED)(found)])
        self._store.batch.handed.append(Handover(os.urandom(16), urls.site_key(link.url), message))

    # One step from a URL to the next.

    def _steps(self, source: Row, links: Iterable[Link]) -> list[Step]:
        steps = []
        for link in links if self._context.in_crawl(source) else ():
            if (found := reach.step(source, link, self._config, self._scopes.depth)) is None:
                continue
            if link.kind in (Kind.LINK, Kind.REQUISITE):  # most are on every page of a site
                best = self._offered.get(seen := (link.kind, link.url, link.hint))
                if best and best[0] >= found.depth and best[1] <= found.detours:
                    continue
                self._offered[seen] = found.depth, found.detours
            steps.append((link, found))
        return steps

    def _admit(self, source: Row | None, steps: list[Step]) -> list[Row]:
        """Returns the URLs whose reach has grown, and that may pass it on."""
        ours, grown = [], []
        for link, found in steps:
            ours.append((link, found)) if self._context.owns_url(link.url) else self._hand_over(link, found)
        rows = self._store.get_or_create(link.url for link, _ in ours) if ours else {}
        for link, found in ours:
            row = rows[link.url]
            if self._take(row, link, found) and (row.status != Status.UNFETCHED or reach.stands_for_seed(row)):
                grown.append(row)
            if source and found.for_seed:
                self._scopes.moved(source, row)
        return grown

    def _take(self, row: Row, link: Link, found: Reach) -> bool:
        adopted, way = not self._context.in_crawl(row), (row.reach.kind, row.reach.hint)
        if adopted:
            reach.adopt(row, found)
        grown = adopted or reach.extend(row, found)
        if grown:
            self._store.put(row)
        if self._dated and link.lastmod is not None:
            self._dated(row, link.lastmod)
        unread = grown and row.status in GOOD and reach.lacks_links(row, self._config.at(row.url))
        if unread and self._context.dealt_with(row) and not (self._read_archived and self._read_archived(row)):
            schedule.due_next_run(row, DueFor.LINKS)  # it is fetched once a run, so its links must wait for the next
        wanted = (adopted and schedule.is_due(row, self._config, self._context.clock.time())) or unread
        # It may have been skipped for the way in which it was found.
        reprieved = not adopted and row.status == Status.BLOCKED and way != (row.reach.kind, row.reach.hint)
        urgent = link.kind in _URGENT
        if reprieved or (wanted and not self._context.dealt_with(row)) or (urgent and row.timing.queued is not None):
            self._queue(row, urgent)
        return grown


class Walker(LinkFollower):
    """Follows stored links before a run, when nothing else waits: it puts nothing off, and commits as it goes."""

    def __init__(self, config: Config, store: Store, context: RunContext) -> None:
        super().__init__(config, store, context, self._make_due)
        self._later: deque[bytes] = deque()

    def walk(self, row: Row, links: Iterable[Link] | None = None) -> None:
        """From these links of the URL, or from all."""
        if links is None:
            self._make_due(row, False)
        self._commit_along(row, self.all_links(row) if links is None else iter(links))
        while self._later:
            if later := self._store.by_key(self._later.popleft()):
                self._commit_along(later, self.all_links(later))

    def _commit_along(self, row: Row, links: Iterator[Link]) -> None:
        for _ in self._in_slices(row, links):
            if len(self._store.batch.rows) > 5000:
                self._store.flush(self._store.db)

    def _spread(self, grown: list[Row]) -> None:
        self._later.extend(row.key for row in grown)

    def _make_due(self, row: Row, urgent: bool) -> None:
        # A URL that is merely due is left to the schedule, which may be changing too.
        unread = row.has_content and reach.lacks_links(row, self._config.at(row.url))
        if unread or row.status == Status.BLOCKED:
            schedule.due_now(row, DueFor.LINKS if unread else DueFor.RECONSIDERED)
            self._store.put(row)
