"""One download as a spider meets it with Scrapy's own handler: the request, the signals, and the response or error."""

import logging
from ipaddress import ip_address
from urllib.parse import urlsplit

from scrapy import Request, exceptions, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from twisted.internet.ssl import Certificate
from twisted.python.failure import Failure
from twisted.web.iweb import UNKNOWN_LENGTH

from crawler.config import Config
from crawler.engine import messages
from crawler.fetch.capture import Capture
from crawler.fetch.request import FetchRequest
from crawler.parse.http.head import Head

logger = logging.getLogger(__name__)

_FRAMING = (b"transfer-encoding", b"x-crawler-transfer-encoding")
# Twisted keeps these to itself.
_OF_THE_CONNECTION = (b"connection", b"keep-alive", b"te", b"trailers", b"upgrade", b"proxy-connection", *_FRAMING)


class StockDownload:
    """Sends Scrapy's download signals as a response arrives, and then makes of its capture what the spider gets."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        self._crawler = crawler
        self._request = request
        self._max_size = self._limit("download_maxsize")
        self._warn_size = self._limit("download_warnsize")
        self._size = 0  # of the body, as far as its head or its bytes have shown
        self._received = 0
        self._stop: exceptions.StopDownload | None = None

    def _limit(self, name: str) -> int:
        usual = getattr(self._crawler.spider, name, self._crawler.settings.getint(name.upper()))
        return self._request.meta.get(name, usual) or 0

    def outgoing(self, url: str, config: Config) -> FetchRequest:
        """Returns what is to be sent. `url` is the request's in its normal form, under which it is archived."""
        outgoing = messages.outgoing(self._request, url, config, None)
        outgoing.target = target_of(self._request)
        outgoing.max_size = self._max_size
        outgoing.watcher = self
        if bind := self._request.meta.get("bindaddress") or self._crawler.settings["DOWNLOAD_BIND_ADDRESS"]:
            outgoing.bind = (bind, 0) if isinstance(bind, str) else (bind[0], bind[1])
        return outgoing

    def head_came(self, head: Head) -> bool:
        """Sends `headers_received`. False if a listener stops the download."""
        length = _length(self._request.method, head)
        self._size = length or 0
        self._received = 0
        body_length = UNKNOWN_LENGTH if length is None else length
        return self._send(signals.headers_received, headers=self._headers(head), body_length=body_length)

    def body_came(self, data: bytes) -> bool:
        """Sends `bytes_received`. False if a listener stops the download."""
        if self._is_too_large():  # Scrapy has given up by now, and only the archive wants more
            return True
        self._received += len(data)
        self._size = max(self._size, self._received)
        return self._send(signals.bytes_received, data=data)

    def _send(self, signal: object, **arguments: object) -> bool:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(
            signal, request=self._request, spider=crawler.spider, **arguments
        ):
            if isinstance(result, Failure) and isinstance(result.value, exceptions.StopDownload):
                self._stop = result.value
                return False
        return True

    def _is_too_large(self) -> bool:
        return 0 < self._max_size < self._size

    def from_archive(self, capture: Capture) -> Response:
        """Goes through the download of an archived capture, signals and all, and returns or raises as `response`."""
        self._request.meta["download_latency"] = 0.0
        if self.head_came(capture.head):
            all(map(self.body_came, filter(None, capture.body.pieces())))
        return self.response(capture)

    def response(self, capture: Capture, sent: FetchRequest | None = None) -> Response:
        """Returns or raises what Scrapy's own handler would. Scrapy's compression middleware decodes the body."""
        if self._stop:
            response = self._made(capture, sent, capture.body.read(self._received), ["download_stopped"])
            if self._stop.fail:
                self._stop.response = response
                raise self._stop
            return response
        self._check(capture)
        flags = []
        if capture.truncated:
            flags.append("dataloss")
        elif _length(self._request.method, capture.head) is None and not _is_chunked(capture.head):
            flags.append("partial")  # it ended with the connection, so nobody can tell if that was all
        return self._made(capture, sent, b"".join(capture.body.pieces()), flags)

    def _check(self, capture: Capture) -> None:
        request = self._request
        if capture.truncated == "length" or self._is_too_large():
            text = f"the body of {request.url} is larger than the download max size ({self._max_size})"
            logger.warning("%s", text)
            raise exceptions.DownloadCancelledError(text)
        if 0 < self._warn_size < self._size:
            logger.warning("the body of %s is larger than the download warn size (%d)", request.url, self._warn_size)
        if capture.truncated == "time":
            raise exceptions.DownloadTimeoutError(f"getting {request.url} took longer than DOWNLOAD_TIMEOUT")
        strict = self._crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        if capture.truncated and request.meta.get("download_fail_on_dataloss", strict):
            raise exceptions.ResponseDataLossError(f"the server disconnected in the body of {request.url}")

    def _made(self, capture: Capture, sent: FetchRequest | None, body: bytes, flags: list[str]) -> Response:
        url = self._request.url.partition("#")[0]
        headers = self._headers(capture.head)
        address = sent.peer if sent else capture.ip_address
        shown = sent and sent.security and sent.security.certificate
        return responsetypes.from_args(headers=headers, url=url, body=body)(
            url=url,
            status=capture.status,
            headers=headers,
            body=body,
            flags=flags,
            certificate=Certificate(shown) if shown else None,  # type: ignore[no-untyped-call]
            ip_address=ip_address(address) if address else None,
            protocol=f"HTTP/{capture.head.version}",
        )

    def _headers(self, head: Head) -> Headers:
        headers = Headers({name: values for name, values in head.fields.items() if name not in _OF_THE_CONNECTION})
        if self._request.method != "HEAD" or b"Content-Length" not in headers:
            headers.pop(b"Content-Length", None)
            if (length := _length(self._request.method, head)) is not None:
                headers[b"Content-Length"] = str(length)
        return headers


def target_of(request: Request) -> str:
    """Returns the path and query that Scrapy sends, which are as the request has them, dot segments and all."""
    parts = urlsplit(request.url)
    return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


def _is_chunked(head: Head) -> bool:
    return any(b"chunked" in head.tokens(name) for name in _FRAMING)


def _length(method: str, head: Head) -> int | None:
    """The length of the body, if the head tells it."""
    if method == "HEAD" or head.status in (204, 304):
        return 0
    lengths = {int(length) for length in head.tokens(b"content-length") if length.isdigit() and len(length) < 20}
    return lengths.pop() if len(lengths) == 1 and not _is_chunked(head) else None
