"""The spider. Its requests come from the store, through the scheduler; each response is read, and becomes an item."""

from collections.abc import AsyncIterator
from functools import cached_property
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.conf import build_component_list
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from crawler.engine.assembly import seeds_session_of
from crawler.engine.seeds_session import SeedsSession, Ticket
from crawler.engine.wiring import WIRING
from crawler.errors import BadInput
from crawler.fetch.faults import FetchFault
from crawler.items import Capture
from crawler.pipelines import WarcPipeline


class SeedsSpider(Spider):
    """Crawls what is due of the seed list, and gives a `Capture` for each response."""

    name = "seeds"
    _warned = False

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        settings.setdict(WIRING, "command")  # below a user's own settings
        super().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if "seeds" in kwargs:
            crawler.settings.set("SEEDS", kwargs["seeds"], "cmdline")
        pipelines = build_component_list(crawler.settings.get_component_priority_dict_with_base("ITEM_PIPELINES"))
        if not any(issubclass(load_object(each), WarcPipeline) for each in pipelines):
            raise BadInput("ITEM_PIPELINES turns off WarcPipeline, without which nothing is archived")
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider._dropped, signals.item_dropped)
        crawler.signals.connect(spider._left_pipelines, signals.item_error)
        if crawler.settings.getdict("ITEM_PIPELINES"):  # a listener to this costs a task for every item
            crawler.signals.connect(spider._left_pipelines, signals.item_scraped)
        return spider

    @cached_property
    def _session(self) -> SeedsSession:
        return seeds_session_of(self.crawler)

    async def start(self) -> AsyncIterator[Any]:
        nothing: tuple[Any, ...] = ()
        for request in nothing:
            yield request

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Capture]:
        """Reads the response's links and content, and yields its capture."""
        # This is a generator because Scrapy would start one more task for each call of a coroutine.
        if (ticket := self._ticket_of(response)) is None:
            return
        run, task, _ = ticket
        with self._session.stop:
            if capture := task.capture:
                await run.read(task)
                yield capture
                return
            if not self._warned:
                self._warned = True
                self.logger.warning("%s is not archived: a middleware answered in the server's place", task.row.url)
            run.not_archived(task, "a downloader middleware answered in the server's place")

    def failed(self, failure: Failure) -> list[Capture]:
        """Sees to a request that a user's middleware has refused or failed on. The run knows of any other failure."""
        if (ticket := self._ticket_of(failure)) is None:
            return []
        run, task, _ = ticket
        error = failure.value
        with self._session.stop:
            if isinstance(error, IgnoreRequest):
                run.not_archived(task, str(error) or "a downloader middleware ignored it")
                return []
            self.logger.error("a middleware failed on %s", task.row.url, exc_info=error)
            if task.capture:  # which is no reason to lose what the server sent
                return [task.capture]
            run.failed(task, None, FetchFault(f"a downloader middleware failed: {type(error).__name__}"))
        return []

    def _dropped(self, item: object, response: Response | Failure | None) -> None:
        ticket = self._ticket_of(response)
        if isinstance(capture := ticket.task.capture if ticket else item, Capture):
            self._session.dropped(capture)

    def _left_pipelines(self, response: Response | Failure | None) -> None:
        """If a pipeline before ours failed, or passed on something else, the capture is archived all the same."""
        if (ticket := self._ticket_of(response)) and ticket.task.capture:
            self._session.archive(ticket.task.capture)

    def _ticket_of(self, outcome: Response | Failure | None) -> Ticket | None:
        return self._session.ticket_of(getattr(outcome, "request", None))
