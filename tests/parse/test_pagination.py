"""Which link is the next page of a list."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.parse import urls
from crawler.parse.html.page import parse_text
from crawler.parse.link import Hint
from crawler.parse.links.links import PageLinks

SITE = "http://a.test"
LIST = "".join(f'<li><a href="/thing/{name}">{name}</a>' for name in ("oak", "ash", "elm", "yew"))
MENU = f"<nav>{LIST}</nav>"


def a(target, text="x", attributes=""):
    return f'<a href="{target}" {attributes}>{text}</a> '


def next_of(path, markup):
    links = PageLinks(parse_text(markup, urls.normalize(SITE + path), "utf-8")).links
    return [link.url.removeprefix(SITE) for link in links if link.hint == Hint.NEXT]


@pytest.mark.parametrize(
    ("path", "markup", "wanted"),
    [
        ("/news", '<link rel="next" href="/older-news">', "/older-news"),
        ("/news", a("/a") + a("/news?after=x9", "x", 'rel="nofollow NEXT"'), "/news?after=x9"),
        ("/news", f'<ul class="pager"><li class="next">{a("/archive/b")}</ul>', "/archive/b"),
        ("/log?h=1f", a("/log?h=9c", "x", 'class="btn-next"'), "/log?h=9c"),
        ("/log?h=1f", LIST + a("/log?h=02", "« Nuevos") + a("/log?h=9c", "Antiguos »"), "/log?h=9c"),
        ("/blog/", a("/blog/page/2/") + a("/blog/page/9/"), "/blog/page/2/"),
        ("/blog/page/2/", a("/blog/") + a("/blog/page/3/") + a("/blog/page/4/"), "/blog/page/3/"),
        ("/", a("/page2.html") + a("/item/2"), "/page2.html"),
        ("/goods", a("/goods?hue=red&page=2") + a("/goods?page=2"), "/goods?page=2"),
        ("/issue", a("/issue?@sort=-id&@pagesize=50&@startwith=50"), "/issue?@sort=-id&@pagesize=50&@startwith=50"),
        ("/f?id=3&start=25", a("/f?id=4&start=25") + a("/f?id=3&start=75") + a("/f?id=3&start=50"), "/f?id=3&start=50"),
        ("/f?o=20", a("/f?o=0", 1) + a("/f?o=40", 3) + a("/f?o=60", 4), "/f?o=40"),
        ("/f", a("/f?o=20", "[2]") + a("/f?o=40", "[3]"), "/f?o=20"),
        ("/liste", LIST + a("/liste?blatt=2", "Weiter"), "/liste?blatt=2"),
        ("/一覧/2", LIST + a("/一覧/1", "前へ") + a("/一覧/3", "次へ"), "/%E4%B8%80%E8%A6%A7/3"),
        ("/news/index.html", LIST + a("/news/index_2.html", "下一页"), "/news/index_2.html"),
        ("/2026/?p=2", LIST + a("/2026/?p=3", "Далее"), "/2026/?p=3"),
        ("/2026/", LIST + a("/2026/2/", "Далее"), None),
        ("/item/5", MENU + a("/item/6", "Next product »") + a("/item/7") + a("/item/9"), None),
        ("/view?doc=5", MENU + a("/view?doc=6", "Permit 6"), None),
        ("/items/", "".join(a(f"/items/{n}", n) for n in range(1, 9)), None),
        ("/goods", LIST + a("/goods?by=1", "Name") + a("/goods?by=2", "Price"), None),
        ("/commit?diff=1", LIST + a("/commit?diff=2", "Side by side"), None),
        ("/pub/", LIST + a("/pub/GPL-2.txt"), None),
        ("/post", f'<div class="carousel">{a("/other", "x", "class=next")}</div>', None),
        ("/diary?from=2026-06-01", LIST + a("/diary?from=2026-07-01", "»", 'class="next"'), None),
        ("/diary?y=2026", LIST + a("/diary?y=2027", "2027"), None),
        ("/diary?start=20260601", LIST + a("/diary?start=20260701"), None),
        ("/blog/page/3/", a("/blog/page/2/") + a("/blog/page/9/"), None),
    ],
)
def test_the_next_page_is_known_by_rel_markup_or_number(path, markup, wanted):
    assert next_of(path, markup) == ([wanted] if wanted else [])


def test_a_list_may_count_its_pages_from_0():
    assert next_of("/news", "".join(a(f"/news?page={n}") for n in range(4)))[:2] == ["/news?page=0", "/news?page=1"]


TARGETS = st.lists(st.sampled_from([*"/?&=;.-0129a²", "page", "start", "9" * 5000]), max_size=7).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(TARGETS, st.lists(st.tuples(TARGETS, st.sampled_from(["2", "²", "»", ""])), max_size=4))
def test_any_urls_are_read_and_a_page_is_never_its_own_next(path, links):
    found = next_of(f"/{path}", LIST + "".join(a(f"/{path}{target}", text) + a(f"/{target}") for target, text in links))
    assert urls.normalize(f"{SITE}/{path}").removeprefix(SITE) not in found
