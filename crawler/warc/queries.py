"""How an index tells apart the requests for one URL that are not GETs.

Replay tools turn the method and the body into query parameters, and look up the URL with those appended. The rules are
in Webrecorder's "Request Body Canonicalization". Where its implementations differ, this one follows pywb.
"""

import json
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes
from email.utils import collapse_rfc2231_value
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_plus, urlencode

from crawler.parse.http.head import HEAD_END

MAX_REQUEST = 16 * 2**20  # bytes of a request that are looked at
_MAX_QUERY = 4096
_FORM = "application/x-www-form-urlencoded"
_ESCAPED_DELIMITER = re.compile(r"%(?=2[346BCF]|3[ABDF]|40)", re.IGNORECASE)


class Query(NamedTuple):
    method: str
    body: str  # as pywb spells it
    escaped: str  # the same, but that a form is as it was sent

    @property
    def for_browser(self) -> str:
        """The body as ReplayWeb.page looks it up: after JavaScript's decodeURI, which keeps delimiters escaped.

        Given another spelling, it guesses, and may answer one request with the response to another.
        """
        return unquote(_ESCAPED_DELIMITER.sub("%25", self.escaped))

    def appended_to(self, url: str) -> str:
        return f"{url}{'&' if '?' in url else '?'}__wb_method={self.method}{'&' if self.body else ''}{self.body}"


def is_get(request: bytes) -> bool:
    return request.startswith(b"GET ")


def query_of(request: bytes) -> Query | None:
    """From a request's head and body. None for a GET, whose body no replay tool looks at."""
    if is_get(request):
        return None
    head, body = [*HEAD_END.split(request[:MAX_REQUEST], 1), b""][:2]
    first, _, fields = head.partition(b"\n")
    method = first.partition(b" ")[0].decode("latin-1").upper()
    if method not in ("POST", "PUT") or not body:
        return Query(method, "", "")
    content_type = str(message_from_bytes(fields).get("content-type", ""))
    escaped = _parameters(content_type, body)
    decoded = content_type.startswith(_FORM) and not escaped.startswith("__wb_post_data=")
    return Query(method, (unquote_plus(escaped) if decoded else escaped)[:_MAX_QUERY], escaped[:_MAX_QUERY])


def _parameters(content_type: str, body: bytes) -> str:
    try:
        if content_type.startswith(_FORM):
            return body.decode()
        if content_type.startswith("multipart/"):
            return urlencode(list(_form_parts(content_type, body)))
        if content_type.startswith(("application/json", "text/plain")):
            return urlencode(list(_numbered(_leaves(json.loads(body)))))
    except (ValueError, RecursionError):
        if content_type.startswith("application/json"):
            return ""
    return f"__wb_post_data={b64encode(body[:_MAX_QUERY]).decode()}"


def _form_parts(content_type: str, body: bytes) -> Iterator[tuple[str, Any]]:
    form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    if not form.is_multipart():
        raise ValueError("it has no parts")
    for part in form.walk():
        if name := part.get_param("name", header="content-disposition"):
            yield collapse_rfc2231_value(name), part.get_payload(decode=True)


def _leaves(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each plain value under the nearest name, spelt as JavaScript spells it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, key)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif name:
        plain = int(value) if isinstance(value, float) and value.is_integer() else value
        yield name, plain if isinstance(plain, str) else json.dumps(plain)


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """A name that comes again is `name.2_`, `name.3_` and so on."""
    seen: Counter[str] = Counter()
    for name, value in pairs:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}.{seen[name]}_", value
