"""A package's lists of pages, from which a reader chooses where to start."""

import re
from itertools import islice

from crawler.parse import urls
from crawler.parse.html.page import parse_page
from crawler.parse.http.charset import HTML_TYPES, is_html
from crawler.parse.http.codings import decode_start
from crawler.parse.http.head import Head
from crawler.parse.link import Kind
from crawler.store.database import Database
from crawler.store.reporting import archive_contents
from crawler.store.scratch.package_notes import PackageNotes
from crawler.warc.checks import Checked
from crawler.warc.package import Package, PageEntry
from crawler.warc.reader import Record
from crawler.warc.records import id_of

_TITLE_WITHIN = 2**20
_MAX_TITLE = 500
_TITLE_END = re.compile(rb"</title", re.IGNORECASE)
_BODY = re.compile(rb"<body", re.IGNORECASE)


def title_in(record: Record, checked: Checked) -> str | None:
    """Find the title of a record's page. It is empty if the page has none, and None if the record is no page."""
    head = checked.head
    if record.type != "response" or not head or head.status // 100 != 2 or head.media_type not in (None, *HTML_TYPES):
        return None
    content = decode_start(checked.start, head.codings, _TITLE_WITHIN)
    if not is_html(head.media_type, content):
        return None
    # Parsing the rest would cost more than all else that is done to the record.
    if (title := _TITLE_END.search(content)) and (body := _BODY.search(content, title.end())):
        return _title(record.url, head, content[: body.start()]) or _title(record.url, head, content)
    return _title(record.url, head, content)


def _title(url: str, head: Head, content: bytes) -> str:
    # Stray markup in the head puts the title into the body, where a browser finds it all the same.
    element = parse_page(url, head, content).tree.css_first("title:not(svg title)")
    return " ".join(element.text().split())[:_MAX_TITLE] if element else ""


def add_pages(package: Package, db: Database, notes: PackageNotes) -> None:
    """Write both lists. The main one has the seeds, the pages that they lead to, and another spider's pages."""
    captures = notes.chosen_gets()
    while batch := list(islice(captures, 500)):
        keys = [urls.key_of(url) for _, url, _, _ in batch]
        found = archive_contents.how_found(db, keys)
        for key, (record, url, date, title) in zip(keys, batch, strict=True):
            kind, for_seed = found.get(key, (Kind.ROBOTS, False))
            seed = kind in (Kind.SEED, Kind.FALLBACK)
            if seed or (title is not None and kind not in (Kind.ROBOTS, Kind.REQUISITE)):
                page = PageEntry(id_of(record).hex(), url, date, title or url)
                notes.add_page(page, main=seed or for_seed or kind == Kind.REQUESTED)
    # A replay tool opens with the main list, so a package that has no seed gets its other pages there.
    has_seeds = notes.has_main_pages()
    package.add_pages(notes.pages(main=has_seeds), main=True)
    package.add_pages(notes.pages(main=not has_seeds), main=False)
