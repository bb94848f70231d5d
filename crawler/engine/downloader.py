"""Scrapy's downloader, for `crawl seeds`."""

from typing import TypeVar

from scrapy import Request, Spider
from scrapy import signals as scrapy_signals
from scrapy.core.downloader import Downloader
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawler.engine import meta
from crawler.signals import send

_Outcome = TypeVar("_Outcome")


class DirectDownloader(Downloader):
    """Sends each request at once. The stock one would queue it per host, which the frontier has done already."""

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        if not request.meta.pop(meta.SCHEDULED, False):  # a component sends it, perhaps as a copy of one of ours
            request.meta.pop(meta.TICKET, None)
            request.meta.pop(meta.FOR_RULES, None)
        return deferred_from_coro(self.middleware.download_async(self._send, request)).addBoth(self._done, request)

    def needs_backout(self) -> bool:
        """The scheduler keeps to CONCURRENT_REQUESTS. It can then tell a full downloader from a closing spider."""
        return False

    def _done(self, outcome: _Outcome, request: Request) -> _Outcome:
        """In the same turn as the engine counts the response, or the page budget would miss it in between."""
        self.active.remove(request)
        if isinstance(outcome, Response):
            self.crawler.stats.inc_value("response_received_count")
        return outcome

    async def _send(self, request: Request) -> Response:
        """It fills the stats of Scrapy's DownloaderStats too, from the bytes that really went over the wire."""
        crawler, spider, count = self.crawler, self.crawler.spider, self.crawler.stats.inc_value
        send(crawler, scrapy_signals.request_reached_downloader, request=request, spider=spider)
        count("downloader/request_count")
        count(f"downloader/request_method_count/{request.method}")
        try:
            response = await self.handlers.download_request_async(request)
        except Exception as error:
            count("downloader/exception_count")
            count(f"downloader/exception_type_count/{type(error).__module__}.{type(error).__name__}")
            raise
        else:
            count("downloader/response_count")
            count(f"downloader/response_status_count/{response.status}")
            if capture := request.meta.get(meta.CAPTURE):
                count("downloader/request_bytes", len(capture.request))
                count("downloader/response_bytes", len(capture.head.raw) + capture.body.size)
            send(crawler, scrapy_signals.response_downloaded, response=response, request=request, spider=spider)
            return response
        finally:
            send(crawler, scrapy_signals.request_left_downloader, request=request, spider=spider)
