"""Which URLs are of one family, and what of a page is only an echo of its URL."""

import random

import pytest

from crawler.parse.traits import inline_data, steady, traits_of
from crawler.parse.url.families import family_of

SITE = "http://a.test"


@pytest.mark.parametrize(
    ("found_on", "url", "family"),
    [
        ("/pub/a/b/", "/pub/a/b/?C=N;O=D", "VIEW /pub/**?C&O"),
        ("/pub/a/", "/pub/a/by-size/", "VIEW /pub/**/by-size"),
        ("/docs/a", "/docs/a?lang=de", "VIEW /docs/a?lang"),
        ("/shop?hue=red&p=3", "/shop?hue=red&size=5&p=1", "VIEW /shop/**?size&…"),
        ("/shop/hue/red", "/shop/hue/red/size/5", "VIEW /shop/**/size/0&…"),
        ("/shop/hue-red/size-4", "/shop/hue-red/size-5", "VIEW /shop/**/size/0&…"),
        ("/item/5?x=1", "/login?next=%2Fitem%2F5%3Fx%3D1", "RETURN /login?next"),
        ("/login?next=/item/5", "/join?next=/item/5", "RETURN /join?next"),
        ("/", "/cal/2026/6", "DATED /cal/{date}"),
        ("/", "/cal/2026-06-01", "DATED /cal/{day}"),
        ("/", "/cal?month=6&year=2026", "DATED /cal?month&year"),
        ("/", "/permit/2026", "OTHER /permit/*"),
        ("/", "/view?doc=1987", "OTHER /view?doc"),
    ],
)
def test_a_family_is_as_wide_as_its_relation_allows(found_on, url, family):
    pattern, relation = family_of(SITE + url, SITE + found_on)
    assert f"{relation.name} {pattern.removeprefix('a.test')}" == family


def day(number, body):
    return traits_of(f"{SITE}/cal/2026-06-{number:02}", body.encode(), []).pieces()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Monday, June 1, 2026", "Tuesday, June 2, 2026"),
        ("lunes, 1 de junio de 2026", "martes, 2 de junio de 2026"),
        ("2026年6月1日", "2026年6月2日"),
        ("Events on 01.06.2026", "Events on 02.06.2026"),
    ],
)
def test_a_calendars_own_date_is_no_trait(one, other):
    assert day(1, f"<h1>{one}</h1>") == day(2, f"<h1>{other}</h1>")


@pytest.mark.parametrize(("one", "other"), [("Gold 1905", "Gold 1912"), ("Marathon 2026", "Regatta 2026")])
def test_what_only_looks_like_a_date_is_one(one, other):
    assert day(1, f"<h1>1 June 2026</h1><p>{one}") != day(2, f"<h1>2 June 2026</h1><p>{other}")


def test_a_narrowed_list_loses_its_counts_but_not_its_own_number():
    def narrowed(text, query):
        return steady(b" " + text, f"{SITE}/list?hue=red&{query}", None, is_narrowed=True)

    assert narrowed(b"12 results", "fit=s") == narrowed(b"3 results", "fit=m")
    assert narrowed(b"Leaf 17 of 60", "leaf=17") != narrowed(b"Leaf 18 of 60", "leaf=18")


def test_any_markup_and_any_url_can_be_read():
    rng = random.Random(5)
    marks = [
        "<",
        ">",
        "<a ",
        "</tr>",
        "<script>",
        "<!--",
        "-->",
        '"',
        "data-x=",
        "2026",
        "June ",
        "7",
        " ",
        "é",
        "\udcff",
    ]
    parts = ["/", "?", "&", "=", ";", "%", "%2F", "a", "hue-", "2026", "-06", "http:", "//", "next", "p", "1"]
    for _ in range(1500):
        url, found_on = (f"{SITE}/{''.join(rng.choices(parts, k=rng.randrange(9)))}" for _ in range(2))
        markup = "".join(rng.choices(marks, k=20)).encode(errors="surrogateescape")
        assert family_of(url, found_on).pattern.startswith("a.test")
        assert all(steady(piece, url, "/a", True)[:1] == piece[:1] for piece in traits_of(url, markup, []).pieces())
        assert isinstance(inline_data(url, markup), bytes)
