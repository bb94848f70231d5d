"""Scrapy extensions of `crawl seeds`: its budgets, its progress, its stats and its log."""

from typing import Any, Self

from scrapy import Request, Spider
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.extensions.closespider import CloseSpider
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.pipelines import ItemPipelineManager
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.asyncio import create_looping_call

from crawler.engine import meta
from crawler.engine.assembly import seeds_session_of
from crawler.engine.configured import config_of
from crawler.items import Capture
from crawler.parse.http import robots
from crawler.report.monitoring.run_progress import RunProgress


class Budget(CloseSpider):
    """Applies the CLOSESPIDER_* settings. A robots.txt is not a page."""

    def page_count(self, response: Response, request: Request, spider: Spider) -> None:
        if not request.meta.get(meta.FOR_RULES):
            self.crawler.stats.inc_value("pages")
            super().page_count(response, request, spider)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not (isinstance(item, Capture) and item.url.endswith(robots.PATH)):
            self.crawler.stats.inc_value("captures")
            super().item_scraped(item, spider)


class CoreStatsOnceOpen(CoreStats):
    """Fills Scrapy's core stats. The stock one fails on a spider that closes without having opened.

    The downloader counts the responses and `CountingPipelines` the items, since a listener costs a task for each.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        stats = super().from_crawler(crawler)
        crawler.signals.disconnect(stats.response_received, scrapy_signals.response_received)
        crawler.signals.disconnect(stats.item_scraped, scrapy_signals.item_scraped)
        return stats

    def spider_closed(self, spider: Spider, reason: str) -> None:
        if self.start_time:
            super().spider_closed(spider, reason)


class CountingPipelines(ItemPipelineManager):
    """Passes each item through the pipelines, and counts those that come out."""

    async def process_item_async(self, item: Any) -> Any:
        item = await super().process_item_async(item)
        if self.crawler:
            self.crawler.stats.inc_value("item_scraped_count")
        return item


class Progress:
    """Shows the run's progress, as a bar or as lines in the log."""

    def __init__(self, crawler: Crawler) -> None:
        self._session = seeds_session_of(crawler)
        self._progress = RunProgress(config_of(crawler).logstats_interval)
        self._timer = create_looping_call(self._show)
        crawler.signals.connect(self._start, scrapy_signals.spider_opened)
        crawler.signals.connect(self._stop, scrapy_signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _start(self) -> None:
        self._timer.start(0.2, now=False)

    def _show(self) -> None:
        if run := self._session.job.run:
            self._progress.show(run.counters)

    def _stop(self) -> None:
        if self._timer.running:
            self._timer.stop()
        self._progress.clear()


class QuickStats(MemoryStatsCollector):
    """Keeps the stats. The stock one looks for a deprecated argument at each use, which costs more than counting."""

    __getattribute__ = object.__getattribute__


class QuietLogFormatter(LogFormatter):
    """Leaves out Scrapy's lines for each response and item, since the run logs each URL's outcome itself."""

    def crawled(self, *args: Any, **kwargs: Any) -> Any:
        return None

    def scraped(self, *args: Any, **kwargs: Any) -> Any:
        return None
