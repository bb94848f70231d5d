"""Responses that are not the page that was asked for: bot challenges, and pieces of a page."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.http.head import Head

_CONTENT_RANGE = re.compile(rb"bytes[ =]*(\d{1,20})-(\d{1,20})/(\d{1,20})", re.IGNORECASE)
_MARKUP = re.compile(rb"<(script|style|svg|title|noscript)\b.*?(?:</\1|\Z)[^>]*>?|<[^>]*>?", re.IGNORECASE | re.DOTALL)
_TYPES = (None, *HTML_TYPES, "application/json", "text/plain")
# Most responses are a 200, so only small ones are decoded, unless a field points to a vendor.
WINDOW = 32 * 1024  # decoded bytes
_SMALL = 12 * 1024
_FEW_WORDS = 300


@dataclass(frozen=True)
class _Sign:
    """One entry of challenges.toml, which explains the parts."""

    vendor: str
    statuses: frozenset[int]
    fields: dict[bytes, re.Pattern[bytes]]
    body: list[re.Pattern[bytes]]
    mark: bytes
    most_words: int

    def fits_head(self, head: Head) -> bool:
        has_all = self.fields.keys() <= head.fields.keys()
        return has_all and all(any(map(value.search, head.fields[name])) for name, value in self.fields.items())

    def fits_body(self, start: bytes, status: int) -> bool:
        if self.mark not in start or not all(pattern.search(start) for pattern in self.body):
            return False
        return status >= 400 or len(_MARKUP.sub(b" ", start).split()) <= self.most_words


def _sign(entry: dict[str, Any]) -> _Sign:
    fields = {name.encode(): re.compile(value.encode(), re.I) for name, value in entry.get("fields", {}).items()}
    body = [re.compile(pattern.encode()) for pattern in entry.get("body", ())]
    statuses, mark = frozenset(entry.get("statuses", ())), entry.get("mark", "").encode()
    return _Sign(entry["vendor"], statuses, fields, body, mark, entry.get("words", _FEW_WORDS))


@cache
def _signs(status: int) -> list[_Sign]:
    return [sign for sign in _all_signs() if status in sign.statuses or not sign.statuses]


@cache
def _all_signs() -> list[_Sign]:
    table = tomllib.loads(files("crawler.parse.http").joinpath("challenges.toml").read_text("utf-8"))
    return [_sign(entry) for entry in table["sign"]]


def challenge_of(head: Head, start: Callable[[], bytes], size: int) -> str | None:
    """The vendor whose challenge or block page this is.

    `start` gives the decoded body up to WINDOW, and is called once at most. `size` is that of the encoded body.
    """
    # A text or data file that quotes a challenge is none.
    readable, text = size > 0 and head.media_type in (_TYPES if head.status >= 400 else (None, *HTML_TYPES)), None
    for sign in _signs(head.status):
        if sign.fields and not sign.fits_head(head):
            continue
        if not sign.body:
            return sign.vendor
        if readable and (sign.fields or size <= _SMALL or head.status >= 400):
            text = start() if text is None else text
            if (sign.fields or head.status >= 400 or len(text) < WINDOW) and sign.fits_body(text, head.status):
                return sign.vendor
    return None


def fragment_of(head: Head, size: int) -> str | None:
    """Why a 2xx response is not the whole page. `size` is that of the encoded body."""
    if head.status == 202 and not size:
        return "the server answered 202 with an empty body"
    if head.status != 206:
        return None
    found = _CONTENT_RANGE.match(head.first(b"content-range") or b"")
    if not found:
        return "the server sent only a part (206)"
    first, last, total = map(int, found.groups())
    if first == 0 and last + 1 >= total and size >= total:
        return None
    return f"the server sent only {size:,} of {total:,} bytes (206)"
