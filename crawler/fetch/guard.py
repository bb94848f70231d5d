"""Which addresses may be connected to. It is asked after DNS, about the very address that is then used."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from crawler.parse import urls

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Special-purpose ranges that some Python versions call global.
_SPECIAL = (
    IPv4Network("192.0.0.0/24"),
    IPv4Network("192.88.99.0/24"),
    IPv6Network("2001::/23"),
    IPv6Network("3fff::/20"),
)


def _meant(text: str) -> IPv4Address | IPv6Address:
    """The IPv4 address inside an IPv6 one is where the packets end up."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    return (
        IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour or address
    )


@lru_cache(maxsize=4096)
def is_public(text: str) -> bool:
    address = _meant(text)
    if address.is_multicast or any(address in network for network in _SPECIAL):
        return False
    return address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)


def needs_grant(host: str) -> bool:
    """Whether writing this host in a seed is what allows it."""
    return host == "localhost" or (urls.is_address(host) and not is_public(host))


class Guard:
    def __init__(self, networks: Iterable[IPv4Network | IPv6Network], granted: Iterable[tuple[str, int]]) -> None:
        self._networks = tuple(networks)
        self._granted = set(granted)

    def grant(self, places: Iterable[tuple[str, int]]) -> None:
        """Allows these hosts and ports, which the seeds name."""
        self._granted.update(places)

    def allows(self, host: str, port: int, address: str) -> bool:
        if (host, port) in self._granted or is_public(address):
            return True
        return any(ip_address(address) in network or _meant(address) in network for network in self._networks)
