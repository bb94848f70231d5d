"""The add-on's session. The spider decides what is fetched, and its own items fill its pipelines."""

from weakref import WeakKeyDictionary, WeakValueDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.archive import ranking
from crawler.archive.archive import Archive
from crawler.config import Config
from crawler.crawl import variants
from crawler.crawl.exchange import fetch
from crawler.crawl.guest import GuestRun
from crawler.engine import messages, meta
from crawler.engine.session import Session
from crawler.engine.stock import StockDownload, target_of
from crawler.fetch.client import ProxyAnswered
from crawler.fetch.faults import FetchFault, Refused
from crawler.fetch.network import Network
from crawler.items import Capture
from crawler.parse import urls

_ASKED = "_crawler_asked"  # in `request.meta`


class GuestSession(Session):
    """Archives every exchange of another project's spider."""

    def __init__(self, crawler: Crawler, config: Config, network: Network) -> None:
        super().__init__(crawler, config, network)
        self._on_their_way: WeakValueDictionary[int, Capture] = WeakValueDictionary()
        self._asked: WeakKeyDictionary[Capture, bytes] = WeakKeyDictionary()

    def _open(self) -> None:
        with Archive.opening(self._config, self.stop, self) as self._archive:
            self._run = GuestRun(self._config, self._archive)

    async def _close(self) -> None:
        if self.stop.reason != "fault":
            with self.stop:
                self._run.end()
        self._archive.close()

    async def download(self, request: Request) -> Response:
        if (url := urls.normalize(request.url)) is None:
            raise messages.as_scrapy_has_it(Refused("only http and https URLs are fetched"))
        if self._config.withholds(url):
            raise IgnoreRequest(f"{url} is withheld (WITHHOLD)")
        await self._archive.room()
        download = StockDownload(self._crawler, request)
        outgoing = download.outgoing(url, self._config)
        try:
            capture = await fetch(self._network, outgoing, self.stop)
        except FetchFault as fault:
            if request.method == "GET" and not self.stop.reason:
                with self.stop:
                    self._run.failed(url, str(fault))
            if isinstance(fault, Refused):
                raise ValueError(str(fault)) from None
            if not isinstance(fault, ProxyAnswered):
                raise messages.as_scrapy_has_it(fault) from None
            capture = fault.answer  # the spider sees it, though the archive does not
        else:
            request.meta[meta.CAPTURE] = self._on_their_way[capture.serial] = capture
            self._asked[capture] = _asked_first(request, capture)
        request.meta["download_latency"] = outgoing.latency
        return download.response(capture, outgoing)

    def archive(self, capture: Capture) -> None:
        original = self._on_their_way.pop(capture.serial, None)
        if original and self.is_open and self.stop.reason != "fault":
            with self.stop:
                self._run.archive(original, self._asked.pop(original))

    def archived(self, url: str, digest: bytes) -> Capture | None:
        """Returns the URL's latest capture from the archive, if it has that payload."""
        with self.stop:
            row = self._archive.store.get(url)
            return self._archive.originals.answer(row) if row and row.page.digest == digest else None
        return None

    def _tend(self) -> None:
        if self.stop.reason != "fault":
            self._run.tend()
            self._archive.tend()

    def _idle(self) -> None:
        """A short crawl may end before its first commit, and `finish_reason` should tell if that fails."""
        if self.stop.reason != "fault":
            with self.stop:
                self._archive.committer.drain(finish=False)
        super()._idle()

    def wake(self) -> None:
        """Does nothing: a request that waits for the archive looks again by itself."""


def asked_by(request: Request) -> bytes:
    """Returns what tells the request from others with its method, URL and body."""
    fields = [(name, value) for name in request.headers for value in request.headers.getlist(name)]
    return variants.asked_with(target_of(request), request.meta.get("cookiejar"), fields)


def _asked_first(request: Request, capture: Capture) -> bytes:
    """A retry, or a chain of redirects that comes back with a cookie, still seeks the answer to the first request."""
    goes_on = request.meta.get("retry_times") or request.meta.get("redirect_urls")
    unanswered: dict[bytes, bytes] = request.meta.pop(_ASKED, {}) if goes_on else {}
    asked = unanswered.get(capture.key) or asked_by(request)
    if not ranking.unbeatable(capture):
        request.meta[_ASKED] = unanswered | {capture.key: asked}
    return asked
