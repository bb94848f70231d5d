"""Answers one page's requests through the crawl, and notes what the page loaded and what it missed."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable

from crawler.config import Config
from crawler.crawl.tasks import ScriptRequest
from crawler.fetch.capture import Capture
from crawler.parse import urls
from crawler.parse.http.statuses import is_temporary
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.url.machinery import is_beacon
from crawler.render.fetcher import Loaded, needs_its_page
from crawler.render.messages import Reply, Request
from crawler.render.verdict import Cause, Miss

MAX_REPLY = 32 * 2**20  # a larger response is archived, but the browser gets only ranges of it
_MAX_PER_PAGE = 256 * 2**20
_MAX_DATA = 2**20  # bytes that are compared with what the page shows
_LONG_WAIT = 1.0  # seconds
_HINTS = {"Image": Hint.IMAGE, "Stylesheet": Hint.STYLE, "Script": Hint.SCRIPT, "Document": Hint.FRAME}
# The crawl says who is asking, holds the cookies, and wants each response whole.
_THE_CRAWLS = {"user-agent", "cookie", "referer", "range", "accept-encoding", "accept-language", "content-length"}
_THE_BROWSERS = {"upgrade-insecure-requests", "cache-control", "pragma", "priority"}
_NOT_PASSED_ON = ("sec-", "if-", "proxy-", "x-http-method", "x-method-override")
_RANGE = re.compile(r"bytes=(?=-?\d)(\d{0,18})-(\d{0,18})")
_MASKED_COOKIE = re.compile(rb"[^;]*\*\*\*")

Load = Callable[[str, Hint, ScriptRequest], Awaitable[Loaded]]


class Loader:
    """Stands between the browser and the crawl for one rendering."""

    def __init__(self, config: Config, page: Capture, load: Load) -> None:
        self._config = config
        self._page = page
        self._load = load
        self._room = _MAX_PER_PAGE
        self.requisites: dict[str, Link] = {}
        self.pictures: set[str] = set()
        self.misses: dict[str, Miss] = {}
        self.kept_waiting = False  # for so long that a timer of the page may have run out
        self.data = bytearray()  # the start of what its scripts fetched

    async def answer(self, request: Request) -> Reply | None:
        """None refuses the request."""
        if (url := urls.normalize(request.url)) is None:
            return None
        if refusal := self._refusal(request.method, url):
            self._note_miss(request, Miss(url, Cause.UNWANTED, refusal))
            return None
        hint = _HINTS.get(request.resource, Hint.OTHER)
        method = "POST" if request.method == "POST" else "GET"  # a HEAD is answered from the GET, which replay needs
        asked = ScriptRequest(method, request.body, _script_fields(request))
        if url == self._page.url and not needs_its_page(asked):
            return await self._reply(request, self._page)
        if method == "GET":
            kind = Kind.REQUESTED if needs_its_page(asked) else Kind.REQUISITE
            self.requisites.setdefault(url, Link(kind, url, None, hint))
        began = time.monotonic()
        loaded = await self._load(url, hint, asked)
        self.kept_waiting |= time.monotonic() - began > _LONG_WAIT
        if miss := _miss_in(loaded, request):
            self._note_miss(request, miss)
        if loaded.capture is None or loaded.capture.truncated:
            return None
        reply = await self._reply(request, loaded.capture)
        if reply and reply.body and not miss and reply.status < 300:
            if hint == Hint.IMAGE:
                self.pictures.add(url)
            elif request.is_for_data:
                self.data += (reply.body + b" ")[: max(0, _MAX_DATA - len(self.data))]
        return reply

    def _refusal(self, method: str, url: str) -> str | None:
        if method == "POST" and urls.site_of(url) != urls.site_of(self._page.url):
            return "a POST is sent only to the page's own site"
        return None if method in ("GET", "HEAD", "POST") else f"no {method[:20]} request is sent"

    def _note_miss(self, request: Request, miss: Miss) -> None:
        """A page can do without a picture, a style or a frame."""
        if (request.is_for_data or request.resource == "Script") and not is_beacon(miss.url):
            config = self._config.at(miss.url)
            excluded = config.withholds(miss.url) or any(each.search(miss.url) for each in config.crawl_exclude)
            self.misses[miss.url] = miss._replace(cause=Cause.UNWANTED) if excluded else miss

    async def _reply(self, request: Request, capture: Capture) -> Reply | None:
        reply = await asyncio.to_thread(_reply_from, capture, request.fields.get("range", ""))
        if request.method == "HEAD":
            reply = reply._replace(body=b"")
        if len(reply.body) > min(MAX_REPLY, self._room):
            why = f"a page gets at most {MAX_REPLY >> 20} MiB in one answer, and {_MAX_PER_PAGE >> 20} MiB in all"
            self._note_miss(request, Miss(capture.url, Cause.FORBIDDEN, why))
            return None
        self._room -= len(reply.body)
        if capture is self._page and not capture.head.content_type:
            return reply._replace(fields=[*reply.fields, (b"content-type", b"text/html")])
        return reply


def _miss_in(loaded: Loaded, request: Request) -> Miss | None:
    """Data that is not found is the site's own answer, and what the page then shows is true."""
    row, capture = loaded.row, loaded.capture
    worked = row.page.original is not None
    if capture is None:
        cause, why = loaded.cause, loaded.why or "it got no answer"
    elif capture.truncated == "length":
        cause, why = Cause.FORBIDDEN, "it is longer than DOWNLOAD_MAXSIZE"
    elif capture.truncated:
        cause, why = Cause.FAILED, "the download broke off, or took longer than DOWNLOAD_TIMEOUT"
    elif capture.challenge:
        cause, why = Cause.FAILED, f"a bot challenge by {capture.challenge}"
    elif capture.status >= 400 and not (capture.status in (404, 410) and request.is_for_data):
        cause, why = Cause.FAILED if is_temporary(capture.status) else Cause.DENIED, f"HTTP {capture.status}"
    else:
        return None
    return Miss(row.url, cause, why, row.timing.retries, worked)


def _reply_from(capture: Capture, wanted: str) -> Reply:
    """The whole file is archived, so that replay can give any range of it. The browser gets the one that it wants."""
    fields = [
        (name, value)
        for name, values in capture.head.fields.items()
        for value in values
        if not (name == b"set-cookie" and _MASKED_COOKIE.match(value))  # the browser has its true value
    ]
    if capture.status != 200 or not (bounds := _RANGE.fullmatch(wanted)):
        return Reply(capture.status, fields, capture.content(MAX_REPLY + 1))
    if capture.head.codings:
        content = capture.content(MAX_REPLY + 1)
        if len(content) > MAX_REPLY:
            return Reply(capture.status, fields, content)
        size, pieces = len(content), iter([content])
    else:
        size, pieces = capture.body.size, iter(capture.body.pieces())
    start = int(bounds[1]) if bounds[1] else max(0, size - int(bounds[2]))
    end = min(int(bounds[2]) + 1 if bounds[1] and bounds[2] else size, size, start + MAX_REPLY + 1)
    if start >= end:
        return Reply(416, [*fields, (b"content-range", b"bytes */%d" % size)], b"")
    part, at = bytearray(), 0
    for piece in pieces:
        part += piece[max(0, start - at) : end - at]
        at += len(piece)
        if at >= end:
            break
    return Reply(206, [*fields, (b"content-range", b"bytes %d-%d/%d" % (start, end - 1, size))], bytes(part))


def _script_fields(request: Request) -> tuple[tuple[str, str], ...]:
    """`Origin`, and what a script put in its request for data, such as the type of the body or the key to an API."""
    return tuple(
        (name.title(), value)
        for name, value in sorted(request.fields.items())
        if name == "origin" or (request.is_for_data and _is_the_scripts(name, value))
    )


def _is_the_scripts(name: str, value: str) -> bool:
    passed_on = name not in _THE_CRAWLS | _THE_BROWSERS and not name.startswith(_NOT_PASSED_ON)
    return passed_on and (name, value) != ("accept", "*/*")
