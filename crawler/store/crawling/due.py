"""Which rows are due. Each query reads ranges of the index urls_resting, so it costs what it finds."""

from collections.abc import Iterator

from crawler.config import Shard
from crawler.progress import waiting
from crawler.store.crawling.queue import CLOCK_SKEW, of_shard
from crawler.store.database import Database, marks
from crawler.store.rows import Row

_MAX_SLACK = 3600
AT_ONCE = 20_000  # rows; more would take seconds to queue
_SECONDS_A_ROW = 1e-4  # to queue it, for estimates
_SLICE = 250  # rows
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


def due_from(since: float | None, wait: float | None, now: float) -> float:
    """The moment from which a URL with this timing is due, or 0 for at once."""
    if since is None or wait is None or since > now + CLOCK_SKEW:
        return 0
    return since + wait - min(wait / 10, _MAX_SLACK)


def is_due(row: Row, now: float) -> bool:
    return due_from(row.timing.counted_from, row.timing.wait, now) <= now


class Due:
    """The shard's URLs that are due as it enters a run, but for those that this run or process has dealt with."""

    def __init__(self, shard: Shard, run: int, epoch: int, process_start: float, now: float) -> None:
        self.unqueued = 0  # how many `queue` left to `slices`
        self._ours = f"{of_shard(shard)} AND COALESCE(run, 0) <> {run:d}"
        self._wanted = f"{_at_rest(epoch)} AND {self._ours}"
        self._longest = _longest_due("=", now)
        self._process_start = process_start

    def queue(self, db: Database, place: int) -> None:
        """Give the PLACES from `place` on to those that have no wait or were asked for, and to the rest if few."""
        timed = self.count_timed(db)
        self.unqueued = timed if timed > AT_ONCE else 0
        keys, values = _untimed(self._wanted), []
        if timed and not self.unqueued:
            keys, values = f"{keys} UNION ALL {_timed(self._wanted, self._longest)}", [self._process_start]
        if (
            count := timed
            - self.unqueued
            + db.value(f"{_STARTS} SELECT COUNT(*) FROM ({_untimed(self._wanted)}) AS due")
        ):
            with waiting("queueing what is due", count * _SECONDS_A_ROW):
                db.query(f"UPDATE urls SET queued = {_PLACE} WHERE key IN ({_STARTS} {keys})", [place, *values])
        if db.query("SELECT 1 FROM refetches LIMIT 1"):
            asked_for = f"key IN (SELECT key FROM refetches) AND {self._wanted}"
            db.query(f"UPDATE urls SET queued = {_PLACE} WHERE {asked_for}", [place])
            db.query(
                f"DELETE FROM refetches WHERE EXISTS (SELECT 1 FROM urls WHERE key = refetches.key AND {self._ours})"
            )

    def count_timed(self, db: Database) -> int:
        """Of those that are not queued, the ones whose wait is over."""
        sql = f"{_STARTS} SELECT COUNT(*) FROM ({_timed(self._wanted, self._longest)}) AS due"
        return int(db.value(sql, [self._process_start]))

    def slices(self, db: Database) -> Iterator[list[bytes]]:
        """Their keys: first those that were fetched longest ago, and of one wait each origin's together."""
        starts = f"{_STARTS} SELECT moment, {self._longest} FROM starts WHERE moment IS NOT NULL ORDER BY moment"
        for start in db.query(starts, [self._process_start]):
            after: tuple[object, ...] = (-1.0, 0, "", 0, 0, b"")
            sql = (
                f"SELECT {_ORDER} FROM urls WHERE counted_from = ? AND wait <= ? AND ({_ORDER}) > ({marks(after)})"
                f" AND {self._wanted} ORDER BY {_ORDER} LIMIT {_SLICE}"
            )
            while found := db.query(sql, [*start, *after]):
                after = found[-1]
                yield [each[-1] for each in found]


def any_due(db: Database, epoch: int, process_start: float, now: float) -> bool:
    """In any shard, and from before this process."""
    keys = f"{_untimed(_at_rest(epoch))} UNION ALL {_timed(_at_rest(epoch), _longest_due('>=', now))}"
    return bool(db.query(f"{_STARTS} {keys} LIMIT 1", [process_start]))


def next_due(db: Database, epoch: int) -> float | None:
    """Of the URLs that are not queued."""
    shortest = f"SELECT wait FROM urls WHERE counted_from = moment AND wait IS NOT NULL AND {_at_rest(epoch)}"
    moment: float | None = db.value(f"{_STARTS} SELECT MIN(moment + ({shortest} ORDER BY wait LIMIT 1)) FROM starts")
    return moment


def has_place(db: Database, place: int) -> bool:
    """Whether `Due.queue` queued anything."""
    sql = "SELECT 1 FROM urls WHERE queued IS NOT NULL AND queued BETWEEN ? AND ? LIMIT 1"
    return bool(db.query(sql, [place, place + PLACES - 1]))


def _at_rest(epoch: int) -> str:
    return f"queued IS NULL AND epoch >= {epoch:d}"


def _untimed(wanted: str) -> str:
    return (
        f"SELECT key FROM urls WHERE counted_from IS NULL AND {wanted}"
        f" UNION ALL SELECT key FROM {_BY_START} AND wait IS NULL AND {wanted}"
    )


def _timed(wanted: str, longest: str) -> str:
    return f"SELECT key FROM {_BY_START} AND {wanted} AND wait <= {longest}"


def _longest_due(spared: str, now: float) -> str:
    """The longest wait from `moment` that is over by now, as `due_from` has it.

    None is over if `moment` compares by the operator `spared` with the one value, which is this process's start.
    """
    return (
        f"CASE WHEN moment > {now + CLOCK_SKEW!r} THEN 1e300 WHEN moment {spared} ? THEN -1"
        f" WHEN {now!r} - moment > {9 * _MAX_SLACK} THEN {now + _MAX_SLACK!r} - moment"
        f" ELSE ({now!r} - moment) / 0.9 END"
    )
