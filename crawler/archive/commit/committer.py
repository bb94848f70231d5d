"""Handing batches of records and rows to a second thread, which writes, syncs and commits them."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from crawler.archive.commit.writer import Writer, Written
from crawler.clock import Clock
from crawler.fetch.capture import Capture
from crawler.store.rows import LivePart
from crawler.store.store import Store
from crawler.warc.packer import Packer
from crawler.warc.records import Conversion, Entry

_INTERVAL = 0.5
_BATCH_ROWS = 512
_BATCH_BYTES = 8 * 2**20
_BACKLOG = 2  # batches that may gather while one is being written


class Listener(Protocol):
    """Whoever drives the archive, and hears from it."""

    def recorded(self, capture: Capture) -> None:
        """Hears that a capture has been chosen for the archive. It is not durable yet."""

    def committed(self, written: Written) -> None:
        """Hears that a record is on disk, and that the store says so."""

    def wake(self) -> None:
        """Hears, from any thread, that a request may have become possible."""


class Committer:
    """Gathers records and rows into batches, and commits one batch at a time."""

    def __init__(self, store: Store, writer: Writer, packer: Packer, listener: Listener, clock: Clock) -> None:
        self._part: LivePart | None = None
        self._store = store
        self._writer = writer
        self._packer = packer
        self._listener = listener
        self._clock = clock
        self._thread = ThreadPoolExecutor(1, "committer")
        self._writing: Future[list[Written]] | None = None
        self._entries: list[Entry | Conversion] = []
        self._bytes = 0
        self._sealed_at = self._clock.monotonic()
        self._captures: dict[bytes, Capture] = {}
        self._captures_sealed: dict[bytes, Capture] = {}

    def commit_along(self, part: LivePart | None) -> None:
        """Commits this part of a run, as it then stands, with each batch from now on."""
        self._part = part

    def add(self, entry: Entry | Conversion) -> None:
        """Puts a record in the next batch."""
        self._entries.append(entry)
        self._bytes += entry.size
        if isinstance(entry, Entry) and not entry.capture.confirms:
            self._captures[entry.revisits.record if entry.revisits else entry.id] = entry.capture
        if isinstance(entry, Entry):
            self._listener.recorded(entry.capture)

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
        """Whether captures come so much faster than they are written that fetching must wait."""
        return self.batches > _BACKLOG

    def pump(self, now: bool = False) -> None:
        """Start the next commit if it is time. Raises what the last one raised."""
        self._packer.give_way()
        if self._writing and self._writing.done():
            self._collect(self._writing)
        if not self._writing and (now or self.batches >= 1 or self._clock.monotonic() - self._sealed_at >= _INTERVAL):
            self._submit(finish=False)

    def drain(self, finish: bool = True) -> None:
        """Commit everything and, with `finish`, finish the open file."""
        self.wait()
        self._collect(self._submit(finish))

    def wait(self) -> None:
        """Waits for the commit that is under way."""
        if self._writing:
            self._collect(self._writing)

    def close(self) -> None:
        """Ends the thread and the packer, without committing what has gathered."""
        self._thread.shutdown()
        self._packer.close()

    def _submit(self, finish: bool) -> Future[list[Written]]:
        self._store.batch.part = self._part.frozen() if self._part else None
        entries, self._entries, self._bytes = self._entries, [], 0
        self._captures_sealed, self._captures = self._captures, {}
        self._sealed_at = self._clock.monotonic()
        self._writing = self._thread.submit(self._writer.commit, entries, self._store.seal().freeze(), finish)
        self._writing.add_done_callback(lambda _: self._listener.wake())
        return self._writing

    def _collect(self, writing: Future[list[Written]]) -> None:
        written = writing.result()  # a failure stays in place, so nothing is ever committed after it
        self._writing, self._captures_sealed = None, {}
        self._store.committed()
        for each in written:
            self._listener.committed(each)
