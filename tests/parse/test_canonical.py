import gzip
import random

import ada_url
import html5lib
import pytest

from crawler.parse import urls
from crawler.parse.html.canonical import Canonical, detect
from crawler.parse.html.html_scan import canonical_in_html, scan
from crawler.parse.http.head import parse_head

SITE = "https://a.example"
URL = SITE + "/dir/page"
RIGHT = '<link rel="canonical" href="/right">'
WRONG = '<link rel="canonical" href="/wrong">'


def link(href):
    return f'<link rel="canonical" href="{href}">'


@pytest.mark.parametrize(
    "page",
    [
        "<LINK\nHREF = /right\fREL='x Canonical'>",
        '<link/rel="canonical"href="/right"/>',
        '<link rel="next canonical" href="/right" href="/wrong">',
        '<link rel="c&#97;nonical" href="&#x2f;right">',
        '<link REL=canonical rel="next" href="/right">',
        f'<link rel="next" rel="canonical" href="/wrong">{RIGHT}',
        f"<link rel=\"next\" title='> {WRONG}'>{RIGHT}",
        f"<meta content='{WRONG}'>{RIGHT}",
        f"{link(' ')}{RIGHT}{WRONG}",
        f"<!-- -- > {WRONG} --!>{RIGHT}",
        f"<!-->{RIGHT}-->",
        f"<?php {WRONG}{RIGHT}",
        f"<script>'</scriptx>{WRONG}<body>'</SCRIPT >{RIGHT}",
        f"<script><!--<script></script>{WRONG}--></script>{RIGHT}",
        f"<script><!--</script>{RIGHT}",
        f"<script src=a />{WRONG}</script>{RIGHT}",
        f"<title>{WRONG}</title><style>{WRONG}</style>{RIGHT}",
        f"<template><template></template><body>{WRONG}</template>{RIGHT}",
        f"<svg>{WRONG}</svg><svg/>{RIGHT}",
        f"<noscript>{RIGHT}</noscript>",
        f"</head><div>1 < 2</div>{RIGHT}",
        f'<base href="http://["><base href="//b.example/">{RIGHT}',
    ],
)
def test_the_right_link_is_found(page):
    assert canonical_in_html(page.encode(), URL) == SITE + "/right"


@pytest.mark.parametrize(
    "page",
    [
        RIGHT[:-1],
        f"<body>{WRONG}",
        f"<!--{WRONG}",
        f"<plaintext>{WRONG}",
        f"<a b='{WRONG}",
        WRONG.replace("link", "linked"),
        link("ftp://a.example/"),
        f'<base href="file:///saved/">{WRONG}',
    ],
)
def test_nothing_is_declared(page):
    assert canonical_in_html(page.encode(), URL) is None


@pytest.mark.parametrize(
    ("page", "content_type", "path"),
    [
        (link("/?a&amp;b&copy=1&notx&#38;c").encode(), None, "/?a&b&copy=1&notx&c"),
        (link("/&#" + "9" * 5000 + ";&#128;").encode(), None, "/%EF%BF%BD%E2%82%AC"),
        (link("c").encode() + b"<base target=x><base href=/b/>", None, "/b/c"),
        (link("/é?é").encode("cp1252"), None, "/%C3%A9?%E9"),
        (link("/?&eacute;&#1103;").encode(), b"text/html; charset=latin1", "/?%E9%26%231103%3B"),
        (link("/é?é").encode(), None, "/%C3%A9?%C3%A9"),
        (link("/é?é").encode() + b"<meta charset=utf8>", None, "/%C3%A9?%C3%A9"),
        (link("/é").encode() + b"<meta charset=utf-16>", None, "/%C3%A9"),
        (b"<meta charset=utf-8>" + link("/я?я").encode("koi8-r"), b"text/html; charset=KOI8-R", "/%D1%8F?%D1"),
        (b"<meta http-equiv=Content-Type content='a;charset=sjis'>" + link("/①").encode("cp932"), None, "/%E2%91%A0"),
        (link("/é").encode("utf-8-sig"), b"text/html; charset=latin1", "/%C3%A9"),
        (link("/é?é").encode("utf-16"), None, "/%C3%A9?%C3%A9"),
        (link("/é").encode("utf-16-be"), b'text/html; charset="utf-16be"', "/%C3%A9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_references_bases_and_encodings(page, content_type, path):
    assert canonical_in_html(page, URL, content_type) == SITE + path


def test_xhtml_has_empty_elements_and_is_utf_8():
    assert canonical_in_html(('<script src="a"/>' + link("/é")).encode(), URL, xml=True) == SITE + "/%C3%A9"


NOISE = [
    *"<>\"'=/-! \nx",
    *["<!--", "-->", "--!>", "<!-->", "<!", "<?", "</", "<![CDATA[", "<!doctype html>", "</head>", "<div", "<a b="],
    *["<script>", "</script>", "<script", "</script", "</SCRIPT>", '<script a="b">', "<script/>", "<script a=b/>"],
    *["<style>", "</style>", "</style ", "<title>", "</title>", "<textarea>", "</textarea>", "<xmp>", "</xmp>"],
    *["<noscript>", "</noscript>", "<iframe>", "</iframe>", "<noframes>", "</noframes>", "<meta", '<meta a="b"'],
    *[
        "<link",
        '<link rel="next"',
        ' rel="canonical"',
        " href=/loose",
        "<base href=/one/>",
        "<base href='//b.example'>",
    ],
]
RELATIONS = [
    "canonical",
    "canonical",
    "CANONICAL",
    "a canonical",
    "a\tcanonical b",
    "&#99;anonical",
    "next",
    "acanonical",
]
HREF_PARTS = [*"a/?#= é€'>", "https://c.example/", "&amp;", "&amp", "&copy", "&#x41", "&#0;", "&#150;", "&eacute;", "&"]


def random_link(chance):
    href = "".join(chance.choices(HREF_PARTS, k=chance.randrange(5)))
    pairs = [("rel", chance.choice(RELATIONS)), ("href", href)]
    pairs += chance.sample(
        [("REL", "next"), ("data-href", "no"), ("title", "a>b"), ("href", "two")], chance.randrange(3)
    )
    chance.shuffle(pairs)
    forms = [' {}="{}"'] * 6 + [" {}='{}'", " {}={}", '\n{} = "{}"', '/{}="{}"']
    return "<link" + "".join(chance.choice(forms).format(*pair) for pair in pairs) + chance.choice([">", "/>", " />"])


def random_page(chance):
    parts = [
        random_link(chance) if chance.random() < 0.3 else chance.choice(NOISE) for _ in range(chance.randrange(14))
    ]
    label, codec = chance.choice([("utf-8", "utf-8"), ("latin1", "cp1252"), ("latin1", "utf-16"), ("l9", "iso8859-15")])
    return (f"<meta charset={label}>" + "".join(parts)).encode(codec), codec.replace("16", "8")


def by_html5lib(page, codec):
    tree = html5lib.parse(page, namespaceHTMLElements=False, useChardet=False)
    base = next((ada_url.join_url(URL, each.get("href")) for each in tree.iter("base") if "href" in each.attrib), URL)
    for each in tree.iter("link"):
        if "canonical" in each.get("rel", "").lower().split() and each.get("href", "").strip():
            return urls.from_page(each.get("href"), base, codec)
    return None


def test_the_scan_agrees_with_an_html5_parser(rounds=3000):
    chance, found = random.Random(1), 0
    for _ in range(rounds):
        page, codec = random_page(chance)
        expected = by_html5lib(page, codec)
        assert canonical_in_html(page, URL) == expected, page
        found += expected is not None
    assert found > rounds // 4


def test_a_sure_answer_holds_for_any_longer_window(rounds=3000):
    chance = random.Random(2)
    for _ in range(rounds):
        page, _ = random_page(chance)
        early, sure = scan(page[: chance.randrange(len(page))], URL, None, xml=False)
        assert not sure or early == canonical_in_html(page, URL), page


def test_nothing_past_the_head_is_decoded_in_search_of_a_canonical():
    def pieces():
        yield b"<head><title>t</title></head><body>" + b"words " * 2000
        pytest.fail("it read on")

    assert detect(URL, parse_head(b"HTTP/1.1 200 x\r\nContent-Type: text/html\r\n\r\n"), pieces(), 65536) == Canonical()


@pytest.mark.parametrize("quoted", [b"<!-- <body> -->", b"<script>'<body>'</script>", b"<template><body></template>"])
def test_a_quoted_body_does_not_end_the_search(quoted):
    page = quoted + b" " * 20_000 + b'<link rel="canonical" href="/late">'
    assert detected("Content-Type: text/html\r\nContent-Encoding: gzip", gzip.compress(page)).url == SITE + "/late"


def detected(fields, body, window=65536, status=200):
    return detect(URL, parse_head(f"HTTP/1.1 {status} x\r\n{fields}\r\n\r\n".encode()), [body], window)


@pytest.mark.parametrize(
    ("fields", "status", "expected"),
    [
        ("Content-Type: text/html", 200, Canonical(SITE + "/right", "html")),
        ("Server: untyped", 200, Canonical(SITE + "/right", "html")),
        ("Content-Type: text/plain", 200, Canonical()),
        ("Link: </h>; rel=canonical", 404, Canonical()),
        ("Link: </h>; rel=canonical", 200, Canonical(SITE + "/h", "header", conflict=True)),
        ("Link: </right>; rel=canonical", 200, Canonical(SITE + "/right", "header")),
        ("Link: </h>; rel=canonical\r\nContent-Type: application/pdf", 200, Canonical(SITE + "/h", "header")),
    ],
)
def test_detect(fields, status, expected):
    assert detected(fields, RIGHT.encode(), status=status) == expected


@pytest.mark.parametrize("window", [100, 8192, 8193, 30000, 65536])
def test_a_tag_counts_if_it_ends_within_the_window(window):
    fields, body = "Content-Type: text/html\r\nContent-Encoding: gzip", gzip.compress(RIGHT.rjust(window).encode())
    assert (detected(fields, body, window).url, detected(fields, body, window - 1).url) == (SITE + "/right", None)


@pytest.mark.parametrize(
    ("href", "late", "path"), [("c", "<base href=/b/>", "/b/c"), (SITE + "/é", "<meta charset=utf-8>", "/%C3%A9")]
)
def test_an_early_link_waits_for_what_it_depends_on(href, late, path):
    body = gzip.compress((link(href) + " " * 40000 + late).encode())
    assert detected("Content-Encoding: gzip", body).url == SITE + path
