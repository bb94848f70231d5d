"""The record of a URL as users see it. docs/formats.md lists the keys."""

from collections.abc import Generator, Iterable, Iterator
from datetime import datetime
from typing import Any

from crawler.crawl.recrawl.schedule import Schedules
from crawler.parse.link import Kind
from crawler.store import schema
from crawler.store.database import Database
from crawler.store.reporting import listing
from crawler.store.rows import CANONICAL_SOURCES, Row
from crawler.store.store import read_meta
from crawler.text import iso_or_none
from crawler.warc.records import label

# Each key with its type in Parquet. New keys go at the end, where they shift no column of a CSV file.
COLUMNS: dict[str, Any] = {
    "url": str, "status": str, "reason": str, "http_status": int, "content_type": str, "response_ms": int,
    "redirect_to": str, "truncated": str, "canonical": str, "canonical_source": str, "digest": str,
    "fetched_at": datetime, "modified_at": datetime, "next_fetch_at": datetime, "retries": int, "interval": int,
    "warc_file": str, "warc_offset": int, "warc_length": int, "changed_at": datetime, "method": str,
    "payload_file": str, "payload_offset": int, "payload_length": int,
}  # fmt: skip
_NOWHERE = None, None, None


def matching(db: Database, selection: listing.Selection) -> Generator[dict[str, Any], None, None]:
    yield from _records(db, listing.selected(db, selection))


def record_of(db: Database, key: bytes) -> dict[str, Any]:
    """Of a row that exists."""
    (record,) = _records(db, filter(None, [listing.by_key(db, key)]))
    return record


def _records(db: Database, found: Iterable[listing.Listed]) -> Iterator[dict[str, Any]]:
    epoch, schedules = read_meta(db, "epoch", 0), Schedules.stored(db)
    follows_links = schema.version(db) > 1  # in format 1 a URL stayed in the crawl when its last link went
    for row, latest, payload in found:
        requested = row.reach.kind == Kind.REQUESTED
        active = row.reach.epoch >= epoch
        interval = None if requested else schedules.interval(row)
        yield {
            "url": row.url,
            "status": row.status,
            "reason": row.reason or _remark(row, active, follows_links),
            "http_status": row.last.http_status,
            "content_type": row.last.content_type,
            "response_ms": row.last.response_ms,
            "redirect_to": row.last.redirect_to,
            "truncated": row.last.truncated,
            "canonical": row.canonical,
            "canonical_source": CANONICAL_SOURCES[row.claim.canonical_source],
            "digest": label(row.page.digest) if row.page.digest else None,
            "fetched_at": iso_or_none(row.last.fetched_at),
            "modified_at": iso_or_none(row.page.modified_at),
            "next_fetch_at": iso_or_none(schedules.next_at(row)) if active and not requested else None,
            "retries": row.timing.retries,
            "interval": None if interval is None else round(interval),
            **dict(zip(("warc_file", "warc_offset", "warc_length"), latest or _NOWHERE, strict=True)),
            "changed_at": iso_or_none(row.page.changed_at),
            "method": row.method or "GET",
            **dict(zip(("payload_file", "payload_offset", "payload_length"), payload or _NOWHERE, strict=True)),
        }


def _remark(row: Row, active: bool, follows_links: bool) -> str | None:
    """The reason of a URL that has not failed."""
    if row.reach.kind == Kind.REQUESTED:
        return row.page.cut
    if not active and row.reach.kind != Kind.ROBOTS:
        unlinked = follows_links and row.reach.epoch == 0
        return "nothing in the crawl links to it any more" if unlinked else "the seed list no longer leads to it"
    return row.page.cut if row.last.fetched_at else "waiting for its turn"
