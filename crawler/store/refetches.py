"""Asking for URLs to be fetched again. The keys wait in a table of their own, which a run empties when it begins."""

from collections.abc import Iterator, Sequence

from crawler.parse.link import Kind
from crawler.parse.url.hosts import on_host
from crawler.store.database import Database, marks
from crawler.store.reporting.overview import STANDS, in_crawl


def matching(db: Database, statuses: Sequence[str], host: str | None) -> Iterator[tuple[bytes, str]]:
    """The key and URL of each URL in the crawl that has any of the statuses, if some are given, and is on the host."""
    fetchable = f"{in_crawl(db)} AND {STANDS} AND method IS NULL AND kind <> {Kind.REQUESTED.value}"
    sql = f"SELECT key, url FROM urls WHERE {fetchable}"
    for key, url in db.stream(f"{sql} AND status IN ({marks(statuses)})" if statuses else sql, statuses):
        if host is None or on_host(url, host):
            yield key, url


def ask_for(db: Database, keys: Sequence[bytes]) -> None:
    db.transaction(lambda: db.insert("refetches", ("key",), [(key,) for key in keys], "DO NOTHING"))


def is_asked_for(db: Database, key: bytes) -> bool:
    return bool(db.query("SELECT 1 FROM refetches WHERE key = ?", [key]))
