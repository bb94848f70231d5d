"""The rules of reach: which of a URL's links are followed, and what each target inherits. They touch no store.

A URL's `depth` is the link hops that may still be made from it: the CRAWL_DEPTH of its place, less the hops from the
seed. Every step converts it from one place to the other, whether it costs a hop or not, and it falls below 0 where a
redirect leaves a deep folder. So the hops that were made are never forgotten, and no cycle regains any.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter

from crawler.config import Config
from crawler.crawl.roles import is_page as is_page
from crawler.crawl.roles import is_requisite as is_requisite
from crawler.parse import urls
from crawler.parse.http import robots
from crawler.parse.http.charset import HTML_TYPES
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.links.references import may_refer
from crawler.parse.url import scope
from crawler.parse.url.machinery import machinery
from crawler.store.rows import FELL_BACK, Reach, Row, Status

MAX_URL_LENGTH = 32768  # a longer one is not even stored
MAX_CANONICAL_HOPS = 3
MAX_NESTING = 10  # of requisites, frames and sitemap indexes
REDIRECTS = (Kind.REDIRECT, Kind.REFRESH)
_EXTENT = attrgetter("kind", "hint", "depth", "scope", "redirects", "detours", "sitemap", "for_seed")

# The depth of the deepest seed whose scope holds a URL, or None if none does.
SeedDepth = Callable[[str], int | None]


def stands_for_seed(row: Row) -> bool:
    """Whether it is a seed, or a seed redirects to it within its site."""
    return row.is_seed or bool(row.reach.for_seed)


def may_be_list(row: Row) -> bool:
    """Whether it is read as a sitemap, feed or list of URLs if it looks like one, whatever its type."""
    return bool(row.reach.sitemap) or row.reach.kind == Kind.ROBOTS or stands_for_seed(row)


def wants_links(row: Row, config: Config) -> bool:
    """Whether anything would be done with its links."""
    if row.reach.kind == Kind.ROBOTS:  # a page of its origin may yet bring it into the crawl, as the list of sitemaps
        return config.parses_pages
    shown = config.page_requisites or config.render != "off" or is_requisite(row)
    return not row.method and (row.reach.scope is not None or shown)


def lacks_links(row: Row, config: Config) -> bool:
    """Tells whether its links are wanted, and it was archived while nothing asked for them."""
    refers = row.reach.sitemap or may_refer(row.last.content_type, row.url)
    return bool(row.page.original and not row.page.parsed and refers and wants_links(row, config))


def has_outdated_links(row: Row, config: Config) -> bool:
    """An earlier release read it, and missed links that are wanted now. Format 2 missed only which are next pages."""
    return wants_links(row, config) and (row.page.parsed == 2 or (row.page.parsed == 3 and config.follow_pagination))


def implied_links(row: Row, config: Config, names_sitemap: bool) -> Iterator[Link]:
    """Where a URL leads by its row alone."""
    origin, target = urls.origin_of(row.url), row.last.redirect_to
    if target and config.redirect_enabled:
        yield Link(Kind.REDIRECT, target)
    if row.claim.canonical_other:
        yield Link(Kind.CANONICAL, row.claim.canonical_other)
    if row.reach.bare == FELL_BACK and (plain := urls.normalize("http" + row.url.removeprefix("https"))):
        yield Link(Kind.FALLBACK, plain)
    found_as_page = stands_for_seed(row) or (row.reach.kind in (Kind.LINK, Kind.LISTED) and row.last.fetched_at)
    if config.sitemaps and found_as_page and scope.contains(scope.whole_hosts(row.reach.scope), row.url):
        yield Link(Kind.SITEMAP, origin + robots.PATH)
    names_none = row.reach.sitemap and row.last.http_status and not names_sitemap and row.url == origin + robots.PATH
    if names_none and not (target and target.endswith(robots.PATH)):
        yield Link(Kind.SITEMAP, f"{origin}/sitemap.xml")


def inherit(source: Row, link: Link, settings: Config) -> Reach:
    """Returns what the link's target inherits if the step costs nothing."""
    own = source.reach
    reach = Reach(own.epoch, link.kind.value, source.key, own.root or source.key, own.depth, own.scope)
    reach.base_interval, reach.detours, reach.hint = own.base_interval, own.detours, link.hint.value
    reach.depth = _depth_at(link.url, own.depth, source, settings)
    return reach


def _depth_at(url: str, depth: int, source: Row, settings: Config) -> int:
    """Convert hops that are left at the source to those left at the URL, where SITES may allow more or fewer."""
    there, here = settings.at(url).crawl_depth, settings.at(source.url).crawl_depth
    return depth if there == here else min(depth + there - here, there)


def step(source: Row, link: Link, settings: Config, seed_depth: SeedDepth) -> Reach | None:
    """Returns what the link's target inherits, or None if the link is not followed."""
    if link.url == source.url or len(link.url) > MAX_URL_LENGTH:
        return None
    config, own, reach = settings.at(source.url), source.reach, inherit(source, link, settings)
    if link.kind in (Kind.LINK, Kind.LISTED):
        listed = link.kind == Kind.LISTED and bool(own.sitemap or (config.sitemaps and stands_for_seed(source)))
        turns_page = link.hint == Hint.NEXT and config.follow_pagination
        if own.depth > 0 and not turns_page:
            reach.depth = _depth_at(link.url, own.depth - 1, source, settings)
        reach.detours = 0
        followed = (own.depth > 0 or listed or turns_page) and _enters(reach, link.url, seed_depth)
        if own.kind == Kind.FEED and config.skip_machinery and machinery(link.url):  # a wiki's feed lists diffs
            followed = False
    elif link.kind == Kind.FEED:
        reach.sitemap = 1
        followed = config.sitemaps and config.recrawl_rule != "steps" and stands_for_seed(source)
    elif link.kind in REDIRECTS:
        followed = _redirects(reach, source, link.url, config)
    elif link.kind == Kind.CANONICAL:
        reach.detours += 1
        followed = (
            reach.detours <= MAX_CANONICAL_HOPS and config.canonical_dedup != "off" and _same_site(source, link.url)
        )
    elif link.kind in (Kind.REQUISITE, Kind.SITEMAP, Kind.FRAME):
        reach.detours, reach.sitemap = reach.detours + 1, int(link.kind == Kind.SITEMAP)
        # What a sitemap or a requisite leads to follows it, wherever it is and whatever SITES says of that place.
        listed = bool(own.sitemap) or config.sitemaps
        shown = config.page_requisites or bool(source.page.rendered or source.page.unfinished) or is_requisite(source)
        in_scope = link.kind == Kind.FRAME and scope.contains(own.scope, link.url)
        followed = reach.detours <= MAX_NESTING and (listed if reach.sitemap else shown or in_scope)
    else:
        followed = link.kind != Kind.REQUESTED  # only the page's own script can ask for that
    return reach if followed else None


def _enters(reach: Reach, url: str, seed_depth: SeedDepth) -> bool:
    """A link may enter any seed's scope, and goes no deeper there than that seed does."""
    if scope.contains(reach.scope, url):
        return True
    depth = seed_depth(url)
    reach.depth = min(reach.depth, depth or 0)
    return depth is not None


def _redirects(reach: Reach, source: Row, url: str, config: Config) -> bool:
    reach.redirects, reach.sitemap = source.reach.redirects + 1, source.reach.sitemap
    if is_requisite(source):
        reach.hint = source.reach.hint or Hint.OTHER.value
    if stands_for_seed(source) and _same_site(source, url):
        reach.for_seed, reach.scope = 1, reach.scope and scope.moved(reach.scope, source.url, url)
        reach.depth = max(reach.depth, source.reach.depth)  # a seed that has moved keeps its depth
    return reach.redirects <= config.redirect_max_times


def _same_site(row: Row, url: str) -> bool:
    return urls.site_of(url) == urls.site_of(row.url)


def adopt(row: Row, reach: Reach) -> None:
    """Bring a URL into the crawl."""
    if reach.sitemap and not may_be_list(row):
        row.page.parsed = 0
    reach.lastmod = row.reach.lastmod
    row.reach = reach


def extend(row: Row, found: Reach) -> bool:
    """Take what is better in another way to a URL of the crawl. Returns whether anything was."""
    own = row.reach
    before = _EXTENT(own)
    if found.kind in REDIRECTS and (stands_for_seed(row) or row.last.content_type in HTML_TYPES):
        found.sitemap = 0  # many sites redirect a sitemap that they lack to their home page
    if found.sitemap or found.for_seed:  # one robots.txt, or one home page, may serve several seeds
        if found.sitemap and not may_be_list(row):
            row.page.parsed = 0
        own.sitemap, own.for_seed = own.sitemap | found.sitemap, own.for_seed | found.for_seed
        own.scope = scope.union(own.scope, found.scope)
    elif found.scope and (own.scope is None or (found.depth > own.depth and not stands_for_seed(row))):
        own.scope = found.scope
    if found.depth > own.depth and not stands_for_seed(row):  # it is the shorter way, and the one to keep it by
        own.via, own.root = found.via, found.root
    own.depth = max(own.depth, found.depth)
    own.redirects, own.detours = min(own.redirects, found.redirects), min(own.detours, found.detours)
    _take_better_way(row, found)
    return bool(before != _EXTENT(own))


def _take_better_way(row: Row, found: Reach) -> None:
    """How a URL was found decides whether it counts as a page, and whether it may be skipped as machinery."""
    own = row.reach
    if is_requisite(row) and (found.kind in (Kind.LINK, Kind.LISTED) or found.for_seed):
        may_be_page = (
            own.kind in REDIRECTS or own.hint in (Hint.FRAME, Hint.OTHER) or row.last.content_type in HTML_TYPES
        )
        better = may_be_page and found.hint in (Hint.NONE, Hint.NEXT) and not machinery(row.url)
    elif own.kind == found.kind == Kind.REQUISITE:
        better = not own.hint  # format 1 stored no hints
    elif own.kind != Kind.LINK or own.hint == Hint.LOGOUT:
        better = False
    elif found.kind == Kind.LINK:
        better = found.hint in (Hint.NEXT, Hint.LOGOUT) or (found.hint == Hint.NONE and own.hint != Hint.NEXT)
    else:
        better = row.status in (Status.BLOCKED, Status.UNFETCHED) and bool(own.hint or machinery(row.url))
    if better:
        own.kind, own.hint = found.kind, found.hint
