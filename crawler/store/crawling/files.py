"""The list of WARC files, and of the records in them."""

from collections.abc import Sequence

from crawler.parse.link import Kind
from crawler.store.crawling.due import set_now
from crawler.store.database import Database, Values, marks
from crawler.store.rows import DueFor, File, Pointer, Rendering
from crawler.store.store import SELECT_FILES


def all_files(db: Database) -> list[File]:
    return list(map(File._make, db.query(f"{SELECT_FILES} ORDER BY name")))


def add(db: Database, file: File) -> None:
    db.transaction(lambda: db.upsert("files", File._fields, [file]))


def remove(db: Database, file: File) -> None:
    db.query("DELETE FROM files WHERE id = ?", [file.id])


def state_of(db: Database, file: File) -> str:
    return str(db.value("SELECT state FROM files WHERE id = ?", [file.id]))


def set_state(db: Database, file: File, state: str, store: str | None) -> None:
    db.transaction(lambda: db.query("UPDATE files SET state = ?, store = ? WHERE id = ?", [state, store, file.id]))


def add_records(db: Database, places: Sequence[Pointer | Rendering], lengths: dict[int, int]) -> None:
    """Within the transaction that commits their rows. `lengths` says how much of each file is durable now."""
    for table, kind in (("captures", Pointer), ("renderings", Rendering)):
        db.insert(table, kind._fields, [place for place in places if isinstance(place, kind)], "DO NOTHING")
    for file, length in lengths.items():
        db.query("UPDATE files SET length = ? WHERE id = ?", [length, file])


def earliest_not_uploaded(db: Database, run: int) -> float | None:
    """The start of the first run that may have a file that is bound for a bucket and is not there yet."""
    moment: float | None = db.value(
        "SELECT MIN(started_at) FROM runs WHERE id = ?"
        " OR id IN (SELECT run FROM files WHERE store IS NOT NULL AND state IN ('open', 'closed'))",
        [run],
    )
    return moment


def give_up(db: Database, file: File) -> None:
    """The file is lost, so nothing may rest on its records any more."""

    def work() -> None:
        _forget(db, "SELECT record FROM captures WHERE file = ?", [file.id])
        _forget_renderings(db, "SELECT record FROM renderings WHERE file = ?", [file.id])
        db.query("UPDATE files SET state = 'lost' WHERE id = ?", [file.id])

    db.transaction(work)


def forget_records(db: Database, records: Sequence[bytes]) -> None:
    """Make due the URLs that rest on these records, and rest nothing more on them."""

    def work() -> None:
        _forget(db, marks(records), records)
        _forget_renderings(db, marks(records), records)

    db.transaction(work)


def _forget_renderings(db: Database, records: str, values: Values) -> None:
    forgotten = f"rendering = NULL, rendered = NULL, {set_now(DueFor.LOST)}"
    db.query(f"UPDATE urls SET {forgotten} WHERE rendering IN ({records})", values)


def _forget(db: Database, records: str, values: Values) -> None:
    # Without its stored rules, a host's robots.txt is fetched again too.
    db.query(
        "UPDATE origins SET robots_run = NULL WHERE key IN"
        f" (SELECT origin FROM urls WHERE kind = {Kind.ROBOTS.value} AND capture IN ({records}))",
        values,
    )
    db.query(f"DELETE FROM payloads WHERE record IN ({records})", values)
    for column in ("capture", "original"):  # with an OR, PostgreSQL can take quadratic time
        db.query(
            "UPDATE urls SET status = 'unfetched', reason = 'its record was lost or damaged', capture = NULL,"
            f" {set_now(DueFor.LOST)}, run = NULL, original = NULL, original_at = NULL, original_url = NULL,"
            f" digest = NULL, etag = NULL, last_modified = NULL WHERE {column} IN ({records})",
            values,
        )
