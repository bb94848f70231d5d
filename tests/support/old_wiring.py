"""The end of settings.py in each earlier release, where it named the crawler's inner parts."""

_START = """
from crawler import SOFTWARE as _SOFTWARE
from crawler.overrides import overrides as _overrides

USER_AGENT = _SOFTWARE
DOWNLOADER_MIDDLEWARES: dict[str, int | None] = {}
ITEM_PIPELINES: dict[str, int | None] = {}
EXTENSIONS: dict[str, int | None] = {}
BOT_NAME = "warc-crawler"
SPIDER_MODULES = ["crawler.spiders"]
COMMANDS_MODULE = "crawler.commands"
SCHEDULER = "crawler.scheduler.FrontierScheduler"
DOWNLOADER = "crawler.downloader.DirectDownloader"
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
ITEM_PIPELINES_BASE = {"crawler.pipelines.WarcPipeline": 800}
LOG_FORMATTER = "crawler.extensions.QuietLogFormatter"
LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"
CONCURRENT_ITEMS = 1
WARN_ON_GENERATOR_RETURN_VALUE = False
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
"""
_OWN = {
    "first": """
ADDONS = {"crawler.extensions.StockForOtherSpiders": 0}
DOWNLOAD_HANDLERS_BASE = dict.fromkeys(("http", "https"), "crawler.downloader.ArchivingHandler")
DOWNLOADER_MIDDLEWARES_BASE = {
    "crawler.middlewares.CanonicalLinkMiddleware": 585,
    "crawler.middlewares.RedirectDedupMiddleware": 650,
    "crawler.middlewares.CookiesMiddleware": 700,
    "scrapy.downloadermiddlewares.httpproxy.HttpProxyMiddleware": 750,
}
EXTENSIONS_BASE = {"crawler.extensions.Budget": 0, "crawler.extensions.Progress": 0}
""",
    "second": """
ADDONS = {"crawler.addons.StockForOtherSpiders": 0}
DOWNLOAD_HANDLERS_BASE = dict.fromkeys(("http", "https"), "crawler.handlers.ArchivingHandler")
DOWNLOADER_MIDDLEWARES_BASE = {
    "crawler.middlewares.CanonicalLinkMiddleware": 990,
    "crawler.middlewares.RedirectDedupMiddleware": 980,
}
EXTENSIONS_BASE = {
    "crawler.extensions.StartChecks": 0,
    "crawler.handlers.Connections": 0,
    "crawler.extensions.Budget": 0,
    "crawler.extensions.Progress": 0,
    "crawler.extensions.Rendering": 0,
    "crawler.extensions.CoreStatsOnceOpen": 0,
    "scrapy.extensions.logcount.LogCount": 0,
    "scrapy.extensions.memusage.MemoryUsage": 0,
    "scrapy.extensions.feedexport.FeedExporter": 0,
}
STATS_CLASS = "crawler.extensions.QuickStats"
SCRAPER_SLOT_MAX_ACTIVE_SIZE = 64 * 1024**2
""",
}
RELEASES = list(_OWN)


def copy_of(release, edits):
    """Returns the text of a user's edited copy of that release's file."""
    return f"{_START}{_OWN[release]}{edits}\nglobals().update(_overrides())\n"
