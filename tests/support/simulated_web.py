"""A web with no sockets, and a clock that jumps. Sites answer with the bytes that `support.web` builds."""

import asyncio
import heapq
import time
from itertools import count

from crawler.clock import Clock
from crawler.fetch.capture import Capture
from crawler.fetch.cookies import Cookies
from crawler.fetch.faults import Abandoned, FetchFault, NoSuchName, Silent, Unreachable
from crawler.fetch.network import Network
from crawler.fetch.request import head_of, masked
from crawler.fetch.response import ResponseReader
from crawler.parse import urls
from crawler.parse.http.head import BadResponse
from support.web import CLOSE, Pages, Visit

DAY = 86400
LATENCY = 0.01


class JumpingClock(Clock):
    """Moves when it is told to, and by a microsecond at each look, so that a loop with a deadline ends."""

    def __init__(self):
        self._start = time.time()
        self._elapsed = 1000.0
        self._order = count()
        self.sleepers = []

    def time(self):
        return self._start + self.monotonic() - 1000

    def monotonic(self):
        self._elapsed += 1e-6
        return self._elapsed

    def set_back(self, seconds):
        """Corrects the time of day, which was ahead."""
        self._start -= seconds

    def block(self, seconds):
        self._elapsed += seconds

    async def sleep(self, seconds):
        future = asyncio.get_running_loop().create_future()
        heapq.heappush(self.sleepers, (self._elapsed + seconds, next(self._order), future))
        await future

    def advance(self, seconds):
        self._elapsed += max(seconds, 0)
        while self.sleepers and self.sleepers[0][0] <= self._elapsed:
            heapq.heappop(self.sleepers)[2].set_result(None)


class Site(Pages):
    """As `Web`, with the clock's time in each visit. While `down` is set, it takes no connections."""

    def __init__(self, origin, address, pages, default):
        super().__init__(pages, default)
        self.origin, self.host, self.address = origin, urls.host_of(origin + "/"), address
        self.down = False


class SimulatedWeb:
    def __init__(self):
        self.clock = JumpingClock()
        self.sites = {}

    def serve(self, pages=None, host=None, default=None, address=None, scheme="http"):
        """Adds a site. Unless they are given, it has a registrable domain and an address of its own."""
        number = len(self.sites) + 1
        origin = f"{scheme}://{host or f'site{number}.org'}"
        self.sites[origin] = Site(origin, address or f"192.0.{number // 256}.{number % 256}", pages, default)
        return self.sites[origin]

    def cached(self, name):
        """Stands in for the resolver."""
        return [site.address for site in self.sites.values() if site.host == name]

    def network(self, config):
        return Network(_Client(self, config), self, Cookies(config.cookies_file))


class _Client:
    outage = None

    def __init__(self, web, config):
        self._web, self._clock, self._config = web, web.clock, config
        self._abandoned = False

    def remember(self, origins):
        pass

    def abandon(self):
        self._abandoned = True

    async def fetch(self, outgoing):
        origin, started_at = urls.origin_of(outgoing.url), self._clock.time()
        if (site := self._web.sites.get(origin)) is None and not self._web.cached(urls.host_of(outgoing.url)):
            raise NoSuchName("DNS: no such name")
        if site is None or site.down:
            raise Unreachable("connection refused")
        request = head_of(outgoing, origin) + outgoing.body
        outgoing.sent_at = self._clock.monotonic()
        site.busy += 1
        site.most_busy = max(site.most_busy, site.busy)
        try:
            reader = await self._read(site.answer(Visit.of(request, outgoing.sent_at)), outgoing)
        except BadResponse as error:
            raise FetchFault(str(error)) from None
        finally:
            site.busy -= 1
        capture = Capture(outgoing.url, round(started_at, 3), masked(request), reader.head, reader.body)
        capture.method, capture.ip_address, capture.truncated = outgoing.method, site.address, reader.truncated
        capture.framed, capture.chunked, capture.trailers = reader.framed, reader.chunked, reader.trailers
        return capture

    async def _read(self, parts, outgoing):
        config = self._config
        reader = ResponseReader(
            config.download_max_head_size, outgoing.max_size, config.crawl_dir, config.warc_keep_chunking
        )
        for part in [LATENCY, *parts]:
            if reader.done or part is CLOSE:
                break
            if isinstance(part, bytes):
                reader.feed(part)
                outgoing.latency = outgoing.latency or self._clock.monotonic() - outgoing.sent_at
                continue
            patience = min(config.download_idle_timeout, outgoing.sent_at + outgoing.timeout - self._clock.monotonic())
            await self._wait(min(part, patience))
            if part > patience and reader.head is None:
                raise Silent("timed out: the server was silent")
            if part > patience:
                reader.cut("time")
        if not reader.done:
            reader.closed(cleanly=True)
        if reader.head is None:
            raise FetchFault("no response")
        return reader

    async def _wait(self, seconds):
        while seconds > 0 and not self._abandoned:
            await self._clock.sleep(min(seconds, 1))
            seconds -= 1
        if self._abandoned:
            raise Abandoned
