"""The add-on's session. The spider decides what is fetched, and its own items fill its pipelines."""

from weakref import WeakValueDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.archive.archive import Archive
from crawler.config import Config
from crawler.crawl.exchange import fetch
from crawler.crawl.guest import GuestRun
from crawler.engine import messages, meta
from crawler.engine.session import Session
from crawler.fetch.faults import FetchFault, Refused
from crawler.fetch.network import Network
from crawler.items import Capture
from crawler.parse import urls


class GuestSession(Session):
    """Archives every exchange of another project's spider."""

    def __init__(self, crawler: Crawler, config: Config, network: Network) -> None:
        super().__init__(crawler, config, network)
        self._on_their_way: WeakValueDictionary[int, Capture] = WeakValueDictionary()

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
        outgoing = messages.outgoing(request, url, self._config, None)
        try:
            capture = await fetch(self._network, outgoing, self.stop)
        except FetchFault as fault:
            if request.method == "GET" and not self.stop.reason:
                with self.stop:
                    self._run.failed(url, str(fault))
            raise messages.as_scrapy_has_it(fault) from None
        request.meta[meta.CAPTURE] = self._on_their_way[capture.serial] = capture
        request.meta["download_latency"] = outgoing.latency
        return messages.whole_or_error(self._crawler, request, capture)

    def archive(self, capture: Capture) -> None:
        original = self._on_their_way.pop(capture.serial, None)
        if original and self.is_open and self.stop.reason != "fault":
            with self.stop:
                self._run.archive(original)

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
