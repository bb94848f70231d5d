"""The scopes of all seeds together: a link may lead into any of them."""

from array import array
from bisect import bisect_left
from functools import cached_property

from cachetools import LRUCache

from crawler.parse import urls
from crawler.parse.url import scope
from crawler.store.crawling import reach as stored
from crawler.store.database import Database
from crawler.store.rows import Row

_RULES_CACHED = 200_000


class Scopes:
    """Finds the seeds whose scopes hold a URL."""

    def __init__(self, db: Database, epoch: int) -> None:
        self._db = db
        self._epoch = epoch
        self._by_site: LRUCache[int, dict[str, int]] = LRUCache(_RULES_CACHED, lambda rules: min(len(rules) + 10, 1000))

    @cached_property
    def _sites(self) -> "array[int]":
        """Most links lead to no seed's site, and this spares the database a question for each."""
        return array("i", stored.sites_with_scopes(self._db))

    def depth(self, url: str) -> int | None:
        """Returns the depth of the deepest seed whose scope holds the URL."""
        site = urls.site_key(url)
        at = bisect_left(self._sites, site)
        if at == len(self._sites) or self._sites[at] != site:
            return None
        depths = self._depths(site)
        return max((depths[rule] for rule in scope.rules_holding(url) if rule in depths), default=None)

    def moved(self, source: Row, target: Row) -> None:
        """A seed has redirected within its site."""
        depths = self._depths(target.site)
        if scope.names_folder(source.url, target.url):
            for rule in (source.reach.scope or "").split():
                depths.pop(rule, None)
        _add(depths, target.reach.scope, target.reach.depth)

    def _depths(self, site: int) -> dict[str, int]:
        if (depths := self._by_site.get(site)) is None:
            depths = {}
            for url, target, rules, depth in stored.scopes_of_site(self._db, site, self._epoch):
                if not (target and scope.names_folder(url, target)):
                    _add(depths, rules, depth)
            self._by_site[site] = depths
        return depths


def _add(depths: dict[str, int], rules: str | None, depth: int) -> None:
    for rule in (rules or "").split():
        depths[rule] = max(depth, depths.get(rule, 0))
