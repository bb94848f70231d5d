"""Reading one response from a byte stream.

Once there is a head there is a capture: whatever goes wrong later only marks it truncated.
"""

from pathlib import Path
from typing import Literal, Protocol

from crawler.fetch.body import Body
from crawler.parse.http.chunks import Dechunker
from crawler.parse.http.head import HEAD_END, BadResponse, Head, not_http, parse_head

Truncation = Literal["length", "time", "disconnect"]


class Watcher(Protocol):
    """Is shown a response as it arrives, and may stop it."""

    def head_came(self, head: Head) -> bool:
        """Take the head. False stops the download."""

    def body_came(self, data: bytes) -> bool:
        """Take the next part of the payload. False stops the download."""


class ResponseReader:
    """Takes the bytes of one response as they come, and keeps its head and body."""

    def __init__(
        self,
        max_head: int,
        max_body: int,
        folder: Path | None = None,
        keep_chunks: bool = False,
        bodiless: bool = False,
        watcher: Watcher | None = None,
    ) -> None:
        self.head: Head | None = None
        self.body = Body(folder)
        self.framed: Body | None = None  # the body with its chunk framing, if that is kept
        self.truncated: Truncation | None = None
        self.done = False
        self.reusable = False
        self.surplus = False  # bytes came past the response's end
        self._max_head = self._head_room = max_head
        self._max_body = max_body or 2**62
        self._folder = folder
        self._keep_chunks = keep_chunks
        self._bodiless = bodiless
        self._watcher = watcher
        self._unshown = bytearray()  # of the payload, for the watcher
        self._buffer = bytearray()
        self._left: int | None = None
        self._chunks: Dechunker | None = None

    @property
    def chunked(self) -> bool:
        """Whether the body came in chunks."""
        return self._chunks is not None and self._chunks.started

    @property
    def trailers(self) -> bytes:
        """The fields that followed the last chunk."""
        return self._chunks.trailers if self._chunks else b""

    def feed(self, data: bytes) -> None:
        """Take the next bytes. Raises BadResponse only while there is no head."""
        if self.head is None:
            data = self._feed_head(data)
            if self._watcher and self.head and not self._watcher.head_came(self.head):
                self.cut("length")
                return
        if data:
            self._feed_body(data)
        if self._watcher and self._unshown:
            payload = bytes(self._unshown)
            self._unshown.clear()
            if not self._watcher.body_came(payload):
                self.cut("length")

    def _feed_body(self, data: bytes) -> None:
        if self.done:
            self.surplus = True
        elif self._chunks is not None:
            self._feed_chunks(self._chunks, data)
        elif self._left is None:
            self._keep(data)
        else:
            self.surplus = len(data) > self._left
            self._keep(data[: self._left])
            self._left = max(0, self._left - len(data))
            self.done |= self._left == 0

    def closed(self, cleanly: bool) -> None:
        """Take the end of the connection. Raises BadResponse if what came in place of a head is none."""
        if self.head is None and cleanly and self._buffer.endswith(b"\n") and self._buffer.strip():
            # No blank line came, so more of the head may have been meant to.
            head = parse_head(bytes(self._buffer))
            self.head = None if _is_interim(head) else head
            cleanly = False
        self._settle_framing()
        if cleanly and self._left is None and self._chunks is None:
            self.done = True
        self.cut("disconnect")

    def cut(self, why: Truncation) -> None:
        """End the response here, and mark it truncated unless it is whole."""
        self._settle_framing()
        self.reusable = False
        if not self.done:
            self.done = True
            self.truncated = None if self._chunks is not None and self._chunks.complete else why

    def _feed_head(self, data: bytes) -> bytes:
        """Returns what follows the head, once that is whole."""
        searched = max(0, len(self._buffer) - 2)
        self._buffer += data
        while head := self._take_head(searched):
            if not _is_interim(head):
                rest, self._buffer = bytes(self._buffer), bytearray()
                self._start_body(head)
                return rest
            searched = 0
        return b""

    def _take_head(self, searched: int) -> Head | None:
        blank = len(self._buffer[:64]) - len(self._buffer[:64].lstrip())
        if not b"HTTP/".startswith(self._buffer[blank : blank + 5].upper()):
            raise not_http(bytes(self._buffer))
        end = HEAD_END.search(self._buffer, max(searched, blank))
        if (end.end() if end else len(self._buffer)) > self._head_room:
            raise BadResponse(f"the header fields go on past {self._max_head:,} bytes (DOWNLOAD_MAX_HEAD_SIZE)")
        if end is None:
            return None
        raw = bytes(self._buffer[: end.end()])
        del self._buffer[: len(raw)]
        self._head_room -= len(raw)
        return parse_head(raw)

    def _start_body(self, head: Head) -> None:
        self.head = head
        options = head.tokens(b"connection")
        self.reusable = b"close" not in options and (head.version == "1.1" or b"keep-alive" in options)
        lengths = {length.lstrip(b"0") or b"0" for length in head.tokens(b"content-length")}
        chunked = b"chunked" in head.tokens(b"transfer-encoding")
        if self._bodiless or head.status in (101, 204, 304):
            self.done = True
            # A body may follow all the same, and would be read as the next response.
            self.reusable &= head.status != 101 and not chunked and lengths <= {b"0"}
        elif chunked:
            self._chunks = Dechunker()
            self.framed = Body(self._folder) if self._keep_chunks else None
        elif len(lengths) == 1 and (length := lengths.pop()).isdigit() and len(length) < 20:
            self._left = int(length)
            self.done = self._left == 0
        else:
            self.reusable = False

    def _feed_chunks(self, chunks: Dechunker, data: bytes) -> None:
        payload, used = chunks.feed(data)
        if not chunks.started:
            self._buffer += data
            if chunks.broken:
                self._not_chunked()
                return
        if self.framed is None:
            self._keep(payload)
        else:
            # Both are kept whole up to this read, so that the one stays the framing of the other.
            self.framed.append(data[:used])
            self._append(payload)
            if self.body.size > self._max_body or self.framed.size > 8 * self._max_body + self._max_head:
                self.cut("length")
        if chunks.broken:
            self.cut("disconnect")
        elif chunks.done:
            self.done = True
            self.surplus = used < len(data)

    def _settle_framing(self) -> None:
        """A plain body that is labelled chunked may end before its first line does."""
        if self._chunks is not None and not self._chunks.plausible:
            self._not_chunked()

    def _not_chunked(self) -> None:
        """The server said chunked and sent a plain body: that ends when the connection does."""
        self._chunks = self.framed = None
        self.reusable = False
        self._keep(bytes(self._buffer))

    def _keep(self, data: bytes) -> None:
        room = self._max_body - self.body.size
        self._append(data[:room])
        if len(data) > room:
            self.truncated = "length"
            self.done, self.reusable = True, False

    def _append(self, payload: bytes) -> None:
        self.body.append(payload)
        if self._watcher:
            self._unshown += payload


def _is_interim(head: Head) -> bool:
    return head.status // 100 == 1 and head.status != 101
