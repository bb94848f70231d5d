"""The end of a capture's way through Scrapy: the pipeline opens the archive, hands it each capture, and closes it."""

from typing import Self

from scrapy.crawler import Crawler

from crawler.engine.assembly import session_of
from crawler.items import Capture


class WarcPipeline:
    """Writes each URL's best capture to a WARC file, and its outcome and canonical to the store.

    A capture is archived once, and as it was fetched, whatever copy of it the pipelines before this one pass on.
    `Run.archive` decides whether it is written now, or held because a retry or a redirect may bring a better one.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._session = session_of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        self._session.open()

    async def process_item(self, item: object) -> object:
        if isinstance(item, Capture):
            self._session.archive(item)
        return item

    async def close_spider(self) -> None:
        await self._session.close()
