"""WARC files on disk: appended to under a name that ends in `.open`, then indexed and renamed."""

import errno
import fcntl
import os
import tempfile
import time
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from pathlib import Path

from crawler.errors import CrawlError
from crawler.fetch.body import write_all
from crawler.warc.index import index_lines, index_name, line_of_entry, sort_lines
from crawler.warc.packer import Packer, PackingBatch
from crawler.warc.reader import BrokenRecord
from crawler.warc.records import Conversion, Entry, new_id
from crawler.warc.writer import RecordWriter, Span

_WRITTEN_AT_ONCE = 2**19  # bytes; after each write, this thread has to win the interpreter back
_JOB_BYTES = 2 * 2**20  # a job is copied several times


def open_path(folder: Path, name: str) -> Path:
    """Give the path that a file has while it is being written."""
    return folder / f"{name}.open"


class WarcFile:
    """The file being written. `length` counts what was appended, and `sync` makes that durable."""

    def __init__(self, folder: Path, name: str, info: Iterable[tuple[str, object]]) -> None:
        self.name = name
        self.opened_at = time.monotonic()
        self.length = 0
        self._folder = folder
        self._info = new_id()
        self._file = open_path(folder, name).open("xb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)  # keeps another shard's recovery away
        self._lines = tempfile.TemporaryFile("w+", buffering=65536, encoding="utf-8", dir=folder)  # noqa: SIM115
        self._unwritten: list[bytes] = []
        self._written = 0
        sync_folder(folder)
        RecordWriter(self._write, self._info).warcinfo(name, info)

    def append(self, entries: Sequence[Entry | Conversion], packer: Packer, max_size: int) -> list[Span]:
        """Write the first of the entries, and as many more as go with it and fit."""
        if small := _job_from(entries):
            packed = packer.pack(PackingBatch(small, self.name, self._info, self.length, max_size))
            self._write(packed.data)
            self._lines.write(packed.index_lines)
            return packed.spans
        span = RecordWriter(self._write, self._info, self.length).write(entries[0])
        self._lines.write(line_of_entry(entries[0], self.name, *span))
        return [span]

    def _write(self, data: bytes) -> None:
        self._unwritten.append(data)
        self.length += len(data)
        if self.length - self._written >= _WRITTEN_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        write_all(self._file, b"".join(self._unwritten))
        self._unwritten.clear()
        self._written = self.length

    def sync(self) -> None:
        """Make all that was appended durable."""
        self._flush()
        os.fsync(self._file.fileno())

    def finish(self) -> None:
        """Index the file and give it its final name. The store must have committed its length."""
        self._flush()
        self._file.close()
        with self._lines:
            self._lines.seek(0)
            _publish(self._folder, self.name, self._lines)


def _job_from(entries: Sequence[Entry | Conversion]) -> list[Entry | Conversion]:
    """The first few whose bodies are in memory."""
    small = list(takewhile(lambda entry: entry.in_memory, entries))
    return small[: bisect(list(accumulate(entry.size for entry in small)), _JOB_BYTES) + 1]


def repair(folder: Path, name: str, length: int) -> None:
    """Cut an open file back to what the store committed, and finish it."""
    with open_path(folder, name).open("r+b") as file:
        if os.fstat(file.fileno()).st_size < length:
            raise BrokenRecord(os.fstat(file.fileno()).st_size, f"it ends before byte {length}, which was synced")
        file.truncate(length)
        os.fsync(file.fileno())
        _publish(folder, name, index_lines(file, name))


def _publish(folder: Path, name: str, lines: Iterable[str]) -> None:
    """The index comes first, so that a finished file always has one."""
    draft = open_path(folder, index_name(name))
    with draft.open("w", encoding="utf-8") as index:
        index.writelines(sort_lines(lines, folder))
        index.flush()
        os.fsync(index.fileno())
    draft.rename(folder / index_name(name))
    sync_folder(folder)
    open_path(folder, name).rename(folder / name)
    sync_folder(folder)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_fault(error: OSError, folder: Path) -> CrawlError:
    """Turn a failed write into an error that says what to do about it."""
    text = f"cannot write to {error.filename or folder}: {error.strerror or error}"
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        user = f"{os.getuid()}:{os.getgid()}"
        text += f". Give user {user} a writable CRAWL_DIR: chown -R {user} on the folder or volume, or run as its owner"
    return CrawlError(text)
