"""Handing batches of records and rows to a second thread, which has them packed, syncs and commits them."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from crawler.archive.commit.writer import Writer, Written
from crawler.fetch.capture import Capture
from crawler.store.rows import Part
from crawler.store.store import Store
from crawler.warc.records import Conversion, Entry

_INTERVAL = 0.5
_BATCH_ROWS = 512
_BATCH_BYTES = 8 * 2**20
_BACKLOG = 2  # batches that may gather while one is being written


class Committer:
    def __init__(
        self, store: Store, writer: Writer, on_done: Callable[[], object], announce: Callable[[Written], None]
    ) -> None:
        """`on_done` is called in the other thread, and `announce` in this one, for each record that is durable."""
        self.part: Callable[[], Part | None] = lambda: None  # the run's figures, which are committed with its work
        self._store = store
        self._writer = writer
        self._on_done = on_done
        self._announce = announce
        self._thread = ThreadPoolExecutor(1, "committer")
        self._writing: Future[list[Written]] | None = None
        self._entries: list[Entry | Conversion] = []
        self._bytes = 0
        self._sealed_at = time.monotonic()
        self._captures: dict[bytes, Capture] = {}
        self._captures_sealed: dict[bytes, Capture] = {}

    def add(self, entry: Entry | Conversion) -> None:
        self._entries.append(entry)
        self._bytes += entry.size
        if isinstance(entry, Entry) and not entry.capture.confirms:
            self._captures[entry.revisits.record if entry.revisits else entry.id] = entry.capture

    def unwritten(self, record: bytes) -> Capture | None:
        """A capture with that record's payload, if one is still at hand."""
        return self._captures.get(record) or self._captures_sealed.get(record)

    @property
    def batches(self) -> float:
        """How much has gathered for the next commit."""
        batch = self._store.batch
        return max(self._bytes / _BATCH_BYTES, (len(batch.rows) + len(batch.handed)) / _BATCH_ROWS)

    @property
    def congested(self) -> bool:
        return self.batches > _BACKLOG

    def pump(self, now: bool = False) -> None:
        """Start the next commit if it is time. Raises what the last one raised."""
        if self._writing and self._writing.done():
            self._collect(self._writing)
        if not self._writing and (now or self.batches >= 1 or time.monotonic() - self._sealed_at >= _INTERVAL):
            self._submit(finish=False)

    def drain(self, finish: bool = True) -> None:
        """Commit everything and, with `finish`, finish the open file."""
        if self._writing:
            self._collect(self._writing)
        self._collect(self._submit(finish))

    def close(self) -> None:
        self._thread.shutdown()
        self._writer.close()

    def _submit(self, finish: bool) -> Future[list[Written]]:
        self._store.batch.part = self.part()
        entries, self._entries, self._bytes = self._entries, [], 0
        self._captures_sealed, self._captures = self._captures, {}
        self._sealed_at = time.monotonic()
        self._writing = self._thread.submit(self._writer.commit, entries, self._store.seal().freeze(), finish)
        self._writing.add_done_callback(lambda _: self._on_done())
        return self._writing

    def _collect(self, writing: Future[list[Written]]) -> None:
        written = writing.result()  # a failure stays in place, so nothing is ever committed after it
        self._writing, self._captures_sealed = None, {}
        self._store.committed()
        for each in written:
            self._announce(each)
