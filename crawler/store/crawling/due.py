"""Which rows are due. Each query reads ranges of the index urls_resting, so it costs what it finds.

A stored wait of 0 or more is in seconds. Most waits are a multiple of RECRAWL_INTERVAL, and those are stored as that
multiple with a minus sign, so that a new value of the setting rewrites none of them. The waits of both kinds that are
over by some moment then lie in one range of the index, round 0.
"""

from collections import Counter
from collections.abc import Iterator

from crawler.config import Shard
from crawler.parse.link import Kind
from crawler.progress import waiting
from crawler.store.crawling.queue import CLOCK_SKEW
from crawler.store.database import Database, marks, of_shard
from crawler.store.rows import DueFor, Origin, Row
from crawler.store.store import ORIGIN_COLUMNS, Store, read_meta

_MAX_SLACK = 3600
AT_ONCE = 20_000  # rows; more would take seconds to queue
_SECONDS_A_ROW = 1e-4  # to queue it, for estimates
_SLICE = 250  # rows
_FOREVER = 1e100
_MOST_BY_INDEX = 1_000_000  # rows to reschedule while the index urls_resting is kept up
# What is due is queued breadth first, as it was found: the more hops a URL has left, the earlier its place. A depth may
# be huge, but one site's lie close together, and round numbers are not just above a multiple of this prime.
PLACES = 9973
_PLACE = f"? + {PLACES - 1} - depth % {PLACES}"
_ORDER = "wait, epoch, status, kind, origin, key"  # of the index, after `counted_from`
# The distinct values of `counted_from`, one for each process that still has URLs to its name, by a seek for each.
_STARTS = """WITH RECURSIVE starts (moment) AS (
    SELECT MIN(counted_from) FROM urls WHERE queued IS NULL UNION ALL
    SELECT (SELECT MIN(counted_from) FROM urls WHERE queued IS NULL AND counted_from > moment)
    FROM starts WHERE moment IS NOT NULL)"""
_BY_START = "starts CROSS JOIN urls WHERE counted_from = moment"
_PAGES = 32  # of a host, that a burst reads at a time
BEFORE_ALL_PAGES = (-1.0, b"")


def due_from(since: float | None, wait: float | None, now: float) -> float:
    """Return the moment from which a URL that waits so many seconds is due, or 0 for at once."""
    if since is None or wait is None or since > now + CLOCK_SKEW:
        return 0
    return since + wait - min(wait / 10, _MAX_SLACK)


def in_bases(factor: float) -> float:
    """Return the stored form of a wait that is so many times RECRAWL_INTERVAL, whatever that is set to later."""
    return -factor


def in_seconds(wait: float | None, base: float) -> float | None:
    """Return the seconds that a stored wait stands for, while RECRAWL_INTERVAL is `base`."""
    return wait if wait is None or wait >= 0 else -wait * base


def stored_base(db: Database) -> float:
    """Return the RECRAWL_INTERVAL that the latest run began with."""
    return float(read_meta(db, "schedule", {}).get("base", 0))


def set_now(cause: DueFor, condition: str = "1 = 1") -> str:
    """Return the assignments, for an UPDATE of `urls`, that make the rows due at once that meet the condition."""
    return (
        f"wait = CASE WHEN {condition} THEN NULL ELSE urls.wait END,"
        f" due_for = CASE WHEN {condition} THEN {cause.value} ELSE urls.due_for END"
    )


class Due:
    """The shard's URLs that are due as it enters a run, but for those that this run or process has dealt with."""

    def __init__(self, shard: Shard, run: int, epoch: int, process_start: float, now: float) -> None:
        self.unqueued = 0  # how many `queue` left to `slices`
        self._ours = f"{of_shard(shard)} AND COALESCE(run, 0) <> {run:d}"
        self._wanted = f"{_at_rest(epoch)} AND {self._ours}"
        self._now = now
        self._process_start = process_start

    def queue(self, db: Database, place: int) -> None:
        """Give the PLACES from `place` on to those that have no wait or were asked for, and to the rest if few."""
        timed = self.count_timed(db)
        self.unqueued = timed if timed > AT_ONCE else 0
        keys, values = _untimed(self._wanted), []
        if timed and not self.unqueued:
            keys, values = f"{keys} UNION ALL {_timed(self._wanted, self._spans(db))}", [self._process_start]
        untimed = db.value(f"{_STARTS} SELECT COUNT(*) FROM ({_untimed(self._wanted)}) AS due")
        if count := timed - self.unqueued + untimed:
            with waiting("queueing what is due", count * _SECONDS_A_ROW):
                db.query(f"UPDATE urls SET queued = {_PLACE} WHERE key IN ({_STARTS} {keys})", [place, *values])
        if db.query("SELECT 1 FROM refetches LIMIT 1"):
            asked_for = f"key IN (SELECT key FROM refetches) AND {self._wanted}"
            db.query(f"UPDATE urls SET queued = {_PLACE} WHERE {asked_for}", [place])
            db.query(
                f"DELETE FROM refetches WHERE EXISTS (SELECT 1 FROM urls WHERE key = refetches.key AND {self._ours})"
            )

    def count_timed(self, db: Database) -> int:
        """Count those that are not queued and whose wait is over."""
        sql = f"{_STARTS} SELECT COUNT(*) FROM ({_timed(self._wanted, self._spans(db))}) AS due"
        return int(db.value(sql, [self._process_start]))

    def slices(self, db: Database) -> Iterator[list[bytes]]:
        """Yield their keys: first those that were fetched longest ago, and of one wait each origin's together."""
        spans = f"{_STARTS} SELECT moment, lowest, highest FROM {self._spans(db)} ORDER BY moment"
        for moment, lowest, highest in db.query(spans, [self._process_start]):
            yield from _slices(db, self._wanted, moment, lowest, highest)

    def _spans(self, db: Database) -> str:
        return _spans_due("=", self._now, stored_base(db))


def sample_by_site(db: Database, size: int, base: float, now: float) -> Counter[int]:
    """Count the URLs of each site that are queued or due, among the first by their keys, which are hashes."""
    sql = f"SELECT site, queued, counted_from, wait FROM urls WHERE epoch >= ? ORDER BY key LIMIT {size:d}"
    return Counter(
        site
        for site, queued, since, wait in db.query(sql, [read_meta(db, "epoch", 0)])
        if queued is not None or due_from(since, in_seconds(wait, base), now) <= now
    )


def any_due(db: Database, epoch: int, process_start: float, now: float) -> bool:
    """Tell whether a URL is due in any shard, from before this process."""
    keys = f"{_untimed(_at_rest(epoch))} UNION ALL {_timed(_at_rest(epoch), _spans_due('>=', now, stored_base(db)))}"
    return bool(db.query(f"{_STARTS} {keys} LIMIT 1", [process_start]))


def next_due(db: Database, epoch: int) -> float | None:
    """Return when the first wait ends, of the URLs that are not queued."""
    waits = f"SELECT wait FROM urls WHERE counted_from = moment AND {_at_rest(epoch)}"
    shortest = f"({waits} AND wait >= 0 ORDER BY wait LIMIT 1), ({waits} AND wait < 0 ORDER BY wait DESC LIMIT 1)"
    base, found = stored_base(db), db.query(f"{_STARTS} SELECT moment, {shortest} FROM starts")
    ends = (moment + (in_seconds(wait, base) or 0) for moment, *both in found for wait in both if wait is not None)
    return min(ends, default=None)


def has_place(db: Database, place: int) -> bool:
    """Tell whether `Due.queue` queued anything."""
    sql = "SELECT 1 FROM urls WHERE queued IS NOT NULL AND queued BETWEEN ? AND ? LIMIT 1"
    return bool(db.query(sql, [place, place + PLACES - 1]))


def waiting_in_seconds(store: Store) -> Iterator[list[Row]] | None:
    """Return the resting URLs whose waits are kept in seconds, in slices. None if a pass through all is quicker."""
    db = store.db
    keys = f"SELECT key FROM {_BY_START} AND wait >= 0 AND queued IS NULL"
    if db.value(f"{_STARTS} SELECT COUNT(*) FROM ({keys}) AS found") > _MOST_BY_INDEX:
        return None
    moments = db.query(f"{_STARTS} SELECT moment FROM starts WHERE moment IS NOT NULL")
    return (store.by_keys(keys) for (moment,) in moments for keys in _slices(db, "queued IS NULL", moment, 0, _FOREVER))


def longest_unseen(db: Database, origin: int, after: tuple[float, bytes], before: float) -> list[tuple[float, bytes]]:
    """Return the next few of a host's URLs, by when they were last compared, each as that time and its key."""
    return db.query(
        f"SELECT compared_at, key FROM urls WHERE compared_at IS NOT NULL AND kind <> {Kind.REQUISITE.value}"
        " AND origin = ? AND (compared_at, key) > (?, ?) AND compared_at < ?"
        f" ORDER BY compared_at, key LIMIT {_PAGES}",
        [origin, *after, before],
    )


def origins_with_wrong_dates(db: Database) -> Iterator[Origin]:
    """Yield the hosts that have given a false date, by name."""
    sql = f"SELECT {', '.join(ORIGIN_COLUMNS)} FROM origins WHERE dates_wrong > 0 ORDER BY name"
    return (Origin(*values) for values in db.stream(sql))


def forgive_failures(db: Database, shard: Shard, run: int) -> None:
    """Make the URLs that failed in the run due again, as the fault was ours. A seed with no scheme keeps https."""
    db.query(
        f"UPDATE urls SET status = 'retry', retries = 1, wait = 0, due_for = {DueFor.OUTAGE.value},"
        " bare = CASE WHEN bare > 0 THEN 1 ELSE 0 END WHERE run = ? AND status IN ('retry', 'gone')"
        f" AND {of_shard(shard)}",
        [run],
    )


def _slices(db: Database, wanted: str, moment: float, lowest: float, highest: float) -> Iterator[list[bytes]]:
    """Yield the keys of the URLs whose waits count from that moment and lie in that range."""
    after: tuple[object, ...] = (lowest, -1, "", 0, 0, b"")
    sql = (
        f"SELECT {_ORDER} FROM urls WHERE counted_from = ? AND wait <= ? AND ({_ORDER}) > ({marks(after)})"
        f" AND {wanted} ORDER BY {_ORDER} LIMIT {_SLICE}"
    )
    while found := db.query(sql, [moment, highest, *after]):
        after = found[-1]
        yield [each[-1] for each in found]


def _at_rest(epoch: int) -> str:
    return f"queued IS NULL AND epoch >= {epoch:d}"


def _untimed(wanted: str) -> str:
    return (
        f"SELECT key FROM urls WHERE counted_from IS NULL AND {wanted}"
        f" UNION ALL SELECT key FROM {_BY_START} AND wait IS NULL AND {wanted}"
    )


def _timed(wanted: str, spans: str) -> str:
    in_span = "counted_from = moment AND wait BETWEEN lowest AND highest"
    return f"SELECT key FROM {spans} CROSS JOIN urls WHERE {in_span} AND {wanted}"


def _spans_due(spared: str, now: float, base: float) -> str:
    """Return a table of each `moment` with the range of the stored waits that are over by now, as `due_from` has it.

    None is over if `moment` compares by the operator `spared` with the one value, which is this process's start.
    """
    highest = (
        f"CASE WHEN moment > {now + CLOCK_SKEW!r} THEN {_FOREVER} WHEN moment {spared} ? THEN -1"
        f" WHEN {now!r} - moment > {9 * _MAX_SLACK} THEN {now + _MAX_SLACK!r} - moment"
        f" ELSE ({now!r} - moment) / 0.9 END"
    )
    lowest = f"-highest / {base!r}" if base else f"-{_FOREVER}"
    return (
        f"(SELECT moment, {lowest} AS lowest, highest FROM (SELECT moment, {highest} AS highest"
        " FROM starts WHERE moment IS NOT NULL) AS ends WHERE highest >= 0"
        " LIMIT 2000000000) AS spans"  # so that it is made once, and the index is searched for each of its rows
    )
