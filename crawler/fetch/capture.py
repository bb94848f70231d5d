"""The one value that flows from the wire to the archive."""

from dataclasses import dataclass, field
from itertools import count

from crawler.fetch.body import Body
from crawler.fetch.response import Truncation
from crawler.parse import urls
from crawler.parse.html.page import Document
from crawler.parse.http.codings import decode_start
from crawler.parse.http.head import Head


@dataclass(slots=True, eq=False, weakref_slot=True)
class Capture:
    """One request and its response, as sent and received."""

    url: str
    started_at: float
    request: bytes = field(repr=False)  # with credentials masked
    head: Head = field(repr=False)
    body: Body = field(repr=False)  # without chunk framing, still in its content encoding
    framed: Body | None = field(default=None, repr=False)  # with chunk framing, under WARC_KEEP_CHUNKING
    chunked: bool = False
    trailers: bytes = b""
    truncated: Truncation | None = None
    response_ms: int = 0
    ip_address: str | None = None
    tls_protocol: str | None = None
    tls_cipher: str | None = None
    certificate_error: str | None = None
    canonical: str | None = None
    canonical_source: str | None = None
    canonical_conflict: bool = False  # the header and the HTML name different URLs
    redirect_to: str | None = None
    confirms: bool = False  # a 304 to the validators of a record that we hold
    confirmed_type: str | None = None  # the media type of that record
    method: str = "GET"
    challenge: str | None = None  # the vendor whose bot challenge stands in the page's place
    fragment: str | None = None  # why this 2xx is only a part of the page, though it arrived whole
    digest: bytes | None = field(default=None, repr=False)  # of the payload, once it is made
    serial: int = field(default_factory=count().__next__, repr=False)  # a copy keeps it

    @property
    def is_plain_get(self) -> bool:
        return self.method == "GET" and self.request.find(b"\r\n\r\n") in (-1, len(self.request) - 4)

    @property
    def key(self) -> bytes:
        body = b"" if self.is_plain_get else self.request.partition(b"\r\n\r\n")[2]
        return urls.request_key(self.method, self.url, body)

    @property
    def bounces(self) -> bool:
        """It answers with a cookie and a redirect."""
        return bool(self.redirect_to) and b"set-cookie" in self.head.fields

    @property
    def status(self) -> int:
        return self.head.status

    @property
    def content_type(self) -> str | None:
        return self.confirmed_type or self.head.media_type

    @property
    def succeeded(self) -> bool:
        return self.head.status // 100 == 2 and not self.challenge

    @property
    def whole(self) -> bool:
        """It is the page, and all of it."""
        return self.succeeded and not self.truncated and not self.fragment

    def document(self, limit: int) -> Document:
        content = self.content(limit + 1)
        return Document(self.url, self.head, content[:limit], complete=len(content) <= limit)

    def content(self, limit: int = 16 * 2**20) -> bytes:
        """The first `limit` bytes of the body, decoded."""
        return decode_start(self.body.pieces(), self.head.codings, limit)
