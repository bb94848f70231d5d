"""Hosts and names that are known to have worked, and probes that ask whether they still do."""

import asyncio
import math
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crawler.fetch.ares import Channel, is_definite
from crawler.fetch.dial import CannotConnect, Target, dial
from crawler.fetch.faults import Abandoned, NoSuchName, Unreachable
from crawler.fetch.guard import Guard
from crawler.fetch.proxies import Proxies
from crawler.fetch.resolver import Resolver, fixed_addresses, top_level
from crawler.parse import urls

_KEPT = 4  # of the hosts that answered lately, and of the remembered ones
_PATIENCE = 3.0
FRESH = 2.0  # seconds for which a finding holds


@dataclass(slots=True)
class Finding:
    works: bool = False
    failed: set[str] = field(default_factory=set)  # the witnesses that did not answer


class _Remembered(NamedTuple):
    host: str
    port: int
    is_proxy: bool


class _SharedProbe:
    """One probe serves all who ask while it runs, and for a moment after."""

    def __init__(self) -> None:
        self._task: asyncio.Task[Finding] | None = None
        self._began = self._ended = -math.inf
        self._cancelled = False

    async def finding(self, probe: Callable[[], Coroutine[Any, Any, Finding]], failed_at: float) -> Finding:
        """That things worked before `failed_at` proves nothing, so such a finding is not used."""
        while not self._cancelled:
            if self._task is None or (self._task.done() and not self._holds(self._task.result(), failed_at)):
                self._began, self._task = time.monotonic(), asyncio.create_task(self._run(probe))
            began, finding = self._began, await asyncio.shield(self._task)
            if not finding.works or began >= failed_at:
                return finding
        raise Abandoned

    def _holds(self, finding: Finding, failed_at: float) -> bool:
        return time.monotonic() - self._ended < FRESH and (not finding.works or self._began >= failed_at)

    async def _run(self, probe: Callable[[], Coroutine[Any, Any, Finding]]) -> Finding:
        finding = await probe()
        self._ended = time.monotonic()
        return finding

    def cancel(self) -> None:
        self._cancelled = True
        if self._task:
            self._task.cancel()


class KnownGoodHosts:
    def __init__(self, guard: Guard | None, resolver: Resolver) -> None:
        self._guard = guard
        self._resolver = resolver
        self._lately: dict[str, int] = {}  # address and port, the oldest first
        self._remembered: list[_Remembered] = []
        self._names, self._hosts = _SharedProbe(), _SharedProbe()

    def add(self, address: str, port: int) -> None:
        self._lately.pop(address, None)
        self._lately[address] = port
        if len(self._lately) > _KEPT:
            del self._lately[next(iter(self._lately))]

    def remember(self, origins: list[str]) -> None:
        """An origin that is reached through a proxy is never dialled: the proxy stands for it."""
        proxies, hosts = Proxies(), {}
        for origin in origins:
            proxy = proxies.route(url := origin.rstrip("/") + "/")
            host, port = urls.host_and_port(proxy.url if proxy else urls.origin_of(url))
            hosts[host] = _Remembered(host, port, proxy is not None)
        self._remembered = list(hosts.values())[: 2 * _KEPT]

    def others(self, own: set[str]) -> int:
        """How many witnesses there are, apart from these names and addresses."""
        return len({*self._lately, *(each.host for each in self._remembered)} - own)

    async def of_dns(self, host: str, failed_at: float) -> Finding:
        return await self._names.finding(lambda: self._ask_names(host), failed_at)

    async def of_network(self) -> Finding:
        return await self._hosts.finding(self._dial_hosts, time.monotonic() - FRESH)

    def close(self) -> None:
        self._names.cancel()
        self._hosts.cancel()

    async def _ask_names(self, host: str) -> Finding:
        """A new channel has no cache to answer from, and no resolver has a random name in its own."""
        names = {*self._resolver.answered, *(each.host for each in self._remembered if not fixed_addresses(each.host))}
        with closing(Channel(_PATIENCE * 2 / 3)) as channel:
            replies = {name: channel.ask(name) for name in names}
            for name, reply in list(replies.items()):
                if reply.done() and is_definite(reply.result()):  # /etc/hosts says nothing about the resolver
                    del replies[name]
            unknown = channel.ask(f"{secrets.token_hex(8)}.{top_level(host)}.")
            with suppress(TimeoutError):
                for answered in asyncio.as_completed([unknown, *replies.values()], timeout=_PATIENCE):
                    if is_definite(await answered):
                        return Finding(works=True)
        return Finding(failed=set(replies))

    async def _dial_hosts(self) -> Finding:
        """They are raced, so that as a rule only one gets a connection. No request is sent."""
        finding = Finding()
        if not await _any_answers(list(self._lately.items())[::-1], finding):
            found = await asyncio.gather(*(self._locate(each, finding) for each in self._remembered))
            await _any_answers([each for each in found if each and each[0] not in finding.failed], finding)
        return finding

    async def _locate(self, witness: _Remembered, finding: Finding) -> Target | None:
        host, port, is_proxy = witness
        try:
            addresses = await asyncio.wait_for(self._resolver.addresses(host), _PATIENCE)
        except NoSuchName:
            return None
        except (Unreachable, TimeoutError):
            finding.failed.add(host)
            return None
        allowed = (each for each in addresses if is_proxy or not self._guard or self._guard.allows(host, port, each))
        return next(((address, port) for address in allowed), None)


async def _any_answers(targets: list[Target], finding: Finding) -> bool:
    """A refusal is an answer too: it has crossed the network."""
    if not targets:
        return False
    try:
        async with asyncio.timeout(_PATIENCE):
            (await dial(targets, _PATIENCE, until_refused=True)).hang_up()
        finding.works = True
    except (CannotConnect, TimeoutError) as fault:
        finding.works = isinstance(fault, CannotConnect) and fault.refused
        finding.failed.update(address for address, _ in targets)
    return finding.works
