"""The commit protocol: append, sync, then commit the rows together with each file's good length.

A file is entered in the store before it is created, and finished only after its length is committed.
So whenever the process dies, `recovery` finds every file, and knows how much of it counts.
"""

import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

from crawler.config import Config
from crawler.store.crawling import files
from crawler.store.crawling.history import REFERENCE_BYTES
from crawler.store.database import Database
from crawler.store.rows import File, Pointer, Rendering
from crawler.warc.files import WarcFile
from crawler.warc.info import info_fields
from crawler.warc.packer import Packer
from crawler.warc.records import Conversion, Entry
from crawler.warc.writer import Span


class Written(NamedTuple):
    """A record, and where it was written."""

    entry: Entry | Conversion
    file: File
    span: Span

    @property
    def place(self) -> Pointer | Rendering:
        """The row that tells the store where the record is."""
        entry = self.entry
        where = entry.key, entry.id, entry.run, self.file.id, *self.span
        if isinstance(entry, Conversion):
            return Rendering(*where, entry.at)
        refers_to = entry.revisits.record[:REFERENCE_BYTES] if entry.revisits else None
        return Pointer(*where, entry.capture.started_at, entry.capture.status, int(refers_to is not None), refers_to)


class Writer:
    """Appends each batch's records to WARC files, and commits its rows."""

    def __init__(self, config: Config, db: Database, packer: Packer, on_finished: Callable[[File], None]) -> None:
        self._config = config
        self._db = db
        self._packer = packer
        self._on_finished = on_finished
        self._current: WarcFile | None = None
        self._serial = 0
        self._rows: dict[str, File] = {}

    def commit(
        self, entries: list[Entry | Conversion], write_rows: Callable[[Database], None], finish: bool = False
    ) -> list[Written]:
        """Makes the records and the rows durable together. With `finish`, it finishes the open file too."""
        touched: list[WarcFile] = []
        written: list[Written] = []
        while rest := entries[len(written) :]:
            if self._current is None or (touched and self._current.length > self._config.warc_max_size):
                self._current = self._begin(rest[0].run)
            if self._current not in touched[-1:]:
                touched.append(self._current)
            spans = self._current.append(rest, self._packer, self._config.warc_max_size)
            row = self._rows[self._current.name]
            written += [Written(entry, row, span) for entry, span in zip(rest, spans, strict=False)]
        for file in touched:
            file.sync()
        places = [each.place for each in written]

        def work() -> None:
            write_rows(self._db)
            files.add_records(self._db, places, {self._rows[file.name].id: file.length for file in touched})

        self._db.transaction(work)
        for file in touched[:-1]:
            self._finish(file)
        if self._current and (finish or self._spent(self._current)):
            self._finish(self._current)
            self._current = None
        return written

    def _spent(self, file: WarcFile) -> bool:
        age = time.monotonic() - file.opened_at
        return file.length > self._config.warc_max_size or 0 < self._config.warc_max_age < age

    def _begin(self, run: int) -> WarcFile:
        config, shard, number = self._config, self._config.crawl_shard, secrets.randbits(47)
        self._serial += 1
        # The random part keeps apart the files of crawls that share a bucket.
        stamp = time.strftime("%Y%m%d%H%M%S", time.gmtime())
        name = f"{config.warc_prefix}-{stamp}-r{run:05}-s{shard.number}-{self._serial:05}-{number % 2**24:06x}.warc.gz"
        row = File(number, name, run, shard.number, shard.of, "open", 0, config.warc_store or None)
        files.add(self._db, row)
        self._rows[name] = row
        return WarcFile(config.warc_dir, name, info_fields(config, run))

    def _finish(self, file: WarcFile) -> None:
        file.finish()
        row = self._rows.pop(file.name)
        files.set_state(self._db, row, "closed", row.store)
        self._on_finished(row._replace(length=file.length))
