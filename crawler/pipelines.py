"""The end of a capture's way through Scrapy: the pipeline opens the archive, hands it each capture, and closes it."""

import asyncio
import logging
from collections.abc import Callable
from typing import Self
from weakref import WeakValueDictionary

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.utils.asyncio import create_looping_call

from crawler import signals
from crawler.archive.archive import Archive
from crawler.archive.commit.writer import Written
from crawler.crawl.guest import GuestRun
from crawler.engine.configured import config_of, is_guest
from crawler.errors import BadInput
from crawler.fetch.client import FetchRequest
from crawler.fetch.faults import FetchFault
from crawler.items import Capture
from crawler.warc.records import Entry

logger = logging.getLogger(__name__)

FAILED = "archive_failed"  # as a spider's `finish_reason`
_TENDED_EVERY = 0.25


class WarcPipeline:
    """Writes each URL's best capture to a WARC file, and its outcome and canonical to the store.

    A capture is archived once, and as it was fetched, whatever copy of it the pipelines before this one pass on.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.archive = Archive(config := config_of(crawler))
        self.archive.on_recorded, self.archive.on_committed = self._recorded, self._committed
        self.guest_run = GuestRun(config, self.archive) if is_guest(crawler) else None
        self.on_fetched: Callable[[Request, FetchRequest | None, Capture | FetchFault], None] = lambda *_: None
        self._on_their_way: WeakValueDictionary[int, Capture] = WeakValueDictionary()
        self._timer = create_looping_call(self._tend)
        self._closing: asyncio.Future[None] | None = None
        crawler.signals.connect(self._idle, scrapy_signals.spider_idle)
        if self.guest_run:  # nothing else has to be ready first, and Scrapy reports a failure best at this point
            self._open()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        if not self.archive.is_open:
            self._open()
        self._timer.start(_TENDED_EVERY, now=False)

    def _open(self) -> None:
        """Raises CrawlError."""
        with self.archive.stop:
            self.archive.open()
        if error := self.archive.stop.error:
            self.archive.close()
            raise error

    async def process_item(self, item: object) -> object:
        if isinstance(item, Capture):
            self.add(item)
        return item

    def add(self, capture: Capture) -> None:
        original = self._on_their_way.pop(capture.serial, None)
        if original and self.archive.is_open and self.archive.stop.reason != "fault":
            with self.archive.stop:
                if self.guest_run:
                    self.guest_run.answered(original)
                self.archive.add(original)

    def discard(self, capture: Capture) -> None:
        self._on_their_way.pop(capture.serial, None)

    def close_spider(self) -> None:
        if self._timer.running:
            self._timer.stop()
        was_open = self.archive.is_open
        self.archive.close()
        if was_open and (error := self.archive.stop.error):  # Scrapy has no exit status to tell it by
            logger.error("%s", error)
            self._crawler.stats.set_value("warc/error", str(error))

    def _tend(self) -> None:
        stop = self.archive.stop
        if stop.reason != "fault":
            with stop:
                if self.guest_run:
                    self.guest_run.tend()
                self.archive.tend()
        if stop.error and not self._closing:
            self._closing = asyncio.ensure_future(self._crawler.engine.close_spider_async(reason=FAILED))

    def _idle(self) -> None:
        """A short crawl may end before its first commit, and `finish_reason` should tell if that fails."""
        stop = self.archive.stop
        if self.guest_run and stop.reason != "fault":
            with stop:
                self.archive.committer.drain(finish=False)
        if stop.reason:
            raise CloseSpider(FAILED if stop.error else "shutdown")

    def fetched(self, request: Request, outgoing: FetchRequest | None, outcome: Capture | FetchFault) -> None:
        """The download handler has an answer or a fault, which no middleware has seen yet."""
        self.on_fetched(request, outgoing, outcome)
        if isinstance(outcome, Capture):
            self._on_their_way[outcome.serial] = outcome
        elif self.guest_run and outgoing and outgoing.method == "GET" and not self.archive.stop.reason:
            with self.archive.stop:
                self.guest_run.failed(outgoing.url, str(outcome))

    def _recorded(self, capture: Capture) -> None:
        signals.send(self._crawler, signals.capture_recorded, capture=capture)

    def _committed(self, written: Written) -> None:
        if isinstance(entry := written.entry, Entry):
            self._crawler.stats.inc_value("warc/revisits" if entry.revisits else "warc/responses")
            place = {
                "warc_file": written.file.name,
                "warc_offset": written.span.start,
                "warc_length": written.span.length,
            }
            signals.send(self._crawler, signals.capture_committed, capture=entry.capture, **place)


def pipeline_of(crawler: Crawler) -> WarcPipeline:
    if (pipeline := crawler.get_item_pipeline(WarcPipeline)) is None:
        raise BadInput("ITEM_PIPELINES turns off WarcPipeline, without which nothing is archived")
    return pipeline
