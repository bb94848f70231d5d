"""The HTTP responses in any writer's WARC file: plain, or compressed by record or as a whole."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from warcio.archiveiterator import WARCIterator
from warcio.bufferedreaders import ChunkedDataReader
from warcio.exceptions import ArchiveLoadFailed

from crawler.errors import BadInput, CrawlError
from crawler.parse import urls
from crawler.parse.http.codings import GZIP_MAGIC
from crawler.parse.http.head import BadResponse, Head, parse_head

_STEP = 16384
_MAX_HEAD = 2**20
_NO_HEAD = Head(b"", "", 0, {})


class Response(NamedTuple):
    """An HTTP response from a WARC file."""

    url: str
    head: Head
    body: Iterator[bytes]  # in its content encoding; good until the next response is read


class _Source:
    """Holds back a fault until the end: warcio takes a torn file for a finished one."""

    def __init__(self, stream: Any) -> None:
        self.fault: str | None = None
        self._stream = stream

    def read(self, size: int = _STEP) -> bytes:
        try:
            return b"" if self.fault else bytes(self._stream.read1(size))
        except EOFError:
            self.fault = "it is cut off"
        except (OSError, zlib.error) as error:
            self.fault = str(error)
        return b""

    def tell(self) -> int:
        return int(self._stream.tell())


def read_responses(name: str) -> Iterator[Response]:
    """Read the responses in a file, or in standard input for `-`. Raises CrawlError, after all that could be read."""
    with ExitStack() as stack:
        try:
            stream: Any = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            if stream.peek(2).startswith(GZIP_MAGIC):
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            if not stream.peek(8).lstrip().startswith(b"WARC/"):
                raise BadInput(f"{name} is not a WARC file")
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
        source = _Source(stream)
        try:
            yield from _responses(source)
        except ArchiveLoadFailed:
            source.fault = source.fault or "a record has no WARC header"
        if source.fault:
            raise CrawlError(f"{name} is damaged: {source.fault}")


def _responses(source: _Source) -> Iterator[Response]:
    for record in WARCIterator(source, no_record_parse=True):
        block = record.raw_stream
        url = urls.normalize((record.rec_headers.get_header("WARC-Target-URI") or "").strip("<>"))
        if record.rec_type == "response" and url:
            head = _head(block)
            body = ChunkedDataReader(block) if b"chunked" in head.tokens(b"transfer-encoding") else block
            yield Response(url, head, _pieces(body))
        while block.read(_STEP):
            pass
        if getattr(block, "limit", 0):
            source.fault = source.fault or "it is cut off"


def _head(block: Any) -> Head:
    """The first that is not an interim one."""
    with suppress(BadResponse):
        while True:
            raw = bytearray()
            while len(raw) < _MAX_HEAD and (line := block.readline(_MAX_HEAD)).strip(b"\r\n"):
                raw += line
            if (head := parse_head(bytes(raw))).status // 100 != 1:
                return head
    return _NO_HEAD


def _pieces(body: Any) -> Iterator[bytes]:
    while piece := body.read(_STEP):
        yield piece
