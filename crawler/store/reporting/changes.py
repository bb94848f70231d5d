"""Questions about what changed: the lists of changes, restless pages, ended logins and lost selectors."""

import json
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from crawler.parse.url.hosts import on_host
from crawler.store.database import Database, literals
from crawler.store.reporting.overview import in_crawl
from crawler.store.rows import GOOD, Loss

_SELECT = (
    "SELECT url, changes.run, at, change, changes.key, difference FROM changes JOIN urls ON urls.key = changes.key"
)
_RECENT_RUNS = 60
_FETCHES = 5  # the latest ones, of which a restless page changed on all but one at most
_LEAST_CHANGES = 3
_CANDIDATES = 500


class PageChange(NamedTuple):
    """What one run found out about one page."""

    url: str
    run: int
    at: float
    change: str  # new, changed, gone or minor
    key: bytes
    difference: int | None  # equal for pages that differ in the same lines


class Restless(NamedTuple):
    """A page that changed on nearly every one of its latest fetches."""

    changes: list[PageChange]  # newest first
    fetches: int


class Trouble(NamedTuple):
    """The pages of one origin that have the same trouble."""

    example: str
    urls: int
    detail: str


def listed(db: Database, since: float | None, host: str | None, minor: bool) -> Generator[PageChange, None, None]:
    """The changes run by run, and kind by kind. With no `since`, those of the latest run."""
    condition = "changes.run = (SELECT MAX(id) FROM runs)" if since is None else "at >= ?"
    condition += "" if minor else " AND change <> 'minor'"
    sql = f"{_SELECT} WHERE {condition} ORDER BY changes.run, change = 'minor', change, url"
    for change in map(PageChange._make, db.stream(sql, [] if since is None else [since])):
        if host is None or on_host(change.url, host):
            yield change


def of_kind(db: Database, first_run: int, last_run: int, kind: str) -> Generator[PageChange, None, None]:
    """The changes of one kind in these runs, the latest run first."""
    sql = f"{_SELECT} WHERE changes.run BETWEEN ? AND ? AND change = ? ORDER BY changes.run DESC, url"
    yield from map(PageChange._make, db.stream(sql, [first_run, last_run, kind]))


def counts(db: Database, first_run: int, last_run: int) -> dict[str, int]:
    """How many changes of each kind these runs found."""
    sql = "SELECT change, COUNT(*) FROM changes WHERE run BETWEEN ? AND ? GROUP BY 1"
    return dict(db.query(sql, [first_run, last_run]))


def restless(db: Database, run: int) -> Iterator[Restless]:
    """The restless pages up to this run. Of very many, those that changed most often."""
    recent = "changes.run IN (SELECT id FROM runs WHERE id > ?) AND change = 'changed'"
    often = f"SELECT key FROM changes WHERE {recent} GROUP BY 1 HAVING COUNT(*) >= ? ORDER BY COUNT(*) DESC, 1 LIMIT ?"
    fetched = "SELECT DISTINCT run FROM captures WHERE key = ? ORDER BY 1 DESC LIMIT ?"
    for (key,) in db.query(often, [run - _RECENT_RUNS, _LEAST_CHANGES, _CANDIDATES]):
        # The oldest of these fetches is only what the next one was compared with.
        runs = [each for (each,) in db.query(fetched, [key, _FETCHES + 1])]
        found = db.query(f"{_SELECT} WHERE {recent} AND changes.key = ? ORDER BY 2 DESC", [min(runs, default=run), key])
        if len(found) >= max(len(runs) - 2, _LEAST_CHANGES):
            yield Restless(list(map(PageChange._make, found)), len(runs) - 1)


def ended_logins(db: Database) -> list[Trouble]:
    """By origin, the pages whose latest answer was a demand for the login that we thought we had."""
    return _troubles(db, "CAST('' AS TEXT)", f"lost = {Loss.LOGIN.value}")


def unmatched_selectors(db: Database) -> list[Trouble]:
    """By origin and selector, the pages in which CONTENT_SELECTOR found nothing."""
    return _troubles(db, "unmatched", f"unmatched IS NOT NULL AND status IN ({literals(GOOD)})")


def _troubles(db: Database, detail: str, condition: str) -> list[Trouble]:
    sql = f"SELECT MIN(url), COUNT(*), {detail} FROM urls WHERE {condition} AND {in_crawl(db)} GROUP BY origin, 3"
    return list(map(Trouble._make, db.query(f"{sql} ORDER BY 1")))


def crawl_began(db: Database) -> float:
    """When the first run started, which tells this crawl from any other."""
    return float(db.value("SELECT MIN(started_at) FROM runs") or 0)


def swap_told(db: Database, old: Any, new: Any) -> bool:
    """Replace the note of what NOTIFY was told. False if it is no longer `old`, as another shard was quicker."""

    def work() -> bool:
        db.insert("meta", ("name", "value"), [("told", "null")], "DO NOTHING")
        sql = "UPDATE meta SET value = ? WHERE name = 'told' AND value = ? RETURNING name"
        return bool(db.query(sql, [json.dumps(new), json.dumps(old)]))

    return db.transaction(work)
