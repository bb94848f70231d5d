"""Each distinct main text of a crawl once.

It takes several passes, since a text's best URL and its opt-outs are known only when every page has been read: list the
pages, extract their texts, read the licences that they name, and give out the best page of each text. Between them
all is kept on disk.
"""

import json
import pickle
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from crawler.config import Config
from crawler.dataset import near_copies, rsl
from crawler.dataset.causes import Cause
from crawler.dataset.main_text import Method
from crawler.dataset.reading import Archive, Missing
from crawler.dataset.site_files import SiteArchive
from crawler.dataset.sources import Source, sources
from crawler.dataset.workers import extracted
from crawler.progress import track
from crawler.store.database import Database
from crawler.store.reporting import listing
from crawler.store.rows import File
from crawler.store.scratch.texts import Text, Texts
from crawler.text import counted, printable

COLUMNS: dict[str, Any] = {
    "id": str, "url": str, "title": str, "text": str, "language": str, "fetched_at": datetime, "opt_outs": list[str],
    "warc_file": str, "warc_offset": int, "warc_length": int, "comments": str, "author": str, "published": str,
    "near_copy_of": str,
}  # fmt: skip
_FAULTS = (Cause.SCAN, Cause.ENCRYPTED, Cause.BROKEN, Cause.TOO_COSTLY, Cause.PAGE_CUT, Cause.PDF_CUT)
_MOST_NAMED = 10  # licences that the summary names


class Dataset:
    """A crawl's texts. Call `list_pages`, `extract`, `read_licences` and `records`, in that order."""

    def __init__(self, config: Config, scratch: Texts) -> None:
        self._config = config
        self._scratch = scratch
        self._files: dict[str, File] = {}
        self._listed = 0
        self._counters: Counter[str | Cause] = Counter()
        self._examples: dict[Cause, str] = {}
        self._unread_licences: dict[str, None] = {}
        self._first_fault: Missing | None = None

    def list_pages(self, db: Database, host: str | None, since: float | None) -> None:
        """Note where the records of each page are."""
        found = sources(db, self._config, Archive(self._config, listing.files_by_name(db)), host, since)
        self._listed = self._scratch.add_unread(self._unread(track(found, None, "listed page")))
        self._files = listing.files_by_name(db)  # last, since a running crawl adds files

    def _unread(self, found: Iterator[Source | Missing | Cause]) -> Iterator[tuple[str, int, bytes]]:
        for source in found:
            if isinstance(source, Missing):
                self._note(source)
            elif isinstance(source, Cause):
                self._counters[source] += 1
            else:
                yield source.payload.file, source.payload.start, pickle.dumps(source)

    def extract(self, processes: int, method: Method) -> None:
        """Extract the text of each page. This takes long, and does not hold the store."""
        unread = map(pickle.loads, self._scratch.unread_in_file_order())
        for result in track(extracted(unread, self._config, self._files, processes, method), self._listed, "page"):
            if isinstance(result, Missing):
                self._note(result)
                continue
            if result.cause:
                self._counters[result.cause] += 1
            if result.cause in _FAULTS and not self._config.withholds(result.url):
                self._examples.setdefault(result.cause, result.url)
            if result.page:
                self._scratch.add(result.page)

    def read_licences(self, db: Database) -> None:
        """Add the opt-outs of the RSL licences that pages name. One that cannot be read may refuse anything."""
        sites = SiteArchive(db, Archive(self._config, listing.files_by_name(db)))

        def refusals(licences: list[str], url: str, fetched_at: float) -> Iterator[str]:
            for licence in licences:
                try:
                    found = sites.refusals(licence, url, fetched_at)
                except Missing:
                    found = {rsl.UNREAD}
                if rsl.UNREAD in found and len(self._unread_licences) < _MOST_NAMED:
                    self._unread_licences[licence] = None
                yield from found

        self._scratch.add_opt_outs(refusals)

    def records(self, keep_opted_out: bool, changed_since: float | None) -> Iterator[dict[str, Any]]:
        """Give the texts by URL. Nothing shows which of a text's URLs is its owner's, so a wish under any holds."""

        def why_not(text: Text) -> Cause | None:
            if text.withheld:
                return Cause.WITHHELD
            return Cause.OPTED_OUT if text.opt_outs and not keep_opted_out else None

        count = self._scratch.group()
        self._scratch.find_near_copies(keep_opted_out, near_copies.bands_of, near_copies.are_near)
        for text in track(self._scratch.in_url_order(), count, "text"):
            is_old = changed_since is not None and text.changed_at < changed_since
            if cause := why_not(text) or (Cause.UNCHANGED if is_old else None):
                self._counters[cause] += text.pages
                continue
            self._counters.update({"written": 1, Cause.COPY: text.pages - 1, "kept": bool(text.opt_outs)})
            values = json.loads(zlib.decompress(text.details))
            values.update(id=text.id, opt_outs=text.opt_outs, near_copy_of=text.near_copy_of)
            yield {key: values[key] for key in COLUMNS}

    def _note(self, fault: Missing) -> None:
        self._counters["unreadable"] += 1
        self._first_fault = self._first_fault or fault

    def summary(self) -> Iterator[str]:
        """Say what was written, and what was left out by cause."""
        counters = self._counters
        kept = f", of which {counters['kept']:,} opted out" if counters["kept"] else ""
        yield f"Wrote {counted(counters['written'], 'text')}{kept}"
        for cause in filter(counters.get, Cause):
            line, noun = cause.value
            example = f"; the first: {printable(self._examples[cause])}" if cause in self._examples else ""
            yield line.format(counted(counters[cause], noun)) + example
        for licence in map(printable, self._unread_licences):
            yield f"The archive lacks the licence {licence}, so its pages count as opted out: add it to the seeds"

    @property
    def fault(self) -> str | None:
        """Why the dataset lacks pages that it should have."""
        if self._first_fault is None:
            return None
        pages = counted(self._counters["unreadable"], "page")
        return f"left out {pages} that could not be read (`verify` checks the archive); the first: {self._first_fault}"
