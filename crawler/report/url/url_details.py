"""All that the store knows of one URL."""

from collections.abc import Iterator
from typing import Any

from crawler.config import Config
from crawler.errors import BadInput
from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.report.export import record_of
from crawler.report.freshness import why_due
from crawler.store import refetches
from crawler.store.database import Database
from crawler.store.reporting import url_details as stored
from crawler.store.rows import Row, Status
from crawler.store.store import Store
from crawler.text import iso_or_none, iso_seconds

FOUND_AS = {
    Kind.ROBOTS: "fetched for a host's rules",
    Kind.SEED: "seed",
    Kind.FALLBACK: "http form of a seed",
    Kind.LINK: "link",
    Kind.REQUISITE: "page requisite",
    Kind.REDIRECT: "redirect target",
    Kind.REFRESH: "meta refresh",
    Kind.CANONICAL: "canonical target",
    Kind.SITEMAP: "sitemap",
    Kind.LISTED: "listed in a sitemap",
    Kind.PLAIN: "plain form by a learned rule",
    Kind.FRAME: "frame",
    Kind.FEED: "feed that a seed names",
    Kind.REQUESTED: "requested by a spider",
}
_MAX_HOPS = 50
_NAMED = 100


def find(db: Database, text: str) -> tuple[str, Row | None]:
    """The URL that was meant, and its row. With no scheme, the one that was captured wins.

    A URL that was only POSTed to is known by its latest such request.
    """
    text = text.strip()
    forms = [text] if "://" in text else [f"https://{text}", f"http://{text}"]
    meant = [url for url in map(urls.normalize, forms) if url]
    if not meant:
        raise BadInput(f"not an http or https URL: {text}")
    row = min(filter(None, map(Store(db).peek, meant)), key=lambda row: row.last.capture is None, default=None)
    row = row or next((each for url in meant for each in stored.other_requests(db, url, 1)), None)
    return row.url if row else meant[0], row


def details_of(db: Database, config: Config, row: Row) -> dict[str, Any]:
    """Its export record and more. docs/formats.md lists the keys."""
    store = Store(db)
    hops = list(redirect_chain(store, row))
    return record_of(db, row.key) | {
        "known": True,
        "withheld": config.withholds(row.url),
        "refetch": refetches.is_asked_for(db, row.key),
        "why_due": why_due(db, row),
        "sites": list(config.sites.matching(row.url)),
        "challenge": row.last.challenge,
        "cut": row.page.cut,
        "shell": bool(row.page.shell),
        "rendered": row.page.rendering is not None,
        "unfinished": row.page.unfinished,
        "payload_url": row.page.original_url,
        "canonical_conflict": bool(row.claim.canonical_conflict),
        "canonical_refuted": bool(row.claim.refuted),
        "canonical_refutation": refutation(store, config, row),
        "found": [{"url": each.url, "as": FOUND_AS[Kind(each.reach.kind)]} for each in _way_to(store, row)][::-1],
        "redirect_chain": list(map(brief, hops)) if hops[1:] else [],
        "redirected_from": _sources(stored.redirecting_to(db, row.url, _NAMED)),
        "canonical_of": _sources(stored.naming_as_canonical(db, row.url, _NAMED)),
        "other_requests": [
            {"method": each.method, "fetched_at": iso_or_none(each.last.fetched_at), **brief(each)}
            for each in stored.other_requests(db, row.url, _NAMED)
            if each.key != row.key
        ],
        "changes": [
            {"run": each.run, "at": iso_seconds(each.at), "change": each.change}
            for each in stored.changes_of(db, row.key)
        ],
        "captures": [
            {
                "run": pointer.run,
                "at": iso_seconds(pointer.at),
                "http_status": pointer.http_status,
                "type": "revisit" if pointer.revisit else "response",
                "warc_file": file.name,
                "warc_offset": pointer.start,
                "warc_length": pointer.length,
                "lost": file.state == "lost",
            }
            for file, pointer in stored.captures(db, row.key)
        ],
    }


def refutation(store: Store, config: Config, row: Row) -> str | None:
    """How a page differs from its canonical. That quotes one of the two, so neither may be withheld."""
    if not (row.claim.refuted and row.claim.refutation):
        return None
    target = store.by_key(row.claim.rests_on) if row.claim.rests_on else None
    quoted = filter(None, (row.url, row.claim.canonical_other, target.url if target else None))
    return None if any(map(config.withholds, quoted)) else row.claim.refutation


def brief(row: Row) -> dict[str, Any]:
    return {"url": row.url, "status": row.status, "http_status": row.last.http_status, "reason": row.reason}


def _sources(found: stored.Sources) -> dict[str, Any]:
    return {"count": found.total, "urls": [{"url": url, "status": status} for url, status in found.first]}


def redirect_chain(store: Store, start: Row) -> Iterator[Row]:
    """From `start` on, as far as the store knows. A loop ends with its first repeat."""
    row: Row | None = start
    seen: set[bytes] = set()
    while row and len(seen) < _MAX_HOPS:
        yield row
        if row.key in seen or row.status != Status.REDIRECT or not row.last.redirect_to:
            return
        seen.add(row.key)
        row = store.peek(row.last.redirect_to)


def _way_to(store: Store, end: Row) -> Iterator[Row]:
    """Back to its seed."""
    row: Row | None = end
    seen: set[bytes] = set()
    while row and row.key not in seen:
        yield row
        seen.add(row.key)
        row = store.by_key(row.reach.via) if row.reach.via else None
