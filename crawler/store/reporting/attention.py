"""Questions about what needs a person's attention: failures, challenges, cuts, yields and canonicals."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.link import Kind
from crawler.store.database import Database, literals
from crawler.store.reporting.overview import FAILING, STANDS, in_crawl
from crawler.store.rows import GOOD, Row, Status, row_of
from crawler.store.store import SELECT_URLS


class Affected(NamedTuple):
    """The URLs of one origin that have the same trouble."""

    example: str
    urls: int
    cause: str


class Failure(NamedTuple):
    """A URL that is failing."""

    url: str
    status: str
    reason: str | None
    via: str | None  # the URL that led to it


def challenged(db: Database, since: float = 0) -> Iterator[Affected]:
    """URLs whose latest answer was a bot challenge, by vendor. A robots.txt counts while its origin is in the crawl."""
    active = in_crawl(db)
    for_robots = f"kind = {Kind.ROBOTS.value} AND origin IN (SELECT origin FROM urls WHERE {active})"
    return affected(db, "challenge", f"challenge IS NOT NULL AND ({active} OR {for_robots})", since)


def cut(db: Database, since: float = 0) -> Iterator[Affected]:
    """Pages that were not searched for links to their end, by the limit that was in the way."""
    return affected(db, "cut", f"cut IS NOT NULL AND truncated IS NULL AND {live(db)}", since)


def truncated(db: Database, since: float = 0) -> Iterator[Affected]:
    """URLs whose latest capture one of our limits cut short, by `length` or `time`."""
    return affected(db, "truncated", f"truncated IN ('length', 'time') AND {in_crawl(db)}", since)


def affected(db: Database, cause: str, condition: str, since: float) -> Iterator[Affected]:
    """The URLs that meet a condition and were fetched since a moment, by origin and by the SQL value `cause`."""
    sql = (
        f"SELECT MIN(url), COUNT(*), {cause} FROM urls"
        f" WHERE {condition} AND COALESCE(fetched_at, 0) >= ? GROUP BY origin, 3 ORDER BY 1"
    )
    return map(Affected._make, db.stream(sql, [since]))


def live(db: Database) -> str:
    """The condition for a URL of the crawl whose latest answer was a page."""
    return f"{in_crawl(db)} AND status IN ({literals(GOOD)})"


def failures_by_reason(db: Database, limit: int) -> tuple[int, list[tuple[str | None, int]]]:
    """How many URLs are failing, and the commonest reasons with their counts."""
    rows = db.query(
        f"SELECT reason, COUNT(*), SUM(COUNT(*)) OVER () FROM urls WHERE {FAILING} AND {in_crawl(db)}"
        " GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?",
        [limit],
    )
    return int(rows[0][2]) if rows else 0, [(reason, count) for reason, count, _ in rows]


def failures(db: Database, limit: int) -> list[Failure]:
    """If there are more than `limit`, the sites take turns, so that one broken site does not hide the others."""
    sql = (
        "SELECT failing.url, failing.status, failing.reason, source.url FROM ("
        "SELECT url, status, reason, via, ROW_NUMBER() OVER (PARTITION BY site ORDER BY url) AS turn"
        f" FROM urls WHERE {FAILING} AND {in_crawl(db)} ORDER BY turn, url LIMIT ?"
        ") AS failing LEFT JOIN urls AS source ON source.key = failing.via ORDER BY 1"
    )
    return list(map(Failure._make, db.query(sql, [limit])))


def seed_count(db: Database) -> int:
    """How many seeds the crawl has."""
    return int(db.value(f"SELECT COUNT(*) FROM urls WHERE {in_crawl(db)} AND kind = {Kind.SEED.value}"))


def seeds_without_a_page(db: Database) -> Iterator[Row]:
    """Those that failed, redirect or were cut short. The one whose whole page is the most recent comes first."""
    suspect = literals([Status.RETRY, Status.GONE, Status.BLOCKED, Status.REDIRECT])
    # Most seeds that redirect reach a page in one hop, and this spares the caller a question for each of them.
    reached = (
        f"SELECT DISTINCT url AS target FROM urls WHERE kind = {Kind.REDIRECT.value}"
        f" AND status IN ({literals(GOOD)}) AND truncated IS NULL"
    )
    sql = (
        f"{SELECT_URLS} LEFT JOIN ({reached}) AS reached ON target = redirect_to AND status = '{Status.REDIRECT}'"
        f" WHERE target IS NULL AND {in_crawl(db)} AND kind IN ({Kind.SEED.value}, {Kind.FALLBACK.value}) AND {STANDS}"
        f" AND (status IN ({suspect}) OR truncated IS NOT NULL) ORDER BY COALESCE(original_at, 0) DESC, url"
    )
    return map(row_of, db.stream(sql))


def last_good_at(db: Database, row: Row) -> float | None:
    """When it last answered with a whole page, or confirmed one."""
    if row.page.original is None:
        return None
    sql = "SELECT MAX(at) FROM captures WHERE key = ? AND (revisit = 1 OR record = ?)"
    moment: float | None = db.value(sql, [row.key, row.page.original])
    return moment


def halved_seeds(db: Database, least: int) -> Iterator[tuple[str, int, int]]:
    """Seeds that lead to at most half of the `least` or more live pages of the run before, with both counts."""
    if len(runs := _ended_runs(db, 2)) < 2:
        return iter(())
    sql = (
        "SELECT url, earlier.pages, COALESCE(later.pages, 0) FROM yields AS earlier"
        " JOIN urls ON urls.key = earlier.root"
        " LEFT JOIN yields AS later ON later.root = earlier.root AND later.run = ?"
        f" WHERE earlier.run = ? AND {in_crawl(db)} AND kind = {Kind.SEED.value}"
        " AND earlier.pages >= ? AND 2 * COALESCE(later.pages, 0) <= earlier.pages"
        " ORDER BY COALESCE(later.pages, 0) - earlier.pages, url"
    )
    return db.stream(sql, [*runs, least])


def grown_sites(db: Database, least: int) -> Iterator[tuple[str, int, int, int]]:
    """Sites that gained `least` live pages over the last three runs: a seed, and the three counts, oldest first.

    Only seeds that were in all three runs count, since adding a seed is no growth of the site.
    """
    if len(runs := _ended_runs(db, 3)) < 3:
        return iter(())
    sql = (
        "SELECT MIN(url), SUM(one.pages), SUM(two.pages), SUM(three.pages) FROM yields AS three"
        " JOIN yields AS two ON two.root = three.root JOIN yields AS one ON one.root = three.root"
        f" JOIN urls ON urls.key = three.root WHERE three.run = ? AND two.run = ? AND one.run = ? AND {in_crawl(db)}"
        " GROUP BY site HAVING SUM(three.pages - one.pages) >= ? ORDER BY SUM(one.pages - three.pages), 1"
    )
    return ((url, int(one), int(two), int(three)) for url, one, two, three in db.stream(sql, [*runs, least]))


def _ended_runs(db: Database, count: int) -> list[int]:
    sql = "SELECT id FROM runs WHERE ended_at IS NOT NULL ORDER BY id DESC LIMIT ?"
    return [run for (run,) in db.query(sql, [count])]


def pages_by_canonical(db: Database) -> tuple[int, Iterator[Row]]:
    """How many live pages simply name themselves, and all the other live pages."""
    pages = (
        f"{live(db)} AND fetched_at IS NOT NULL AND sitemap = 0"
        f" AND (canonical_source > 0 OR content_type IN ({literals(HTML_TYPES)}))"
    )
    own = "canonical_source > 0 AND canonical_other IS NULL AND canonical_conflict = 0"
    count = db.value(f"SELECT COUNT(*) FROM urls WHERE {pages} AND {own}")
    return count, map(row_of, db.stream(f"{SELECT_URLS} WHERE {pages} AND NOT ({own})"))
