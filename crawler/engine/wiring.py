"""Which of Scrapy's components `crawl seeds` replaces with its own. Any other spider here gets the stock ones."""

from typing import Any

from crawler.engine.configured import MODE

WIRING: dict[str, Any] = {
    MODE: "seeds",
    "SCHEDULER": "crawler.engine.scheduler.FrontierScheduler",
    "DOWNLOADER": "crawler.engine.downloader.DirectDownloader",
    "DOWNLOAD_HANDLERS_BASE": dict.fromkeys(("http", "https"), "crawler.engine.handlers.ArchivingHandler"),
    "DOWNLOADER_MIDDLEWARES_BASE": {  # the higher the number, the sooner it sees a response
        "crawler.middlewares.CanonicalLinkMiddleware": 990,
        "crawler.middlewares.RedirectDedupMiddleware": 980,
    },
    "SPIDER_MIDDLEWARES_BASE": {},
    "ITEM_PIPELINES_BASE": {"crawler.pipelines.WarcPipeline": 800},
    "EXTENSIONS_BASE": {
        "crawler.engine.extensions.Budget": 0,
        "crawler.engine.extensions.Progress": 0,
        "crawler.engine.extensions.CoreStatsOnceOpen": 0,
        "scrapy.extensions.logcount.LogCount": 0,
        "scrapy.extensions.memusage.MemoryUsage": 0,
        "scrapy.extensions.feedexport.FeedExporter": 0,
    },
    "ITEM_PROCESSOR": "crawler.engine.extensions.CountingPipelines",
    "STATS_CLASS": "crawler.engine.extensions.QuickStats",
    "LOG_FORMATTER": "crawler.engine.extensions.QuietLogFormatter",
    "CONCURRENT_ITEMS": 1,
    # A few large pages that wait to be read must not stop all requests.
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 64 * 1024**2,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}
