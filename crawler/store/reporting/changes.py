"""Questions about which pages were new, changed or gone."""

from collections.abc import Generator
from typing import NamedTuple

from crawler.parse.url.hosts import on_host
from crawler.store.database import Database

_SELECT = "SELECT url, changes.run, at, change, changes.key FROM changes JOIN urls ON urls.key = changes.key"


class PageChange(NamedTuple):
    url: str
    run: int
    at: float
    change: str  # new, changed or gone
    key: bytes


def listed(db: Database, since: float | None, host: str | None) -> Generator[PageChange, None, None]:
    """Run by run. With no `since`, those of the latest run."""
    condition = "changes.run = (SELECT MAX(id) FROM runs)" if since is None else "at >= ?"
    sql = f"{_SELECT} WHERE {condition} ORDER BY changes.run, change, url"
    for change in map(PageChange._make, db.stream(sql, [] if since is None else [since])):
        if host is None or on_host(change.url, host):
            yield change


def most_notable(db: Database, run: int, limit: int) -> list[PageChange]:
    """A run's changed pages, then its gone ones, then its new ones."""
    sql = f"{_SELECT} WHERE changes.run = ? ORDER BY change, url LIMIT ?"
    return list(map(PageChange._make, db.query(sql, [run, limit])))
