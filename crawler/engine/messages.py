"""Turning Scrapy's requests into our client's, and our captures and faults into Scrapy's responses and exceptions."""

from base64 import b64encode
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes

from scrapy import Request, exceptions
from scrapy.http import Headers, HtmlResponse, Response, TextResponse

from crawler.config import Config
from crawler.fetch.client import ProxyAnswered
from crawler.fetch.dial import CannotConnect
from crawler.fetch.faults import FetchFault, NoSuchName, ProxyRefused
from crawler.fetch.proxies import Proxies
from crawler.fetch.request import FetchRequest
from crawler.fetch.resolver import LookupFailed
from crawler.items import Capture
from crawler.parse.http.charset import HTML_TYPES

_address = lru_cache(maxsize=1024)(ip_address)


def outgoing(request: Request, url: str, config: Config, proxies: Proxies | None) -> FetchRequest:
    """Returns what is to be sent for the request, with the limits and the proxy that middlewares chose."""
    given = dict(dict.items(request.headers))
    login = b", ".join(given.pop(b"Proxy-Authorization", ())) or None
    size = request.meta.get("download_maxsize", config.download_maxsize) or 0
    timeout = request.meta.get("download_timeout") or config.download_timeout
    fields = [(name, value) for name, values in given.items() for value in values]
    proxy, login = _proxy(request, url, login, proxies)
    return FetchRequest(url, fields, size, timeout, proxy, login, method=request.method, body=request.body)


def _proxy(request: Request, url: str, login: bytes | None, proxies: Proxies | None) -> tuple[str | None, bytes | None]:
    """A middleware's choice wins over the environment."""
    if "proxy" not in request.meta:
        route = proxies and proxies.route(url)
        return (route.url, route.credentials) if route else (None, None)
    if not (proxy := request.meta["proxy"]):
        return None, None
    scheme, slashes, rest = proxy.rpartition("//")
    user, _, place = rest.rpartition("@")
    return scheme + slashes + place, b"Basic " + b64encode(unquote_to_bytes(user)) if user else login


def as_scrapy_has_it(fault: FetchFault) -> Exception:
    """Returns the exception that Scrapy retries, and that a spider's errback knows."""
    cause = fault.__cause__ or fault  # if our proxy is down, that is how it failed
    if isinstance(fault, ProxyRefused) and not isinstance(fault, ProxyAnswered):
        from scrapy.core.downloader.handlers.http11 import TunnelError  # only now, since it is slow to import

        return TunnelError(str(fault))
    if isinstance(cause, LookupFailed | NoSuchName):
        return exceptions.CannotResolveHostError(str(fault))
    if isinstance(cause, CannotConnect) and cause.refused:
        return exceptions.DownloadConnectionRefusedError(str(fault))
    return (exceptions.DownloadTimeoutError if fault.timed_out else exceptions.DownloadFailedError)(str(fault))


def brief_response(request: Request, capture: Capture, limit: int) -> Response:
    """Returns a response with the start of the body, still in its content encoding."""
    media_type, headers = capture.head.media_type or "", Headers()
    kind = HtmlResponse if media_type in HTML_TYPES else TextResponse if media_type.startswith("text/") else Response
    dict.update(headers, {name.title(): list(values) for name, values in capture.head.fields.items()})
    flags = ["partial"] if capture.truncated or capture.body.size > limit else None
    body = capture.body.read(limit)
    address = _address(capture.ip_address) if capture.ip_address else None
    response = kind(
        request.url, capture.status, body=body, flags=flags, ip_address=address, protocol=f"HTTP/{capture.head.version}"
    )
    response.headers = headers
    return response
