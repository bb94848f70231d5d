"""Questions about one URL: its captures and changes, and the URLs that lead to it."""

import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from crawler.parse import urls
from crawler.parse.link import Kind, Link
from crawler.store.database import Database
from crawler.store.rows import Change, File, Pointer, Rendering, Row, row_of
from crawler.store.store import SELECT_URLS, unpack_links

_FILE = ", ".join(f"files.{name}" for name in File._fields)


class Sources(NamedTuple):
    total: int
    first: list[tuple[str, str]]  # URLs with their statuses


def captures(db: Database, key: bytes) -> list[tuple[File, Pointer]]:
    """Newest first."""
    return [(file, Pointer(*rest)) for file, rest in _records(db, "captures", Pointer._fields, key)]


def renderings(db: Database, key: bytes) -> list[tuple[File, Rendering]]:
    """Newest first."""
    return [(file, Rendering(*rest)) for file, rest in _records(db, "renderings", Rendering._fields, key)]


def _records(db: Database, table: str, columns: tuple[str, ...], key: bytes) -> list[tuple[File, list[Any]]]:
    own, width = ", ".join(f"{table}.{name}" for name in columns), len(File._fields)
    sql = (
        f"SELECT {_FILE}, {own} FROM {table} JOIN files ON files.id = file WHERE key = ?"
        f" ORDER BY {table}.run DESC, at DESC"
    )
    return [(File(*row[:width]), row[width:]) for row in db.query(sql, [key])]


def changes_of(db: Database, key: bytes) -> list[Change]:
    """Newest first."""
    sql = f"SELECT {', '.join(Change._fields)} FROM changes WHERE run IN (SELECT id FROM runs) AND key = ?"
    sql += " AND change <> 'minor'"
    return list(map(Change._make, db.query(f"{sql} ORDER BY run DESC", [key])))


def other_requests(db: Database, url: str, limit: int) -> list[Row]:
    """The rows of requests to this URL that were no plain GET, the latest first."""
    sql = f"{SELECT_URLS} WHERE site = ? AND method IS NOT NULL AND url = ? ORDER BY COALESCE(fetched_at, 0) DESC"
    return list(map(row_of, db.query(f"{sql} LIMIT ?", [urls.site_key(url), url, limit])))


def redirecting_to(db: Database, url: str, limit: int) -> Sources:
    return _naming(db, "redirect_to", url, limit)


def naming_as_canonical(db: Database, url: str, limit: int) -> Sources:
    return _naming(db, "canonical_other", url, limit)


def _naming(db: Database, column: str, url: str, limit: int) -> Sources:
    sql = f"SELECT url, status, COUNT(*) OVER () FROM urls WHERE {column} = ? ORDER BY url LIMIT ?"
    found = db.query(sql, [url, limit])
    return Sources(found[0][2] if found else 0, [(source, status) for source, status, _ in found])


def linking_to(db: Database, url: str, other_pages: int) -> Iterator[tuple[bytes, Link]]:
    """The keys of pages with a stored link to it: among all of its own site, and so many of other sites."""
    # The links that a browser found are stored under the page's key with a suffix.
    sql = "SELECT urls.key, packed FROM links JOIN urls ON urls.key = substr(links.key, 1, 16) WHERE site"
    needle = url.encode()
    for condition in ("= ?", f"<> ? LIMIT {other_pages}"):
        for key, packed in db.stream(f"{sql} {condition}", [urls.site_key(url)]):
            # Searching the text first is far quicker than unpacking the links of every page.
            links = unpack_links(packed) if needle in zlib.decompress(packed) else []
            if link := next((link for link in links if link.url == url), None):
                yield key, link


def urls_of_site(db: Database, url: str) -> int:
    sql = "SELECT COUNT(*) FROM urls WHERE site = ? AND kind <> ?"
    return int(db.value(sql, [urls.site_key(url), Kind.ROBOTS.value]))


def any_links(db: Database) -> bool:
    return bool(db.query("SELECT 1 FROM links LIMIT 1"))
