"""The URL under which ReplayWeb.page looks for the answer to a POST or PUT.

It follows warcio.js, which differs from pywb (see `queries`): it leaves out empty strings, keeps the values of a
top-level list, and has JavaScript's ways with numbers, the order of keys and escapes. Unless the index has this very
URL, ReplayWeb.page finds nothing, or guesses and may answer one request with the response to another.
"""

import json
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from math import isinf
from typing import NoReturn
from urllib.parse import quote_plus, unquote

import ada_url

from crawler.warc.queries import FORM, split_request

_MAX_URL = 2**16  # a longer one loses its last parameters, and is left to its guess
_ESCAPED_DELIMITER = re.compile(r"%(?=2[346BCF]|3[ABDF]|40)", re.IGNORECASE)
_STRAY_PERCENT = re.compile(r"%(?![0-9a-f]{2})", re.IGNORECASE)
_ARRAY_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORM_PART = re.compile('name="([^"]+)"\r\n\r\n([^\r\n\u2028\u2029]*)', re.IGNORECASE)


def lookup_url(url: str, request: bytes) -> str | None:
    """Give the URL with the request's method and body appended, or None for a method that cannot be replayed."""
    method, content_type, body = split_request(request)
    if method not in ("POST", "PUT"):
        return None
    escaped = _parameters(content_type, body.decode("utf-8-sig", "replace"))
    query = _decode_uri(escaped) or ""
    # It unescapes a URL once more when it loads the record, and fails if it cannot. It can still guess the escaped one.
    if _decode_uri(query) is None:
        query = escaped
    appended = f"{url}{'&' if '?' in url else '?'}__wb_method={method}&{query}"
    return ada_url.normalize_url(appended[:_MAX_URL].rpartition("&")[0] if len(appended) > _MAX_URL else appended)


def _decode_uri(text: str) -> str | None:
    """As JavaScript's decodeURI, which keeps delimiters escaped. None where that throws."""
    try:
        return None if _STRAY_PERCENT.search(text) else unquote(_ESCAPED_DELIMITER.sub("%25", text), errors="strict")
    except UnicodeDecodeError:
        return None


def _parameters(content_type: str, body: str) -> str:
    media_type = content_type.partition(";")[0]
    if media_type == FORM:
        return body
    if media_type in ("application/json", "text/plain"):
        try:
            value = json.loads(body, parse_int=float, parse_constant=_refuse)
            return _encoded(_numbered(_leaves(value)))
        except (ValueError, RecursionError):
            return ""
    if media_type == "multipart/form-data":
        return _encoded(dict(_form_parts(content_type, body)))
    try:
        return f"__wb_post_data={b64encode(body.encode('latin-1')).decode()}"
    except UnicodeEncodeError:
        return "__wb_post_data="


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def _form_parts(content_type: str, body: str) -> Iterator[tuple[str, str]]:
    """The first line of each field that is no file."""
    boundary = content_type.partition("boundary=")[2].strip("-")
    for part in body.split(boundary) if boundary else [body]:
        if found := _FORM_PART.search(part.rstrip("-").strip()):
            yield found[1], found[2]


def _leaves(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each plain value but the empty string, under the nearest name."""
    if isinstance(value, dict):
        for key in sorted(value, key=_place_in_object):
            yield from _leaves(value[key], key)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif isinstance(value, float):
        yield name, _number(value)
    elif value != "":
        yield name, value if isinstance(value, str) else json.dumps(value)


def _place_in_object(key: str) -> int:
    """JavaScript lists the keys that could index an array first, by their value."""
    return min(int(key), 2**32 - 1) if _ARRAY_INDEX.fullmatch(key) else 2**32 - 1


def _number(value: float) -> str:
    """As JavaScript prints it."""
    if isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    shortest = Decimal(repr(value or 0)).normalize()
    return format(shortest, "f" if -7 < shortest.adjusted() < 21 else "e")


def _numbered(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A name that comes again is `name.2_`, `name.3_` and so on."""
    numbered: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for name, value in pairs:
        repeats[name] += name in numbered
        numbered[f"{name}.{repeats[name] + 1}_" if name in numbered else name] = value
    return numbered


def _encoded(parameters: dict[str, str]) -> str:
    return "&".join(f"{_quoted(name)}={_quoted(value)}" for name, value in parameters.items())


def _quoted(text: str) -> str:
    return quote_plus(_SURROGATE.sub("\ufffd", text))
