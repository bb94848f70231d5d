"""The downloader middlewares. Both also work by themselves in any Scrapy project, with no store."""

import asyncio
from typing import Any, Self

from cachetools import LRUCache
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.archive.recorder import payload_digest
from crawler.crawl.run import Run
from crawler.crawl.trail import Trail
from crawler.engine import meta
from crawler.engine.assembly import seeds_session_of, session_of
from crawler.engine.configured import MODE, config_of
from crawler.engine.guest.session import GuestSession
from crawler.engine.stock import StockDownload
from crawler.items import Capture
from crawler.parse import urls
from crawler.parse.html.canonical import DEFAULT_WINDOW, detect
from crawler.parse.http.head import Head, redirect_target

_HITS = "redirect_dedup/lru_hits"


class CanonicalLinkMiddleware:
    """Puts the canonical URL of a 2xx response, or None, in `request.meta["canonical_link"]`."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._window = crawler.settings.getint("CANONICAL_SCAN_BYTES", DEFAULT_WINDOW)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_response(self, request: Request, response: Response) -> Response:
        capture = request.meta.get(meta.CAPTURE)
        if isinstance(capture, Capture):
            window = config_of(self._crawler).at(capture.url).canonical_scan_bytes
            found = detect(capture.url, capture.head, capture.body.pieces(), window)
            capture.canonical, capture.canonical_source, capture.canonical_conflict = found
        else:
            head = Head(b"", "", response.status, {name.lower(): values for name, values in response.headers.items()})
            found = detect(urls.normalize(response.url) or response.url, head, [response.body], self._window)
        request.meta[meta.CANONICAL_LINK] = found.url
        return response


class RedirectDedupMiddleware:
    """Has each redirect target fetched once, by a bounded LRU of the targets that were.

    What a hit does depends on who follows the redirects. Each of the three classes below is one such case.
    """

    def __init__(self, crawler: Crawler) -> None:
        size = crawler.settings.getint("REDIRECT_DEDUP_SIZE", 100_000)
        way = {"seeds": _Chained, "guest": _FromArchive}.get(crawler.settings[MODE], _Dropping)
        self._way: _Way = way(crawler, size)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> Response | None:
        return await self._way.requested(request)

    async def process_response(self, request: Request, response: Response) -> Response:
        self._way.answered(request, response)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> None:
        self._way.answered(request, None)


class _Way:
    def __init__(self, crawler: Crawler, size: int) -> None:
        self._crawler = crawler
        self._lru: LRUCache[object, Any] = LRUCache(size)

    def _remember(self, key: object, value: object) -> None:
        if self._lru.maxsize:
            self._lru[key] = value

    async def requested(self, request: Request) -> Response | None:
        return None

    def answered(self, request: Request, response: Response | None) -> None:
        raise NotImplementedError


class _Chained(_Way):
    """In `crawl seeds`, the LRU holds the sizes of the targets that this run is done with.

    A hit ends the chain here: the redirect is written at once, and not held on disk. A miss is looked up in the store,
    so an eviction costs some time and never a fetch.
    """

    def __init__(self, crawler: Crawler, size: int) -> None:
        super().__init__(crawler, size)
        self._session = seeds_session_of(crawler)
        self._run: Run | None = None

    def answered(self, request: Request, response: Response | None) -> None:
        if not ((ticket := self._session.ticket_of(request)) and (capture := ticket.task.capture)):
            return
        run, task, _ = ticket
        if run is not self._run:
            self._run = run
            self._lru.clear()
        if capture.redirect_to:
            size = self._lru.get(capture.redirect_to)
            if size is not None:
                self._crawler.stats.inc_value(_HITS)
            run.chains.take(task, capture, size)
        elif task.chain and task.retry_in is None:
            self._remember(capture.url, capture.body.size)


class _FromArchive(_Way):
    """With the add-on, the spider must see what it saw before, so a hit is answered from the archive.

    That holds only after permanent redirects, and for the same cookies: any other target may answer anew each time.
    """

    def __init__(self, crawler: Crawler, size: int) -> None:
        super().__init__(crawler, size)
        session = session_of(crawler)
        assert isinstance(session, GuestSession)
        self._session = session
        self._first: dict[Request, asyncio.Future[bytes | None]] = {}  # each gives the payload's digest

    async def requested(self, request: Request) -> Response | None:
        reasons = request.meta.get("redirect_reasons")
        if not (
            reasons and set(reasons) <= {301, 308} and request.method == "GET" and (url := urls.normalize(request.url))
        ):
            return None
        if request.meta.get(meta.ADMITTED) == (admitted := (url, len(reasons))):  # the spider wants another answer
            return None
        request.meta[meta.ADMITTED] = admitted
        fields = ((name, *values) for name, values in request.headers.items() if name != b"Referer")
        asked = url, request.meta.get("cookiejar"), *fields
        if (first := self._lru.get(asked)) is None:
            self._first[request] = asyncio.get_running_loop().create_future()
            self._remember(asked, self._first[request])
            return None
        if (digest := await asyncio.shield(first)) and (capture := self._session.archived(url, digest)):
            self._crawler.stats.inc_value(_HITS)
            return StockDownload(self._crawler, request).from_archive(capture)
        return None

    def answered(self, request: Request, response: Response | None) -> None:
        if first := self._first.pop(request, None):
            capture: Capture | None = request.meta.get(meta.CAPTURE)
            first.set_result(payload_digest(capture) if capture and capture.whole else None)


class _Dropping(_Way):
    """By itself in another project, the LRU is all there is. A hit drops the request that Scrapy made for it."""

    _REQUESTED, _TARGET, _BOUNCE = "requested", "target", "bounce"

    async def requested(self, request: Request) -> None:
        if request.method != "GET" or not (url := urls.normalize(request.url)):
            return
        trail: Trail | None = request.meta.get(meta.TRAIL) if request.meta.get("redirect_urls") else None
        admitted = url, len(trail.hops) if trail else 0
        if request.meta.get(meta.ADMITTED) == admitted:  # a retry
            return
        seen, count = self._lru.get(url), self._crawler.stats.inc_value
        # A start URL has `dont_filter` without anyone having asked for that.
        may_drop = not request.dont_filter or request.meta.get("is_start_request")
        if trail and url in trail:
            if not trail.may_return(url):
                count("redirect_dedup/loops")
                raise IgnoreRequest(f"redirect loop: the chain comes back to {url}")
        elif seen != self._BOUNCE and (seen if trail else seen == self._TARGET and may_drop):
            count("redirect_dedup/saved")
            count(_HITS)
            raise IgnoreRequest(f"{url} is a redirect target that was fetched already")
        elif seen is None:
            self._remember(url, self._TARGET if trail else self._REQUESTED)
        request.meta[meta.ADMITTED] = admitted

    def answered(self, request: Request, response: Response | None) -> None:
        url = urls.normalize(request.url)
        if not (
            response and url and (target := redirect_target(url, response.status, response.headers.get(b"Location")))
        ):
            return
        cookies = response.headers.getlist(b"Set-Cookie")
        earlier: Trail = request.meta.get(meta.TRAIL, Trail()) if request.meta.get("redirect_urls") else Trail()
        trail = request.meta[meta.TRAIL] = earlier.then(url, cookies)
        if cookies:
            self._remember(url, self._BOUNCE)
        if target in trail or self._lru.get(target) == self._BOUNCE:
            request.dont_filter = True  # the redirect inherits it, or Scrapy's dupefilter would drop it unseen
