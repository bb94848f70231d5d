"""Reading a page on its way to the archive: its links, and its content if there is an earlier one to compare with.

An ordinary page is read at once, in a few milliseconds. Anything larger, or that needs an old record, goes to
another thread, and the event loop keeps serving the other hosts.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.archive.originals import Originals
from crawler.archive.recorder import payload_digest
from crawler.archive.stop import Stop
from crawler.config import Config
from crawler.crawl.background import in_background
from crawler.crawl.changes import ChangeDetector, Compared, Comparison
from crawler.crawl.scope import reach
from crawler.errors import confined_to
from crawler.fetch.capture import Capture
from crawler.parse.content.content import is_shell
from crawler.parse.html.page import Document
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.http.codings import GZIP_MAGIC
from crawler.parse.link import Kind, Link
from crawler.parse.links import sitemaps
from crawler.parse.links.references import may_refer, references
from crawler.parse.traits import Traits, traits_of
from crawler.store.rows import Row
from crawler.store.store import Store, each_link, linked_urls, pack_links

_READ_AT_ONCE = 512 * 1024  # decoded bytes
_SHELL_SIZE, _ENCODED_SHELL_SIZE = 32 * 1024, 8 * 1024  # a larger page is not decoded only to see if it is a shell
FEW_LINKS = 1000


@dataclass(slots=True)
class Reading:
    """What was found in one capture."""

    at: float  # when the capture that was read began
    skipped: bool = False  # the run stopped first, so the page is due again
    packed: bytes | None = None  # its links, unless the stored ones stand
    links: list[Link] | None = None  # the same, if they are few
    refresh: str | None = None
    dropped: set[str] = field(default_factory=set)  # URLs that it linked to before, and no longer does
    is_list: bool = False
    is_html: bool = False
    noindex: bool = False
    traits: Traits | None = None  # of a page whose links are followed
    cut: str | None = None
    shell: bool | None = None
    compared: Compared | None = None
    is_as_before: bool = False  # only tokens differ, so what was read of the earlier capture stands


class _Wanted(NamedTuple):
    limit: int
    links: bool
    as_list: bool
    traits: bool
    stored_links: bytes | None
    comparison: Comparison | None
    was_read: bool  # the stored links are all that the earlier capture has


class Reader:
    """Reads of each capture only what the crawl will use."""

    def __init__(self, config: Config, store: Store, originals: Originals, stop: Stop, changes: ChangeDetector) -> None:
        self._changes = changes
        self._stop = stop
        self._config = config
        self._store = store
        self._originals = originals

    async def read(self, row: Row, capture: Capture) -> Reading:
        """Reads a capture, in the other thread if that takes long."""
        if (wanted := self._wanted(row, capture)) is None:
            return Reading(capture.started_at)
        document = _if_small(capture, wanted)
        if document and (wanted.comparison is None or wanted.comparison.is_quick(document)):
            return _read(capture, wanted, document)
        is_small = document is not None

        def read_unless_stopping() -> Reading:
            if self._stop.reason and not is_small:  # many large pages may be waiting, and the stop must not
                return Reading(capture.started_at, skipped=True)
            return _read(capture, wanted, None)

        del document
        return await in_background(read_unless_stopping)

    def read_now(self, row: Row, capture: Capture) -> Reading | None:
        """Reads a capture that was held while a better one was tried for."""
        wanted = self._wanted(row, capture)
        return wanted and _read(capture, wanted, None)

    def read_archived(self, row: Row) -> bool:
        """Store the links of a page that was archived before anything asked for them. False if that would take long."""
        document, reading = self._originals.opener(row, _READ_AT_ONCE)(), Reading(0)
        if document and document.complete:
            with confined_to(row.url):
                _read_links(reading, document, reach.may_be_list(row), None, whole=True)
                self._store.put_links(row.key, reading.packed or pack_links([]))
                row.page.parsed, row.page.cut = 1, reading.cut
        return bool(row.page.parsed)

    def _wanted(self, row: Row, capture: Capture) -> _Wanted | None:
        if not capture.succeeded or capture.fragment:
            return None
        config, page, media_type = self._config.at(row.url), row.page, capture.head.media_type
        as_list = reach.may_be_list(row)
        wants_links = reach.wants_links(row, config) and (row.reach.sitemap or may_refer(media_type, row.url))
        is_page = reach.is_page(row) and (media_type is None or media_type in HTML_TYPES)
        if not (wants_links or is_page or page.modified_at):
            return None
        differs = page.digest is None or not capture.whole or payload_digest(capture) != page.digest
        links = bool(wants_links and (differs or page.parsed != 1 or row.reach.sitemap))
        comparison = self._changes.comparison(row, capture, differs)
        small = capture.body.size <= (_ENCODED_SHELL_SIZE if capture.head.codings else _SHELL_SIZE)
        if not (links or comparison or (is_page and (config.render != "off" or (differs and small)))):
            return None
        limit = sitemaps.MAX_BYTES if as_list and media_type not in HTML_TYPES else config.parse_max_size
        stored = self._store.packed_links(row.key) if links and row.last.fetched_at else None
        in_walk = row.reach.depth > 0 or row.reach.kind == Kind.LINK  # a crawl that follows no links has no families
        was_read = page.parsed == 1 and not (page.cut or row.last.truncated or row.reach.sitemap)
        return _Wanted(limit, links, as_list, is_page and in_walk, stored, comparison, was_read)


def _if_small(capture: Capture, wanted: _Wanted) -> Document | None:
    document = capture.document(min(wanted.limit, _READ_AT_ONCE))
    return document if document.complete and not document.content.startswith(GZIP_MAGIC) else None


def _read(capture: Capture, wanted: _Wanted, document: Document | None) -> Reading:
    reading = Reading(capture.started_at, packed=b"" if wanted.links else None)
    with confined_to(capture.url):
        document = document or capture.document(wanted.limit)
        with confined_to(capture.url):
            reading.compared = wanted.comparison.run(document) if wanted.comparison else None
        reading.shell = is_shell(document)
        if wanted.links and wanted.was_read and reading.compared and reading.compared.same_links:
            reading.is_as_before, reading.packed = True, None
        elif wanted.links:
            links = _read_links(reading, document, wanted.as_list, wanted.stored_links, capture.whole)
            if wanted.traits and reading.is_html and not (reading.cut or reading.shell):
                reading.traits = traits_of(document.url, document.content, links)
    return reading


def _read_links(reading: Reading, document: Document, as_list: bool, stored: bytes | None, whole: bool) -> list[Link]:
    found = references(document, as_list)
    links = [link for link in found.links if len(link.url) <= reach.MAX_URL_LENGTH and link.url != document.url]
    if not whole:  # what it no longer shows may be in the part that is missing
        links = list(dict.fromkeys([*links, *each_link(stored)]))
    elif stored:
        reading.dropped = linked_urls(stored).difference(link.url for link in links)
    reading.packed = pack_links(links) if links or stored else b""
    reading.links = links if len(links) <= FEW_LINKS else None
    reading.is_list = any(link.kind in (Kind.LISTED, Kind.SITEMAP) for link in links)
    reading.refresh = refresh_in(links)
    reading.is_html, reading.noindex, reading.cut = document.page is not None, found.noindex, found.cut
    return links


def refresh_in(links: list[Link]) -> str | None:
    """Returns where a meta refresh among the links leads."""
    return next((link.url for link in links if link.kind == Kind.REFRESH), None)
