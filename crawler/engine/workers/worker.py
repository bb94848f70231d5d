"""What makes a crawl one of several workers."""

import asyncio

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import create_looping_call

from crawler import signals
from crawler.crawl.run import Run
from crawler.engine.configured import config_of
from crawler.engine.scheduler import FrontierScheduler
from crawler.engine.workers.shared import AddressLocks, Figures
from crawler.pipelines import pipeline_of

_REPORTED_EVERY = 0.1
# Each budget's figure, with its stat and its setting.
_BUDGETS = {
    "pages": ("pages", "closespider_pagecount"),
    "items": ("captures", "closespider_itemcount"),
    "errors": ("spider_exceptions/count", "closespider_errorcount"),
}


class Worker:
    """Tells the others how far it is, and keeps to the budgets and the caps of the whole command."""

    def __init__(self, number: int, restarts: int, figures: Figures, locks: AddressLocks) -> None:
        self.number = number
        self.name = f"{number}-{restarts}" if restarts else str(number)  # so that no feed is overwritten
        self._figures = figures
        self._locks = locks
        self._before = {name: figures.get(number, name) for name in _BUDGETS}  # if it replaces one that died
        self._closing: asyncio.Future[None] | None = None

    def attach(self, crawler: Crawler) -> None:
        self._crawler, self._timer = crawler, create_looping_call(self._report)
        crawler.signals.connect(self._run_started, signals.run_started)
        crawler.signals.connect(self._closed, scrapy_signals.spider_closed)

    def _run_started(self, run: Run) -> None:
        self._counters, run.frontier.shared_caps = run.counters, self._locks
        if isinstance(scheduler := self._crawler.engine.scheduler, FrontierScheduler):
            scheduler.claim_pages = self._claim_pages
        if not self._timer.running:
            self._timer.start(_REPORTED_EVERY, now=False)

    def _claim_pages(self, count: int) -> int:
        self._figures.set(self.number, "claimed", self._before["pages"] + count)
        return self._figures.total("claimed")

    def _report(self) -> None:
        figures, config = self._figures, config_of(self._crawler)
        for name in ("urls/settled", "urls/queued", "bytes/received"):
            figures.set(self.number, name, self._counters[name])
        for name, (stat, _) in _BUDGETS.items():
            figures.set(self.number, name, self._before[name] + self._crawler.stats.get_value(stat, 0))
        if pipeline_of(self._crawler).archive.stop.reason == "budget":
            figures.set(self.number, "spent", 1)
        spent = [
            setting for name, (_, setting) in _BUDGETS.items() if 0 < getattr(config, setting) <= figures.total(name)
        ]
        if (spent or figures.total("spent")) and not self._closing:
            self._closing = asyncio.ensure_future(self._crawler.engine.close_spider_async(reason=[*spent, ""][0]))

    def _closed(self) -> None:
        if self._timer.running:
            self._timer.stop()
            if pipeline_of(self._crawler).archive.stop.reason == "budget":
                self._figures.set(self.number, "spent", 1)
