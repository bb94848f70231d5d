"""Getting a connection that is ready for a request: DNS, the guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import time
from collections.abc import Awaitable
from typing import NamedTuple, TypeVar

from crawler.config import Config
from crawler.fetch import proxies
from crawler.fetch.ares import Failure
from crawler.fetch.connection import Connection
from crawler.fetch.dial import CannotConnect, Target, dial, in_turn
from crawler.fetch.faults import Abandoned, FetchFault, ProxyRefused, Refused, Unreachable
from crawler.fetch.guard import Guard
from crawler.fetch.outage import Outages
from crawler.fetch.resolver import LookupFailed, Resolver, fixed_addresses
from crawler.fetch.response import ResponseReader
from crawler.fetch.tls import Policy
from crawler.parse import urls

_Result = TypeVar("_Result")


class Route(NamedTuple):
    """All that a connection depends on. Requests with the same route can share one."""

    origin: str
    proxy: str | None
    proxy_credentials: bytes | None
    bind: Target | None


class Connector:
    """Opens connections, and tells the faults of a site from those of our own side."""

    def __init__(self, config: Config, guard: Guard | None, resolver: Resolver, outages: Outages) -> None:
        self._config = config
        self._guard = guard
        self._resolver = resolver
        self._outages = outages
        self._tls = Policy(config)
        self._limits: set[asyncio.Timeout] = set()
        self.abandoned = False

    async def connect(self, route: Route, patience: float) -> Connection:
        """Open a connection along the route. Each step may take `patience` seconds."""
        origin, proxy, credentials, bind = route
        host, port = urls.host_and_port(origin)
        if proxy is None:
            connection = await self._to_host(host, port, patience, bind)
        else:
            if fixed := fixed_addresses(host):  # names are the proxy's to resolve
                self._allowed(host, port, fixed)
            connection = await self._to_proxy(proxy, patience, bind)
        if origin.startswith("http:"):
            return connection
        began = time.monotonic()
        try:
            if proxy:
                await self._step(patience, "the proxy's tunnel", self._tunnel(connection, host, port, credentials))
            return await self._secure(connection, host, patience)
        except BaseException as fault:
            connection.drop()
            if isinstance(fault, FetchFault) and fault.timed_out:
                raise await self.blame_silence(host, connection, fault, began) from None
            raise

    async def blame_silence(self, host: str, connection: Connection, fault: FetchFault, began: float) -> FetchFault:
        """Give the fault, or an Outage in its place. A proxy that is down shows at the next attempt to connect."""
        if connection.address is None:
            return fault
        return await self.within(None, self._outages.of_network(host, [connection.address], fault, began))

    async def within(self, patience: float | None, step: Awaitable[_Result]) -> _Result:
        """Wait for a step, but no longer than `patience` or a stop. Raises TimeoutError, or Abandoned."""
        limit = asyncio.timeout(0 if self.abandoned else patience)
        try:
            async with limit:
                self._limits.add(limit)
                return await step
        except TimeoutError:
            if self.abandoned:
                raise Abandoned from None
            raise
        finally:
            self._limits.discard(limit)

    def abandon(self) -> None:
        """End every step that is under way, and all later ones."""
        self.abandoned = True
        for limit in self._limits:
            if not limit.expired():
                limit.reschedule(0)

    async def _to_host(self, host: str, port: int, patience: float, bind: Target | None) -> Connection:
        try:
            addresses = self._allowed(host, port, await self._addresses(host, patience))
        except LookupFailed as fault:
            raise await self.within(None, self._outages.of_dns(host, fault)) from None
        began = time.monotonic()
        try:
            return await self._dial(addresses, port, patience, bind)
        except CannotConnect as fault:
            raise await self.within(None, self._outages.of_network(host, addresses, fault, began)) from None

    async def _to_proxy(self, proxy: str, patience: float, bind: Target | None) -> Connection:
        url = urls.normalize(proxy if "://" in proxy else f"http://{proxy.removeprefix('//')}")
        if url is None:
            raise Unreachable("the proxy is not an http or https URL")
        host, port = urls.host_and_port(urls.origin_of(url))
        try:
            connection = await self._dial(await self._addresses(host, patience), port, patience, bind)
            connection.address = None  # the server's own is not known
            if url.startswith("https:"):
                connection = await self._secure(connection, host, patience)
        except Unreachable as fault:
            self._resolver.forget(host)
            raise self._outages.of_proxy(proxy, fault) from fault
        self._outages.heard(proxy)
        return connection

    async def _addresses(self, host: str, patience: float) -> list[str]:
        if isinstance(cached := self._resolver.cached(host), list):
            return cached
        began = time.monotonic()
        try:
            return await self.within(patience, self._resolver.addresses(host))
        except TimeoutError:
            raise LookupFailed(host, Failure.silence(began)) from None

    def _allowed(self, host: str, port: int, addresses: list[str]) -> list[str]:
        allowed = [address for address in addresses if not self._guard or self._guard.allows(host, port, address)]
        if not allowed:
            raise Refused.address(addresses[0])
        return allowed

    async def _dial(self, addresses: list[str], port: int, patience: float, bind: Target | None) -> Connection:
        try:
            connection = await self.within(patience, dial(in_turn(addresses, port), patience, bind=bind))
        except TimeoutError:
            raise CannotConnect(f"connecting to {addresses[0]} port {port} timed out after {patience:g} s") from None
        self._outages.connected(connection.address or addresses[0], port)
        return connection

    async def _tunnel(self, connection: Connection, host: str, port: int, credentials: bytes | None) -> None:
        authority = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}").encode()
        login = b"Proxy-Authorization: %b\r\n" % credentials if credentials else b""
        reader = ResponseReader(self._config.download_max_head_size, 1, bodiless=True)
        await connection.exchange(b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (authority, authority, login), reader)
        if reader.head and (refusal := proxies.refusal(reader.head, to_connect=True)):
            raise ProxyRefused(refusal)

    async def _secure(self, connection: Connection, host: str, patience: float) -> Connection:
        try:
            secured = await self._step(patience, "the TLS handshake", connection.secure(host, self._tls))
            if self._config.download_verify_certificates and secured.security and secured.security.certificate_error:
                raise Unreachable(f"bad TLS certificate: {secured.security.certificate_error}")
        except FetchFault:
            connection.drop()
            raise
        return secured

    async def _step(self, patience: float, what: str, step: Awaitable[_Result]) -> _Result:
        try:
            return await self.within(patience, step)
        except TimeoutError:
            raise Unreachable(f"{what} timed out after {patience:g} s", timed_out=True) from None
