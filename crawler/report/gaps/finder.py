"""Finding the gaps that have no row in the store: links that were not followed, and redirects that lead nowhere.

The crawl keeps no row for a link that it does not follow, as there are several for each page that it fetches. So the
stored links are searched when somebody asks.
"""

from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from itertools import chain, filterfalse, islice
from typing import TypeVar

from crawler.config import Config
from crawler.crawl.scope.scopes import Scopes
from crawler.parse import urls
from crawler.parse.http.robots import Rules
from crawler.parse.link import Hint, Kind
from crawler.parse.url import machinery
from crawler.store.causes import Cause
from crawler.store.database import Database
from crawler.store.reporting import gaps as stored
from crawler.store.reporting.gaps import Gap, Source
from crawler.store.reporting.listing import robots_txt_of
from crawler.store.scratch.gap_notes import GapNotes
from crawler.store.store import link_lines, link_of, read_meta

T = TypeVar("T")

_LINKS_REMEMBERED = 200_000
_AT_ONCE = 5_000
_BY_HINT = {Hint.NEXT: "next_page", Hint.NOT_A_PAGE: Cause.MACHINERY, Hint.LOGOUT: Cause.LOGOUT}
# Of several ways to one URL, the one that comes first here explains it.
_RANKS = {name: at for at, name in enumerate((Cause.BUDGET, "redirect", "next_page", "unwanted", "depth"))}


def all_gaps(db: Database, config: Config, notes: GapNotes) -> Generator[Gap, None, None]:
    """Each URL that the archive lacks, once."""
    yield from stored.known_gaps(db)
    yield from Finder(db, config, notes).gaps()


class Finder:
    """One search. With a limit it reads about that many pages, and stops at about that many gaps."""

    def __init__(self, db: Database, config: Config, notes: GapNotes, limit: int | None = None) -> None:
        self.complete = True  # False once the limit has left something unread
        self._db = db
        self._config = config
        self._notes = notes
        self._limit = limit
        self._scopes = Scopes(db, read_meta(db, "epoch", 0))
        self._holds_origin = lru_cache(10_000)(lambda origin: self._scopes.depth(f"{origin}/") is not None)
        self._rules = lru_cache(16)(self._read_rules)

    def gaps(self) -> Iterator[Gap]:
        """Each URL once."""
        self._notes.add_redirects(self._limited(stored.redirects(self._db)))
        targets = (Gap(target, url, "redirect", role) for url, target, role in self._notes.redirects())
        found = self._limited(self._unknown(chain(targets, self._linked())))
        yield from map(self._explained, self._notes.distinct((gap, _RANKS.get(gap.obstacle, 9)) for gap in found))
        yield from (Gap(url, found_on, "loop", role) for url, found_on, role in self._notes.endless_redirects())

    def _limited(self, items: Iterator[T]) -> Iterator[T]:
        yield from islice(items, self._limit)
        self.complete &= next(items, None) is None

    def _unknown(self, candidates: Iterator[Gap]) -> Iterator[Gap]:
        while some := list(islice(candidates, _AT_ONCE)):
            lacking = stored.unknown(self._db, [gap.url for gap in some])
            yield from (gap for gap in some if gap.url in lacking)

    def _linked(self) -> Iterator[Gap]:
        """What the archived pages link to within the scope, and what they need. Most of it is in the crawl."""
        db, config = self._db, self._config
        wants_requisites = not config.anywhere("page_requisites", unless=True)
        last_depth_only = wants_requisites and not stored.has_unfollowed_links(db)
        if self._limit is not None and stored.has_more_sources_than(db, last_depth_only, self._limit):
            self.complete = False
        seen: set[bytes] = set()
        for source in stored.sources(db, last_depth_only, self._limit):
            if len(seen) > _LINKS_REMEMBERED:
                seen.clear()
            if config.withholds(source.url):
                continue
            new = list(filterfalse(seen.__contains__, link_lines(source.packed)))
            seen.update(new)
            yield from self._gaps_if_unknown(source, new)

    def _gaps_if_unknown(self, source: Source, lines: Iterable[bytes]) -> Iterator[Gap]:
        config = self._config.at(source.url)
        beyond = "next_page" if source.is_later_page and not config.follow_pagination else "depth"
        for kind, url, _, hint in map(link_of, lines):
            if kind in (Kind.REQUISITE, Kind.FRAME):
                yield Gap(url, source.url, Cause.BUDGET if config.page_requisites else "unwanted", "requisite")
            elif kind in (Kind.LINK, Kind.LISTED) and self._in_scope(url):
                yield Gap(url, source.url, Cause.BUDGET if source.depth > 0 else _BY_HINT.get(hint, beyond), "page")

    def _in_scope(self, url: str) -> bool:
        return self._holds_origin(urls.origin_of(url)) or self._scopes.depth(url) is not None

    def _explained(self, gap: Gap) -> Gap:
        """Name what would still keep the URL out if it were followed, since more depth would not fetch it."""
        url, config = gap.url, self._config.at(gap.url)
        if config.withholds(url):
            return gap._replace(obstacle=Cause.WITHHELD)
        if any(pattern.search(url) for pattern in config.crawl_exclude):
            return gap._replace(obstacle=Cause.EXCLUDED)
        if gap.role == "page" and config.cookies_file and (gap.obstacle == Cause.LOGOUT or machinery.logs_out(url)):
            return gap._replace(obstacle=Cause.LOGOUT)
        may_be_skipped = gap.role == "page" and config.skip_machinery
        if may_be_skipped and (gap.obstacle == Cause.MACHINERY or machinery.machinery(url)):
            return gap._replace(obstacle=Cause.MACHINERY)
        if gap.obstacle in (Cause.MACHINERY, Cause.LOGOUT):
            gap = gap._replace(obstacle="depth")
        if config.robotstxt_obey and (rules := self._rules(urls.origin_of(url), config.robots_name)):
            return gap if rules.allows(url) else gap._replace(obstacle=Cause.ROBOTS)
        return gap

    def _read_rules(self, origin: str, agent: str) -> Rules | None:
        content = robots_txt_of(self._db, urls.origin_keys(origin)[0])
        return Rules(content, agent, 0) if content else None
