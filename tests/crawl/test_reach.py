"""Which links are followed, and what their targets inherit."""

import pytest
from support.crawl import config_of
from support.crawl_parts import seed

from crawler.crawl.scope import reach
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.url import scope
from crawler.store.rows import Row

CONFIG = config_of()


def follow(source, *links, config=CONFIG, seed_depth=lambda url: None):
    """The row at the end of the links, or None."""
    for kind, url, *hint in links:
        found = reach.step(source, Link(kind, url, None, *hint), config, seed_depth)
        if found is None:
            return None
        source = Row.new(url)
        reach.adopt(source, found)
    return source


def test_only_a_link_costs_a_hop():
    start = seed("http://a.test/", depth=1)
    free = [(Kind.REDIRECT, "http://a.test/r"), (Kind.FRAME, "http://a.test/f"), (Kind.CANONICAL, "http://a.test/c")]
    last = follow(start, *free, (Kind.LINK, "http://a.test/1"))
    assert last.reach.depth == 0
    assert follow(last, (Kind.LINK, "http://a.test/2")) is None
    assert follow(last, (Kind.REDIRECT, "http://b.test/")) is not None


@pytest.mark.parametrize(
    ("start", "redirects", "inside", "outside"),
    [
        ("/~ann", [], ["/~ann/cv"], ["/~anne", "/"]),
        ("/~ann/", [], ["/~ann", "/~ann/cv"], ["/~anne/"]),
        ("/index.html", [], ["/shop/"], []),
        ("/docs/intro", [], ["/docs/next"], ["/shop/"]),
        ("/docs/guide", ["/docs/guide/"], ["/docs/guide/one"], ["/docs/other"]),
        ("/project/", ["/"], ["/project/old"], ["/news/"]),
        ("/project/", ["/index.php?gone"], [], ["/news/"]),
        ("/old/", ["/moved", "/new/"], ["/old/a", "/new/a"], ["/shop/"]),
    ],
)
def test_a_prefix_is_what_the_user_meant(start, redirects, inside, outside):
    hops = [(Kind.REDIRECT, f"http://a.test{path}") for path in redirects]
    page = follow(seed(f"http://a.test{start}", scope="prefix"), *hops)
    assert [path for path in inside + outside if scope.contains(page.reach.scope, f"http://a.test{path}")] == inside


@pytest.mark.parametrize("kind", scope.SCOPES)
@pytest.mark.parametrize(
    "url", ["http://www.a.test/x/y?z", "http://b.a.test/x/", "http://a.test/x", "http://a.test/xy"]
)
def test_the_rules_that_hold_a_url_are_those_that_contain_it(kind, url):
    rule = scope.scope_of(kind, "https://a.test/x/")
    assert (rule in scope.rules_holding(url)) is scope.contains(rule, url)


def test_a_seed_brings_the_site_that_it_redirects_to_and_no_other():
    hops = [(Kind.REDIRECT, url) for url in ("http://www.a.test/", "http://www.a.test/start", "http://en.a.test/")]
    home = follow(seed("http://a.test/"), *hops)
    assert follow(home, (Kind.LINK, "http://en.a.test/about"))
    assert not follow(home, (Kind.REDIRECT, "http://b.test/"), (Kind.LINK, "http://b.test/about"))
    via_link = [(Kind.LINK, "http://a.test/shop"), (Kind.REDIRECT, "http://shop.a.test/")]
    assert not follow(home, *via_link, (Kind.LINK, "http://shop.a.test/cart"))


def test_a_link_enters_another_seeds_scope_no_deeper_than_that_seed():
    assert follow(seed("http://a.test/", 9), (Kind.LINK, "http://b.test/x"), seed_depth=lambda url: 2).reach.depth == 2


def test_a_folder_may_be_shallower_than_its_site():
    config = config_of(CRAWL_DEPTH=9, SITES={"a.test/calendar/": {"CRAWL_DEPTH": 0}})
    assert follow(seed("http://a.test/", 9), (Kind.LINK, "http://a.test/calendar/1"), config=config).reach.depth < 0


def test_a_requisite_stays_one_through_a_redirect():
    hops = (Kind.REQUISITE, "http://cdn.test/a", Hint.IMAGE), (Kind.REDIRECT, "http://cdn.test/b")
    assert follow(seed("http://a.test/"), *hops) is None
    picture = follow(seed("http://a.test/"), *hops, config=config_of(PAGE_REQUISITES=True))
    assert (reach.is_page(picture), picture.reach.hint) == (False, Hint.IMAGE)


def test_what_a_page_needs_is_no_machinery_though_it_was_first_found_as_a_link():
    start, url, config = seed("http://a.test/"), "http://a.test/media?id=1", config_of(PAGE_REQUISITES=True)
    row = follow(start, (Kind.LINK, url, Hint.NOFOLLOW))
    assert reach.extend(row, follow(start, (Kind.REQUISITE, url, Hint.IMAGE), config=config).reach)
    assert row.reach.kind == Kind.REQUISITE


def test_a_page_that_is_also_framed_is_a_page():
    start, url, config = seed("http://a.test/"), "http://a.test/map", config_of(PAGE_REQUISITES=True)
    ways = [follow(start, way, config=config) for way in ((Kind.REQUISITE, url, Hint.FRAME), (Kind.LINK, url))]
    reach.extend(ways[0], ways[1].reach)
    assert reach.is_page(ways[0])


def test_a_shorter_way_becomes_the_one_that_a_url_was_found_by():
    start, deep = seed("http://a.test/"), (Kind.LINK, "http://a.test/deep")
    row = follow(start, (Kind.LINK, "http://a.test/list"), deep)
    assert reach.extend(row, follow(start, deep).reach)
    assert (row.reach.depth, row.reach.via) == (2, start.key)


def test_what_sites_turns_on_goes_past_the_edge_of_its_entry():
    config = config_of(CRAWL_DEPTH=1, SITES={"a.test/docs/": {"CRAWL_DEPTH": 5, "PAGE_REQUISITES": True}})
    docs = follow(seed("http://a.test/", 1), (Kind.LINK, "http://a.test/docs/"), config=config)
    font = [(Kind.REQUISITE, "http://cdn.test/a.css", Hint.STYLE), (Kind.REQUISITE, "http://cdn.test/f", Hint.OTHER)]
    assert (docs.reach.depth, follow(docs, (Kind.LINK, "http://a.test/shop"), config=config).reach.depth) == (4, -1)
    assert follow(docs, *font, config=config)


def test_a_page_stays_one_though_a_lost_picture_or_sitemap_redirects_to_it():
    start, url, config = seed("http://a.test/"), "http://a.test/about", config_of(PAGE_REQUISITES=True, SITEMAPS=True)
    page = follow(start, (Kind.REQUISITE, "http://a.test/old.png", Hint.IMAGE), (Kind.REDIRECT, url), config=config)
    reach.extend(page, follow(start, (Kind.LINK, url)).reach)
    lost = (Kind.SITEMAP, "http://a.test/sitemap.xml"), (Kind.REDIRECT, start.url)
    reach.extend(start, follow(start, *lost, config=config).reach)
    assert [reach.is_page(page), reach.is_page(start)] == [True, True]


@pytest.mark.parametrize("out", [Kind.REDIRECT, Kind.CANONICAL, Kind.FRAME, Kind.LINK])
@pytest.mark.parametrize("back", [Kind.REDIRECT, Kind.CANONICAL, Kind.FRAME, Kind.LINK])
def test_no_cycle_through_a_deep_folder_regains_hops(out, back):
    config = config_of(CRAWL_DEPTH=1, SITES={"a.test/news/": {"CRAWL_DEPTH": 4}})
    cycle = [(Kind.LINK, "/news/go"), (out, "/story"), (back, "/news/page")]
    hops = [(kind, f"http://a.test{path}{n}") for n in range(5) for kind, path in cycle]
    assert follow(seed("http://a.test/news/", 4), *hops[:2], config=config)
    assert follow(seed("http://a.test/news/", 4), *hops, config=config) is None


def test_a_redirect_neither_costs_nor_gains_hops():
    config = config_of(CRAWL_DEPTH=1, SITES={"a.test/docs/": {"CRAWL_DEPTH": 4}})
    into = (Kind.LINK, "http://a.test/docs"), (Kind.REDIRECT, "http://a.test/docs/")
    docs = follow(seed("http://a.test/", 1), *into, config=config)
    bounce = [(Kind.REDIRECT, "http://a.test/consent"), (Kind.REDIRECT, "http://a.test/docs/b")]
    page = follow(docs, (Kind.LINK, "http://a.test/docs/a"), *bounce, config=config)
    moved = follow(seed("http://a.test/docs/", 4), (Kind.REDIRECT, "http://a.test/manual/"), config=config)
    assert [row.reach.depth for row in (docs, page, moved)] == [3, 2, 4]


@pytest.mark.parametrize("depth", [0, 1])
def test_the_next_page_costs_no_hop_where_that_is_asked_for(depth):
    config, start = config_of(SITES={"a.test": {"FOLLOW_PAGINATION": True}}), seed("http://a.test/", depth)
    pages = [(Kind.LINK, f"http://a.test/?page={n}", Hint.NEXT) for n in range(2, 30)]
    assert follow(start, *pages, config=config).reach.depth == depth
    assert follow(start, *pages[:2]) is None
    assert follow(start, (Kind.LINK, "http://b.test/?page=2", Hint.NEXT), config=config) is None
