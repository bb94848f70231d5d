"""A strict, streaming reader of our own files. Unlike warcio's, it notices a torn or padded gzip member."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Protocol

from zlib_ng import zlib_ng

from crawler.errors import CrawlError
from crawler.parse.http.chunks import Dechunker
from crawler.parse.http.codings import ZlibError
from crawler.parse.http.head import HEAD_END, BadResponse, Head, parse_head

_STEP = 65536
_MAX_HEADER = 2**21


class Readable(Protocol):
    """A source of bytes, such as a file or a download."""

    def read(self, size: int, /) -> bytes:
        """Give up to `size` bytes, and none at the end."""


class Limited:
    """The first bytes of a source. An open file may have more than the store has committed."""

    def __init__(self, source: Readable, length: int) -> None:
        self._source = source
        self._left = length

    def read(self, size: int, /) -> bytes:
        """Give up to `size` bytes, and none past the limit."""
        data = self._source.read(min(size, self._left))
        self._left -= len(data)
        return data


class BrokenRecord(CrawlError):
    """The bytes at an offset are not a whole, sound record."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(f"offset {offset}: {cause}")
        self.offset = offset
        self.cause = cause


class Record:
    """One record. Its block can be read once, and `length` is known after that."""

    def __init__(self, source: Readable, offset: int, ahead: bytes) -> None:
        self.offset = offset
        self.length = 0
        self.ahead = b""  # read from the source, but the next record's
        self._first: list[bytes] = []  # the compressed bytes that were used up to read the header
        self._copy: Callable[[bytes], object] = self._first.append
        self._member = self._inflate(source, ahead)
        start = b""
        while b"\r\n\r\n" not in start and len(start) < _MAX_HEADER and (piece := next(self._member, b"")):
            start += piece
        self._copy = _discard
        header, _, rest = start.partition(b"\r\n\r\n")
        first, *lines = header.decode("utf-8", "replace").split("\r\n")
        self.fields = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        if not first.startswith("WARC/1.") or not self.fields.get("content-length", "").isdecimal():
            raise BrokenRecord(offset, "no WARC header")
        self.block = self._block(rest, int(self.fields["content-length"]))

    @property
    def type(self) -> str:
        """Its WARC-Type."""
        return self.fields.get("warc-type", "")

    @property
    def url(self) -> str:
        """Its WARC-Target-URI."""
        return self.fields.get("warc-target-uri", "")

    @property
    def id(self) -> str:
        """Its WARC-Record-ID."""
        return self.fields.get("warc-record-id", "")

    @property
    def date(self) -> str:
        """Its WARC-Date."""
        return self.fields.get("warc-date", "")

    @property
    def payload_digest(self) -> str:
        """Its WARC-Payload-Digest."""
        return self.fields.get("warc-payload-digest", "")

    @property
    def is_capture(self) -> bool:
        """Whether it is a response or a revisit."""
        return self.type in ("response", "revisit")

    def copy_to(self, write: Callable[[bytes], object]) -> None:
        """Have the gzip member written, byte for byte, while it is read. Call this before reading the block."""
        write(b"".join(self._first))
        self._copy = write

    def _inflate(self, source: Readable, data: bytes) -> Iterator[bytes]:
        inflater, given, length = zlib_ng.decompressobj(31), data, 0
        while not inflater.eof:
            try:
                piece = inflater.decompress(data, _STEP)
            except ZlibError as error:
                raise BrokenRecord(self.offset, f"damaged gzip data ({error})") from None
            data = inflater.unconsumed_tail
            if piece:
                yield piece
            elif not data and not inflater.eof:
                self._copy(given)
                length += len(given)
                given = data = source.read(_STEP)
                if not data:
                    raise BrokenRecord(self.offset, "the record is cut off")
        self.ahead = inflater.unused_data
        used = len(given) - len(self.ahead)
        self._copy(given[:used])
        self.length = length + used

    def _block(self, first: bytes, left: int) -> Iterator[bytes]:
        after = b""
        for piece in chain([first], self._member):
            after += piece[left : left + 5]
            if left and piece:
                yield piece[:left]
            left = max(0, left - len(piece))
            if len(after) > 4:
                break
        if left or after != b"\r\n\r\n":
            raise BrokenRecord(self.offset, "the block is not as long as Content-Length says")

    def http(self) -> tuple[Head | None, Iterator[bytes]]:
        """Read the response's head, if the block has one, and give its payload as a stream."""
        start = b""
        while not (found := HEAD_END.search(start, len(start) - len(start.lstrip()))) and (
            piece := next(self.block, b"")
        ):
            start += piece
        if not start:
            return None, iter(())
        end = found.end() if found else len(start)
        try:
            head = parse_head(start[:end])
        except BadResponse as error:
            raise BrokenRecord(self.offset, str(error)) from None
        body = chain([start[end:]], self.block)
        return head, _unchunked(body) if b"chunked" in head.tokens(b"transfer-encoding") else body

    def finish(self) -> None:
        """Read what is left of the block, so that `length` is known."""
        for _ in self.block:
            pass


def _discard(data: bytes) -> None:
    pass


def read_records(source: Readable, offset: int = 0) -> Iterator[Record]:
    """Read the records of a source that stands at `offset`. Raises BrokenRecord."""
    ahead = b""
    while ahead or (ahead := source.read(_STEP)):
        record = Record(source, offset, ahead)
        yield record
        record.finish()
        offset, ahead = offset + record.length, record.ahead


def _unchunked(body: Iterator[bytes]) -> Iterator[bytes]:
    """As the crawler read it: a body that does not start as a chunk is plain."""
    chunks, unframed = Dechunker(), b""
    for piece in body:
        yield chunks.feed(piece)[0]
        if not chunks.started:
            unframed += piece
            if chunks.broken:
                break
    if not chunks.started:
        yield unframed
        yield from body
