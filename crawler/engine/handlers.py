"""Scrapy's download handler, as a front for our HTTP client."""

import asyncio
from base64 import b64encode
from functools import lru_cache
from ipaddress import ip_address
from typing import Self
from urllib.parse import unquote_to_bytes

from scrapy import Request, exceptions
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, HtmlResponse, Response, TextResponse
from scrapy.responsetypes import responsetypes
from scrapy.utils.asyncio import create_looping_call
from scrapy.utils.misc import load_object

from crawler.archive.recorder import payload_digest
from crawler.crawl.tasks import Task
from crawler.engine import meta
from crawler.engine.configured import config_of, is_guest
from crawler.errors import BadInput
from crawler.fetch.client import FetchRequest
from crawler.fetch.cookies import Cookies
from crawler.fetch.dial import CannotConnect
from crawler.fetch.faults import Abandoned, FetchFault, NoSuchName, Refused
from crawler.fetch.network import Network
from crawler.fetch.proxies import Proxies
from crawler.items import Capture
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.http.charset import HTML_TYPES
from crawler.pipelines import pipeline_of

_BODY_IN_RESPONSE = 4 * 2**20  # the capture has all of it
_COPIED_PER_SECOND = 200 * 2**20
_COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "EXTENSIONS")
_ROBOTS_TIMEOUT = 60.0
_SWEPT_EVERY = 0.1
_address = lru_cache(maxsize=1024)(ip_address)


class Connections:
    """An extension that owns the HTTP client, which the handlers of both schemes share."""

    def __init__(self, crawler: Crawler) -> None:
        config, handlers = config_of(crawler), crawler.settings.getwithbase("DOWNLOAD_HANDLERS")
        for scheme in ("http", "https"):
            if handlers[scheme] and not issubclass(load_object(handlers[scheme]), ArchivingHandler):
                raise BadInput(f"DOWNLOAD_HANDLERS: the handler for {scheme} does not keep the bytes that are archived")
        self.network = network = Network(config)
        if not is_guest(crawler):  # Scrapy's own middlewares see to both there
            network.cookies = Cookies(config.cookies_file)
            network.proxies = Proxies() if config.httpproxy_enabled else None
        self._timer = create_looping_call(lambda: network.client.sweep())
        crawler.signals.connect(self._start, scrapy_signals.spider_opened)
        crawler.signals.connect(self._stop, scrapy_signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def _start(self) -> None:
        self._timer.start(_SWEPT_EVERY)

    def _stop(self) -> None:
        if self._timer.running:
            self._timer.stop()
        self.network.close()


def network_of(crawler: Crawler) -> Network:
    if (connections := crawler.get_extension(Connections)) is None:
        raise BadInput("EXTENSIONS turns off Connections, without which nothing is fetched")
    return connections.network


class ArchivingHandler:
    """Keeps the bytes as sent and received, in `request.meta["capture"]`. The stock handler keeps neither."""

    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._config = config_of(crawler)
        self._network = network_of(crawler)
        self._pipeline = pipeline_of(crawler)
        self._stop = self._pipeline.archive.stop
        # Copying the starts of many large files takes much memory, so it is done only for users' components.
        self._has_readers = any(crawler.settings.getdict(table) for table in _COMPONENTS)
        self._copying = asyncio.Lock()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def download_request(self, request: Request) -> Response:
        task: Task | None = request.meta.get(meta.TASK)
        outgoing: FetchRequest | None = None
        request.meta.pop(meta.CAPTURE, None)
        try:
            capture = request.meta[meta.CAPTURE] = await self._fetch(outgoing := self._outgoing(request, task), task)
        except FetchFault as fault:
            self._pipeline.fetched(request, outgoing, fault)
            raise fault if task else _as_scrapy_has_it(fault) from None
        self._pipeline.fetched(request, outgoing, capture)
        request.meta["download_latency"] = outgoing.latency
        if not task:
            return whole_or_error(self._crawler, request, capture)
        if capture.body.in_memory or not self._has_readers:
            return _brief_response(request, capture, _BODY_IN_RESPONSE if capture.body.in_memory else 0)
        async with self._copying:  # each copy gets time to be done with before the next is made
            await asyncio.sleep(min(capture.body.size, _BODY_IN_RESPONSE) / _COPIED_PER_SECOND)
        return _brief_response(request, capture, _BODY_IN_RESPONSE)

    async def close(self) -> None:
        self._network.client.abandon()

    async def _fetch(self, outgoing: FetchRequest, task: Task | None) -> Capture:
        try:
            capture = await self._network.fetch(outgoing)
        except OSError:
            with self._stop:  # the body found no room on the disk
                raise
            raise Abandoned from None
        if task and self._config.cookies_enabled:
            if values := capture.head.fields.get(b"set-cookie"):
                self._network.cookies.take(capture.url, values)
            self._network.cookies.mask(capture)
        if not capture.body.in_memory:
            await asyncio.to_thread(payload_digest, capture)
        return capture

    def _outgoing(self, request: Request, task: Task | None) -> FetchRequest:
        url = task.row.url if task else urls.normalize(request.url)
        if url is None or (task and request.method != task.script_request.method):
            raise Refused("only http and https URLs are fetched, and a middleware cannot change a request's method")
        if not task and self._config.withholds(url):
            raise exceptions.IgnoreRequest(f"{url} is withheld (WITHHOLD)")
        config, given = self._config.at(url), dict(dict.items(request.headers))
        login = b", ".join(given.pop(b"Proxy-Authorization", ())) or None
        if task and config.cookies_enabled and (cookies := self._cookies(task)):
            given[b"Cookie"] = [b"; ".join([*given.get(b"Cookie", ()), cookies])]
        size = request.meta.get("download_maxsize", config.download_maxsize)
        timeout = request.meta.get("download_timeout", config.download_timeout)
        if request.meta.get(meta.FOR_RULES) and url.endswith(robots.PATH):
            size, timeout = 4 * robots.MAX_BYTES, min(timeout, _ROBOTS_TIMEOUT)
        fields = [(name, value) for name, values in given.items() for value in values]
        proxy, login = self._proxy(request, url, login)
        return FetchRequest(url, fields, size, timeout, proxy, login, method=request.method, body=request.body)

    def _cookies(self, task: Task) -> bytes | None:
        # A chain's own cookies come first: another chain may have overwritten them since.
        for url, values in task.chain.trail.hops if task.chain else ():
            if values:
                self._network.cookies.take(url, list(values))
        return self._network.cookies.header(task.row.url)

    def _proxy(self, request: Request, url: str, login: bytes | None) -> tuple[str | None, bytes | None]:
        """A middleware's choice wins over the environment."""
        if "proxy" not in request.meta:
            route = self._network.proxies and self._network.proxies.route(url)
            return (route.url, route.credentials) if route else (None, None)
        if not (proxy := request.meta["proxy"]):
            return None, None
        scheme, slashes, rest = proxy.rpartition("//")
        user, _, place = rest.rpartition("@")
        return scheme + slashes + place, b"Basic " + b64encode(unquote_to_bytes(user)) if user else login


def whole_or_error(crawler: Crawler, request: Request, capture: Capture) -> Response:
    """As Scrapy's own handler would end. What did arrive is archived all the same."""
    if capture.truncated == "length":
        raise exceptions.DownloadCancelledError(f"the body of {request.url} is longer than DOWNLOAD_MAXSIZE")
    if capture.truncated == "time":
        raise exceptions.DownloadTimeoutError(f"getting {request.url} took longer than DOWNLOAD_TIMEOUT")
    strict = crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
    if capture.truncated and request.meta.get("download_fail_on_dataloss", strict):
        raise exceptions.ResponseDataLossError(f"the server disconnected in the body of {request.url}")
    return whole_response(request, capture)


def _as_scrapy_has_it(fault: FetchFault) -> Exception:
    """So that Scrapy retries it, and a spider's errback knows it."""
    if isinstance(fault, NoSuchName):
        return exceptions.CannotResolveHostError(str(fault))
    if isinstance(fault, CannotConnect) and fault.refused:
        return exceptions.DownloadConnectionRefusedError(str(fault))
    return (exceptions.DownloadTimeoutError if fault.timed_out else exceptions.DownloadFailedError)(str(fault))


def whole_response(request: Request, capture: Capture) -> Response:
    """For another project's spider. Scrapy's compression middleware decodes it."""
    request.meta.setdefault("download_latency", 0.0)
    body = b"".join(capture.body.pieces())
    headers = Headers(
        {name: values for name, values in capture.head.fields.items() if b"transfer-encoding" not in name}
    )
    kind = responsetypes.from_args(headers=headers, url=request.url, body=body)
    return _response(kind, request, capture, headers, body, ["dataloss"] if capture.truncated else None)


def _brief_response(request: Request, capture: Capture, limit: int) -> Response:
    """For users' components in `crawl seeds`. Its body is still in its content encoding."""
    media_type, headers = capture.head.media_type or "", Headers()
    kind = HtmlResponse if media_type in HTML_TYPES else TextResponse if media_type.startswith("text/") else Response
    dict.update(headers, {name.title(): list(values) for name, values in capture.head.fields.items()})
    flags = ["partial"] if capture.truncated or capture.body.size > limit else None
    return _response(kind, request, capture, headers, capture.body.read(limit), flags)


def _response(
    kind: type[Response], request: Request, capture: Capture, headers: Headers, body: bytes, flags: list[str] | None
) -> Response:
    address = _address(capture.ip_address) if capture.ip_address else None
    response = kind(
        request.url, capture.status, body=body, flags=flags, ip_address=address, protocol=f"HTTP/{capture.head.version}"
    )
    response.headers = headers
    return response
