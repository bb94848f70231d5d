"""Each distinct main text of a crawl once.

It takes three passes, since a text's best URL and its opt-outs are known only when every page has been read:
list the pages, extract their texts, and give out the best page of each text. Between them all is kept on disk.
"""

import json
import pickle
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from crawler.config import Config
from crawler.dataset.sources import Archive, Missing, Source, sources
from crawler.dataset.workers import extracted
from crawler.progress import track
from crawler.store.database import Database
from crawler.store.reporting import listing
from crawler.store.rows import File
from crawler.store.scratch.texts import Texts
from crawler.text import counted

COLUMNS: dict[str, Any] = {
    "id": str, "url": str, "title": str, "text": str, "language": str, "fetched_at": datetime, "opt_outs": list[str],
    "warc_file": str, "warc_offset": int, "warc_length": int,
}  # fmt: skip
_LEFT_OUT = {
    "opted out": "that opted out (--keep-opted-out keeps them)",
    "copies": "with the text of another",
    "withheld": "withheld, or with the text of one that is",
    "empty": "with no words",
}


class Dataset:
    """Call `list_pages`, `extract` and `records`, in that order. Only the first needs the store."""

    def __init__(self, config: Config, scratch: Texts) -> None:
        self._config = config
        self._scratch = scratch
        self._files: dict[str, File] = {}
        self._listed = 0
        self._counters: Counter[str] = Counter()
        self._first_fault: Missing | None = None

    def list_pages(self, db: Database, host: str | None, since: float | None) -> None:
        found = sources(db, self._config, Archive(self._config, listing.files_by_name(db)), host, since)
        self._listed = self._scratch.add_unread(self._unread(track(found, None, "listed page")))
        self._files = listing.files_by_name(db)  # last, since a running crawl adds files

    def _unread(self, found: Iterator[Source | Missing]) -> Iterator[tuple[str, int, bytes]]:
        for source in found:
            if isinstance(source, Missing):
                self._note(source)
            else:
                yield source.payload.file, source.payload.start, pickle.dumps(source)

    def extract(self, processes: int) -> None:
        unread = map(pickle.loads, self._scratch.unread_in_file_order())
        for result in track(extracted(unread, self._config, self._files, processes), self._listed, "page"):
            if isinstance(result, Missing):
                self._note(result)
            elif result is not None:
                self._counters["cut"] += not result.whole
                if result.page:
                    self._scratch.add(result.page)
                else:
                    self._counters["empty"] += 1

    def records(self, keep_opted_out: bool) -> Iterator[dict[str, Any]]:
        """Nothing shows which of a text's URLs is its owner's, so a wish under any of them holds for the text."""
        count = self._scratch.group()
        for text in track(self._scratch.in_url_order(), count, "text"):
            if text.withheld or (text.opt_outs and not keep_opted_out):
                self._counters["withheld" if text.withheld else "opted out"] += text.pages
                continue
            self._counters.update({"written": 1, "copies": text.pages - 1, "kept": bool(text.opt_outs)})
            values = json.loads(zlib.decompress(text.details)) | {"id": text.id, "opt_outs": text.opt_outs}
            yield {key: values[key] for key in COLUMNS}

    def _note(self, fault: Missing) -> None:
        self._counters["unreadable"] += 1
        self._first_fault = self._first_fault or fault

    def summary(self) -> Iterator[str]:
        counters = self._counters
        kept = f", of which {counters['kept']:,} opted out" if counters["kept"] else ""
        yield f"Wrote {counted(counters['written'], 'text')}{kept}"
        yield from (
            f"Left out {counted(counters[name], 'page')} {why}" for name, why in _LEFT_OUT.items() if counters[name]
        )
        if counters["cut"]:
            yield f"Read only the start of {counted(counters['cut'], 'page')}: over PARSE_MAX_SIZE, or badly formed"

    @property
    def fault(self) -> str | None:
        """Why the dataset lacks pages that it should have."""
        if self._first_fault is None:
            return None
        pages = counted(self._counters["unreadable"], "page")
        return f"left out {pages} that could not be read (`verify` checks the archive); the first: {self._first_fault}"
