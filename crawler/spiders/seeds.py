"""The spider. Its requests come from the store, through the scheduler; each response is read, and becomes an item."""

from collections.abc import AsyncIterator
from typing import Any, Self

from scrapy import Request, Spider
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawler import signals
from crawler.crawl.run import Run
from crawler.crawl.tasks import Task
from crawler.engine import meta
from crawler.fetch.faults import FetchFault
from crawler.items import Capture
from crawler.pipelines import pipeline_of


class SeedsSpider(Spider):
    name = "seeds"
    _warned = False

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if "seeds" in kwargs:
            crawler.settings.set("SEEDS", kwargs["seeds"], "cmdline")
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._run_started, signals.run_started)
        crawler.signals.connect(spider._dropped, scrapy_signals.item_dropped)
        return spider

    def _run_started(self, run: Run) -> None:
        self._run, self._pipeline = run, pipeline_of(self.crawler)
        if self.crawler.settings.getdict("ITEM_PIPELINES"):  # each listener to these costs a task for every item
            for signal in (scrapy_signals.item_scraped, scrapy_signals.item_error):
                self.crawler.signals.connect(self._left_pipelines, signal)

    async def start(self) -> AsyncIterator[Any]:
        nothing: tuple[Any, ...] = ()
        for request in nothing:
            yield request

    async def parse(self, response: Response, **kwargs: Any) -> list[Capture]:
        if (task := self._task_of(response)) is None:
            return []
        if (capture := task.capture) is None:
            if not self._warned:
                self._warned = True
                self.logger.warning("%s is not archived: a middleware answered in the server's place", task.row.url)
            self._not_archived(task, "a downloader middleware answered in the server's place")
            return []
        with self._pipeline.archive.stop:
            task.reading = None if task.extra else await self._run.reader.read(task.row, capture)
        return [capture]

    def read_at_once(self, request: Request) -> Capture | None:
        """As `parse`, but None for anything other than a capture that takes only a moment to read."""
        if (task := self._task_for(request)) and (capture := task.capture) and not task.extra:
            with self._pipeline.archive.stop:
                task.reading = self._run.reader.read_at_once(task.row, capture)
                return capture if task.reading else None
        return None

    def failed(self, failure: Failure) -> list[Capture]:
        if (task := self._task_of(failure)) is None:
            return []
        if isinstance(error := failure.value, IgnoreRequest):
            self._not_archived(task, str(error) or "a downloader middleware ignored it")
            return []
        self.logger.error("a middleware failed on %s", task.row.url, exc_info=error)
        if task.capture:  # which is no reason to lose what the server sent
            return [task.capture]
        with self._pipeline.archive.stop:
            self._run.failed(task, None, FetchFault(f"a downloader middleware failed: {type(error).__name__}"))
        return []

    def _dropped(self, response: Response | Failure | None) -> None:
        if task := self._task_of(response):
            self._not_archived(task, "an item pipeline dropped it")

    def _left_pipelines(self, response: Response | Failure | None) -> None:
        """If a pipeline before ours failed, or passed on something else, the capture is archived all the same."""
        if (task := self._task_of(response)) and task.capture:
            self._pipeline.add(task.capture)

    def _task_of(self, outcome: Response | Failure | None) -> Task | None:
        return self._task_for(getattr(outcome, "request", None))

    def _task_for(self, request: Request | None) -> Task | None:
        """None if the task has gone on without this request."""
        task: Task | None = request.meta.get(meta.TASK) if request else None
        if request is None or task is None or task not in self._run.in_flight:
            return None
        is_current = task.sent == request.meta[meta.SENT]
        return task if is_current and self._pipeline.archive.stop.reason != "fault" else None

    def _not_archived(self, task: Task, reason: str) -> None:
        if task.capture:
            self._pipeline.discard(task.capture)
        with self._pipeline.archive.stop:
            self._run.not_archived(task, reason)
