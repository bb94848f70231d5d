"""The requests of one page: which are passed on to be answered, and how long the page has had to itself."""

import asyncio
import re
import time
from base64 import b64decode, b64encode
from typing import Any

from crawler.render.messages import Answer, Rendered, Reply, Request
from crawler.render.polls import Polls

_NEVER = {"Ping", "CSPViolationReport", "Prefetch"}
_MAX_BODY = 2**20
_MAX_NOTED = 200
_POLL_PAUSE = 0.1  # seconds, so that a page that asks again at once does not spin
# These describe the bytes on the wire, or would have the browser save a file, load the page again or contact someone.
_WITHHELD = {
    b"content-encoding", b"content-length", b"transfer-encoding", b"content-disposition", b"alt-svc", b"report-to",
    b"reporting-endpoints", b"nel", b"speculation-rules", b"www-authenticate", b"proxy-authenticate",
    b"accept-ch", b"critical-ch", b"x-crawler-transfer-encoding",
}  # fmt: skip
_FIELD_NAME = re.compile(rb"[\w!#$%&'*+.^`|~-]+")
# No form is submitted and no WebSocket opened, by the page or by the frames and workers that it makes.
_POLICY = (b"content-security-policy", b"form-action 'none'; connect-src http: https: data: blob:")

Command = tuple[str, dict[str, Any]]  # of Chromium's DevTools protocol


class Traffic:
    """Decides on each request of one page, and keeps the clock of the view that is being finished."""

    def __init__(self, answer: Answer, main_frame: str, allowed: int, result: Rendered) -> None:
        self._answer = answer
        self._main_frame = main_frame
        self._allowed = allowed
        self._result = result
        self._expects_page = False
        self._waiting: list[Request] = []
        self._asked = 0
        self._spent = 0.0
        self._idle_since = time.monotonic()
        self._polls = Polls()
        # Pictures take turns, so that a script or its data never waits behind a whole gallery.
        self._pictures = asyncio.Semaphore(4)

    @property
    def idle(self) -> float:
        """Seconds since a request last waited for its answer."""
        return 0.0 if self._waiting else time.monotonic() - self._idle_since

    @property
    def spent(self) -> float:
        """Seconds of this view in which no request waited."""
        return self._spent + self.idle

    @property
    def exhausted(self) -> bool:
        """Whether this view has made more requests than it may."""
        return self._asked > self._allowed

    @property
    def awaits_data(self) -> bool:
        return any(request.is_for_data for request in self._waiting)

    def begin_view(self) -> None:
        """Give a `#/` route its own time and requests."""
        self._asked = 0
        self._spent = 0.0
        self._idle_since = time.monotonic()
        self.page_changed()

    def expect_page(self) -> None:
        """Let the tab load one document."""
        self._expects_page = True

    def page_changed(self) -> None:
        self._polls.forget()

    async def decide(self, paused: dict[str, Any]) -> Reply | None:
        """The answer to a request that the browser has paused. None refuses it."""
        request = _request(paused)
        if request is None:
            self._result.fault = self._result.fault or "it sends a request whose body is a stream, or over 1 MiB"
            return None
        if _is_stream(request) and len(self._result.streams) < _MAX_NOTED:
            self._result.streams.append(request.url)
        if self._leaves_the_page(request, paused["frameId"]) or _is_unwanted(request):
            return None
        if request.method == "OPTIONS" and "access-control-request-method" in request.fields:
            return _preflight(request)
        if poll := self._polls.known(request):
            await asyncio.sleep(_POLL_PAUSE)
            reply = poll.reply
        else:
            self._asked += 1
            reply = None if self.exhausted else await self._ask(request)
            self._polls.note(request, reply)
        return reply

    def _leaves_the_page(self, request: Request, frame: str) -> bool:
        if request.resource != "Document" or frame != self._main_frame:
            return False
        if self._expects_page:
            self._expects_page = False
            return False
        if request.method == "GET" and len(self._result.leads_to) < _MAX_NOTED:
            self._result.leads_to.append(request.url)
        return True

    async def _ask(self, request: Request) -> Reply | None:
        self._spent += self.idle
        self._waiting.append(request)
        try:
            if request.resource not in ("Image", "Media", "Font"):
                return await self._answer(request)
            async with self._pictures:
                return await self._answer(request)
        finally:
            self._waiting.remove(request)
            self._idle_since = time.monotonic()


def _request(paused: dict[str, Any]) -> Request | None:
    """None if its body is too large, or is a stream that the browser does not hand over."""
    sent = paused["request"]
    parts = sent.get("postDataEntries", [{}] if sent.get("hasPostData") else [])
    if not all("bytes" in part for part in parts):
        return None
    body = b"".join(b64decode(part["bytes"]) for part in parts)
    fields = {name.lower(): value for name, value in sent["headers"].items()}
    return (
        Request(sent["method"], sent["url"], fields, body, paused["resourceType"]) if len(body) <= _MAX_BODY else None
    )


def _is_stream(request: Request) -> bool:
    return request.resource in ("EventSource", "WebSocket") or request.fields.get("accept") == "text/event-stream"


def _is_unwanted(request: Request) -> bool:
    """Beacons, prefetching and service workers add nothing to what the page shows, and a stream has no end."""
    fields = request.fields
    return (
        request.resource in _NEVER
        or "prefetch" in fields.get("sec-purpose", "")
        or "service-worker" in fields
        or _is_stream(request)
        or (request.resource == "Other" and request.url.endswith("/favicon.ico"))  # the browser's own idea
    )


def _preflight(request: Request) -> Reply:
    """Lets the browser go on to the request itself, whose own answer says whether the page may read it."""
    allowed = {
        "origin": request.fields.get("origin", "*"),
        "methods": request.fields["access-control-request-method"],
        "headers": request.fields.get("access-control-request-headers", ""),
        "credentials": "true",
    }
    return Reply(
        204, [(f"access-control-allow-{name}".encode(), value.encode()) for name, value in allowed.items()], b""
    )


def command_for(reply: Reply | None) -> Command:
    """What to tell the browser, so that a paused request gets this answer or is refused."""
    if reply is None:
        # After any other error, a refused navigation would put an error page in the page's place.
        return "Fetch.failRequest", {"errorReason": "Aborted"}
    fields = [
        name + b": " + re.sub(rb"[\0\r\n]", b" ", value)
        for name, value in (*reply.fields, _POLICY)
        if name.lower() not in _WITHHELD and _FIELD_NAME.fullmatch(name)
    ]
    return "Fetch.fulfillRequest", {
        "responseCode": reply.status,
        "responsePhrase": "Archived",  # Chromium refuses a status that it does not know, unless it has a phrase
        "binaryResponseHeaders": b64encode(b"\0".join(fields)).decode(),
        "body": b64encode(reply.body).decode(),
    }
