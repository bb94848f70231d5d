"""Why the store knows nothing of a URL, as far as that can be worked out from what it does know."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any

from crawler.config import Config
from crawler.crawl.seeds.seed_file import read_seeds
from crawler.errors import BadInput
from crawler.parse import urls
from crawler.parse.http.robots import Rules
from crawler.parse.link import Kind
from crawler.parse.seeds.seeds import Seed
from crawler.parse.url import scope
from crawler.report.url.url_details import brief
from crawler.store.database import Database
from crawler.store.reporting import url_details
from crawler.store.rows import Row
from crawler.store.store import Store, read_meta
from crawler.text import counted

_MENTIONS = 5
_OTHER_PAGES = 50_000  # of other sites, whose links are searched


def explain(db: Database, config: Config, url: str) -> dict[str, Any]:
    store = Store(db)
    why = [*_in_seed_list(config, url), *_named(db, url), *dict.fromkeys(islice(_linked(db, store, url), _MENTIONS))]
    similar = [brief(row) for row in map(store.peek, _variants(url)) if row]
    return {
        "url": url,
        "known": False,
        "why": [*(why or [_unheard_of(db, url)]), *_barred(store, config, url)],
        "similar": similar,
        "sites": list(config.sites.matching(url)),
    }


def _in_seed_list(config: Config, url: str) -> Iterator[str]:
    with suppress(BadInput):  # the list need not be at hand
        for entry in read_seeds(config.seeds) if config.seeds.is_file() else ():
            if isinstance(entry, Seed) and entry.url == url:
                yield f"it is on line {entry.line} of {config.seeds}, which no run has read since it was added"
                return


def _named(db: Database, url: str) -> Iterator[str]:
    for source, _ in url_details.redirecting_to(db, url, _MENTIONS).first:
        yield f"{source} redirects to it, but that was not followed (REDIRECT_MAX_TIMES, REDIRECT_ENABLED)"
    for source, _ in url_details.naming_as_canonical(db, url, _MENTIONS).first:
        foreign = urls.site_of(source) != urls.site_of(url)
        cause = "targets on another site are not fetched" if foreign else "that was not followed (CANONICAL_DEDUP)"
        yield f"{source} names it as canonical, but {cause}"


def _linked(db: Database, store: Store, url: str) -> Iterator[str]:
    epoch = read_meta(db, "epoch", 0)
    for key, link in url_details.linking_to(db, url, _OTHER_PAGES):
        if page := store.by_key(key):
            yield f"{page.url} {_not_followed(page, link.kind, url, epoch)}"


def _not_followed(page: Row, kind: Kind, url: str, epoch: int) -> str:
    if page.reach.epoch < epoch:
        return "links to it, but that page is no longer in the crawl"
    if kind == Kind.REQUISITE:
        return "needs it to display, but requisites were not fetched (PAGE_REQUISITES)"
    if kind == Kind.FEED:
        return "names it as its feed, but only a seed's feed is read, and only with SITEMAPS"
    if kind == Kind.SITEMAP:
        return "names it as a sitemap, but sitemaps were not read (SITEMAPS)"
    if kind in (Kind.LINK, Kind.LISTED) and page.reach.depth <= 0 and not page.reach.sitemap:
        return "links to it, but that page is at the last depth (CRAWL_DEPTH)"
    if kind in (Kind.LINK, Kind.LISTED, Kind.FRAME) and not scope.contains(page.reach.scope, url):
        return f"leads to it, but it is outside the scope {page.reach.scope} (CRAWL_SCOPE)"
    return "leads to it, but that has not been followed yet"


def _unheard_of(db: Database, url: str) -> str:
    site = urls.site_of(url)
    known = url_details.urls_of_site(db, url)
    if not known:
        return f"no URL of {site} is in the crawl: add it to the seed list"
    if not url_details.any_links(db):
        return "it is not a seed, and no links were followed: add it to the seed list, or set CRAWL_DEPTH or SITEMAPS"
    return f"it is not a seed, and no page that was read links to it; the crawl has {counted(known, 'URL')} of {site}"


def _barred(store: Store, config: Config, url: str) -> Iterator[str]:
    origin, config = store.origin(urls.origin_of(url)), config.at(url)
    if origin.robots and not Rules(zlib.decompress(origin.robots), config.robots_name, 0).allows(url):
        yield "robots.txt forbids it"
    if origin.failures:
        yield f"{origin.name} gave no answer in its last {counted(origin.failures, 'run')}"
    for pattern in config.crawl_exclude:
        if pattern.search(url):
            yield f"it is excluded by {pattern.pattern} (CRAWL_EXCLUDE)"
    if config.withholds(url):
        yield "it is withheld (WITHHOLD)"


def _variants(url: str) -> list[str]:
    """What people take for the same URL."""
    host = urls.origin_of(url).partition("://")[2]
    path, mark, query = urls.target_of(url).partition("?")
    stem = path.removesuffix("index.html").rstrip("/")
    parts = product(
        ("https://", "http://"),
        (host, host.removeprefix("www."), f"www.{host}"),
        (path, path.lower(), stem or "/", f"{stem}/", f"{stem}/index.html"),
        (mark + query, ""),
    )
    return [each for each in dict.fromkeys(map("".join, parts)) if each != url]
