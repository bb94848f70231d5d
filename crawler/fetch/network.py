"""All that one process needs to fetch, put together from its settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from crawler.config import Config
from crawler.fetch.capture import Capture
from crawler.fetch.client import Client, FetchRequest
from crawler.fetch.cookies import Cookies
from crawler.fetch.guard import Guard
from crawler.fetch.proxies import Proxies
from crawler.fetch.resolver import Resolver
from crawler.parse.http.false_pages import WINDOW, challenge_of, fragment_of
from crawler.parse.http.head import redirect_target


@dataclass(frozen=True, slots=True)
class Network:
    """Fetches URLs. A test builds one with a client and a resolver of its own."""

    client: Client
    resolver: Resolver
    cookies: Cookies
    guard: Guard | None = None  # without one, every address is allowed
    proxies: Proxies | None = None

    @classmethod
    def for_seeds(cls, config: Config) -> Self:
        """Builds the network of `crawl seeds`. Raises BadInput for settings that cannot be used."""
        resolver = Resolver()
        guard = Guard(config.allowed_networks, ())
        proxies = Proxies() if config.httpproxy_enabled else None
        return cls(Client(config, guard, resolver), resolver, Cookies(config.cookies_file), guard, proxies)

    @classmethod
    def for_guest(cls, config: Config) -> Self:
        """Builds the network of another project's spider, whose middlewares see to cookies and proxies."""
        resolver = Resolver()
        return cls(Client(config, None, resolver), resolver, Cookies())

    def grant(self, places: Iterable[tuple[str, int]]) -> None:
        """Allows these private hosts and ports."""
        if self.guard:
            self.guard.grant(places)

    async def fetch(self, outgoing: FetchRequest) -> Capture:
        """The capture, with what its head says of it. Raises FetchFault, or OSError if the body cannot be spooled."""
        capture = await self.client.fetch(outgoing)
        head, size = capture.head, capture.body.size
        capture.redirect_to = redirect_target(capture.url, head.status, head.first(b"location"))
        capture.challenge = challenge_of(head, lambda: capture.content(WINDOW), size)
        if head.status in (202, 206) and outgoing.method == "GET":
            capture.fragment = fragment_of(head, size)
        return capture

    def close(self) -> None:
        self.client.abandon()
        self.resolver.close()
