"""URLs with the places of their records, for `export` and `text`."""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawler.parse.link import Kind
from crawler.parse.url.hosts import on_host
from crawler.store.database import Database, Values, marks
from crawler.store.rows import URL_COLUMNS, File, Row, row_of


class Location(NamedTuple):
    """Where a record is."""

    file: str
    start: int
    length: int


class Listed(NamedTuple):
    row: Row
    latest: Location | None  # the record of its latest capture
    payload: Location | None  # the record that holds the payload of its last whole capture


class Revisit(NamedTuple):
    record: Location
    at: float
    not_modified: bool  # the answer was a 304


class Selection(NamedTuple):
    """A host includes its subdomains. The times bound the latest fetch."""

    statuses: Sequence[str] = ()
    host: str | None = None
    since: float | None = None
    until: float | None = None


_SELECT = f"""SELECT {", ".join(f"urls.{column}" for column in URL_COLUMNS)},
    latest_file.name, latest.start, latest.length, payload_file.name, payload.start, payload.length FROM urls
    LEFT JOIN captures latest ON latest.key = urls.key AND latest.record = urls.capture
    LEFT JOIN files latest_file ON latest_file.id = latest.file
    LEFT JOIN captures payload ON payload.key = urls.key AND payload.record = urls.original
    LEFT JOIN files payload_file ON payload_file.id = payload.file"""


def selected(db: Database, selection: Selection) -> Iterator[Listed]:
    """In bounded memory, and without the rows of robots.txt."""
    yield from _on_host(_listed(db, *_condition(selection)), selection.host)


def count_selected(db: Database, selection: Selection) -> int:
    """Quick, and with a host possibly too high."""
    condition, values = _condition(selection)
    return int(db.value(f"SELECT COUNT(*) FROM urls WHERE {condition}", values))


def with_payloads(db: Database, selection: Selection) -> Iterator[Listed]:
    """As `selected`, but only the URLs that have had a whole capture, an origin at a time."""
    condition, values = _condition(selection)
    found = _listed(db, f"{condition} AND urls.original IS NOT NULL ORDER BY urls.origin", values)
    yield from _on_host(found, selection.host)


def never_whole(db: Database, selection: Selection) -> Iterator[Row]:
    """List the URLs whose latest answer was a truncated 2xx, and which have had no whole one."""
    condition, values = _condition(selection)
    cut = "urls.original IS NULL AND urls.truncated IS NOT NULL AND urls.http_status BETWEEN 200 AND 299"
    return (found.row for found in _on_host(_listed(db, f"{condition} AND {cut}", values), selection.host))


def by_key(db: Database, key: bytes) -> Listed | None:
    found = list(_listed(db, "urls.key = ?", [key]))
    return found[0] if found else None


def revisits_of(db: Database, row: Row) -> list[Revisit]:
    """Those that confirm its last whole capture, newest first."""
    found = db.query(
        "SELECT files.name, start, captures.length, at, http_status FROM captures JOIN files ON files.id = file"
        " WHERE key = ? AND revisit = 1 AND at >= ? AND files.state <> 'lost' ORDER BY at DESC",
        [row.key, row.page.original_at or 0],
    )
    return [Revisit(Location(*place), at, status == 304) for *place, at, status in found]


def robots_txt_of(db: Database, origin: int) -> bytes | None:
    """As the crawl last read it. Empty if the origin has none, and None if it was never asked."""
    packed = db.value("SELECT robots FROM origins WHERE key = ?", [origin])
    return zlib.decompress(packed) if packed else None


def files_by_name(db: Database) -> dict[str, File]:
    return {found[1]: File(*found) for found in db.query(f"SELECT {', '.join(File._fields)} FROM files")}


def rendering_of(db: Database, row: Row) -> Location | None:
    """The record with the words that a browser showed for a page."""
    return located(db, "renderings", row.key, row.page.rendering) if row.page.rendering else None


def _condition(selection: Selection) -> tuple[str, Values]:
    statuses, host, since, until = selection
    conditions = [f"urls.kind <> {Kind.ROBOTS.value}"]
    if statuses:
        conditions.append(f"urls.status IN ({marks(statuses)})")
    tests = {"urls.fetched_at >= ?": since, "urls.fetched_at < ?": until, "urls.url LIKE ?": host and f"%{host}%"}
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join([*conditions, *given]), [*statuses, *given.values()]


def _on_host(found: Iterator[Listed], host: str | None) -> Iterator[Listed]:
    return (listed for listed in found if host is None or on_host(listed.row.url, host))


def _listed(db: Database, condition: str, values: Values) -> Iterator[Listed]:
    for found in db.stream(f"{_SELECT} WHERE {condition}", values):
        row = row_of(found[:-6])
        latest, payload = (Location(*place) if place[0] else None for place in (found[-6:-3], found[-3:]))
        if payload is None and row.page.original and row.page.original_url:
            payload = located(db, "captures", row.original_key, row.page.original)
        yield Listed(row, latest, payload)


def located(db: Database, table: str, key: bytes, record: bytes) -> Location | None:
    """Find a record of the table `captures` or `renderings`."""
    found = db.query(
        f"SELECT files.name, {table}.start, {table}.length FROM {table} JOIN files ON files.id = {table}.file"
        f" WHERE {table}.key = ? AND {table}.record = ?",
        [key, record],
    )
    return Location(*found[0]) if found else None
