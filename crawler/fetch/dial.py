"""Opening a TCP connection to the first of several addresses that takes it (RFC 8305)."""

import asyncio
import errno
import os
from functools import partial
from itertools import chain, zip_longest
from typing import Any

from twisted.internet import error as twisted_error
from twisted.internet.endpoints import TCP4ClientEndpoint, TCP6ClientEndpoint
from twisted.internet.protocol import Factory

from crawler.fetch.connection import Connection
from crawler.fetch.faults import Unreachable

_HEAD_START = 0.25  # seconds that an attempt has before the next one joins it
_PER_FAMILY = 4
_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)
_EXHAUSTED = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)

Target = tuple[str, int]  # address and port


class CannotConnect(Unreachable):
    """No TCP connection could be made."""

    def __init__(self, cause: str, code: int = errno.ETIMEDOUT) -> None:
        super().__init__(cause, timed_out=code == errno.ETIMEDOUT)
        self.refused = code in (errno.ECONNREFUSED, errno.ECONNRESET)  # so something there answered
        self.no_route = code in _NO_ROUTE
        self.exhausted = code in _EXHAUSTED  # this machine has no socket to spare


def in_turn(addresses: list[str], port: int) -> list[Target]:
    """Order the addresses so that the families take turns, and dead addresses of the one cannot hide the other."""
    if len(addresses) == 1:
        return [(addresses[0], port)]
    families = [[address for address in addresses if (":" in address) == six][:_PER_FAMILY] for six in (False, True)]
    return [(address, port) for address in chain(*zip_longest(*families)) if address]


async def dial(
    targets: list[Target], patience: float, until_refused: bool = False, bind: Target | None = None
) -> Connection:
    """Connect to the first target that answers, from the local address `bind` if one is given. Raises CannotConnect.

    The caller applies the time limit: `patience` only keeps Twisted's own out of the way.
    """
    if bind and bind[0]:
        targets = [target for target in targets if (":" in target[0]) == (":" in bind[0])] or targets
    if len(targets) > 1:
        return await _race(targets, patience, until_refused, bind)
    try:
        return await _attempt(targets[0], patience, bind)
    except twisted_error.ConnectError as error:
        raise _fault(targets[0], error) from None


async def _race(targets: list[Target], patience: float, until_refused: bool, bind: Target | None) -> Connection:
    waiting = targets[::-1]
    attempts: dict[asyncio.Future[Connection], Target] = {}
    faults = []
    try:
        while waiting or attempts:
            if waiting:
                target = waiting.pop()
                attempts[_attempt(target, patience, bind)] = target
            await asyncio.wait(attempts, timeout=_HEAD_START if waiting else None, return_when=asyncio.FIRST_COMPLETED)
            for attempt in [each for each in attempts if each.done()]:
                target = attempts.pop(attempt)
                try:
                    return attempt.result()
                except twisted_error.ConnectError as error:
                    faults.append(_fault(target, error))
                    if until_refused and faults[-1].refused:
                        raise faults[-1] from None
    finally:
        for attempt in attempts:
            if not attempt.cancel() and not attempt.exception():
                attempt.result().hang_up()
    # That one family has no route says the least about the host.
    raise min(faults, key=lambda fault: (fault.no_route, not fault.refused))


def _fault(target: Target, error: twisted_error.ConnectError) -> CannotConnect:
    if isinstance(error, twisted_error.ConnectBindError):
        return CannotConnect(f"cannot connect from the local address that was asked for: {error}", errno.EINVAL)
    timed_out = isinstance(error, twisted_error.TimeoutError)
    code = errno.ETIMEDOUT if timed_out else error.osError if isinstance(error.osError, int) else errno.EIO
    return CannotConnect(f"cannot connect to {target[0]} port {target[1]}: {os.strerror(code).lower()}", code)


def _attempt(target: Target, patience: float, bind: Target | None) -> asyncio.Future[Connection]:
    from twisted.internet import reactor

    address, port = target
    family = TCP6ClientEndpoint if ":" in address else TCP4ClientEndpoint
    endpoint: Any = family(reactor, address, port, patience + 1, bind)
    factory = Factory.forProtocol(partial(Connection, address))
    factory.noisy = False  # or Twisted logs its start and its end
    connected = endpoint.connect(factory)
    attempt: asyncio.Future[Connection] = connected.asFuture(asyncio.get_running_loop())
    return attempt
