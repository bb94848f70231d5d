"""Which records each page's text and opt-outs come from, and reading them from disk or bucket."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from crawler.archive.faults import Unreadable
from crawler.archive.storage.storage import Storage
from crawler.config import Config
from crawler.crawl.scope.reach import is_page
from crawler.dataset.opt_outs import TDM_PATH, SiteFiles, SiteWishes
from crawler.parse import urls
from crawler.parse.html.page import Document
from crawler.parse.http import robots
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.http.codings import Undecodable, decode
from crawler.parse.http.head import BadResponse, Fields, Head, parse_head
from crawler.parse.url.hosts import on_host
from crawler.store.database import Database
from crawler.store.reporting import listing
from crawler.store.reporting.listing import Location
from crawler.store.rows import File, Row, Status
from crawler.warc.reader import BrokenRecord, Record, read_records

_METADATA_ROOM = 2**21  # bytes after a revisit in which its metadata record ends


class Source(NamedTuple):
    key: bytes
    url: str
    canonical: str | None
    duplicate_of: bytes | None
    claimed: bool
    live: bool
    withheld: bool
    fetched_at: float  # when it was last seen whole
    agent: str  # the name that the crawler has there
    site: SiteWishes
    payload: Location
    identical: Location | None  # the newest revisit with a head of its own
    not_modified: Location | None  # the newest 304, if nothing whole came after it
    rendering: Location | None


class Missing(Exception):
    """A record cannot be read, while others may be."""


class Archive:
    """Every method raises Missing for a fault of one record or file, and CrawlError if the bucket is out of reach."""

    def __init__(self, config: Config, files: dict[str, File]) -> None:
        self._storage = Storage(config)
        self._files = files
        self._limit = config.parse_max_size
        self.uses_bucket = bool(config.warc_store) or any(file.store for file in files.values())

    def document(self, url: str, payload: Location, identical: Location | None = None) -> Document:
        """The payload, decoded, under the head of the revisit `identical` or else its own."""
        with self._records(payload) as records:
            head, pieces = _response(record := next(records))
            content, complete = _decoded(pieces, head, self._limit)
            if len(content) < self._limit:
                record.finish()  # the checksum stands at its end
        if identical:
            with self._records(identical) as records:
                head = _response(next(records))[0]
        return Document(url, head, content, complete)

    def fields_of_304(self, revisit: Location) -> Fields:
        """The revisit is empty, and the record after it keeps the head."""
        with self._records(revisit, _METADATA_ROOM) as records:
            next(records)
            for line in b"".join(next(records).block).splitlines():
                name, _, value = line.partition(b":")
                if name == b"responseHeadBase64":
                    return parse_head(b64decode(value)).fields
        return {}

    def rendered_words(self, rendering: Location) -> str:
        with self._records(rendering) as records:
            return b"".join(next(records).block).decode(errors="replace")

    @contextmanager
    def _records(self, place: Location, beyond: int = 0) -> Iterator[Iterator[Record]]:
        file = self._files[place.file]
        length = max(place.length, min(place.length + beyond, file.length - place.start))
        try:
            with self._storage.open(file, offset=place.start, length=length) as source:
                yield read_records(source, place.start)
        except StopIteration:
            raise Missing(f"{place.file} ends before offset {place.start}") from None
        except (BrokenRecord, BadResponse) as error:
            raise Missing(f"{place.file} is damaged: {error}") from None
        except (OSError, Unreadable) as error:
            raise Missing(str(error)) from None


def _response(record: Record) -> tuple[Head, Iterator[bytes]]:
    head, payload = record.http()
    if head is None:
        raise BrokenRecord(record.offset, "the record holds no response")
    return head, payload


def _decoded(payload: Iterator[bytes], head: Head, limit: int) -> tuple[bytes, bool]:
    """Up to `limit` bytes, and whether that is all."""
    content = bytearray()
    try:
        for piece in decode(payload, head.codings):
            content += piece
            if len(content) > limit:
                return bytes(content[:limit]), False
    except Undecodable:
        return bytes(content), False
    return bytes(content), True


def sources(
    db: Database, config: Config, archive: Archive, host: str | None, since: float | None
) -> Iterator[Source | Missing]:
    """The pages that are asked for, and every withheld page, since its copies must be known."""
    selection = listing.Selection() if config.withhold else listing.Selection(host=host, since=since)
    candidates = (each for each in listing.with_payloads(db, selection) if _may_be_page(each.row))
    for origin, pages in groupby(candidates, lambda each: urls.origin_of(each.row.url)):
        site = _Site(db, archive, origin)
        for row, _, payload in pages:
            # Unless a revisit came after the payload, there is none to look for.
            revisits = listing.revisits_of(db, row) if row.last.capture != row.page.original else []
            fetched_at = revisits[0].at if revisits else row.page.original_at or 0
            withheld = config.withholds(row.url)
            if not withheld and ((host and not on_host(row.url, host)) or fetched_at < (since or 0)):
                continue
            agent = config.at(row.url).robots_name
            try:
                if payload is None:
                    raise Missing(f"the state store does not say where the record of {row.url} is")
                wishes = site.files(agent).wishes(row.url)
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
                agent=agent,
                site=wishes,
                payload=payload,
                identical=next((each.record for each in revisits if not each.not_modified), None),
                not_modified=revisits[0].record if revisits and revisits[0].not_modified else None,
                rendering=listing.rendering_of(db, row),
            )


def _may_be_page(row: Row) -> bool:
    """The stored type is that of the latest answer, which may have been an error."""
    return is_page(row) and (not row.has_content or row.last.content_type in (None, *HTML_TYPES))


class _Site:
    """One origin's files, which are read when the first of its pages needs them."""

    def __init__(self, db: Database, archive: Archive, origin: str) -> None:
        self._db = db
        self._archive = archive
        self._origin = origin
        self._by_agent: dict[str, SiteFiles] = {}

    def files(self, agent: str) -> SiteFiles:
        if agent not in self._by_agent:
            robots_txt = listing.robots_txt_of(self._db, urls.origin_keys(self._origin)[0])
            if robots_txt is None:  # another project's spider may have fetched it
                robots_txt = self._archived(robots.PATH)
            self._by_agent[agent] = SiteFiles(robots_txt, self._archived(TDM_PATH), agent)
        return self._by_agent[agent]

    def _archived(self, path: str) -> bytes:
        url = self._origin + path
        for _ in range(robots.MAX_REDIRECTS + 1):
            found = listing.by_key(self._db, urls.key_of(url))
            if found is None or found.row.status == Status.GONE:
                break
            if found.row.status != Status.REDIRECT:
                return self._archive.document(url, found.payload).content if found.payload else b""
            url = found.row.last.redirect_to or url
        return b""
