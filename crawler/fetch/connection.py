"""One connection, as a Twisted protocol: it sends a request and feeds the answer to a reader."""

import asyncio
import socket
import time
from typing import Any

from OpenSSL import SSL
from twisted.internet.error import ConnectionDone
from twisted.internet.interfaces import IHandshakeListener
from twisted.internet.protocol import Factory, Protocol, connectionDone
from twisted.protocols.tls import TLSMemoryBIOFactory, TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from zope.interface import implementer

from crawler.fetch.faults import FetchFault, Silent, Unreachable
from crawler.fetch.response import ResponseReader
from crawler.fetch.tls import Handshake, Policy, Security
from crawler.parse.http.head import BadResponse


@implementer(IHandshakeListener)
class Connection(Protocol):
    """TLS is a further Connection on top of this one, so a tunnel through a TLS proxy is no special case."""

    transport: Any

    def __init__(self, address: str | None, below: "Connection | None" = None) -> None:
        self.address = address  # the server's, which is not known behind a proxy
        self.peer: str | None = below.peer if below else address
        self.security: Security | None = None
        self.open = True
        self.dirty = False  # it got bytes that belong to no response
        self.exchanges = 0
        self.received = 0  # in the present exchange
        self.heard_at = time.monotonic()
        self.first_byte_at = 0.0
        self._socket: Connection = below._socket if below else self
        self._reset = False
        self._above: Any = None
        self._reader: ResponseReader | None = None
        self._waiter: asyncio.Future[None] | None = None

    async def secure(self, host: str, policy: Policy) -> "Connection":
        """Shake hands, and give the TLS connection on top of this one."""
        handshake, secured = Handshake(host, policy), Connection(self.address, self)
        shaken = secured._waiter = asyncio.get_running_loop().create_future()
        layer: Any = TLSMemoryBIOFactory  # mypy cannot see zope's interfaces
        factory = layer(handshake, True, Factory.forProtocol(lambda: secured))
        factory.protocol = TLSMemoryBIOProtocol  # the default holds small writes back
        self._above = factory.buildProtocol(None)
        self._above.makeConnection(self.transport)
        self._flush()  # so that the server works on this handshake while we begin the next
        await shaken
        secured.security = handshake.result()
        return secured

    def handshakeCompleted(self) -> None:
        self._conclude()

    def exchange(self, request: bytes, reader: ResponseReader) -> asyncio.Future[None]:
        """Send a request. The future is done when the reader is, and fails only without a head or room for the body."""
        self._reader = reader
        waiter = self._waiter = asyncio.get_running_loop().create_future()
        self.exchanges += 1
        self.received = 0
        self.heard_at = time.monotonic()
        if self.open and self.transport:
            self._send(request)
        else:
            self._conclude(FetchFault("the server closed the connection without an answer"))
        return waiter

    def _send(self, data: bytes) -> None:
        """At once, since the host's delay counts from now. `write` alone would wait for the reactor's next turn."""
        if self._socket is self:
            sent = self.transport.writeSomeData(data)
            self.transport.write(data[sent:] if isinstance(sent, int) else data)
        else:
            self.transport.write(data)
            self._flush()

    def _flush(self) -> None:
        if self._socket.open and not self._socket.transport.disconnecting:
            self._socket.transport.doWrite()  # after an error, the reactor meets it again and reports it

    def dataReceived(self, data: bytes) -> None:
        if self._above:
            self._above.dataReceived(data)
            return
        reader = self._reader
        if reader is None:
            self.dirty = True
            self.drop()
            return
        self.heard_at = time.monotonic()
        if not self.received:
            self.first_byte_at = self.heard_at
            if self.exchanges > 1:
                data = data.lstrip(b"\r\n")  # past the end of the body before
        self.received += len(data)
        try:
            reader.feed(data)
        except BadResponse as error:
            self.fail(FetchFault(str(error)))
        except OSError as error:
            self.fail(error)
        else:
            if reader.done:
                self.dirty = reader.surplus
                self._conclude()

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        self.open = False
        self._reset = not isinstance(reason.value, ConnectionDone)
        if self._above:
            self._above.connectionLost(reason)
        elif self._reader is None:
            self._conclude(Unreachable(f"the TLS handshake failed: {_tls_cause(reason.value)}"))
        else:
            self._ended(self._reader, reason)

    def _ended(self, reader: ResponseReader, reason: Failure) -> None:
        # Many servers close TLS without saying so first. Browsers accept that, but not a reset.
        cleanly = isinstance(reason.value, ConnectionDone) or not (self._socket.open or self._socket._reset)
        try:
            reader.closed(cleanly)
        except BadResponse as error:
            self._conclude(FetchFault(str(error)))
        except OSError as error:
            self._conclude(error)
        when = "in the middle of the header fields" if self.received else "without an answer"
        self._conclude(None if reader.head else FetchFault(f"the server closed the connection {when}"))

    def time_out(self, why: str) -> None:
        """End the exchange for lack of time, and keep what has arrived."""
        if self._reader and self._reader.head:
            self._reader.cut("time")
            self._conclude()
        self.fail(Silent(why))

    def fail(self, error: Exception) -> None:
        """End the exchange with an error, and drop the connection."""
        self._conclude(error)
        self.drop()

    def _conclude(self, error: Exception | None = None) -> None:
        waiter, self._waiter, self._reader = self._waiter, None, None
        if waiter and not waiter.done():
            if error:
                waiter.set_exception(error)
            else:
                waiter.set_result(None)

    def is_quiet(self) -> bool:
        """Tell whether it is open, with nothing waiting that the reactor has yet to see."""
        if not (self.open and self._socket.open):
            return False
        try:
            self._socket.transport.getHandle().recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def hang_up(self) -> None:
        """Close an idle connection in good order: a reset would show in the server's error log."""
        self.open = False
        if self._socket is not self and self._socket.open:
            self.transport.loseConnection()  # TLS says goodbye, and we do not wait for the reply
        self._socket.transport.loseConnection()

    def drop(self) -> None:
        """Close the connection at once."""
        if self._socket.open and self._socket.transport:
            self.open = False
            self._socket.transport.abortConnection()


def _tls_cause(error: BaseException | None) -> str:
    if isinstance(error, SSL.Error) and error.args and isinstance(error.args[0], list) and error.args[0]:
        return str(error.args[0][0][-1])
    return "the server closed the connection"
