"""WARC_REPLAY: a download handler that answers from the archive, and sends nothing."""

from contextlib import ExitStack
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.archive.originals import Originals
from crawler.archive.storage.storage import Storage
from crawler.cli import reading
from crawler.engine.configured import config_of
from crawler.engine.messages import whole_or_error
from crawler.items import Capture
from crawler.parse import urls
from crawler.store.store import Store


class NotInArchive(Exception):
    """Scrapy does not retry it."""


class ReplaySource:
    """An extension that owns the store, which it only reads. A crawl that is not there fails the start."""

    def __init__(self, crawler: Crawler) -> None:
        self._config = config_of(crawler)
        self._resources = ExitStack()
        self._store = Store(self._resources.enter_context(reading(self._config)))
        self._originals = Originals(self._config, self._store, Storage(self._config), lambda record: None)
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def answer(self, request: Request) -> Capture:
        url = urls.normalize(request.url) or request.url
        if self._config.withholds(url):
            raise NotInArchive(f"{url} is withheld (WITHHOLD)")
        row = self._store.by_key(urls.request_key(request.method, url, request.body))
        if capture := row and self._originals.answer(row):
            return capture
        what = f"{request.method} {url}{' with this body' if request.body else ''}"
        raise NotInArchive(
            f"{what} is not in the archive in {self._config.crawl_dir}, and WARC_REPLAY sends no request"
        )

    def _close(self) -> None:
        self._resources.close()


class ReplayHandler:
    lazy = True

    def __init__(self, crawler: Crawler, source: ReplaySource) -> None:
        self._crawler = crawler
        self._source = source

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        source = crawler.get_extension(ReplaySource)
        assert source, "the add-on enables it"
        return cls(crawler, source)

    async def download_request(self, request: Request) -> Response:
        return whole_or_error(self._crawler, request, self._source.answer(request))

    async def close(self) -> None:
        pass
