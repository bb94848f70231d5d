"""A crawl of seeds inside Scrapy's engine: its tasks go out as requests, and their captures come back as items."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawler.config import Config
from crawler.crawl.assembly import open_job
from crawler.crawl.job import Job
from crawler.crawl.run import Run, Stage
from crawler.crawl.tasks import ScriptRequest, Task
from crawler.engine import messages, meta
from crawler.engine.session import Session
from crawler.engine.stock import StockDownload
from crawler.engine.workers.worker import Worker
from crawler.fetch.faults import FetchFault, Refused
from crawler.fetch.network import Network
from crawler.items import Capture
from crawler.parse import urls

_BODY_IN_RESPONSE = 4 * 2**20  # the capture has all of it
_COPIED_PER_SECOND = 200 * 2**20
_COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS")


class Ticket(NamedTuple):
    """Ties a request, and any copy that a middleware makes of it, to one sending of a task."""

    run: Run
    task: Task
    sent: int


class SeedsSession(Session):
    """Drives the job of `crawl seeds`."""

    job: Job  # once it is open

    def __init__(
        self, crawler: Crawler, config: Config, network: Network, stages: Sequence[Stage], worker: Worker | None
    ) -> None:
        super().__init__(crawler, config, network)
        self.worker = worker
        self.replacements: list[Request] = []  # what middlewares have put in the place of requests not yet sent
        self._stages = stages
        self._loop = asyncio.get_event_loop()
        self._wake_up = Request("about:blank", meta={meta.NO_FETCH: True})
        self._in_pipelines: set[asyncio.Task[None]] = set()
        # Copying the starts of many large files takes much memory, so it is done only for users' components.
        self._has_readers = any(crawler.settings.getdict(table) for table in _COMPONENTS)
        self._copying = asyncio.Lock()

    def _open(self) -> None:
        self.job = open_job(self._config, self._network, self.stop, self, stages=self._stages, team=self.worker)

    async def _close(self) -> None:
        self.job.close()
        if self.worker:
            self.worker.leave(self.stop)
        for stage in self._stages:
            await stage.close()

    def _tell_of_error(self) -> None:
        if not getattr(self._crawler.spider, "run_by_command", False):  # which ends with that line itself
            super()._tell_of_error()

    # From a task to its response.

    def request_for(self, run: Run, task: Task) -> Request:
        """Returns the request of a task whose turn has come."""
        request = Request(
            task.row.url,
            method=task.script_request.method,
            body=task.script_request.body,
            meta={"verbatim_url": True, meta.TICKET: Ticket(run, task, task.sent), meta.FOR_RULES: bool(task.searches)},
            dont_filter=True,
            errback=getattr(self._crawler.spider, "failed", None),
        )
        dict.update(request.headers, run.fields.of(task))
        return request

    def ticket_of(self, request: Request | None) -> Ticket | None:
        """Returns the request's ticket, unless it has none or its task has gone on without it."""
        ticket: Ticket | None = request.meta.get(meta.TICKET) if request else None
        is_current = ticket and ticket.task in ticket.run.in_flight and ticket.task.sent == ticket.sent
        return ticket if is_current and self.stop.reason != "fault" else None

    async def download(self, request: Request) -> Response:
        if meta.TICKET not in request.meta:
            return await self._download_for_component(request)
        if (ticket := self.ticket_of(request)) is None:
            raise IgnoreRequest("its task has ended")
        capture = await self._fetch(ticket.run, ticket.task, request)
        if capture.body.in_memory or not self._has_readers:
            return messages.brief_response(request, capture, _BODY_IN_RESPONSE if capture.body.in_memory else 0)
        async with self._copying:  # each copy gets time to be done with before the next is made
            await asyncio.sleep(min(capture.body.size, _BODY_IN_RESPONSE) / _COPIED_PER_SECOND)
        return messages.brief_response(request, capture, _BODY_IN_RESPONSE)

    async def _fetch(self, run: Run, task: Task, request: Request) -> Capture:
        if request.method != task.script_request.method:
            fault = Refused("a middleware cannot change a request's method")
            with self.stop:
                run.failed(task, None, fault)
            raise fault
        url = task.row.url
        outgoing = messages.outgoing(request, url, self._config.at(url), self._network.proxies)
        capture = request.meta[meta.CAPTURE] = await run.fetch(task, outgoing)
        request.meta["download_latency"] = outgoing.latency
        return capture

    async def _download_for_component(self, request: Request) -> Response:
        """Serves `engine.download_async`: the request keeps to robots.txt and its host's pace, and is archived."""
        self.open()
        if (run := self.job.run) is None or (url := urls.normalize(request.url)) is None:
            raise IgnoreRequest("only http and https URLs are fetched, and only while a run is under way")
        try:
            async for task in run.component_requests.turns(url, ScriptRequest(request.method, request.body)):
                run.send_off(task)
                if not task.searches:
                    for name, values in run.fields.of(task).items():
                        request.headers.setlistdefault(name, values)
                    await self._fetch_and_archive(run, task, request)
                else:
                    await self._fetch_rules(run, task, request)
        except Refused as refusal:
            raise IgnoreRequest(f"{url} is not fetched: {refusal}") from None
        except FetchFault as fault:
            raise messages.as_scrapy_has_it(fault) from None
        return StockDownload(self._crawler, request).response(request.meta[meta.CAPTURE])

    async def _fetch_rules(self, run: Run, task: Task, waiting: Request) -> None:
        """Fetches a robots.txt past the middlewares, which may be waiting for it, by the waiting request's proxy."""
        request = self.request_for(run, task)
        if "proxy" in waiting.meta:
            request.meta["proxy"] = waiting.meta["proxy"]
            request.headers.setlist(b"Proxy-Authorization", waiting.headers.getlist(b"Proxy-Authorization"))
        with suppress(FetchFault):  # the run has noted it
            await self._fetch_and_archive(run, task, request)

    async def _fetch_and_archive(self, run: Run, task: Task, request: Request) -> None:
        """The answer is no item, as in stock Scrapy. A pipeline may be waiting for it, or ask again for each item."""
        self.archive(await self._fetch(run, task, request))

    # From a capture to the archive.

    def archive(self, capture: Capture) -> None:
        if (run := self.job.run) and (task := run.task_of(capture)) and self.stop.reason != "fault":
            with self.stop:
                run.archive(task)

    def dropped(self, capture: Capture) -> None:
        """Ends the task of a capture that a pipeline keeps from the archive."""
        if (run := self.job.run) and (task := run.task_of(capture)) and self.stop.reason != "fault":
            with self.stop:
                run.not_archived(task, "an item pipeline dropped it")

    def bypass_spider(self, run: Run, task: Task, reason: str) -> None:
        """Sees to a task whose request will not reach the spider. What the server sent becomes an item all the same."""
        if task.capture is None:
            run.not_archived(task, reason)
            return
        carrying = asyncio.create_task(self._through_pipelines(task.capture))
        self._in_pipelines.add(carrying)
        carrying.add_done_callback(self._in_pipelines.discard)

    async def _through_pipelines(self, capture: Capture) -> None:
        if self._crawler.engine.scraper.slot:
            await self._crawler.engine.scraper.start_itemproc_async(capture, response=None)
        self.archive(capture)  # in case a pipeline failed, or passed on something else

    # Ten times a second.

    def _tend(self) -> None:
        engine, run = self._crawler.engine, self.job.run
        if not (engine.running and (scraping := engine.scraper.slot)):
            return
        if engine.needs_backout() and not scraping.needs_backout():  # the spider is being closed, as by a CLOSESPIDER_*
            self.stop.request("budget")
        is_idle = scraping.is_idle() and not (engine.downloader.active or self.replacements or self._in_pipelines)
        if run and is_idle and not self.stop.reason:
            for task in list(run.in_flight):
                self.bypass_spider(run, task, "a middleware lost its request")
        self.job.tick()
        if self.worker and (spent := self.worker.report(self.job, self._crawler.stats)) is not None:
            self._close_spider(spent)
        self.wake_engine()

    def wake(self) -> None:
        self._loop.call_soon_threadsafe(self.wake_engine)

    def wake_engine(self) -> None:
        """Makes the engine look for requests now. Left alone, it does so every five seconds."""
        if self.is_open and self._crawler.engine.running:
            self._crawler.engine.crawl(self._wake_up)
