"""Telling an outage of our own resolver, network or proxy from a site's failure.

One failure cannot tell which it is. So a failure that could be either is ours only if witnesses fail too: names and
hosts that answered lately, or in earlier runs. A refused connection and a name that does not exist are answers, and
are never ours.
"""

import math
import time
from dataclasses import dataclass

from crawler.fetch.dial import CannotConnect
from crawler.fetch.faults import FetchFault, Outage
from crawler.fetch.guard import Guard
from crawler.fetch.known_good_hosts import FRESH, KnownGoodHosts
from crawler.fetch.resolver import LookupFailed, Resolver

_DNS, _NETWORK = "our resolver", "our network"
_FAILING_WITNESSES = 2
_ALL_DEAD = 20  # with no witness, it takes this many hosts that cannot be reached, and none that can


@dataclass(frozen=True, slots=True)
class Downtime:
    since: float  # by time.monotonic
    cause: str


class Outages:
    def __init__(self, guard: Guard | None, resolver: Resolver) -> None:
        self.known_good = KnownGoodHosts(guard, resolver)
        self._resolver = resolver
        self._down: dict[str, Downtime] = {}  # by the part that is down: DNS, the network, or a proxy's URL
        self._back_at: dict[str, float] = {}
        self._heard_at = -math.inf
        self._dead: set[str] = set()

    @property
    def current(self) -> Downtime | None:
        self._notice_dns()
        return next(iter(self._down.values()), None)

    def heard(self, proxy: str | None = None) -> None:
        """Something answered, or this proxy did."""
        self._heard_at = time.monotonic()
        if self._down:
            self._end(proxy or _NETWORK)

    def connected(self, address: str, port: int) -> None:
        self.known_good.add(address, port)
        self.heard()

    def of_proxy(self, proxy: str, fault: FetchFault) -> Outage:
        return self._begin(proxy, f"our proxy cannot be reached ({fault})", fault)

    async def of_dns(self, host: str, fault: LookupFailed) -> FetchFault:
        """An Outage, or else the fault itself."""
        self._notice_dns()
        failure = fault.failure
        if self._resolver.worked_at < failure.failed_at:
            finding = await self.known_good.of_dns(host, failure.failed_at)
            # Where names have never resolved and hosts answer all the same, the machine is meant to have no DNS.
            if not finding.works and (finding.failed or self._resolver.answered or not await self._ever_heard()):
                self._resolver.forget(host)
                self._resolver.down = failure if finding.failed else None
                return self._begin(_DNS, f"our resolver is down ({fault})", fault)
            self._end(_DNS)
            if not finding.works:
                return fault
        verdict = self._in_hindsight(_DNS, fault, failure.asked_at)
        if verdict is not fault:
            self._resolver.forget(host)
        return verdict

    async def of_network(self, host: str, addresses: list[str], fault: FetchFault, began: float) -> FetchFault:
        """An Outage, or else the fault itself: a failure to connect, or a silence."""
        if isinstance(fault, CannotConnect) and fault.exhausted:
            return self._begin(_NETWORK, f"this machine has run out of sockets ({fault})", fault)
        if isinstance(fault, CannotConnect) and fault.refused:
            self.heard()
            return fault
        if self._heard_at < max(began, time.monotonic() - FRESH) and await self._is_down(host, addresses, fault):
            return self._begin(_NETWORK, f"our network is down ({fault})", fault)
        return self._in_hindsight(_NETWORK, fault, began)

    async def _is_down(self, host: str, addresses: list[str], fault: FetchFault) -> bool:
        own = {host, *addresses}  # many names on one dead server are one dead server
        if isinstance(fault, CannotConnect) and self._heard_at == -math.inf and len(self._dead) < _ALL_DEAD:
            self._dead.add(addresses[0])
        likely = _NETWORK in self._down or (isinstance(fault, CannotConnect) and fault.no_route)
        likely |= len(self._dead) >= _ALL_DEAD and self._heard_at == -math.inf
        if not likely and self.known_good.others(own) < _FAILING_WITNESSES:
            return False
        asked_at = time.monotonic()
        finding = await self.known_good.of_network()
        if finding.works or self._heard_at > asked_at:
            self._end(_NETWORK)
            return False
        return likely or len(finding.failed - own) >= _FAILING_WITNESSES

    async def _ever_heard(self) -> bool:
        return self._heard_at > -math.inf or (await self.known_good.of_network()).works

    def _in_hindsight(self, part: str, fault: FetchFault, began: float) -> FetchFault:
        """What began during an outage may fail after its end."""
        if began < self._back_at.get(part, -math.inf):
            return Outage(f"{part} was down ({fault})", timed_out=fault.timed_out)
        return fault

    def _notice_dns(self) -> None:
        if _DNS in self._down and self._resolver.worked_at > self._down[_DNS].since:
            self._end(_DNS)

    def _begin(self, part: str, cause: str, fault: FetchFault) -> Outage:
        self._down.setdefault(part, Downtime(time.monotonic(), cause))
        return Outage(cause, timed_out=fault.timed_out)

    def _end(self, part: str) -> None:
        if part == _DNS:
            self._resolver.down = None
        if self._down.pop(part, None):
            self._back_at[part] = time.monotonic()
