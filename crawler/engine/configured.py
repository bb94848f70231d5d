"""A Scrapy crawler's settings as a `Config`, checked once for all its components."""

from dataclasses import replace
from weakref import WeakKeyDictionary

from scrapy.crawler import Crawler
from scrapy.settings import Settings

from crawler.config import Config

MODE = "WARC_CRAWLER_MODE"  # "seeds" as that spider sets it, "guest" as the add-on does, and otherwise unset
# All that another project's settings decide, with the add-on. Any other name of ours may mean something else there.
_FOR_GUESTS = (
    "CRAWL_DIR", "CONTACT", "WITHHOLD", "CANONICAL_SCAN_BYTES", "REDIRECT_DEDUP_SIZE", "REVISIT_MAX_AGE", "WARC_DEDUP",
    "WARC_KEEP_CHUNKING", "WARC_REVISIT_ANY_URL", "WARC_REPLAY", "WARC_PREFIX", "WARC_MAX_SIZE", "WARC_MAX_AGE",
    "MIN_FREE_SPACE", "STATE_URL", "STATE_OUTAGE_WAIT", "STATE_HISTORY_RUNS", "WARC_STORE", "WARC_STORE_WAIT",
    "AWS_ENDPOINT_URL", "AWS_REGION_NAME", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
    "AWS_VERIFY", "USER_AGENT", "ROBOTSTXT_OBEY", "DOWNLOAD_DELAY", "CONCURRENT_REQUESTS", "DOWNLOAD_MAXSIZE",
    "DOWNLOAD_TIMEOUT", "DOWNLOAD_IDLE_TIMEOUT", "DOWNLOAD_MAX_HEAD_SIZE", "DOWNLOAD_VERIFY_CERTIFICATES",
    "DOWNLOAD_TLS_MIN_VERSION", "DOWNLOAD_TLS_MAX_VERSION", "DOWNLOADER_CLIENT_TLS_CIPHERS",
)  # fmt: skip
_configs: WeakKeyDictionary[Crawler, Config] = WeakKeyDictionary()


def config_of(crawler: Crawler) -> Config:
    """Returns the crawler's settings, checked and typed. Raises BadInput."""
    if crawler not in _configs:
        settings = crawler.settings
        _configs[crawler] = _guest_config(settings) if is_guest(crawler) else Config.from_settings(settings)
    return _configs[crawler]


def is_guest(crawler: Crawler) -> bool:
    """Tells whether the spider is another project's, which the add-on archives."""
    return bool(crawler.settings[MODE] == "guest")


def _guest_config(theirs: Settings) -> Config:
    settings = Settings()
    settings.setmodule("crawler.settings")
    settings.update({name: theirs[name] for name in _FOR_GUESTS if name in theirs}, "cmdline")
    return replace(Config.from_settings(settings), in_effect=_FOR_GUESTS)
