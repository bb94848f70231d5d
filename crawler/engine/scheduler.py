"""Scrapy's scheduler, for `crawl seeds`. It owns the job with its frontier, and turns tasks into requests."""

import asyncio
import time
from collections.abc import Callable
from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.utils.asyncio import create_looping_call

from crawler import signals
from crawler.crawl.job import TICK, Job
from crawler.crawl.request_fields import RequestFields
from crawler.crawl.run import Run
from crawler.crawl.tasks import Task
from crawler.engine import meta
from crawler.engine.configured import config_of
from crawler.engine.handlers import network_of
from crawler.fetch.client import FetchRequest
from crawler.fetch.faults import FetchFault
from crawler.items import Capture
from crawler.parse import urls
from crawler.parse.link import Kind, Link
from crawler.pipelines import pipeline_of


class FrontierScheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._config = config_of(crawler)
        self.claim_pages: Callable[[int], int] = lambda own: own  # gives the claims of all that share the budget
        self._send_now: list[Request] = []  # what middlewares have put in the place of requests not yet sent
        self._send_again: dict[Task, Request] = {}  # and of those that were answered
        self._wake_up = Request("about:blank", meta={meta.NO_FETCH: True})
        self._ticks = create_looping_call(self._tick)
        self._timer: asyncio.TimerHandle | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        """The pipeline opens the archive next, and that has the job prepare its run."""
        self._spider, self._pipeline, loop = spider, pipeline_of(self._crawler), asyncio.get_event_loop()
        self._stop, self._pipeline.on_fetched = self._pipeline.archive.stop, self._exchange_ended
        self.job = Job(self._config, self._pipeline.archive, network_of(self._crawler))
        self.job.on_run, self.job.on_ready = self._run_started, self._wake_engine
        self._pipeline.archive.on_room = lambda: loop.call_soon_threadsafe(self._wake_engine)
        self._ticks.start(TICK, now=False)
        self._crawler.stats.set_value("crawl/runs", self.job.runs)

    def close(self, reason: str) -> None:
        self._ticks.stop()
        self._crawler.stats.set_value("crawl/next_due", self.job.next_due)

    def _run_started(self, run: Run) -> None:
        archive = self._pipeline.archive
        self._fields = RequestFields(self._config, archive.store, archive.originals, self.job.inputs.seeds.credentials)
        self._crawler.signals.send_catch_log(signals.run_started, run=run)

    def has_pending_requests(self) -> bool:
        return self.job.has_work or bool(self._send_now)

    def next_request(self) -> Request | None:
        if self._send_now:
            return self._send_now.pop()
        with self._stop:
            active = len(self._crawler.engine.downloader.active)
            if 0 < self._config.concurrent_requests <= active:
                return None
            if self._fits_page_budget(active + 1):
                if task := self.job.next_task():
                    return self._request(task)
                self._wake_engine_at(self.job.next_wake())
            self._fits_page_budget(active)  # gives up the claim
        return None

    def _fits_page_budget(self, in_flight: int) -> bool:
        """Stock Scrapy overshoots CLOSESPIDER_PAGECOUNT by all that is in flight."""
        budget = self._config.closespider_pagecount
        return not budget or self.claim_pages(self._crawler.stats.get_value("pages", 0) + in_flight) <= budget

    def _request(self, task: Task) -> Request:
        count = self._crawler.stats.inc_value
        count("scheduler/enqueued")
        count("scheduler/dequeued")
        if task.attempts > 1:
            count("retry/count")
        if task.searches:
            count("robotstxt/request_count")
        if request := self._send_again.pop(task, None):
            request.meta[meta.SENT] = task.sent
            return request
        request = Request(
            task.row.url,
            method=task.script_request.method,
            body=task.script_request.body,
            meta={"verbatim_url": True, meta.TASK: task, meta.SENT: task.sent, meta.FOR_RULES: bool(task.searches)},
            dont_filter=True,
            errback=getattr(self._spider, "failed", None),
        )
        dict.update(request.headers, self._fields.of(task))
        return request

    def _exchange_ended(self, request: Request, outgoing: FetchRequest | None, outcome: Capture | FetchFault) -> None:
        task, run = request.meta.get(meta.TASK), self.job.run
        if not (task and run and task in run.in_flight):
            return
        with self._stop:
            if isinstance(outcome, FetchFault):
                run.failed(task, outgoing, outcome)
            elif outgoing:
                run.answered(task, outgoing, outcome)

    def enqueue_request(self, request: Request) -> bool:
        """Takes only the requests that a user's middleware returns in place of one of ours."""
        task, run = request.meta.get(meta.TASK), self.job.run
        if not (task and run and task in run.in_flight and task.sent == request.meta[meta.SENT]):
            return meta.NO_FETCH in request.meta
        url = urls.normalize(request.url)
        request.meta.pop(meta.CAPTURE, None)
        with self._stop:
            if url != task.row.url:  # a record is always of the URL that was asked for
                run.link_follower.offer(task.row, [Link(Kind.REDIRECT, url)] if url else [])
                self._end(run, task, f"a downloader middleware replaced it with {url}")
            elif task.capture:
                self._send_again[task] = request
                run.ask_again(task)
                self._pipeline.add(task.capture)
            else:
                self._send_now.append(request)
        return True

    def _end(self, run: Run, task: Task, reason: str) -> None:
        """The request will not reach the pipeline by itself. What the server sent is archived all the same."""
        self._pipeline.add(task.capture) if task.capture else run.not_archived(task, reason)

    def _tick(self) -> None:
        engine, run = self._crawler.engine, self.job.run
        if not (engine.running and self._pipeline.archive.is_open):
            return
        with self._stop:
            is_full = engine.scraper.slot and engine.scraper.slot.needs_backout()
            if engine.needs_backout() and not is_full:  # the spider is being closed, as for a CLOSESPIDER_* setting
                self._stop.request("budget")
            is_idle = not engine.downloader.active and engine.scraper.slot and engine.scraper.slot.is_idle()
            if run and is_idle and not (self._send_now or self._stop.reason):
                for task in list(run.in_flight):
                    self._end(run, task, "a middleware lost its request")
            self.job.tick()
        self._wake_engine()

    def _wake_engine(self) -> None:
        """Left alone, the engine looks for requests every five seconds. Being given one makes it look now."""
        if self._ticks.running and self._crawler.engine.running:
            self._crawler.engine.crawl(self._wake_up)

    def _wake_engine_at(self, at: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = (
            None if at is None else asyncio.get_event_loop().call_later(at - time.monotonic(), self._wake_engine)
        )
