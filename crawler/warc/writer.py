"""Writing WARC 1.1 records with warcio, each as one gzip member. Blocks are written as they came."""

import re
import time
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import deflate
from warcio.recordloader import ArcWarcRecord
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter
from zlib_ng import zlib_ng

from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.codings import is_compressed
from crawler.text import iso, printable
from crawler.warc.queries import is_get
from crawler.warc.records import Conversion, Entry, digest_of, label, new_id, urn

Fields = Iterable[tuple[str, object]]

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_FIELDS_TYPE = "application/warc-fields"
_TRANSFER_ENCODING = re.compile(rb"^transfer-encoding(?=[ \t]*:)", re.IGNORECASE | re.MULTILINE)
_PACKED_TYPES = ("image/jpeg", "image/png", "image/webp", "image/avif", "video/", "font/woff", "application/zip")
_OF_A_REVISIT = (
    "WARC-Date", "WARC-Target-URI", "WARC-Payload-Digest", "WARC-Profile", "WARC-Refers-To",
    "WARC-Refers-To-Target-URI", "WARC-Refers-To-Date",
)  # fmt: skip
_NO_BODY = Body()
# warcio parses and reformats the HTTP head of a record whose type it knows. It is told this type in place of the true
# one, and so leaves the block alone.
_RAW = "raw"


class Span(NamedTuple):
    """Where an entry's main record lies in its file."""

    start: int
    length: int


class RecordWriter:
    """Hands records to `write`, such as a file's. `info` is the ID of the file's warcinfo, and `offset` its length."""

    def __init__(self, write: Callable[[bytes], object], info: bytes, offset: int = 0) -> None:
        self.offset = offset
        self._write = write
        self._info = urn(info)
        self._warcio = WARCWriter(None, gzip=False)
        self._warcio.NO_PAYLOAD_DIGEST_TYPES = (_RAW,)  # it would take the whole block for the payload

    def warcinfo(self, name: str, fields: Fields) -> None:
        """Write the record that a file starts with."""
        header = [("WARC-Date", iso(time.time())), ("WARC-Filename", name)]
        self._record("warcinfo", self._info, header, _FIELDS_TYPE, _warc_fields(fields))

    def write(self, entry: Entry | Conversion) -> Span:
        """Write a conversion, or a capture as a request, a response or revisit, and a metadata record."""
        if isinstance(entry, Conversion):
            return self._conversion(entry)
        capture, request = entry.capture, urn(new_id())
        about = self._about(capture.url, capture.started_at)
        beside = [*about, ("WARC-Concurrent-To", urn(entry.id))]
        address = [("WARC-IP-Address", capture.ip_address)] if capture.ip_address else []
        self._record("request", request, beside + address, "application/http; msgtype=request", capture.request)
        # Indexers take a response for a GET's, unless it follows its request and names it.
        answers = [] if is_get(capture.request) else [("WARC-Concurrent-To", request)]
        span = self._response(entry, about + answers + address)
        self._record("metadata", urn(new_id()), beside, _FIELDS_TYPE, _warc_fields(_metadata(entry)))
        return span

    def bare_revisit(self, revisit: Mapping[str, str]) -> None:
        """Write a twin of the revisit that has these fields, but with no HTTP head, so that its original's is used."""
        header = [(name, revisit[name.lower()]) for name in _OF_A_REVISIT]
        self._record("revisit", urn(new_id()), [*header, ("WARC-Warcinfo-ID", self._info)], None, b"")

    def _about(self, url: str, at: float) -> list[tuple[str, str]]:
        return [("WARC-Date", iso(at)), ("WARC-Target-URI", url), ("WARC-Warcinfo-ID", self._info)]

    def _conversion(self, entry: Conversion) -> Span:
        header = [*self._about(entry.url, entry.at), ("WARC-Refers-To", urn(entry.refers_to))]
        text = entry.text.encode(errors="replace")  # a script can leave half a surrogate pair in a page
        span = self._record("conversion", urn(entry.id), header, "text/plain; charset=utf-8", text, level=5)
        for url, html in entry.views:
            header = [*self._about(f"urn:dom:{url}", entry.at), ("WARC-Concurrent-To", urn(entry.id))]
            markup = html.encode(errors="replace")
            self._record("metadata", urn(new_id()), header, "text/html; charset=utf-8", markup, level=5)
        return span

    def _response(self, entry: Entry, header: list[tuple[str, str]]) -> Span:
        capture, kind = entry.capture, "response"
        head, body = capture.head.raw, capture.framed or capture.body
        if capture.chunked and not capture.framed:
            head = _TRANSFER_ENCODING.sub(b"X-Crawler-Transfer-Encoding", head)
        if entry.revisits:
            # With the 304's own head in the block, pywb would replay an empty 304. The metadata keeps it.
            kind, head, body = "revisit", b"" if capture.confirms else head, _NO_BODY
        header += [(name, value) for name, value in _response_fields(entry) if value]
        content_type = "application/http; msgtype=response" if head else None
        return self._record(kind, urn(entry.id), header, content_type, head, body, _level(capture, body))

    def _record(
        self,
        kind: str,
        identity: str,
        fields: list[tuple[str, str]],
        content_type: str | None,
        head: bytes,
        body: Body = _NO_BODY,
        level: int = 1,
    ) -> Span:
        block_digest = ("WARC-Block-Digest", label(digest_of(chain([head], body.pieces()))))
        header = StatusAndHeaders("", [], protocol=WARCWriter.WARC_1_1)
        header.headers = [("WARC-Type", kind), ("WARC-Record-ID", identity), *fields, block_digest]
        record = ArcWarcRecord("warc", _RAW, header, _Block(head, body), None, content_type, len(head) + body.size)
        start = self.offset
        self._warcio.out = (_Member if body.in_memory else _StreamedMember)(self._emit, level)
        self._warcio.write_record(record)
        self._warcio.out = None  # it refers to us, and the circle would keep all that was written until a collection
        return Span(start, self.offset - start)

    def _emit(self, data: bytes) -> None:
        self._write(data)
        self.offset += len(data)


class _Block:
    """A head and a body, as the stream that warcio copies. It gets them in the pieces in which they are held."""

    def __init__(self, head: bytes, body: Body) -> None:
        self._pieces = filter(None, chain([head], body.pieces()))

    def read(self, size: int) -> bytes:
        return next(self._pieces, b"")


class _Member:
    """Compresses a record all at once, with libdeflate, which is the faster. warcio flushes at the record's end."""

    def __init__(self, emit: Callable[[bytes], None], level: int) -> None:
        self._emit, self._level = emit, level
        self._parts: list[bytes] = []
        self.write = self._parts.append

    def flush(self) -> None:
        self._emit(bytes(deflate.gzip_compress(b"".join(self._parts), self._level)))


class _StreamedMember:
    """Compresses a record of any size as it comes."""

    def __init__(self, emit: Callable[[bytes], None], level: int) -> None:
        self._emit, self._compressor = emit, zlib_ng.compressobj(level, wbits=31)

    def write(self, data: bytes) -> None:
        self._emit(self._compressor.compress(data))

    def flush(self) -> None:
        self._emit(self._compressor.flush())


def _level(capture: Capture, body: Body) -> int:
    """How hard to compress a body. A large one must not hold up a stop, and a compressed one gains nothing."""
    head = capture.head
    if body.size > 2048 and (is_compressed(head.codings) or (head.media_type or "").startswith(_PACKED_TYPES)):
        return 0
    if body.in_memory:
        return 4
    sample = body.read(512 * 1024)[-65536:]
    return 0 if len(zlib_ng.compress(sample, 1)) > 0.95 * len(sample) else 2


def _response_fields(entry: Entry) -> Iterator[tuple[str, str | None]]:
    capture = entry.capture
    yield "WARC-Protocol", f"http/{capture.head.version}"
    yield "WARC-Protocol", capture.tls_protocol
    yield "WARC-Cipher-Suite", capture.tls_cipher
    yield "WARC-Truncated", capture.truncated
    yield "WARC-Payload-Digest", label(entry.digest)
    if original := entry.revisits:
        yield "WARC-Profile", _PROFILES + ("server-not-modified" if capture.confirms else "identical-payload-digest")
        yield "WARC-Refers-To", urn(original.record)
        yield "WARC-Refers-To-Target-URI", original.url or capture.url
        yield "WARC-Refers-To-Date", iso(original.at)


def _metadata(entry: Entry) -> Fields:
    capture = entry.capture
    yield "fetchTimeMs", capture.response_ms
    yield "canonical", capture.canonical
    yield "canonicalSource", capture.canonical_source
    yield "supersededStatuses", " ".join(map(str, entry.lost))
    yield "certificateError", capture.certificate_error
    if capture.trailers and not capture.framed:
        yield "trailersBase64", b64encode(capture.trailers).decode()
    if entry.revisits and capture.confirms:
        yield "responseHeadBase64", b64encode(capture.head.raw).decode()


def _warc_fields(fields: Fields) -> bytes:
    return "".join(f"{name}: {printable(str(value))}\r\n" for name, value in fields if value not in (None, "")).encode()
