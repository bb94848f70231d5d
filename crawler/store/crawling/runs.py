"""Runs, and each shard's part in them."""

from dataclasses import replace

from crawler.config import Shard
from crawler.parse.link import Kind
from crawler.store.database import Database, literals, of_shard
from crawler.store.rows import GOOD, Part, RunRow

SELECT_RUNS = f"SELECT {', '.join(RunRow._fields)} FROM runs"
_YIELDS_KEPT = 30


def latest(db: Database) -> RunRow | None:
    return next(map(RunRow._make, db.query(f"{SELECT_RUNS} ORDER BY id DESC LIMIT 1")), None)


def was_resumed(db: Database, run: int) -> bool:
    return bool(db.value("SELECT resumed FROM runs WHERE id = ?", [run]))


def ends_after(db: Database, moment: float) -> list[float]:
    """Newest first."""
    return [end for (end,) in db.query("SELECT ended_at FROM runs WHERE ended_at > ? ORDER BY id DESC", [moment])]


def save(db: Database, run: RunRow) -> None:
    db.upsert("runs", RunRow._fields, [run])


def parts(db: Database, run: int) -> list[Part]:
    return list(map(Part._make, db.query(f"SELECT {', '.join(Part._fields)} FROM parts WHERE run = ?", [run])))


def save_part(db: Database, part: Part) -> None:
    db.upsert("parts", Part._fields, [part], 3)


def taken_by_another(db: Database, shard: Shard, run: int, token: str) -> bool:
    sql = "SELECT 1 FROM parts WHERE token <> ? AND run >= ? AND shard = ? AND shards = ?"
    return bool(db.query(sql, [token, run, shard.number, shard.of]))


def shard_states(db: Database, run: int, own: Shard) -> dict[int, tuple[str, bool]]:
    """Each shard's state, and whether a handover waits for it, as of one moment."""
    owned = "site % shards = shard"
    if own.owners:
        cases = (f"WHEN {number:d} THEN {of_shard(replace(own, number=number))}" for number in range(own.of))
        owned = f"CASE shard {' '.join(cases)} END"
    rows = db.query(
        f"SELECT shard, state, EXISTS (SELECT 1 FROM handovers WHERE {owned}) FROM parts WHERE run = ? AND shards = ?",
        [run, own.of],
    )
    return {number: (state, bool(waits)) for number, state, waits in rows}


def outcomes(db: Database, run: int, shard: Shard) -> dict[str, int]:
    """The shard's URLs in the run by status, and those that are `left` in the queue."""
    ours = f"kind <> {Kind.ROBOTS.value} AND {of_shard(shard)}"
    # Grouped as the index urls_resting is ordered, which spares a sort.
    settled = (
        f"SELECT status, COUNT(*) AS urls FROM urls WHERE queued IS NULL AND run = ? AND {ours}"
        " GROUP BY counted_from, wait, epoch, status"
    )
    counts = db.query(f"SELECT status, SUM(urls) FROM ({settled}) AS alike GROUP BY 1", [run])
    counts += db.query(f"SELECT 'left', COUNT(*) FROM urls WHERE queued IS NOT NULL AND {ours}")
    return {name: int(count) for name, count in counts if count}


def note_ending(db: Database, run: int, ending: str) -> None:
    """If any shard spent its budget, so did the run."""
    db.query("UPDATE runs SET ending = ? WHERE id = ? AND COALESCE(ending, '') <> 'budget'", [ending, run])


def end(db: Database, run: int, epoch: int, now: float) -> None:
    """End the run, and note how many live pages each seed leads to."""
    db.query("UPDATE runs SET ended_at = ? WHERE id = ?", [now, run])
    db.query("DELETE FROM yields WHERE run = ? OR run <= ?", [run, run - _YIELDS_KEPT])
    db.query(
        "INSERT INTO yields (run, root, pages) SELECT ?, root, COUNT(*) FROM urls"
        f" WHERE root IS NOT NULL AND scope IS NOT NULL AND epoch >= ? AND status IN ({literals(GOOD)}) GROUP BY root",
        [run, epoch],
    )
