"""The captures of a site's own files, such as robots.txt, from which `text` learns what they said at a past time."""

from typing import NamedTuple

from crawler.store.crawling.history import REFERENCE_BYTES
from crawler.store.database import Database
from crawler.store.reporting.listing import Location


class Version(NamedTuple):
    """One capture of a file."""

    at: float
    status: int
    record: Location
    is_revisit: bool
    payload: bytes  # the same for a response and its revisits


def versions_of(db: Database, key: bytes) -> list[Version]:
    """List a URL's captures, oldest first. A server's error says nothing of the file, and is left out."""
    found = db.query(
        "SELECT at, http_status, files.name, start, captures.length, revisit, refers_to, record FROM captures"
        " JOIN files ON files.id = file WHERE key = ? AND http_status < 500 AND http_status <> 429"
        " AND files.state <> 'lost' ORDER BY at",
        [key],
    )
    return [
        Version(at, status, Location(*place), bool(revisit), bytes(refers_to or record)[:REFERENCE_BYTES])
        for at, status, *place, revisit, refers_to, record in found
    ]
