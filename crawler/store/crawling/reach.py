"""Which URLs are in the crawl: the seeds, their scopes, and the links that lead on from them."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import attrgetter, itemgetter

from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.progress import track_share, waiting
from crawler.store.crawling.due import set_now
from crawler.store.database import Database, T
from crawler.store.rows import DueFor, Row
from crawler.store.store import Store

_SETS_SCOPE = "scope IS NOT NULL AND (kind <= 2 OR for_seed = 1)"  # as in the index urls_scopes
_PAGE = 500
_FEW_SITES = 20
_ORIGIN = re.compile(rb" (https?://[^/]+/)")
_LEFT_OUT = "urls.status = 'blocked' OR urls.fetched_at IS NULL AND urls.status = 'duplicate'"
_SEED_CONFLICT = f"""(key) DO UPDATE SET epoch = excluded.epoch, kind = excluded.kind, via = NULL, root = NULL,
    depth = excluded.depth, scope = excluded.scope, base_interval = excluded.base_interval, redirects = 0, detours = 0,
    sitemap = 0, hint = 0, for_seed = 0,
    bare = CASE WHEN excluded.bare = 1 AND urls.bare > 1 THEN urls.bare ELSE excluded.bare END,
    {set_now(DueFor.RECONSIDERED, _LEFT_OUT)}
    WHERE urls.epoch < excluded.epoch OR urls.depth < excluded.depth OR urls.kind <> excluded.kind"""


_SEED_COLUMNS = ("key", "url", "origin", "site", "epoch", "kind", "depth", "scope", "base_interval", "bare", "queued")
# The values of those. It is a plain tuple, as there may be millions.
SeedRow = tuple[bytes, str, int, int, int, int, int, str | None, int | None, int, int]


def add_seeds(db: Database, seeds: Sequence[SeedRow]) -> None:
    """A URL that is known keeps its history."""
    db.transaction(lambda: db.insert("urls", _SEED_COLUMNS, seeds, _SEED_CONFLICT))


def seed_hashes(db: Database, bucket: int) -> bytes:
    return db.value("SELECT hashes FROM seed_hashes WHERE bucket = ?", [bucket]) or b""


def save_seed_hashes(db: Database, bucket: int, hashes: bytes) -> None:
    db.upsert("seed_hashes", ("bucket", "hashes"), [(bucket, hashes)])


def seeds(store: Store, epoch: int, unfetched_too: bool) -> Iterator[Row]:
    leads_on = "1 = 1" if unfetched_too else "fetched_at IS NOT NULL OR bare > 1"
    found = store.scan(f"epoch = ? AND kind = ? AND ({leads_on})", [epoch, Kind.SEED.value])
    return _in_key_order(chain.from_iterable(found), attrgetter("key"), "following the stored links")


def scheduled(store: Store, all_rows: bool) -> Iterator[list[Row]]:
    found = store.scan("1 = 1" if all_rows else "wait IS NOT NULL")
    return _in_key_order(found, lambda page: page[-1].key, "rescheduling")


def _in_key_order(items: Iterator[T], key_of: Callable[[T], bytes], doing: str) -> Iterator[T]:
    """Keys are hashes, so how far they have got is how far the work has."""
    return track_share(items, lambda item: int.from_bytes(key_of(item)[:4]) / 2**32, doing)


def sites_with_scopes(db: Database) -> Iterator[int]:
    """In rising order."""
    return (site for (site,) in db.stream(f"SELECT DISTINCT site FROM urls WHERE {_SETS_SCOPE} ORDER BY site"))


def scopes_of_site(db: Database, site: int, epoch: int) -> list[tuple[str, str | None, str, int]]:
    """The URL, redirect target, scope and depth of the site's seeds, and of the URLs that they redirect to."""
    sql = f"SELECT url, redirect_to, scope, depth FROM urls WHERE {_SETS_SCOPE} AND site = ? AND epoch >= ?"
    return db.query(sql, [site, epoch])


def all_links(db: Database) -> Iterator[tuple[bytes, bytes]]:
    """Each page's key and packed links. The caller may commit meanwhile."""

    def each() -> Iterator[tuple[bytes, bytes]]:
        after = b""
        while page := db.query(f"SELECT key, packed FROM links WHERE key > ? ORDER BY key LIMIT {_PAGE}", [after]):
            after = page[-1][0]
            yield from ((key[:16], packed) for key, packed in page)

    return _in_key_order(each(), itemgetter(0), "searching the stored links")


def pages_linking_into(db: Database, sites: set[str]) -> Iterator[bytes]:
    """The keys of the pages with a stored link to any of the sites."""
    needles = [site.encode() for site in sites] if len(sites) <= _FEW_SITES else [b""]
    for key, packed in all_links(db):
        text = zlib.decompress(packed)  # searching it first is far quicker than reading each link
        if any(map(text.__contains__, needles)) and any(
            urls.site_of(origin.decode()) in sites for origin in set(_ORIGIN.findall(text))
        ):
            yield key


def named_targets(db: Database, epoch: int) -> Iterator[tuple[bytes, str | None, str | None]]:
    """The key, redirect target and canonical of each URL in the crawl that names another."""
    sql = "SELECT key, redirect_to, canonical_other FROM urls WHERE epoch >= ?"
    return db.stream(f"{sql} AND (redirect_to IS NOT NULL OR canonical_other IS NOT NULL)", [epoch])


def count_unlinked(db: Database) -> int:
    return int(db.value("SELECT COUNT(*) FROM unlinked"))


def has_links_of_more_than(db: Database, pages: int) -> bool:
    return bool(db.query(f"SELECT 1 FROM links LIMIT 1 OFFSET {pages:d}"))


def lost_their_way(db: Database, epoch: int) -> list[bytes]:
    """The URLs that are no longer named by the page through which the crawl found them."""
    sql = "SELECT urls.key FROM unlinked JOIN urls ON urls.key = unlinked.key AND urls.via = unlinked.via"
    return [key for (key,) in db.query(f"{sql} WHERE epoch >= ?", [epoch])]


def set_unlinked(db: Database, pairs: Sequence[tuple[bytes, bytes]]) -> None:
    def work() -> None:
        db.query("DELETE FROM unlinked")
        db.insert("unlinked", ("key", "via"), pairs, "DO NOTHING")

    db.transaction(work)


def count_in_epochs(db: Database, first: int, last: int) -> int:
    sql = "SELECT COUNT(*) FROM urls WHERE epoch BETWEEN ? AND ? AND kind <> ?"
    return int(db.value(sql, [first, last, Kind.ROBOTS.value]))


def finish_walk(db: Database, epoch: int) -> None:
    """A walk of the whole crawl has made the handovers again, and left out what no seed leads to."""

    def work() -> None:
        db.query("DELETE FROM handovers")
        db.query("DELETE FROM unlinked")
        db.query("UPDATE urls SET queued = NULL WHERE queued IS NOT NULL AND epoch < ?", [epoch])

    with waiting("taking dropped URLs off the queue", db.pass_seconds() / 4):
        db.transaction(work)
