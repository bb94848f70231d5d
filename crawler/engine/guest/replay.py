"""WARC_REPLAY: a download handler that answers from the archive, and sends nothing."""

import logging
from contextlib import ExitStack
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.archive.originals import Originals
from crawler.archive.storage.storage import Storage
from crawler.cli import reading
from crawler.crawl import variants
from crawler.engine.configured import config_of
from crawler.engine.guest.session import asked_by
from crawler.engine.stock import StockDownload
from crawler.items import Capture
from crawler.parse import urls
from crawler.store.rows import Row
from crawler.store.store import Store

logger = logging.getLogger(__name__)

_GUESSES = "warc/replay_guesses"


class NotInArchive(Exception):
    """The archive has no answer to a request. Scrapy does not retry it."""


class ReplaySource:
    """An extension that owns the store, which it only reads. A crawl that is not there fails the start."""

    def __init__(self, crawler: Crawler) -> None:
        self._config = config_of(crawler)
        self._crawler = crawler
        self._resources = ExitStack()
        self._store = Store(self._resources.enter_context(reading(self._config)))
        self._originals = Originals(self._config, self._store, Storage(self._config), lambda record: None)
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def answer(self, request: Request) -> Capture:
        """Returns the capture for the archived request that is most like this one. Raises NotInArchive."""
        url = urls.normalize(request.url) or request.url
        if self._config.withholds(url):
            raise NotInArchive(f"{url} is withheld (WITHHOLD)")
        row = self._store.by_key(urls.request_key(request.method, url, request.body))
        if capture := row and self._capture(row, asked_by(request)):
            return capture
        which = " with this body" if request.body else " with these header fields" if row and row.last.capture else ""
        raise NotInArchive(
            f"{request.method} {url}{which} is not in the archive in {self._config.crawl_dir},"
            " and WARC_REPLAY sends no request"
        )

    def _capture(self, row: Row, asked: bytes) -> Capture | None:
        answers = self._store.answers(row.key).values()  # none if `crawl seeds` or an earlier release fetched it
        near = variants.nearest(answers, asked)
        capture = None
        if near and near.record != row.last.capture:
            capture = self._originals.capture(row, row.key, near.record)
        capture = capture or self._originals.answer(row)
        if capture and answers and not variants.is_sure(near, asked):
            if capture.status == 206 and not near:  # it would be another part of the file
                return None
            self._note_guess(row.url)
        return capture

    def _note_guess(self, url: str) -> None:
        self._crawler.stats.inc_value(_GUESSES)
        if self._crawler.stats.get_value(_GUESSES) == 1:
            text = "%s was archived only for other header fields or cookies, and gets that answer; see the stat %s"
            logger.warning(text, url, _GUESSES)

    def _close(self) -> None:
        self._resources.close()


class ReplayHandler:
    """Answers each request from the archive, as Scrapy's own handler would from the server."""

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
        return StockDownload(self._crawler, request).from_archive(self._source.answer(request))

    async def close(self) -> None:
        pass
