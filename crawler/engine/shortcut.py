"""A quicker way from the downloader to the pipeline, for a crawl with no component of a user's.

Scrapy's scraper starts several tasks for each response, and that shows in a fast crawl. If all that it would do is
carry a capture from our spider to our pipeline, the capture is handed over here instead.
"""

from scrapy import Request
from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response

from crawler import signals
from crawler.engine import meta
from crawler.pipelines import pipeline_of
from crawler.spiders.seeds import SeedsSpider

_TABLES = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")
_AFFECTED = (scrapy_signals.response_received, scrapy_signals.item_scraped, scrapy_signals.request_scheduled)


class Shortcut:
    def __init__(self, crawler: Crawler, spider: SeedsSpider) -> None:
        self._count = crawler.stats.inc_value
        self._spider = spider
        self._pipeline = pipeline_of(crawler)
        # The engine passes a request on to the scheduler, and ours ignores this one.
        self._nothing = Request("about:blank", meta={meta.NO_FETCH: True})

    @classmethod
    def if_unnoticed(cls, crawler: Crawler) -> "Shortcut | None":
        """None if anything could tell the difference, such as a feed, a page budget or a script that listens."""
        listeners = (each for signal in _AFFECTED for each in signals.listeners(crawler, signal))
        is_watched = any(not isinstance(getattr(each, "__self__", None), CoreStats) for each in listeners)
        if is_watched or any(map(crawler.settings.getdict, _TABLES)) or type(crawler.spider) is not SeedsSpider:
            return None
        return cls(crawler, crawler.spider)

    def take(self, outcome: Response | Request, request: Request) -> Response | Request:
        """Returns what the engine is to get. A page that takes long to read goes the usual way."""
        if isinstance(outcome, Request) or not (capture := self._spider.read_at_once(request)):
            return outcome
        self._pipeline.add(capture)
        self._count("response_received_count")
        self._count("item_scraped_count")
        return self._nothing
