"""The HTTP client in the test's own process, on an event loop and with a name server of its own."""

import asyncio
import os
import socket
from contextlib import ExitStack, contextmanager

import pycares
import twisted.internet
from scrapy.settings import default_settings
from twisted.internet.asyncioreactor import AsyncioSelectorReactor

from crawler import settings as defaults
from crawler.config import Config
from crawler.fetch.client import Client, FetchRequest
from crawler.fetch.faults import FetchFault
from crawler.fetch.resolver import Resolver
from support.dns import NameServer


class Network:
    def __init__(self, stack, folder, monkeypatch):
        self._stack, self._folder = stack, folder
        self.dns = NameServer()
        stack.callback(self.dns.stop)
        self.dns_options = {"servers": [f"127.0.0.1:{self.dns.port}"], "domains": ["."], "ndots": 1}
        channel = pycares.Channel
        monkeypatch.setattr(pycares, "Channel", lambda **options: channel(**options, **self.dns_options))
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        runner = stack.enter_context(asyncio.Runner())
        self.run = runner.run
        monkeypatch.setattr(twisted.internet, "reactor", AsyncioSelectorReactor(runner.get_loop()), raising=False)
        self.resolver = Resolver()
        stack.callback(self.resolver.close)

    def client(self, guard=None, **settings):
        config = Config.from_settings(
            {**vars(default_settings), **vars(defaults), "CRAWL_DIR": self._folder, **settings}
        )
        client = Client(config, guard, self.resolver)
        self._stack.callback(client.abandon)
        return client

    def fetch(self, client, url, fields=(), **options):
        """The capture, or the fault."""
        return self.run(outcome(client, FetchRequest(url, fields, 2**30, 20, **options)))

    def black_hole(self, host, port=0):
        """Connections to it time out: its queue is full, so the kernel ignores them. Returns the listener."""
        listener = self._stack.enter_context(socket.create_server((host, port), backlog=0))
        self._stack.enter_context(socket.create_connection(listener.getsockname()))
        return listener


async def outcome(client, outgoing):
    fetching = asyncio.ensure_future(client.fetch(outgoing))
    while not (await asyncio.wait([fetching], timeout=0.02))[0]:
        client.sweep()
    try:
        return fetching.result()
    except FetchFault as fault:
        return fault


@contextmanager
def own_network(folder, monkeypatch):
    with ExitStack() as stack:
        yield Network(stack, folder, monkeypatch)
