"""What the store says that the archive holds: the questions of `verify` and `wacz`."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.parse.link import Hint, Kind
from crawler.store.database import Database, marks
from crawler.store.rows import Pointer
from crawler.store.store import SELECT_POINTERS


class Reliance(NamedTuple):
    """The records on which a URL's row rests, and whether each is listed under that URL."""

    url: str
    digest: bytes | None
    original_url: str | None
    capture: bytes | None
    original: bytes | None
    rendering: bytes | None
    capture_listed: bool
    original_listed: bool
    rendering_listed: bool


def latest_run(db: Database) -> int:
    return int(db.value("SELECT MAX(id) FROM runs") or 0)


def files_of_run(db: Database, run: int) -> set[int]:
    """Those that it began, and those in which it has listed captures."""
    sql = "SELECT id FROM files WHERE run = ? UNION SELECT file FROM captures WHERE run = ?"
    return {number for (number,) in db.query(sql, [run, run])}


def listed_records(db: Database) -> Iterator[tuple[int, int, int, bytes, str]]:
    """The file, start, length, ID and URL of each capture and rendering."""
    for table in ("captures", "renderings"):
        yield from db.stream(
            f"SELECT file, start, length, record, url FROM {table} JOIN urls ON urls.key = {table}.key"
        )


def reliances(db: Database) -> Iterator[Reliance]:
    sql = """SELECT url, digest, original_url, capture, original, rendering,
            latest.record IS NOT NULL, earlier.record IS NOT NULL, shown.record IS NOT NULL FROM urls
        LEFT JOIN captures AS latest ON latest.key = urls.key AND latest.record = capture
        LEFT JOIN captures AS earlier ON earlier.key = urls.key AND earlier.record = original
        LEFT JOIN renderings AS shown ON shown.key = urls.key AND shown.record = rendering
        WHERE capture IS NOT NULL OR original IS NOT NULL OR rendering IS NOT NULL"""
    return map(Reliance._make, db.stream(sql))


def shared_payloads(db: Database) -> Iterator[bytes]:
    """The IDs of the records that a capture of any URL may become a revisit of."""
    return (record for (record,) in db.stream("SELECT record FROM payloads"))


def place_of(db: Database, key: bytes, record: bytes) -> Pointer | None:
    return next(map(Pointer._make, db.query(f"{SELECT_POINTERS} WHERE key = ? AND record = ?", [key, record])), None)


def captures_under(db: Database, key: bytes) -> list[Pointer]:
    """Newest first."""
    return list(map(Pointer._make, db.query(f"{SELECT_POINTERS} WHERE key = ? ORDER BY at DESC", [key])))


def urls_with_links(db: Database) -> Iterator[str]:
    sql = "SELECT url FROM urls WHERE rendering IS NOT NULL OR EXISTS (SELECT 1 FROM links WHERE links.key = urls.key)"
    return (url for (url,) in db.stream(sql))


def requisites_and_finders(db: Database) -> Iterator[tuple[str, str]]:
    """Each requisite's URL, and the URL of the page on which it was found, which may have dropped it since."""
    sql = "SELECT urls.url, finder.url FROM urls JOIN urls AS finder ON finder.key = urls.via WHERE urls.kind = ?"
    return db.stream(sql, [Kind.REQUISITE.value])


def how_found(db: Database, keys: list[bytes]) -> dict[bytes, tuple[Kind, bool]]:
    """Each row's kind, and whether a seed redirects to it. What a requisite redirects to counts as a requisite."""
    rows = db.query(f"SELECT key, kind, hint, for_seed FROM urls WHERE key IN ({marks(keys)})", keys)
    return {
        key: (Kind.REQUISITE if Hint.IMAGE <= hint <= Hint.OTHER else Kind(kind), bool(for_seed))
        for key, kind, hint, for_seed in rows
    }
