"""Questions about what each URL's request brought."""

from collections.abc import Iterator
from enum import StrEnum

from crawler.store.database import Database, marks
from crawler.store.reporting.overview import IS_REQUISITE, IS_SEED, in_crawl
from crawler.store.rows import Status


class Outcome(StrEnum):
    """What a URL is worth to the archive."""

    SEED = "seed"
    REQUISITE = "requisite"
    NEW = "new"
    WASTED = "wasted"  # it repeats other pages, or is an error
    UNKNOWN = "unknown"  # it waits, has failed for now, or only leads elsewhere


_OUTCOME = f"""CASE
    WHEN {IS_SEED} THEN '{Outcome.SEED}'
    WHEN {IS_REQUISITE} THEN '{Outcome.REQUISITE}'
    WHEN original IS NULL AND status = '{Status.GONE}' THEN '{Outcome.WASTED}'
    WHEN original IS NULL THEN '{Outcome.UNKNOWN}'
    WHEN repeats > 0 OR status = '{Status.DUPLICATE}' THEN '{Outcome.WASTED}'
    ELSE '{Outcome.NEW}' END"""


def largest_origins(db: Database, least: int, limit: int) -> list[int]:
    """Those with the most URLs that cost a request."""
    sql = f"SELECT origin FROM urls WHERE {_costly(db)} GROUP BY 1 HAVING COUNT(*) >= ? ORDER BY COUNT(*) DESC LIMIT ?"
    return [origin for (origin,) in db.query(sql, [least, limit])]


def costly_urls(db: Database, origins: list[int]) -> Iterator[tuple[str, str, int]]:
    """Their URLs that cost a request, each with its `Outcome` and its payload's size."""
    sql = f"SELECT url, {_OUTCOME}, COALESCE(size, 0) FROM urls WHERE origin IN ({marks(origins)}) AND {_costly(db)}"
    return db.stream(sql, origins) if origins else iter(())


def _costly(db: Database) -> str:
    skipped = f"status = '{Status.BLOCKED}' OR (status = '{Status.DUPLICATE}' AND fetched_at IS NULL)"
    return f"{in_crawl(db)} AND NOT ({skipped})"
