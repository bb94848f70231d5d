"""Scrapy's download handler, as a front for our HTTP client."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawler.engine import meta
from crawler.engine.assembly import session_of
from crawler.engine.session import Session


class ArchivingHandler:
    """Keeps the bytes as sent and received, in `request.meta["capture"]`. The stock handler keeps neither."""

    lazy = True
    keeps_bytes = True

    def __init__(self, session: Session) -> None:
        self._session = session

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(session_of(crawler))

    async def download_request(self, request: Request) -> Response:
        request.meta.pop(meta.CAPTURE, None)
        return await self._session.download(request)

    async def close(self) -> None:
        self._session.abandon_downloads()
