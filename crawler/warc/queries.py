"""How an index tells apart the requests for one URL that are not GETs.

Replay tools turn the method and the body into query parameters, and look up the URL with those appended. The rules are
in Webrecorder's "Request Body Canonicalization". Where its implementations differ, this one follows pywb, and
`browser_queries` follows ReplayWeb.page.
"""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes
from email.utils import collapse_rfc2231_value
from typing import Any, NamedTuple
from urllib.parse import unquote_plus, urlencode

from crawler.parse.http.head import HEAD_END

MAX_REQUEST = 16 * 2**20  # bytes of a request that are looked at
_MAX_QUERY = 4096
FORM = "application/x-www-form-urlencoded"


class Query(NamedTuple):
    """A request's method, and its body as query parameters."""

    method: str
    body: str

    def appended_to(self, url: str) -> str:
        """Give the URL that pywb looks up for this request."""
        return f"{url}{'&' if '?' in url else '?'}__wb_method={self.method}{'&' if self.body else ''}{self.body}"


def is_get(request: bytes) -> bool:
    """Tell from a request's bytes whether its method is GET."""
    return request.startswith(b"GET ")


def split_request(request: bytes) -> tuple[str, str, bytes]:
    """Give the method, the content type and the body of a request."""
    head, body = [*HEAD_END.split(request[:MAX_REQUEST], 1), b""][:2]
    first, _, fields = head.partition(b"\n")
    method = first.partition(b" ")[0].decode("latin-1").upper()
    return method, str(message_from_bytes(fields).get("content-type", "")), body


def query_of(request: bytes) -> Query | None:
    """Turn a request's head and body into a query. None for a GET, whose body no replay tool looks at."""
    if is_get(request):
        return None
    method, content_type, body = split_request(request)
    return Query(method, _parameters(content_type, body)[:_MAX_QUERY] if method in ("POST", "PUT") and body else "")


def _parameters(content_type: str, body: bytes) -> str:
    try:
        if content_type.startswith(FORM):
            return unquote_plus(body.decode())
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
