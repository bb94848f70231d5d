"""Questions about what past runs did."""

import json
from collections import Counter

from crawler.parse.link import Kind
from crawler.store.database import Database
from crawler.store.rows import RunRow, Status

_SELECT_RUNS = f"SELECT {', '.join(RunRow._fields)} FROM runs"
_FILES = (
    "SELECT COUNT(*), COALESCE(SUM(length), 0) FROM files"
    " WHERE run = ? AND shard = ? AND shards = ? AND length > 0 AND state <> 'lost'"
)


def one_run(db: Database, run: int) -> RunRow:
    return RunRow(*db.query(f"{_SELECT_RUNS} WHERE id = ?", [run])[0])


def latest_runs(db: Database, count: int) -> list[RunRow]:
    """Newest first."""
    return list(map(RunRow._make, db.query(f"{_SELECT_RUNS} ORDER BY id DESC LIMIT ?", [count])))


def tallies(db: Database, run: int) -> dict[str, Counter[str]]:
    """What each shard counted in the run, under a name like `0/4`, with the files that it wrote."""
    found: dict[str, Counter[str]] = {}
    for shard, shards, text in db.query("SELECT shard, shards, tally FROM parts WHERE run = ? ORDER BY 2, 1", [run]):
        counters = found[f"{shard}/{shards}"] = Counter(json.loads(text))
        counters["files"], counters["bytes/written"] = map(int, db.query(_FILES, [run, shard, shards])[0])
    return found


def identical_revisits_of_others(db: Database, first_run: int) -> dict[int, int]:
    """By run, the revisits of an identical payload whose URLs do not count as fetched: robots.txt and duplicates."""
    sql = (
        "SELECT captures.run, COUNT(*) FROM urls JOIN captures ON captures.key = urls.key"
        f" WHERE (kind = {Kind.ROBOTS.value} OR status = '{Status.DUPLICATE}')"
        " AND revisit = 1 AND captures.http_status <> 304 AND captures.run >= ? GROUP BY 1"
    )
    return dict(db.query(sql, [first_run]))
