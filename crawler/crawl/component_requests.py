"""The requests that users' components make themselves, with `engine.download_async`.

Such a request is screened, keeps to robots.txt and its host's pace, and is archived. But it cannot wait in the queue:
the requests ahead of it may be waiting for it, as for a login. So its caller takes it through the checks itself.
"""

from collections.abc import AsyncIterator

from crawler.archive.recorder import Recorder
from crawler.archive.stop import Stop
from crawler.crawl import life
from crawler.crawl.exchange import POLL
from crawler.crawl.frontier.frontier import Frontier
from crawler.crawl.frontier.hosts import Host
from crawler.crawl.politeness.robots_txt import RobotsTxt
from crawler.crawl.tasks import RunContext, ScriptRequest, State, Task
from crawler.fetch.capture import Capture
from crawler.fetch.faults import Refused
from crawler.parse import urls
from crawler.parse.link import Kind
from crawler.store.rows import Row


class ComponentRequests:
    """Gives each request of a component its turn, and records its answer."""

    def __init__(
        self, context: RunContext, frontier: Frontier, robots: RobotsTxt, recorder: Recorder, stop: Stop
    ) -> None:
        self._context = context
        self._frontier = frontier
        self._robots = robots
        self._recorder = recorder
        self._stop = stop

    async def turns(self, url: str, asked: ScriptRequest) -> AsyncIterator[Task]:
        """Yields the request's task when its turn comes, after any for its robots.txt.

        The caller sends, fetches and archives each. Raises Refused if the URL is not to be fetched.
        """
        row = Row.new(url, urls.request_key(asked.method, url, asked.body))
        task = Task(row, extra=True, for_component=True, script_request=asked)
        with self._frontier.making_way(row) as host:
            while task.state is State.READY and not self._stop.reason:
                turn = None
                with self._stop:
                    turn = self._next_turn(task, host)
                if turn:
                    yield turn
                else:
                    await self._context.clock.sleep(POLL)
        if not task.sent:
            raise Refused(task.note or "the crawl is stopping")

    def _next_turn(self, task: Task, host: Host) -> Task | None:
        if self._frontier.serve_ahead(task):
            return task
        for_rules = self._robots.awaited_task(host)
        if not (for_rules and self._frontier.serve_ahead(for_rules)):
            return None
        # The shard that owns that robots.txt may never ask for it, and then this is its only record.
        for_rules.for_component = not self._context.owns(for_rules.row)
        return for_rules

    def record(self, capture: Capture) -> None:
        """Writes the answer's record. The row of a URL that the crawl itself fetches stays as it is."""
        if not self._context.owns_url(capture.url):
            self._recorder.record(Row.new(capture.url, capture.key), capture)
            return
        row = self._recorder.row_for(capture)
        if self._context.in_crawl(row) or row.key in self._frontier.tasks:
            self._recorder.record(row, capture)
            return
        row.reach.kind = Kind.REQUESTED.value
        self._recorder.settle(row, capture)
        life.apply(row, *life.event_of(capture))
