"""All that one process needs to fetch, put together from its settings."""

from crawler.config import Config
from crawler.fetch.capture import Capture
from crawler.fetch.client import Client, FetchRequest
from crawler.fetch.cookies import Cookies
from crawler.fetch.guard import Guard
from crawler.fetch.proxies import Proxies
from crawler.fetch.resolver import Resolver
from crawler.parse.http.false_pages import WINDOW, challenge_of, fragment_of
from crawler.parse.http.head import redirect_target


class Network:
    def __init__(self, config: Config) -> None:
        """Raises BadInput for settings that cannot be used. Every address is allowed until `restrict`."""
        self._config = config
        self.resolver = Resolver()
        self.guard: Guard | None = None
        self.client = Client(config, None, self.resolver)
        self.cookies = Cookies()
        self.proxies: Proxies | None = None

    def restrict(self, guard: Guard) -> None:
        self.guard, self.client = guard, Client(self._config, guard, self.resolver)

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
