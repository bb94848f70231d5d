"""Scrapy settings that have no effect here. One that is set is refused, with the name of what to use."""

import difflib
from collections.abc import Iterator
from dataclasses import fields

from scrapy.settings import BaseSettings, default_settings

from crawler.config import Config
from crawler.errors import BadInput

_STORE = "the state store in CRAWL_DIR does that job"
_SLOTS = "use DOWNLOAD_DELAY, AUTOTHROTTLE_ENABLED and AUTOTHROTTLE_MAX_DELAY"
_CREDENTIALS = "write the credentials in the seed, as https://user:password@host/"
REPLACED = {
    "JOBDIR": "use CRAWL_DIR; an interrupted run always resumes",
    "DEPTH_LIMIT": "use CRAWL_DEPTH",
    "DEPTH_PRIORITY": "use CRAWL_DEPTH; each host is crawled breadth first",
    "DUPEFILTER_CLASS": _STORE,
    "SCHEDULER_PRIORITY_QUEUE": _STORE,
    "SCHEDULER_DISK_QUEUE": _STORE,
    "SCHEDULER_MEMORY_QUEUE": _STORE,
    "HTTPCACHE_ENABLED": "use RECRAWL_INTERVAL; requests are conditional",
    "CONCURRENT_REQUESTS_PER_IP": "use CONCURRENT_REQUESTS_PER_ADDRESS",
    "DOWNLOAD_SLOTS": _SLOTS,
    "DOWNLOAD_DELAY_JITTER": _SLOTS,
    "RANDOMIZE_DOWNLOAD_DELAY": _SLOTS,
    "AUTOTHROTTLE_START_DELAY": _SLOTS,
    "AUTOTHROTTLE_TARGET_CONCURRENCY": _SLOTS,
    "RETRY_HTTP_CODES": "use RETRY_TIMES",
    "RETRY_EXCEPTIONS": "use RETRY_TIMES",
    "DNS_TIMEOUT": "use DOWNLOAD_IDLE_TIMEOUT",
    "DOWNLOAD_BIND_ADDRESS": "use the proxy variables, or a route",
    "ROBOTSTXT_PARSER": "use ROBOTSTXT_OBEY and ROBOTSTXT_USER_AGENT",
    "METAREFRESH_MAXDELAY": "use CRAWL_DEPTH; a meta refresh is followed whenever pages are parsed",
    "HTTPAUTH_USER": _CREDENTIALS,
    "HTTPAUTH_PASS": _CREDENTIALS,
    "FEED_URI": "use FEEDS",
}
_SWITCHED_OFF = ("", "0", "0.0", "false", "none", "{}")


def refuse_replaced(config: Config, settings: BaseSettings) -> None:
    """Raises BadInput for a setting that has no effect here, or that contradicts another."""
    if config.warc_replay:
        raise BadInput("WARC_REPLAY is for your own spiders, with the add-on: `crawl seeds` always fetches")
    if config.workers > 1 and any("%(worker)" not in str(uri) for uri in settings.getdict("FEEDS")):
        raise BadInput("with WORKERS each process writes a feed of its own: put %(worker)s in the feed's name")
    if config.workers > 1 and (config.closespider_timeout_no_item or config.closespider_pagecount_no_item):
        raise BadInput(
            "CLOSESPIDER_*_NO_ITEM would end a worker that only waits for the others: use CLOSESPIDER_TIMEOUT"
        )
    if config.cookies_file and not config.cookies_enabled:
        raise BadInput("COOKIES_FILE needs COOKIES_ENABLED")
    for name, advice in REPLACED.items():
        value = settings[name]
        asked_for = bool(value) and str(value).lower() not in _SWITCHED_OFF
        if asked_for and settings.getpriority(name):
            raise BadInput(f"{name} does not apply to this crawler: {advice}")


def likely_typos(settings: BaseSettings) -> Iterator[tuple[str, str]]:
    """An unknown name may belong to the user's own middleware, so only one that is nearly ours is remarked on."""
    known = {*vars(default_settings), *(each.name.upper() for each in fields(Config))}
    for name in map(str, settings):
        if name not in known and (close := difflib.get_close_matches(name, known, 1, 0.87)):
            yield name, close[0]


def doubts(config: Config, settings: BaseSettings) -> Iterator[str]:
    """Yields a warning for what is allowed, and is probably not what was meant."""
    for name, meant in likely_typos(settings):
        yield f"there is no setting {name}: did you mean {meant}?"
    if config.default_request_headers.get("Cookie"):
        yield "a Cookie in DEFAULT_REQUEST_HEADERS goes to every host, and is archived in clear: use COOKIES_FILE"
    if any(values.get("default_request_headers", {}).get("Cookie") for values in config.sites.entries.values()):
        yield "a Cookie in a site's DEFAULT_REQUEST_HEADERS is archived in clear: use COOKIES_FILE"
    if settings["DOWNLOADER_CLIENT_TLS_METHOD"] != default_settings.DOWNLOADER_CLIENT_TLS_METHOD:
        yield "DOWNLOADER_CLIENT_TLS_METHOD has no effect: use DOWNLOAD_TLS_MIN_VERSION and DOWNLOAD_TLS_MAX_VERSION"
