"""Removing chunk framing from a stream."""

import re

MAX_LINE = 16 * 1024
MAX_TRAILERS = 64 * 1024
_SIZE = re.compile(rb"[ \t]*+0*([0-9A-Fa-f]{1,16})[ \t]*(?:;[^\n]*|\r?)")


class Dechunker:
    """Feed it bytes until it is `done` or `broken`. The result does not depend on how the input is split."""

    def __init__(self) -> None:
        self.started = False  # a valid size line was seen
        self.complete = False  # the last chunk was seen; trailers may follow
        self.done = False
        self.broken = False
        self.trailers = b""
        self._left = 0
        self._after_data = False
        self._line = bytearray()

    @property
    def plausible(self) -> bool:
        """Whether what has come can be the start of a chunked body."""
        return self.started or (not self.broken and bool(not self._line.strip() or _SIZE.fullmatch(self._line)))

    def feed(self, data: bytes) -> tuple[bytes, int]:
        """The payload in `data`, and how many of its bytes belong to this message."""
        payload: list[bytes] = []
        at = 0
        while at < len(data) and not (self.done or self.broken):
            if self._left:
                payload.append(data[at : at + self._left])
                at += len(payload[-1])
                self._left -= len(payload[-1])
                continue
            end = data.find(b"\n", at)
            self._line += data[at:] if end < 0 else data[at:end]
            at = len(data) if end < 0 else end + 1
            if len(self._line) > MAX_LINE:
                self.broken = True
            elif end >= 0:
                self._take_line(bytes(self._line))
                self._line.clear()
        return b"".join(payload), at

    def _take_line(self, line: bytes) -> None:
        blank = line in (b"", b"\r")
        if self.complete:
            self.done = blank
            self.trailers += b"" if blank else line + b"\n"
            self.broken = len(self.trailers) > MAX_TRAILERS
        elif self._after_data:
            self._after_data = False
            self.broken = not blank
        elif size := _SIZE.fullmatch(line):
            self.started = self._after_data = True
            self._left = int(size[1], 16)
            self.complete = self._left == 0
        else:
            self.broken = True
