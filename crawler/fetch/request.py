"""A request to be made, and its bytes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from crawler.fetch.faults import Refused
from crawler.fetch.response import Watcher
from crawler.fetch.tls import Security

_CREDENTIALS = re.compile(rb"^((?:proxy-)?authorization:)[^\r\n]*", re.IGNORECASE | re.MULTILINE)
_LINE_BREAKS = bytes.maketrans(b"\r\n\0", b"   ")
_METHOD = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_TARGET = re.compile("/[!-~]*")
_IDEMPOTENT = frozenset(("GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"))
_EXPECTS_BODY = frozenset(("POST", "PUT", "PATCH"))
_OURS = frozenset((b"host", b"content-length", b"transfer-encoding"))


@dataclass(slots=True)
class FetchRequest:
    """One request for the client to make, with its limits."""

    url: str
    fields: Iterable[tuple[bytes, bytes]]
    max_size: int
    timeout: float
    proxy: str | None = None
    proxy_credentials: bytes | None = None
    method: str = "GET"
    body: bytes = b""
    target: str | None = None  # the path and query to send, in place of those of `url`
    bind: tuple[str, int] | None = None  # the local address and port to connect from
    watcher: Watcher | None = None
    # Filled in by the client.
    sent_at: float = 0
    latency: float = 0
    peer: str | None = None  # the address of the server, or of the proxy
    security: Security | None = None

    @property
    def repeatable(self) -> bool:
        """Whether it may be sent again if a kept connection turns out to be closed."""
        return self.method in _IDEMPOTENT and not self.body


def head_of(outgoing: FetchRequest, origin: str) -> bytes:
    """Make a request's head. The body's framing is always ours, since a wrong one would run into the next request."""
    if outgoing.method != "GET" and not _METHOD.fullmatch(outgoing.method):
        raise Refused(f"{outgoing.method!a} is not an HTTP method")
    through_proxy = outgoing.proxy and origin.startswith("http:")
    if outgoing.target and not _TARGET.fullmatch(outgoing.target):
        raise Refused(f"{outgoing.target!a} cannot be sent as it is")
    target = (origin if through_proxy else "") + (outgoing.target or outgoing.url[len(origin) :])
    lines = [f"{outgoing.method} {target} HTTP/1.1".encode(), b"Host: " + origin.partition("//")[2].encode()]
    has_length = bool(outgoing.body) or outgoing.method in _EXPECTS_BODY
    for name, value in outgoing.fields:
        if (key := name.lower()) not in _OURS:
            lines.append((name + b": " + value).translate(_LINE_BREAKS))
        elif key == b"host":
            lines[1] = b"Host: " + value.translate(_LINE_BREAKS)
        else:
            has_length = True
    if has_length:
        lines.append(b"Content-Length: %d" % len(outgoing.body))
    if through_proxy and outgoing.proxy_credentials:
        lines.append(b"Proxy-Authorization: " + outgoing.proxy_credentials.translate(_LINE_BREAKS))
    return b"\r\n".join(lines) + b"\r\n\r\n"


def masked(head: bytes) -> bytes:
    """Give the head with the values of its credentials masked."""
    return _CREDENTIALS.sub(rb"\1 ***", head) if b"authorization:" in head.lower() else head
