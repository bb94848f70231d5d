"""Scrapy extensions of `crawl seeds`: its budgets, its progress, and the browser."""

from typing import Any, Self

from scrapy import Request, Spider
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.closespider import CloseSpider
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.statscollectors import MemoryStatsCollector
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object

from crawler import signals
from crawler.crawl.run import Run
from crawler.crawl.seeds.inputs import check_seeds
from crawler.engine import meta
from crawler.engine.configured import config_of
from crawler.errors import BadInput
from crawler.items import Capture
from crawler.parse.http import robots
from crawler.pipelines import WarcPipeline
from crawler.report.monitoring.run_progress import RunProgress


class StartChecks:
    """Refuses a crawl that could archive nothing, before anything is created."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        check_seeds(config_of(crawler).seeds)
        pipelines = build_component_list(crawler.settings.get_component_priority_dict_with_base("ITEM_PIPELINES"))
        if not any(issubclass(load_object(each), WarcPipeline) for each in pipelines):
            raise BadInput("ITEM_PIPELINES turns off WarcPipeline, without which nothing is archived")
        return cls()


class Budget(CloseSpider):
    """The CLOSESPIDER_* settings. A robots.txt is not a page."""

    def page_count(self, response: Response, request: Request, spider: Spider) -> None:
        if not request.meta.get(meta.FOR_RULES):
            self.crawler.stats.inc_value("pages")
            super().page_count(response, request, spider)

    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not (isinstance(item, Capture) and item.url.endswith(robots.PATH)):
            self.crawler.stats.inc_value("captures")
            super().item_scraped(item, spider)


class CoreStatsOnceOpen(CoreStats):
    """Scrapy's own fails on a spider that closes without having opened, as when another process holds the crawl."""

    def spider_closed(self, spider: Spider, reason: str) -> None:
        if self.start_time:
            super().spider_closed(spider, reason)


class Progress:
    def __init__(self, crawler: Crawler) -> None:
        self._progress = RunProgress(config_of(crawler).logstats_interval)
        self._timer = create_looping_call(lambda: self._progress.show(self._run.counters))
        crawler.signals.connect(self._start, signals.run_started)
        crawler.signals.connect(self._stop, scrapy_signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _start(self, run: Run) -> None:
        self._run = run
        if not self._timer.running:
            self._timer.start(0.2, now=False)

    def _stop(self) -> None:
        if self._timer.running:
            self._timer.stop()
        self._progress.clear()


class Rendering:
    """Runs pages in a browser. Nothing of `render/` is imported unless RENDER asks for it."""

    def __init__(self, crawler: Crawler) -> None:
        if not (config := config_of(crawler)).anywhere("render", unless="off"):
            raise NotConfigured
        from crawler.render.renderer import Renderer

        self._renderer = Renderer(config)
        crawler.signals.connect(self._attach, signals.run_started)
        crawler.signals.connect(self._stop, scrapy_signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _attach(self, run: Run) -> None:
        with run.stop:
            self._renderer.attach(run)

    async def _stop(self) -> None:
        await self._renderer.close()


class QuickStats(MemoryStatsCollector):
    """Scrapy's own looks for a deprecated argument at each use, which costs more than the counting."""

    __getattribute__ = object.__getattribute__


class QuietLogFormatter(LogFormatter):
    """The run logs each URL's outcome itself. Not building these records saves time on every page."""

    def crawled(self, *args: Any, **kwargs: Any) -> Any:
        return None

    def scraped(self, *args: Any, **kwargs: Any) -> Any:
        return None
