"""Fetching one URL: the exchange itself, connections that are kept for the next, and the time limits."""

import resource
import time
from collections import OrderedDict

from cachetools import LRUCache

from crawler.config import Config
from crawler.fetch import proxies
from crawler.fetch.capture import Capture
from crawler.fetch.connection import Connection
from crawler.fetch.connector import Connector, Route
from crawler.fetch.faults import Abandoned, FetchFault, Outage, ProxyRefused, Silent
from crawler.fetch.guard import Guard
from crawler.fetch.outage import Downtime, Outages
from crawler.fetch.request import FetchRequest, head_of, masked
from crawler.fetch.resolver import Resolver
from crawler.fetch.response import ResponseReader
from crawler.parse import urls

__all__ = ["Client", "FetchRequest", "ProxyAnswered"]

_IDLE_CONNECTIONS = 1024
_IDLE_SECONDS = 30
_SENT_AT_ONCE = 16 * 1024  # a longer body may still be on its way when the answer comes


class ProxyAnswered(ProxyRefused):
    """Our proxy sent a response of its own to a plain HTTP request. That `answer` is not to be archived."""

    def __init__(self, cause: str, answer: Capture) -> None:
        super().__init__(cause)
        self.answer = answer


class Client:
    """Makes HTTP/1.1 requests, and keeps their bytes as sent and received."""

    def __init__(self, config: Config, guard: Guard | None, resolver: Resolver) -> None:
        """With no guard, every address is allowed. Raises BadInput for TLS settings that cannot be used."""
        self._config = config
        self._outages = Outages(guard, resolver)
        self._connector = Connector(config, guard, resolver, self._outages)
        self._idle: dict[Route, list[Connection]] = {}
        self._idle_order: OrderedDict[Connection, Route] = OrderedDict()
        self._max_idle = _room_for_idle(config.concurrent_requests)
        self._sloppy: LRUCache[str, bool] = LRUCache(10_000)  # these origins leave stray bytes on a connection
        self._busy: dict[Connection, tuple[float, FetchRequest]] = {}  # since when, and with what

    @property
    def outage(self) -> Downtime | None:
        """What of our own is down, as far as the fetches so far have shown."""
        return self._outages.current

    def remember(self, origins: list[str]) -> None:
        """Take a few origins that answered in earlier runs as witnesses of whether our own side works."""
        self._outages.known_good.remember(origins)

    async def fetch(self, outgoing: FetchRequest) -> Capture:
        """Make the request, and give its capture. Raises FetchFault, or OSError if the body cannot be spooled."""
        route = Route(urls.origin_of(outgoing.url), outgoing.proxy, outgoing.proxy_credentials, outgoing.bind)
        started_at, began = time.time(), time.monotonic()
        request = head_of(outgoing, route.origin)
        if outgoing.repeatable and (connection := self._take_idle(route)):
            # The server may have closed it just now, or left bytes on it. A new one settles any doubt.
            try:
                reader = await self._exchange(connection, outgoing, request, began)
            except FetchFault as fault:
                if isinstance(fault, Abandoned | Outage) or time.monotonic() - began >= outgoing.timeout:
                    raise
            else:
                if not connection.dirty and reader.head and reader.head.status != 408:
                    return self._capture(connection, route, reader, request, started_at, began, outgoing)
            connection.drop()
            if connection.received:
                self._sloppy[route.origin] = True
            began = time.monotonic()
        connection = await self._connector.connect(route, min(outgoing.timeout, self._config.download_idle_timeout))
        reader = await self._exchange(connection, outgoing, request, began)
        return self._capture(connection, route, reader, request, started_at, began, outgoing)

    async def _exchange(
        self, connection: Connection, outgoing: FetchRequest, request: bytes, began: float
    ) -> ResponseReader:
        config = self._config
        reader = ResponseReader(
            config.download_max_head_size,
            outgoing.max_size,
            config.crawl_dir,
            config.warc_keep_chunking,
            bodiless=outgoing.method == "HEAD",
            watcher=outgoing.watcher,
        )
        if self._connector.abandoned:
            connection.drop()
            raise Abandoned
        answered = connection.exchange(request + outgoing.body, reader)
        outgoing.sent_at = time.monotonic()  # after the write, so that a stall can only lengthen the host's delay
        self._busy[connection] = began, outgoing
        try:
            await answered
        except Silent as fault:
            silence = fault
        except BaseException:
            connection.drop()  # the caller may have been cancelled
            raise
        else:
            if reader.truncated != "time":
                self._outages.heard(outgoing.proxy)
            return reader
        finally:
            del self._busy[connection]
            outgoing.latency = (
                connection.first_byte_at if connection.received else time.monotonic()
            ) - outgoing.sent_at
        raise await self._connector.blame_silence(urls.host_of(outgoing.url), connection, silence, began)

    def _capture(
        self,
        connection: Connection,
        route: Route,
        reader: ResponseReader,
        request: bytes,
        at: float,
        began: float,
        outgoing: FetchRequest,
    ) -> Capture:
        if connection.dirty:
            self._sloppy[route.origin] = True
        if outgoing.repeatable and reader.reusable and connection.open and not self._sloppy.get(route.origin):
            self._keep_idle(connection, route)
        elif reader.truncated or len(outgoing.body) > _SENT_AT_ONCE:
            connection.drop()  # an orderly close would wait for the rest of a body that the server has not read
        else:
            connection.hang_up()
        if reader.head is None:
            raise FetchFault("no response")
        outgoing.peer = connection.peer
        capture = Capture(outgoing.url, round(at, 3), masked(request) + outgoing.body, reader.head, reader.body)
        capture.method = outgoing.method
        capture.framed, capture.chunked, capture.trailers = reader.framed, reader.chunked, reader.trailers
        capture.truncated, capture.ip_address = reader.truncated, connection.address
        capture.response_ms = round((time.monotonic() - began) * 1000)
        if connection.security and outgoing.url.startswith("https:"):
            capture.tls_protocol, capture.tls_cipher = connection.security.protocol, connection.security.cipher
            capture.certificate_error = connection.security.certificate_error
            outgoing.security = connection.security
        # Inside a tunnel, every answer is the site's.
        if outgoing.proxy and outgoing.url.startswith("http:") and (refusal := proxies.refusal(reader.head)):
            raise ProxyAnswered(refusal, capture)
        return capture

    def _take_idle(self, route: Route) -> Connection | None:
        while route in self._idle:
            connection = self._idle[route][-1]
            self._forget_idle(connection)
            if connection.is_quiet() and not self._sloppy.get(route.origin):
                return connection
            if connection.dirty:
                self._sloppy[route.origin] = True
            connection.drop()
        return None

    def _keep_idle(self, connection: Connection, route: Route) -> None:
        self._idle.setdefault(route, []).append(connection)
        self._idle_order[connection] = route
        if len(self._idle_order) > self._max_idle:
            self._drop_oldest()

    def _forget_idle(self, connection: Connection) -> None:
        route = self._idle_order.pop(connection)
        self._idle[route].remove(connection)
        if not self._idle[route]:
            del self._idle[route]

    def _drop_oldest(self) -> None:
        oldest = next(iter(self._idle_order))
        self._forget_idle(oldest)
        oldest.hang_up()

    def sweep(self) -> None:
        """Apply the time limits. One sweep of all costs less than a timer for each."""
        now, silence = time.monotonic(), self._config.download_idle_timeout
        for connection, (began, outgoing) in list(self._busy.items()):
            uploading = len(outgoing.body) > _SENT_AT_ONCE and not connection.received
            if now - began >= outgoing.timeout:
                connection.time_out(f"timed out: no response in {outgoing.timeout:g} s (DOWNLOAD_TIMEOUT)")
            elif now - connection.heard_at >= silence and not uploading and connection.is_quiet():
                connection.time_out(f"timed out: the server was silent for {silence:g} s (DOWNLOAD_IDLE_TIMEOUT)")
        while self._idle_order and now - next(iter(self._idle_order)).heard_at > _IDLE_SECONDS:
            self._drop_oldest()

    def abandon(self) -> None:
        """End every fetch, now and from now on."""
        self._connector.abandon()
        self._outages.known_good.close()
        for connection in list(self._busy):
            connection.fail(Abandoned())
        while self._idle_order:
            self._drop_oldest()


def _room_for_idle(concurrency: int) -> int:
    """Raise the limit on open files as far as is allowed: a request may need a socket and two spool files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 3 * concurrency + 256
    wanted = needed + _IDLE_CONNECTIONS + 1024
    if 0 <= soft < wanted:
        soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    return _IDLE_CONNECTIONS if soft < 0 else max(16, min(_IDLE_CONNECTIONS, soft - needed))
