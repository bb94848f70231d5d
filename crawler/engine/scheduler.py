"""Scrapy's scheduler, for `crawl seeds`. The queue is the store, so requests come from the job and not the spider."""

import asyncio
import time
from typing import Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler

from crawler.crawl.run import Run
from crawler.crawl.tasks import Task
from crawler.engine import meta
from crawler.engine.assembly import seeds_session_of
from crawler.engine.configured import config_of
from crawler.engine.seeds_session import Ticket
from crawler.parse import urls
from crawler.parse.link import Kind, Link


class FrontierScheduler(BaseScheduler):
    """Gives the engine a request for each task whose turn has come, within CONCURRENT_REQUESTS and the page budget."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._config = config_of(crawler)
        self._session = seeds_session_of(crawler)
        self._send_again: dict[Task, Request] = {}  # what middlewares have returned for responses
        self._timer: asyncio.TimerHandle | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def has_pending_requests(self) -> bool:
        return self._session.job.has_work or bool(self._session.replacements)

    def next_request(self) -> Request | None:
        if request := self._next_request():
            request.meta[meta.SCHEDULED] = True
        return request

    def _next_request(self) -> Request | None:
        session, job = self._session, self._session.job
        if session.replacements:
            return session.replacements.pop()
        with session.stop:
            active = len(self._crawler.engine.downloader.active)
            if 0 < self._config.concurrent_requests <= active:
                return None
            # Stock Scrapy overshoots the page budget by all that is in flight.
            pages: int = self._crawler.stats.get_value("pages", 0) + active
            if job.fits_page_budget(pages + 1):
                if (task := job.next_task()) and job.run:
                    return self._request(job.run, task)
                self._wake_engine_at(job.next_wake())
            job.fits_page_budget(pages)  # gives up the claim
        return None

    def _request(self, run: Run, task: Task) -> Request:
        count = self._crawler.stats.inc_value
        count("scheduler/enqueued")
        count("scheduler/dequeued")
        if task.attempts > 1:
            count("retry/count")
        if task.searches:
            count("robotstxt/request_count")
        if request := self._send_again.pop(task, None):
            request.meta[meta.TICKET] = Ticket(run, task, task.sent)
            return request
        return self._session.request_for(run, task)

    def enqueue_request(self, request: Request) -> bool:
        """Takes only the requests that a user's middleware returns in place of one of ours."""
        if (ticket := self._session.ticket_of(request)) is None:
            return meta.NO_FETCH in request.meta
        run, task, _ = ticket
        url = urls.normalize(request.url)
        request.meta.pop(meta.CAPTURE, None)
        with self._session.stop:
            if url != task.row.url:  # a record is always of the URL that was asked for
                run.link_follower.offer(task.row, [Link(Kind.REDIRECT, url)] if url else [])
                self._session.bypass_spider(run, task, f"a downloader middleware replaced it with {url}")
            elif task.capture:
                self._send_again[task] = request
                run.ask_again(task)
                self._session.bypass_spider(run, task, "a downloader middleware asked for it again")
            else:
                self._session.replacements.append(request)
        return True

    def _wake_engine_at(self, at: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        if at is not None:
            self._timer = asyncio.get_event_loop().call_later(at - time.monotonic(), self._session.wake_engine)
