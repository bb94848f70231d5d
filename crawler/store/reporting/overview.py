"""Questions about the crawl as a whole: its URLs by status, due time, host and site, its files and its rules."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from crawler.parse.link import Hint, Kind
from crawler.store.causes import Cause
from crawler.store.crawling.due import due_from, in_seconds, stored_base
from crawler.store.database import Database, literals, marks
from crawler.store.reporting.counting import count_by, count_plainly
from crawler.store.rows import FELL_BACK, Rule, RuleKind, Status
from crawler.store.store import SELECT_RULES, read_meta

# The https form of a seed with no scheme is no failure while its http form stands in for it.
STANDS = f"(bare <> {FELL_BACK} OR fetched_at IS NOT NULL)"
FAILING = f"status IN ('{Status.RETRY}', '{Status.GONE}') AND {STANDS}"
IS_SEED = f"kind IN ({Kind.SEED.value}, {Kind.FALLBACK.value}) OR for_seed = 1"
# Where a requisite redirects, the target is a requisite too, and only its hint says so.
IS_REQUISITE = f"kind = {Kind.REQUISITE.value} OR hint BETWEEN {Hint.IMAGE.value} AND {Hint.OTHER.value}"
_SKIPPED = (Cause.MACHINERY, Cause.REPEATS)
_RESTING = ("counted_from", "wait", "epoch", "status", "kind")  # as the index urls_resting begins
_NO_PAGES = (Kind.REQUISITE, Kind.SITEMAP, Kind.FEED, Kind.REQUESTED)


class Waits(NamedTuple):
    """The waits of the pages that rest after a good fetch, in seconds."""

    pages: int = 0
    total: float = 0
    longest: float = 0


class Census(NamedTuple):
    statuses: dict[str, int]  # of the URLs in the crawl, the commonest first
    dropped: int  # URLs that are no longer in it
    due: list[int]  # by each of the moments that were asked for
    next_at: float | None  # of the URLs that are not due at the first of them
    waits: Waits


class FailingHost(NamedTuple):
    url: str  # any of its URLs
    failing: int
    urls: int
    reason: str | None  # the commonest


def in_crawl(db: Database) -> str:
    """The condition for a URL that the seeds lead to, for the queries of this package."""
    return f"epoch >= {int(read_meta(db, 'epoch', 0))} AND kind <> {Kind.ROBOTS.value}"


def census(db: Database, moments: list[float]) -> Census:
    """The first moment is now."""
    resting = count_by(db, "urls_resting", "queued IS NULL", _RESTING)
    at_once = count_by(db, "urls_waiting", "queued IS NOT NULL", _RESTING[2:])
    if db.query("SELECT 1 FROM refetches LIMIT 1"):
        asked_for = count_plainly(db, "queued IS NULL AND key IN (SELECT key FROM refetches)", _RESTING)
        resting -= asked_for
        for group, count in asked_for.items():
            at_once[group[2:]] += count
    current, statuses, dropped = read_meta(db, "epoch", 0), Counter[str](), 0
    due, later = [0] * len(moments), []
    base, waits = stored_base(db), Waits()
    groups = chain(resting.items(), (((None, None, *group), count) for group, count in at_once.items()))
    for (since, stored_wait, epoch, status, kind), count in groups:
        wait = in_seconds(stored_wait, base)
        if kind != Kind.ROBOTS and epoch < current:
            dropped += count
        elif kind != Kind.ROBOTS:
            statuses[status] += count
            if wait is not None and status in (Status.FETCHED, Status.NOT_MODIFIED) and kind not in _NO_PAGES:
                waits = Waits(waits.pages + count, waits.total + count * wait, max(waits.longest, wait))
            # A blocked URL that comes due is looked at again, and most likely not fetched.
            if kind != Kind.REQUESTED and (status != Status.BLOCKED or wait is None):
                moment = due_from(since, wait, moments[0])
                due = [total + count * (moment <= each) for total, each in zip(due, moments, strict=True)]
                later += [since + wait] if moment > moments[0] else []
    commonest = sorted(statuses.items(), key=lambda item: (-item[1], item[0]))
    return Census(dict(commonest), dropped, due, min(later, default=None), waits)


def files_by_state(db: Database) -> dict[str, tuple[int, int]]:
    """How many WARC files there are in each state, and their bytes."""
    rows = db.query("SELECT state, COUNT(*), SUM(length) FROM files WHERE length > 0 GROUP BY 1")
    return {state: (count, int(size)) for state, count, size in rows}


def worst_hosts(db: Database, limit: int) -> list[FailingHost]:
    """Each statement is cut to fit an index."""
    active = in_crawl(db)
    failing = f"FROM urls WHERE {FAILING} AND {active}"
    worst = db.query(
        f"SELECT origin, (SELECT url {failing} AND origin = hosts.origin LIMIT 1), failures"
        f" FROM (SELECT origin, COUNT(*) AS failures {failing} GROUP BY origin) AS hosts ORDER BY 3 DESC, 2 LIMIT ?",
        [limit],
    )
    origins, totals = [origin for origin, *_ in worst], Counter[int]()
    for state in ("queued IS NULL", "queued IS NOT NULL") if worst else ():
        sql = (
            f"SELECT origin, COUNT(*) FROM urls WHERE origin IN ({marks(origins)}) AND {state} AND {active} GROUP BY 1"
        )
        totals.update(dict(db.query(sql, origins)))
    reasons: dict[int, str] = {}
    sql = f"SELECT origin, reason {failing} AND origin IN ({marks(origins)}) AND reason <> '' GROUP BY 1, 2"
    for origin, reason in db.stream(f"{sql} ORDER BY COUNT(*) DESC, 2", origins) if worst else ():
        reasons.setdefault(origin, reason)
    return [FailingHost(url, count, totals[origin], reasons.get(origin)) for origin, url, count in worst]


def rules(db: Database, limit: int) -> list[Rule]:
    """The learned canonical rules. Those that skipped most come first."""
    sql = f"{SELECT_RULES} WHERE kind = ? ORDER BY skipped DESC, pairs DESC, site, path, parameter LIMIT ?"
    return [Rule(*row) for row in db.query(sql, [RuleKind.CANONICAL.value, limit])]


def statuses_by_origin(db: Database) -> Iterator[tuple[int, str, str, int]]:
    """Site by site: its number, a URL of one origin, a status, and how many of the origin's URLs have that status.

    A URL whose latest capture is a revisit counts as not modified, whether the server said so or sent the same again.
    A link to machinery or to a repeat counts as `skipped`.
    """
    status = (
        f"CASE WHEN status = '{Status.FETCHED}' AND capture <> original AND truncated IS NULL"
        f" THEN '{Status.NOT_MODIFIED}' WHEN status = '{Status.BLOCKED}' AND cause IN ({literals(_SKIPPED)})"
        " THEN 'skipped' ELSE status END"
    )
    return db.stream(
        f"SELECT site, MIN(url), {status}, COUNT(*)"
        f" FROM urls WHERE {in_crawl(db)} AND {STANDS} GROUP BY site, origin, 3 ORDER BY site"
    )
