"""A response's status line and fields, read as tolerantly as a browser reads them."""

import re
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache

from crawler.parse import urls
from crawler.text import printable

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
HEAD_END = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(rb"[\r\n \t]*HTTP/(\d(?:\.\d)?)[ \t]+(\d{3})(?!\d)", re.IGNORECASE)
_MEDIA_TYPE = re.compile(rb"[^;,\s]{0,200}")

Fields = dict[bytes, list[bytes]]


class BadResponse(Exception):
    """What the server sent cannot be read as an HTTP response."""


@dataclass(slots=True)
class Head:
    """It is never changed, since the last three fields are worked out once from the others."""

    raw: bytes
    version: str
    status: int
    fields: Fields  # by lower-case name
    content_type: bytes | None = field(init=False)
    media_type: str | None = field(init=False)
    codings: list[bytes] = field(init=False)  # what was applied to the payload, in order, chunking aside

    def __post_init__(self) -> None:
        self.content_type = values[-1] if (values := self.fields.get(b"content-type")) else None
        self.media_type = media_type(self.content_type)
        transfer = self.tokens(b"transfer-encoding") + self.tokens(b"x-crawler-transfer-encoding")
        self.codings = self.tokens(b"content-encoding") + [coding for coding in transfer if coding != b"chunked"]

    def first(self, name: bytes) -> bytes | None:
        values = self.fields.get(name)
        return values[0] if values else None

    def tokens(self, name: bytes) -> list[bytes]:
        return tokens(values) if (values := self.fields.get(name)) else []

    def retry_after(self, now: float) -> float:
        """Seconds that the server asks us to stay away."""
        value = self.first(b"retry-after") or b""
        if re.fullmatch(rb"\d{1,20}(\.\d{1,9})?", value):
            return float(value)
        until = _http_date(value)
        # Against the server's own clock, which may be wrong.
        return 0.0 if until is None else max(0.0, until - (_http_date(self.first(b"date") or b"") or now))


def parse_head(raw: bytes) -> Head:
    line = _STATUS_LINE.match(raw)
    if not line:
        raise not_http(raw)
    fields: Fields = {}
    folded: dict[tuple[bytes, int], list[bytes]] = {}  # the lines of each value that has several
    last = None
    for text in raw[line.end() :].split(b"\n")[1:]:
        if last is not None and text.startswith((b" ", b"\t")):
            folded.setdefault((last, len(fields[last]) - 1), fields[last][-1:]).append(text.strip())
            continue
        name, colon, value = text.partition(b":")
        if colon:
            fields.setdefault(last := name.strip().lower(), []).append(value.strip())
    for (name, at), lines in folded.items():
        fields[name][at] = b" ".join(lines).strip()
    return Head(raw, line[1].decode(), int(line[2]), fields)


def not_http(start: bytes) -> BadResponse:
    shown = printable(start[:40].strip().decode("ascii", "backslashreplace"))
    return BadResponse(f'the answer is not HTTP: it starts with "{shown}"')


def tokens(values: list[bytes]) -> list[bytes]:
    return [token for value in values for part in value.split(b",") if (token := part.strip().lower())]


@lru_cache(64)
def media_type(content_type: bytes | None) -> str | None:
    found = _MEDIA_TYPE.match(content_type or b"")
    return printable(found[0].decode("latin-1").lower()) if found and found[0] else None


def redirect_target(url: str, status: int, location: bytes | None) -> str | None:
    return urls.from_header(location, url) if location and status in REDIRECT_STATUSES else None


def _http_date(value: bytes) -> float | None:
    try:
        parts = parsedate_tz(value[:100].decode("latin-1"))
        return float(mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError, IndexError):
        return None
