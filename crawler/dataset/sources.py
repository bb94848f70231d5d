"""Which records each page's text and opt-outs come from."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.config import Config
from crawler.crawl.scope.reach import is_page
from crawler.dataset.causes import Cause
from crawler.dataset.opt_outs import SiteWishes
from crawler.dataset.reading import Archive, Missing
from crawler.dataset.site_files import SiteArchive
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.url.hosts import on_host
from crawler.store.database import Database
from crawler.store.reporting import listing
from crawler.store.reporting.listing import Location
from crawler.store.rows import Row, Status

PLAIN_TYPES = ("text/plain", "text/markdown", "text/x-markdown", "text/x-rst")
# Servers send PDFs under all of these.
_DOWNLOADS = ("pdf", "octet-stream", "octetstream", "download", "binary", "unknown")


class Source(NamedTuple):
    """A page or document, and where its records are."""

    key: bytes
    url: str
    canonical: str | None
    duplicate_of: bytes | None
    claimed: bool
    live: bool
    withheld: bool
    fetched_at: float  # when it was last seen whole
    changed_at: float  # when its content last changed, or was first seen
    agent: str  # the name that the crawler has there
    site: SiteWishes
    payload: Location
    identical: Location | None  # the newest revisit with a head of its own
    not_modified: Location | None  # the newest 304, if nothing whole came after it
    rendering: Location | None


def sources(
    db: Database, config: Config, archive: Archive, host: str | None, since: float | None
) -> Iterator[Source | Missing | Cause]:
    """List the pages that are asked for, and every withheld page, since its copies must be known."""
    asked = listing.Selection(host=host, since=since)
    yield from (Cause.TRUNCATED for row in listing.never_whole(db, asked) if _is_read_by_people(row))
    sites = SiteArchive(db, archive)
    for row, _, payload in listing.with_payloads(db, listing.Selection() if config.withhold else asked):
        if not _is_read_by_people(row):
            continue
        # Unless a revisit came after the payload, there is none to look for.
        revisits = listing.revisits_of(db, row) if row.last.capture != row.page.original else []
        fetched_at = revisits[0].at if revisits else row.page.original_at or 0
        withheld = config.withholds(row.url)
        if not withheld and ((host and not on_host(row.url, host)) or fetched_at < (since or 0)):
            continue
        if not _may_have_text(row):
            yield Cause.OTHER_TYPE
            continue
        agent = config.at(row.url).robots_name
        try:
            if payload is None:
                raise Missing(f"the state store does not say where the record of {row.url} is")
            wishes = sites.wishes(row.url, agent, fetched_at)
        except Missing as fault:
            yield fault
            continue
        yield Source(
            key=row.key,
            url=row.url,
            canonical=row.canonical,
            duplicate_of=row.claim.rests_on if row.status == Status.DUPLICATE else None,
            claimed=bool(row.claim.claimed),
            live=row.has_content,
            withheld=withheld,
            fetched_at=fetched_at,
            changed_at=row.page.changed_at or row.page.modified_at or fetched_at,
            agent=agent,
            site=wishes,
            payload=payload,
            identical=next((each.record for each in revisits if not each.not_modified), None),
            not_modified=revisits[0].record if revisits and revisits[0].not_modified else None,
            rendering=listing.rendering_of(db, row),
        )


def _is_read_by_people(row: Row) -> bool:
    return is_page(row) and not urls.target_of(row.url).startswith((robots.PATH, "/.well-known/"))


def _may_have_text(row: Row) -> bool:
    """The stored type is that of the latest answer, which may have been an error."""
    media_type = row.last.content_type
    if not row.has_content or media_type is None:
        return True
    return media_type in (*HTML_TYPES, *PLAIN_TYPES) or media_type.endswith(_DOWNLOADS)
