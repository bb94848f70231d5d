"""Which links lead to a site's machinery (its edit, diff, login, reply, embed and API pages) and not to its pages.

A table knows the common systems, and a `<link>` says what it names. For any other system the crawl learns: where
`nofollow` links of one shape have led only to `noindex` pages, further ones are skipped. A site that says `noindex` on
every page teaches nothing, and a shape that one ordinary page has is never skipped.
"""

from cachetools import LRUCache

from crawler.parse import urls
from crawler.parse.link import Hint, Kind
from crawler.parse.url import machinery
from crawler.store.rows import Row, Shape
from crawler.store.store import Store

PAGES_NEEDED = 3


def logs_out(row: Row) -> bool:
    return not row.is_seed and (row.reach.hint == Hint.LOGOUT or machinery.logs_out(row.url))


class Machinery:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known_indexed: LRUCache[bytes, bool] = LRUCache(10_000)  # spares the store a write for each page

    def reason(self, row: Row) -> str | None:
        """Why the URL is machinery, if it is. What a page needs to display never is."""
        if row.reach.kind != Kind.LINK:
            return None
        # A link's text alone, or a manual's page called "Logout", counts only where there is a session to lose.
        if not row.is_seed and machinery.logs_out(row.url) and not machinery.is_in_a_manual(row.url):
            return "a link that logs out"
        if known := machinery.machinery(row.url):
            return known
        if row.reach.hint == Hint.NOT_A_PAGE:
            return "a <link> to a feed, an API or another form of its page"
        return self._learned(row) if row.reach.hint == Hint.NOFOLLOW else None

    def learn(self, row: Row, noindex: bool) -> None:
        """From a page that has just been read, before its row says so. A page that is read again counts once."""
        if not noindex:
            for key in (_origin_key(row), _shape_key(row)):
                if key not in self._known_indexed:
                    self._known_indexed[key] = True
                    self._store.put_shape(Shape(key, indexed=1))
        elif (row.reach.kind, row.reach.hint) == (Kind.LINK, Hint.NOFOLLOW) and not row.page.parsed:
            seen = self._store.shape(_shape_key(row))
            self._store.put_shape(seen._replace(unindexed=seen.unindexed + 1))

    def _learned(self, row: Row) -> str | None:
        seen = self._store.shape(_shape_key(row))
        if seen.indexed or seen.unindexed < PAGES_NEEDED or not self._store.shape(_origin_key(row)).indexed:
            return None
        return f"a nofollow link, and {seen.unindexed} others like {machinery.shape(row.url)} led to noindex pages"


def _shape_key(row: Row) -> bytes:
    return urls.key_of(machinery.shape(row.url))


def _origin_key(row: Row) -> bytes:
    return urls.key_of(urls.origin_of(row.url))
