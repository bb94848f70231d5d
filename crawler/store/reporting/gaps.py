"""Questions about what the archive lacks: URLs of the crawl with no page, and the stored links of those with one."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crawler.parse import urls
from crawler.parse.link import Hint, Kind
from crawler.store.causes import Cause
from crawler.store.database import Database, marks
from crawler.store.reporting.overview import IS_REQUISITE, IS_SEED, STANDS, in_crawl
from crawler.store.rows import Status
from crawler.store.store import RENDERED, pages

_PAGES_AT_ONCE = 100
_ROLE = f"CASE WHEN {IS_SEED} THEN 'seed' WHEN {IS_REQUISITE} THEN 'requisite' ELSE 'page' END"
_CHALLENGED = "SELECT origin FROM urls WHERE challenge IS NOT NULL AND url LIKE '%/robots.txt'"
# The names are those of `report/gaps/obstacles.py`.
_OBSTACLE = f"""CASE
    WHEN original IS NOT NULL THEN 'rendering'
    WHEN status = '{Status.BLOCKED}' THEN COALESCE(cause, '{Cause.EXCLUDED}')
    WHEN status = '{Status.DUPLICATE}' THEN 'rule'
    WHEN status = '{Status.UNFETCHED}' THEN '{Cause.BUDGET}'
    WHEN challenge IS NOT NULL OR (http_status IS NULL AND origin IN ({_CHALLENGED})) THEN 'challenge'
    WHEN http_status IN (404, 410) THEN 'missing'
    WHEN truncated IS NOT NULL THEN 'truncated'
    ELSE 'failed' END"""
# Nothing links to these two: the crawler only tries whether a site has them.
_GUESSED = f"sitemap = 1 AND status = '{Status.GONE}' AND (url LIKE '%/robots.txt' OR url LIKE '%/sitemap.xml')"


class Gap(NamedTuple):
    """A URL that the archive lacks."""

    url: str
    found_on: str | None  # None for a seed
    obstacle: str
    role: str  # seed, page or requisite
    reason: str | None = None  # if the crawl gave this URL one of its own


class GapCount(NamedTuple):
    """How many URLs of one site and role the same obstacle keeps out."""

    site: str
    obstacle: str
    role: str
    urls: int
    examples: frozenset[str]


class Source(NamedTuple):
    """An archived page in the crawl, with one packed list of its links."""

    url: str
    depth: int
    is_later_page: bool  # of a list
    packed: bytes


def _lacking(db: Database) -> str:
    has_nothing = f"original IS NULL AND (status <> '{Status.REDIRECT}' OR redirect_to IS NULL)"
    return (
        f"({has_nothing} OR (unfinished IS NOT NULL AND original IS NOT NULL))"
        f" AND {in_crawl(db)} AND method IS NULL AND {STANDS} AND NOT ({_GUESSED})"
    )


def known_gaps(db: Database) -> Iterator[Gap]:
    """The URLs of the crawl that have no whole capture and lead nowhere else, or whose rendering is unfinished."""
    reason = "CASE WHEN original IS NULL THEN reason ELSE unfinished END"
    sql = (
        "SELECT gap.url, source.url, gap.obstacle, gap.role, gap.reason FROM ("
        f"SELECT url, via, {_OBSTACLE} AS obstacle, {_ROLE} AS role, {reason} AS reason FROM urls WHERE {_lacking(db)}"
        ") AS gap LEFT JOIN urls AS source ON source.key = gap.via"
    )
    return map(Gap._make, db.stream(sql))


def known_gap_counts(db: Database) -> Iterator[GapCount]:
    """The same URLs, counted for each origin."""
    columns = f"{_OBSTACLE}, {_ROLE}, COUNT(*), MIN(url), MAX(url)"
    for obstacle, role, count, *ends in db.stream(
        f"SELECT {columns} FROM urls WHERE {_lacking(db)} GROUP BY origin, 1, 2"
    ):
        yield GapCount(urls.site_of(ends[0]), obstacle, role, count, frozenset(ends))


def redirects(db: Database) -> Iterator[tuple[str, str | None, str, str]]:
    """Each URL of the crawl that only redirects: the page that led to it, its target and its role."""
    sql = (
        "SELECT hop.url, source.url, hop.redirect_to, hop.role FROM ("
        f"SELECT url, via, redirect_to, {_ROLE} AS role FROM urls WHERE status = '{Status.REDIRECT}'"
        f" AND redirect_to IS NOT NULL AND original IS NULL AND method IS NULL AND {in_crawl(db)}"
        f" AND kind <> {Kind.REQUESTED.value}"
        ") AS hop LEFT JOIN urls AS source ON source.key = hop.via"
    )
    return db.stream(sql)


def _has_links(db: Database, last_depth_only: bool) -> str:
    return f"{in_crawl(db)} AND (parsed > 0 OR rendered IS NOT NULL){' AND depth <= 0' if last_depth_only else ''}"


def sources(db: Database, last_depth_only: bool, limit: int | None) -> Iterator[Source]:
    """Pages come in the order of their URLs, as neighbours share most links. A limit takes a fair sample of them."""
    wanted = _has_links(db, last_depth_only)
    sample = "" if limit is None else f" ORDER BY key LIMIT {limit:d}"
    chosen = f"SELECT key, parsed, rendered, url, depth, hint FROM urls WHERE {wanted}{sample}"
    found = db.stream(f"SELECT * FROM ({chosen}) AS chosen ORDER BY url")
    while some := list(islice(found, _PAGES_AT_ONCE)):
        owners = {}
        for key, parsed, rendered, url, depth, hint in some:
            endings = [ending for ending, has_links in ((b"", parsed), (RENDERED, rendered)) if has_links]
            owners.update({key + ending: (url, depth, hint == Hint.NEXT) for ending in endings})
        lists = dict(db.query(f"SELECT key, packed FROM links WHERE key IN ({marks(owners)})", list(owners)))
        yield from (Source(*owner, lists[key]) for key, owner in owners.items() if key in lists)


def has_more_sources_than(db: Database, last_depth_only: bool, count: int) -> bool:
    """Whether `sources` has to leave out some pages, with this limit."""
    wanted = _has_links(db, last_depth_only)
    return bool(db.query(f"SELECT 1 FROM urls WHERE {wanted} LIMIT 1 OFFSET {count:d}"))


def has_unfollowed_links(db: Database) -> bool:
    """Whether a run has stopped before it followed all the links that it had stored."""
    return bool(db.query("SELECT 1 FROM handovers LIMIT 1"))


def unknown(db: Database, wanted: list[str]) -> set[str]:
    """Those of the URLs that are neither in the crawl nor in the archive."""
    by_key, active = {urls.key_of(url): url for url in wanted}, in_crawl(db)
    for keys in pages(sorted(by_key)):
        sql = f"SELECT key FROM urls WHERE key IN ({marks(keys)}) AND ({active} OR original IS NOT NULL)"
        for (key,) in db.query(sql, keys):
            del by_key[key]
    return set(by_key.values())


def archived_by_origin(db: Database) -> Iterator[tuple[str, int]]:
    """A URL of each origin, and how many of its pages the archive has."""
    wanted = f"original IS NOT NULL AND NOT ({IS_REQUISITE}) AND {in_crawl(db)}"
    return db.stream(f"SELECT MIN(url), COUNT(*) FROM urls WHERE {wanted} GROUP BY origin")
