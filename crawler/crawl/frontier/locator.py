"""DNS comes before a host's first request, so that names on one address share a cap from the start."""

from collections.abc import Callable
from weakref import WeakValueDictionary

from crawler.clock import Clock
from crawler.config import Config
from crawler.crawl.frontier.hosts import Gate, Host
from crawler.fetch.faults import Refused
from crawler.fetch.network import Network
from crawler.fetch.resolver import fixed_addresses

_AT_ONCE = 128
_PATIENCE = 1.0  # seconds, after which a look-up no longer keeps others waiting


class Locator:
    """Looks up each host's address, and gives the host that address's cap."""

    def __init__(self, config: Config, network: Network, clock: Clock, on_located: Callable[[Host], None]) -> None:
        self._limit = config.concurrent_requests_per_address
        self._network = network
        self._clock = clock
        self._on_located = on_located
        self._gates: WeakValueDictionary[str, Gate] = WeakValueDictionary()
        self._asked_at: dict[Host, float] = {}

    @property
    def has_room(self) -> bool:
        """Whether few enough look-ups are out for another host to be admitted."""
        while len(self._asked_at) >= _AT_ONCE:
            host, asked_at = next(iter(self._asked_at.items()))
            if self._clock.monotonic() - asked_at < _PATIENCE:
                return False
            del self._asked_at[host]
        return True

    def locate(self, host: Host) -> None:
        """Finds the host's address, at once if it is known and otherwise in the background."""
        network = self._network
        proxied = network.proxies and network.proxies.route(f"{host.origin.name}/")
        answer = (fixed_addresses(host.name) or []) if proxied else network.resolver.cached(host.name)
        if answer is not None:
            self._located(host, answer)
        elif not host.locating:
            host.locating, self._asked_at[host] = True, self._clock.monotonic()
            network.resolver.ask(host.name).add_done_callback(lambda done: self._located(host, done.result()))

    def _located(self, host: Host, answer: object) -> None:
        self._asked_at.pop(host, None)
        host.locating, host.located, guard = False, True, self._network.guard
        if answer and isinstance(answer, list):  # a failure is met again, and handled, in the fetch
            allowed = [address for address in answer if not guard or guard.allows(host.name, host.port, address)]
            host.refused = None if allowed else Refused.address(answer[0])
            if allowed and host.address is None and not host.fetching:
                host.address = self._gates.setdefault(min(allowed), Gate(self._limit, min(allowed)))
                host.address.limit = max(host.address.limit, host.pace.limit)  # what the user allows one name holds
        self._on_located(host)
