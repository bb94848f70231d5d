"""Making the records of small captures, in a second process if a core would be idle.

A thread that hashes and compresses small records beside a busy event loop spends more on passing the interpreter back
and forth than it saves. So either a process does the work, or the loop waits for it. The process holds no file, lock or
state, so it can die at any time; its work is then done here.
"""

import io
import logging
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter
from typing import Any, NamedTuple, cast

from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import Head
from crawler.warc.index import line_of_entry
from crawler.warc.records import Conversion, Entry
from crawler.warc.writer import RecordWriter, Span

logger = logging.getLogger(__name__)

_WORTH_A_PROCESS = 24  # captures in one job
_PARTS_AT_ONCE = 1024  # the most that one system call takes
_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from crawler.warc.packer import serve; serve()"


class PackingBatch(NamedTuple):
    """Entries whose bodies are in memory, for a file that is `offset` bytes long so far."""

    entries: list[Entry | Conversion]
    name: str
    info: bytes  # the ID of its warcinfo
    offset: int
    max_size: int


class Packed(NamedTuple):
    """The entries up to the one that fills the file."""

    data: bytes
    spans: list[Span]
    index_lines: str


def pack(job: PackingBatch) -> Packed:
    """Makes the entries' records and their lines for the index."""
    parts: list[bytes] = []
    writer, spans, lines = RecordWriter(parts.append, job.info, job.offset), [], []
    for entry in job.entries:
        spans.append(writer.write(entry))
        lines.append(line_of_entry(entry, job.name, *spans[-1]))
        if writer.offset > job.max_size:
            break
    return Packed(b"".join(parts), spans, "".join(lines))


class Packer:
    """Packs the committer's batches, here or in its process."""

    def __init__(self, has_core: bool) -> None:
        """With no core to spare, a process would only add the cost of sending it the captures."""
        self._process: subprocess.Popen[bytes] | None = None
        self._channel: socket.socket | None = None
        self._is_wanted = has_core
        self._has_answered = False
        self._packing_here = threading.Lock()

    def give_way(self) -> None:
        """Waits while another thread packs a job, which takes some milliseconds and needs no disk."""
        with self._packing_here:
            pass

    def pack(self, job: PackingBatch) -> Packed:
        """Returns the job's records. The process starts with the first job that is worth it."""
        if self._is_wanted and (self._channel or len(job.entries) >= _WORTH_A_PROCESS):
            try:
                if self._is_ready(channel := self._channel or self._start()):
                    _send(channel, job)
                    return cast("Packed", _receive(channel))
            except (OSError, EOFError) as error:
                logger.warning("the process that packs records has failed (%s): going on without it", error)
                self._is_wanted = False
                self.close()
        with self._packing_here:
            return pack(job)

    def _is_ready(self, channel: socket.socket) -> bool:
        """The process sends one byte when its imports are done. The crawl need not wait for that."""
        with suppress(BlockingIOError):
            if not (self._has_answered or channel.recv(1, socket.MSG_DONTWAIT)):
                raise EOFError("it has ended")
            self._has_answered = True
        return self._has_answered

    def _start(self) -> socket.socket:
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, *sys.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,  # Ctrl-C is for the crawl, which still has records to write
            )
        return self._channel

    def close(self) -> None:
        """Ends the process."""
        if self._channel:
            self._channel.close()
        if self._process:
            self._process.kill()
            self._process.wait()
        self._channel = self._process = None


def serve() -> None:
    """Packs each job that comes, until the crawl's end of the channel closes."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with socket.socket(fileno=0) as channel:
        channel.sendall(b"!")
        while isinstance(job := _receive(channel), PackingBatch):
            _send(channel, pack(job))


def _by_fields(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    values = attrgetter(*(each.name for each in fields(kind) if each.init))
    return lambda value: (kind, values(value))


# How each part of a job is pickled. Pickle's own way with slots takes several times as long.
_REDUCERS: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    **{kind: _by_fields(kind) for kind in (Entry, Capture, Head)},
    Body: lambda body: (Body, (None, pickle.PickleBuffer(body.read(body.size)))),
    Packed: lambda packed: (Packed, (pickle.PickleBuffer(packed.data), *packed[1:])),
}


def _send(channel: socket.socket, value: PackingBatch | Packed) -> None:
    """Bodies and records follow the pickle as they are, since copying them into it would hold up the event loop."""
    pickled, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    pickler = pickle.Pickler(pickled, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    pickler.dispatch_table = _REDUCERS
    pickler.dump(value)
    views = [buffer.raw() for buffer in buffers]
    start = pickle.dumps((pickled.getvalue(), [len(view) for view in views]))
    parts: list[bytes | memoryview] = [len(start).to_bytes(8), start, *views]
    if (sent := channel.sendmsg(parts[:_PARTS_AT_ONCE])) < sum(map(len, parts)):
        channel.sendall(b"".join(parts)[sent:])


def _receive(channel: socket.socket) -> object:
    pickled, sizes = pickle.loads(_exactly(channel, int.from_bytes(_exactly(channel, 8))))
    return pickle.loads(pickled, buffers=[_exactly(channel, size) for size in sizes])


def _exactly(channel: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (piece := channel.recv(count - len(data), socket.MSG_WAITALL)):
            raise EOFError("it has ended")
        data += piece
    return data
