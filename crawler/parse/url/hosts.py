"""Which URLs belong to a host."""

from crawler.parse import urls


def on_host(url: str, host: str) -> bool:
    """Whether the URL is on this host or on one of its subdomains."""
    return f".{urls.host_of(url)}".endswith(f".{host}")
