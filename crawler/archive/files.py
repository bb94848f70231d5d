"""WARC files on disk: appended to under a name that ends in `.open`, then indexed and renamed."""

import errno
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from crawler.archive import records
from crawler.archive.index import index_name, line_of_entry, line_of_record, sort_lines
from crawler.archive.reader import BrokenRecord, read_records
from crawler.errors import CrawlError
from crawler.http.body import write_all
from crawler.state.rows import File, Pointer

_BUFFER = 2**20


def open_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.open"


class WarcFile:
    """The file being written. `length` counts what was appended, and `sync` makes that durable."""

    def __init__(self, folder: Path, row: File, info: Iterable[tuple[str, object]]) -> None:
        self.row = row
        self.opened_at = time.monotonic()
        self.length = 0
        self._folder = folder
        self._info = records.new_id()
        self._pending: list[bytes] = []
        self._written = 0
        self._file = open_path(folder, row.name).open("xb", buffering=0)
        self._lines = tempfile.TemporaryFile("w+", buffering=65536, encoding="utf-8", dir=folder)  # noqa: SIM115
        sync_folder(folder)
        self._write(records.warcinfo(self._info, row.name, time.time(), info))

    def append(self, entry: records.Entry) -> Pointer:
        request, response, metadata = records.capture_records(entry, self._info)
        self._write(request)
        start = self.length
        for piece in response:
            self._write(piece)
        length = self.length - start
        self._write(metadata)
        self._lines.write(line_of_entry(entry, self.row.name, start, length))
        at, status, revisit = entry.capture.started_at, entry.capture.status, int(entry.revisits is not None)
        return Pointer(entry.key, entry.id, entry.run, self.row.id, start, length, at, status, revisit)

    def _write(self, data: bytes) -> None:
        self._pending.append(data)
        self.length += len(data)
        if self.length - self._written >= _BUFFER:
            self._flush()

    def _flush(self) -> None:
        write_all(self._file, b"".join(self._pending))
        self._pending, self._written = [], self.length

    def sync(self) -> None:
        self._flush()
        os.fsync(self._file.fileno())

    def finish(self) -> None:
        """Only once the store has committed this length."""
        self._file.close()
        with self._lines:
            self._lines.seek(0)
            _publish(self._folder, self.row.name, self._lines)


def repair(folder: Path, row: File) -> None:
    """Cut an open file back to what the store committed, and finish it."""
    path = open_path(folder, row.name)
    with path.open("r+b") as file:
        if os.fstat(file.fileno()).st_size < row.length:
            raise BrokenRecord(os.fstat(file.fileno()).st_size, f"it ends before byte {row.length}, which was synced")
        file.truncate(row.length)
        os.fsync(file.fileno())
    _publish(folder, row.name, _index_lines(path, row.name))


def _index_lines(path: Path, name: str) -> Iterator[str]:
    with path.open("rb") as file:
        for record in read_records(file):
            if record.type in ("response", "revisit"):
                head, _ = record.http()
                record.finish()
                yield line_of_record(record, head, name)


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
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_fault(error: OSError, folder: Path) -> CrawlError:
    text = f"cannot write to {error.filename or folder}: {error.strerror or error}"
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        user = f"{os.getuid()}:{os.getgid()}"
        text += f". Give user {user} a writable CRAWL_DIR: chown -R {user} on the folder or volume, or run as its owner"
    return CrawlError(text)
