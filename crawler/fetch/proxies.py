"""Which proxy a URL goes through, by the usual environment variables, and which answers are the proxy's own."""

import base64
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from urllib.parse import unquote_to_bytes
from urllib.request import getproxies_environment

from crawler.errors import BadInput
from crawler.parse import urls
from crawler.parse.http.head import Head

_PROXY = re.compile(r"(?:([a-z][a-z0-9+.-]*)://)?(?:(.*)@)?([^/@]+)/?", re.IGNORECASE)
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")
_QUOTED = re.compile(rb'"(?:\\.|[^"\\])*"')
_STATUS_ERROR = re.compile(rb";\s*error=([\w*]{1,60})")
_SQUID_ERROR = re.compile(rb"\w{1,60}")


@dataclass(frozen=True, slots=True)
class Proxy:
    url: str  # its origin
    credentials: bytes | None = field(repr=False)  # the value of Proxy-Authorization


class Proxies:
    def __init__(self) -> None:
        """Raises BadInput for a proxy that would be used, and cannot be."""
        given = {name: value.strip() for name, value in getproxies_environment().items() if value.strip()}
        exempt = given.get("no", "").replace(",", " ").split()
        self._by_scheme: dict[str, Proxy] = {}
        for scheme in () if "*" in exempt else ("http", "https"):
            if (name := scheme if scheme in given else "all") in given:
                self._by_scheme[scheme] = _proxy(name, given[name])
        self._domains: set[tuple[str, int | None]] = set()
        self._networks: list[tuple[IPv4Network | IPv6Network, int | None]] = []
        for entry in exempt:
            self._exempt(entry)
        self._of_origin = lru_cache(maxsize=4096)(self._choose)

    def route(self, url: str) -> Proxy | None:
        return self._of_origin(urls.origin_of(url)) if self._by_scheme else None

    def _exempt(self, entry: str) -> None:
        """Other programs read this list too, so an entry that means nothing here is no error."""
        found = _WITH_PORT.fullmatch(entry)
        host, port = (found[1], int(found[2])) if found else (entry, None)
        with suppress(ValueError):
            self._networks.append((ip_network(host.replace("[", "").replace("]", ""), strict=False), port))
            return
        if "/" not in host and (url := urls.normalize(f"http://{host.lstrip('*').strip('.')}/")):
            self._domains.add((urls.host_of(url), port))

    def _choose(self, origin: str) -> Proxy | None:
        host, port = urls.host_and_port(origin)
        if urls.is_address(host):
            exempt = any(ip_address(host) in network and only in (None, port) for network, only in self._networks)
        else:
            labels = host.rstrip(".").split(".")
            domains = (".".join(labels[start:]) for start in range(len(labels)))
            exempt = any((domain, only) in self._domains for domain in domains for only in (None, port))
        return None if exempt else self._by_scheme.get(origin.partition(":")[0])


def _proxy(name: str, value: str) -> Proxy:
    variable = f"{name}_proxy" if f"{name}_proxy" in os.environ else f"{name}_proxy".upper()
    found = _PROXY.fullmatch(value)
    scheme = ((found and found[1]) or "http").lower()
    if scheme.startswith("socks"):
        raise BadInput(f"{variable} names a SOCKS proxy, and only http:// and https:// proxies can be used")
    url = found and urls.normalize(f"{scheme}://{found[3]}/")
    if not found or not url or urls.target_of(url) != "/":
        raise BadInput(f"{variable} must be a proxy's address, like http://proxy.example:3128")
    user, _, password = (found[2] or "").partition(":")
    login = unquote_to_bytes(os.fsencode(f"{user}:{password}"))
    return Proxy(urls.origin_of(url), b"Basic " + base64.b64encode(login) if found[2] else None)


def refusal(head: Head, to_connect: bool = False) -> str | None:
    """Why the proxy answered in the site's place, if it did. Proxy-Status is RFC 9209's."""
    if head.status == 407:
        return "the proxy wants other credentials (HTTP 407)"
    status = _STATUS_ERROR.search(_QUOTED.sub(b"", b",".join(head.fields.get(b"proxy-status", ()))))
    squid = _SQUID_ERROR.search(b",".join(head.fields.get(b"x-squid-error", ())))
    error = f" ({(status[1] if status else squid[0] if squid else b'').decode()})" if status or squid else ""
    if to_connect:
        return None if head.status // 100 == 2 else f"the proxy refused a tunnel with HTTP {head.status}{error}"
    return f"the proxy answered in the site's place with HTTP {head.status}{error}" if error else None
