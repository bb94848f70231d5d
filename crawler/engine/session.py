"""What Scrapy's components share for the length of a crawl.

A session is either a crawl of seeds or the add-on's archive of another project's spider. The download handler and the
pipeline know only this class, and `assembly.py` gives them the right one.
"""

import asyncio
import logging
from abc import ABC, abstractmethod

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from scrapy.utils.asyncio import create_looping_call

from crawler import signals
from crawler.archive.commit.writer import Written
from crawler.archive.stop import Stop
from crawler.config import Config
from crawler.crawl.job import TICK
from crawler.fetch.network import Network
from crawler.items import Capture
from crawler.warc.records import Entry

logger = logging.getLogger(__name__)

FAILED = "archive_failed"  # as a spider's `finish_reason`


class Session(ABC):
    """Fetches requests and archives captures, from the opening of a spider to its closing."""

    def __init__(self, crawler: Crawler, config: Config, network: Network) -> None:
        self.stop = Stop(config.crawl_dir)
        self.is_open = False
        self._crawler = crawler
        self._config = config
        self._network = network
        self._ticks = create_looping_call(self._tick)
        self._closing: asyncio.Future[None] | None = None
        crawler.signals.connect(self._idle, scrapy_signals.spider_idle)

    @abstractmethod
    async def download(self, request: Request) -> Response:
        """Sends the request, and leaves its capture in `request.meta`."""

    @abstractmethod
    def archive(self, capture: Capture) -> None:
        """Archives a capture once, and as it was fetched, whatever copy of it is given."""

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _tend(self) -> None: ...

    @abstractmethod
    async def _close(self) -> None: ...

    def open(self) -> None:
        """Opens the archive, unless another component has asked for that already. Raises CrawlError."""
        if self.is_open:
            return
        with self.stop:
            self._open()
        if self.stop.error:
            raise self.stop.error
        self.is_open = True
        self._ticks.start(TICK, now=False)

    async def close(self) -> None:
        """Saves all that was captured. What goes wrong is in `stop.error`, and in the stat `warc/error`."""
        if not self.is_open:
            return
        self.is_open = False
        self._ticks.stop()
        await self._close()
        self._network.close()
        if self.stop.error:
            self._crawler.stats.set_value("warc/error", str(self.stop.error))
            self._tell_of_error()

    def abandon_downloads(self) -> None:
        """Ends every fetch, now and from now on."""
        self._network.client.abandon()

    def _tell_of_error(self) -> None:
        logger.error("%s", self.stop.error)  # Scrapy has no exit status to tell it by

    def _tick(self) -> None:
        self._network.client.sweep()
        with self.stop:
            self._tend()
        if self.stop.error:
            self._close_spider(FAILED)

    def _close_spider(self, reason: str) -> None:
        if not self._closing:
            self._closing = asyncio.ensure_future(self._crawler.engine.close_spider_async(reason=reason))

    def _idle(self) -> None:
        if self.stop.reason:
            raise CloseSpider(FAILED if self.stop.error else "shutdown")

    # What the archive tells.

    def recorded(self, capture: Capture) -> None:
        signals.send(self._crawler, signals.capture_recorded, capture=capture)

    def committed(self, written: Written) -> None:
        if isinstance(entry := written.entry, Entry):
            self._crawler.stats.inc_value("warc/revisits" if entry.revisits else "warc/responses")
            signals.send(
                self._crawler,
                signals.capture_committed,
                capture=entry.capture,
                warc_file=written.file.name,
                warc_offset=written.span.start,
                warc_length=written.span.length,
            )

    @abstractmethod
    def wake(self) -> None:
        """Hears, from any thread, that a request may have become possible."""
