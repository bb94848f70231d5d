"""The queue that rows wait in, and what a run asks of the rows that it has dealt with."""

from collections.abc import Iterator

from crawler.config import Shard
from crawler.parse.link import Kind
from crawler.store.database import Database, of_shard

CLOCK_SKEW = 600.0  # a stored time that lies further in the future comes from a wrong clock


class Places:
    """Numbers for the places in a queue. They rise from the process's start in microseconds, so they tell of age too.

    Another process's may be higher, if it started later, queued very many, or had a clock that was ahead.
    """

    def __init__(self, process_start: float) -> None:
        self._last = int(process_start * 1e6)

    def next(self, count: int = 1) -> int:
        """The first of so many."""
        self._last += count
        return self._last - count + 1

    def skip_past(self, place: int) -> None:
        self._last = max(self._last, place)


def any_waiting(db: Database) -> bool:
    """In any shard: a URL that is queued, handed over or asked for."""
    sql = "SELECT 1 FROM urls WHERE queued IS NOT NULL UNION ALL SELECT 1 FROM handovers"
    return bool(db.query(f"{sql} UNION ALL SELECT 1 FROM refetches LIMIT 1"))


def count_handovers(db: Database) -> int:
    """Counts the links that wait for their shards."""
    return int(db.value("SELECT COUNT(*) FROM handovers"))


def count_waiting(db: Database, shard: Shard) -> int:
    return int(db.value(f"SELECT COUNT(*) FROM urls WHERE queued IS NOT NULL AND {of_shard(shard)}"))


def waiting_origins(db: Database, shard: Shard, process_start: float) -> Iterator[tuple[int, int]]:
    """Each origin that has queued URLs, with its first place. They are found by a seek for each.

    Those with leftovers of earlier runs come first, the longest unserved before the rest.
    """
    first = "FROM urls WHERE queued IS NOT NULL AND origin = found ORDER BY queued LIMIT 1"
    return db.stream(
        "WITH RECURSIVE waiting (found) AS (SELECT MIN(origin) FROM urls WHERE queued IS NOT NULL UNION ALL"
        " SELECT (SELECT MIN(origin) FROM urls WHERE queued IS NOT NULL AND origin > found)"
        " FROM waiting WHERE found IS NOT NULL)"
        f" SELECT found, oldest FROM (SELECT found, (SELECT queued {first}) AS oldest, (SELECT site {first}) AS site"
        " FROM waiting WHERE found IS NOT NULL LIMIT 2000000000) AS firsts"  # so that it is made once
        " LEFT JOIN origins ON origins.key = found"
        f" WHERE {of_shard(shard)} ORDER BY oldest >= ?, COALESCE(served_at, 0), oldest, found",
        [int(process_start * 1e6)],
    )


def discovered_by_site(db: Database, run: int) -> dict[int, int]:
    """How many URLs that are no seeds the run has dealt with."""
    sql = "SELECT site, COUNT(*) FROM urls WHERE run = ? AND kind > ? AND queued IS NULL"
    sql += " AND status <> 'blocked' GROUP BY site"
    return dict(db.query(sql, [run, Kind.FALLBACK.value]))


def answering_origins(db: Database, limit: int) -> list[str]:
    """Some that answered the last time that they were asked."""
    sql = f"SELECT name FROM origins WHERE failures = 0 AND served_at > 0 ORDER BY served_at DESC LIMIT {limit}"
    return [name for (name,) in db.query(sql)]


def ever_answered(db: Database) -> bool:
    return bool(db.query("SELECT 1 FROM files LIMIT 1"))
