"""The Scrapy add-on, for spiders other than `seeds`."""

import logging
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response
from scrapy.settings import BaseSettings

from crawler import middlewares
from crawler.engine import meta
from crawler.engine.assembly import session_of
from crawler.engine.configured import MODE, config_of
from crawler.engine.guest.replay import ReplayHandler, ReplaySource
from crawler.engine.handlers import ArchivingHandler
from crawler.engine.session import Session
from crawler.errors import BadInput
from crawler.pipelines import WarcPipeline
from crawler.spiders.seeds import SeedsSpider

logger = logging.getLogger(__name__)

_ABOVE_ALL = 100  # a setting's priority
_DOUBTFUL = {
    "HTTPCACHE_ENABLED": "keeps what the cache answers out of the archive; WARC_REPLAY does the cache's job",
    "DOWNLOADER_CLIENTCONTEXTFACTORY": "has no effect",
}


class WarcArchive:
    """Archives every exchange of a project's own spiders or, with WARC_REPLAY, answers them from that archive."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if issubclass(crawler.spidercls, SeedsSpider):
            raise NotConfigured
        return cls(crawler)

    def update_settings(self, settings: BaseSettings) -> None:
        settings.set(MODE, "guest", "addon")
        settings.set("DOWNLOAD_IDLE_TIMEOUT", 10**9, "addon")  # Scrapy's one limit is the request's own timeout
        if "%(name)s" in str(folder := settings["CRAWL_DIR"]):
            spider = self._crawler.spider or self._crawler.spidercls
            settings.set("CRAWL_DIR", str(folder).replace("%(name)s", spider.name), _ABOVE_ALL)
        config = config_of(self._crawler)
        _add(settings, "DOWNLOADER_MIDDLEWARES", middlewares.CanonicalLinkMiddleware, 990)
        # A replay must make the same requests, by which it finds their answers.
        settings.set("USER_AGENT", config.full_user_agent if config.contact else settings["USER_AGENT"], _ABOVE_ALL)
        headers = settings.getdict("DEFAULT_REQUEST_HEADERS")
        if settings.getbool("COMPRESSION_ENABLED") and "accept-encoding" not in map(str.lower, map(str, headers)):
            # pywb replays br and zstd as garbage.
            settings.set("DEFAULT_REQUEST_HEADERS", headers | {"Accept-Encoding": "gzip, deflate"}, _ABOVE_ALL)
        if config.warc_replay:
            settings["DOWNLOAD_HANDLERS"].update(dict.fromkeys(("http", "https"), ReplayHandler), _ABOVE_ALL)
            settings.update({"DOWNLOAD_DELAY": 0, "DOWNLOAD_SLOTS": {}, "AUTOTHROTTLE_ENABLED": False}, _ABOVE_ALL)
            _add(settings, "EXTENSIONS", ReplaySource, 0)
            return
        if not (settings.getbool("TWISTED_REACTOR_ENABLED") and "Asyncio" in str(settings["TWISTED_REACTOR"])):
            raise BadInput("the WARC add-on needs Scrapy's default TWISTED_REACTOR, which is the asyncio one")
        for name, effect in _DOUBTFUL.items():
            if settings[name] and settings.getpriority(name) and str(settings[name]).lower() not in ("false", "0"):
                logger.warning("with the WARC add-on, %s %s", name, effect)
        settings["DOWNLOAD_HANDLERS_BASE"].update(dict.fromkeys(("http", "https"), ArchivingHandler), _ABOVE_ALL)
        _add(settings, "DOWNLOADER_MIDDLEWARES", middlewares.RedirectDedupMiddleware, 980)
        _add(settings, "DOWNLOADER_MIDDLEWARES", ArchiveMiddleware, 970)
        _add(settings, "ITEM_PIPELINES", WarcPipeline, 1000)


class ArchiveMiddleware:
    """Archives each capture once its canonical is known, before Scrapy's own middlewares act on the response.

    No item could carry redirects, retries and robots.txt, which the spider never sees.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(session_of(crawler))

    async def process_response(self, request: Request, response: Response) -> Response:
        self._archive(request)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> None:
        self._archive(request)

    def _archive(self, request: Request) -> None:
        if capture := request.meta.pop(meta.CAPTURE, None):  # or the requests that copy this one would carry it on
            self._session.archive(capture)


def _add(settings: BaseSettings, table: str, component: type, priority: int) -> None:
    settings.set_in_component_priority_dict(table, component, priority)
