"""Putting a task's request on the wire, at its host's pace and with its cookies.

The frontier hands out a task when its host is ready, but users' middlewares come between that and the wire. They may
take their time, or send requests of their own meanwhile. So the pace is checked once more here.
"""

import asyncio

from crawler.archive.recorder import payload_digest
from crawler.archive.stop import Stop
from crawler.clock import Clock
from crawler.config import Config
from crawler.crawl.frontier.hosts import Pace
from crawler.crawl.tasks import Task
from crawler.crawl.visitor import Visitor
from crawler.fetch.capture import Capture
from crawler.fetch.faults import Abandoned
from crawler.fetch.network import Network
from crawler.fetch.request import FetchRequest
from crawler.parse.http import robots

_ROBOTS_TIMEOUT = 60.0
POLL = 0.02  # seconds between two looks at a host that is not ready


class Exchange:
    """Sends the requests of a run's tasks."""

    def __init__(self, config: Config, network: Network, visitor: Visitor, clock: Clock, stop: Stop) -> None:
        self._visitor = visitor
        self._config = config
        self._network = network
        self._clock = clock
        self._stop = stop

    async def send(self, task: Task, outgoing: FetchRequest, pace: Pace) -> Capture:
        """Returns what the server sent. Raises FetchFault."""
        config = self._config.at(outgoing.url)
        while (wait := pace.wire_wait(config, self._clock.monotonic())) is None or wait > 0:
            if self._stop.reason or (wait or 0) > config.longest_wait:
                raise Abandoned
            await self._clock.sleep(min(wait or POLL, POLL))
        if task.searches and outgoing.url.endswith(robots.PATH):
            outgoing.max_size = 4 * robots.MAX_BYTES
            outgoing.timeout = min(outgoing.timeout, _ROBOTS_TIMEOUT)
        if config.cookies_enabled:
            self._add_cookies(task, outgoing)
        task.on_wire = True
        pace.enter_wire(self._clock.monotonic())
        try:
            capture = await fetch(self._network, outgoing, self._stop)
        finally:
            task.on_wire = False
            pace.leave_wire(outgoing.sent_at)
        return capture

    def _add_cookies(self, task: Task, outgoing: FetchRequest) -> None:
        if cookies := self._visitor.header(task):
            given = [value for name, value in outgoing.fields if name == b"Cookie"]
            others = [field for field in outgoing.fields if field[0] != b"Cookie"]
            outgoing.fields = [*others, (b"Cookie", b"; ".join([*given, cookies]))]


async def fetch(network: Network, outgoing: FetchRequest, stop: Stop) -> Capture:
    """Fetches a URL for the archive, and ends the crawl if its body finds no room on the disk. Raises FetchFault."""
    try:
        capture = await network.fetch(outgoing)
    except OSError:
        with stop:
            raise
        raise Abandoned from None
    if not capture.body.in_memory:
        await asyncio.to_thread(payload_digest, capture)
    return capture
