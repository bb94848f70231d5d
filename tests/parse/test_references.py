import random

import pytest

from crawler.parse import urls
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.links import sitemaps
from crawler.parse.links.references import may_refer, references

SITE = "https://a.example/"
MAP = "<urlset><url><loc>/a</loc></url><url><loc>/b</loc></url></urlset>"
PLAYLIST = '#EXTM3U\r\n#EXT-X-KEY:METHOD=AES-128,URI="k"\r\n# no\r\n#EXT-X-MAP:URI="m"\r\n#EXTINF:4,\r\n../s.ts\r\n\r\n'


def read(content, kind="text/html", fields=(), path="d/f", as_list=False, complete=True):
    lines = ["HTTP/1.1 200 OK", *([f"Content-Type: {kind}"] if kind else []), *fields, "", ""]
    body = content.encode() if isinstance(content, str) else content
    return references(Document(SITE + path, parse_head("\r\n".join(lines).encode()), body, complete), as_list)


def names(found):
    return " ".join(link.url.removeprefix(SITE) for link in found.links)


@pytest.mark.parametrize(
    ("kind", "path", "content", "expected"),
    [
        ("text/css", "d/f", "a{b:url(../f.woff#x) url(data:,x) url(#filter)}", "f.woff"),
        ("text/css; charset=koi8-r", "d/f", "a{b:url(я)}".encode("koi8-r"), "d/%D1%8F"),
        ("text/plain", "d/f.css?v=1", "@import 'a';".encode("utf-16"), "d/a"),
        ("application/x-javascript", "d/f", 'import"./n.js"', "d/n.js"),
        (
            "image/svg+xml",
            "d/f",
            '<?xml-stylesheet href="s"?><svg><script href="j"/><image href="i"/></svg>',
            "d/j d/i d/s",
        ),
        ("application/vnd.apple.mpegurl", "d/f", PLAYLIST, "d/k d/m s.ts"),
        ("application/octet-stream", "d/f.m3u8", PLAYLIST, "d/k d/m s.ts"),
        ("audio/x-mpegurl", "d/f", "#EXTM3U\n#EXTINF:-1,Radio\n/stream\n", ""),
        ("text/xml", "d/f", MAP, "a b"),
        ("text/plain", "d/f", f"{SITE}a", ""),
        (None, "d/f", "<p><a href=a>", "d/a"),
        ("text/html", "d/f", '<a href="smörgås?å">', "d/sm%C3%B6rg%C3%A5s?%C3%A5"),
        ("text/html", "d/f", '<a href="smörgås?å">'.encode("cp1252"), "d/sm%C3%B6rg%C3%A5s?%E5"),
        ("text/html", "d/f", '<a href="?å">'.encode("utf-16"), "d/f?%C3%A5"),
        ("text/html; charset=x-user-defined", "d/f", b'<a href="?\x80">', "d/f?%EF%9E%80"),
    ],
)
def test_each_type(kind, path, content, expected):
    assert may_refer(kind and kind.partition(";")[0], SITE + path)
    assert names(read(content, kind, path=path)) == expected


@pytest.mark.parametrize(
    ("kind", "path", "expected"),
    [
        ("image/png", "a", False),
        ("application/pdf", "a", False),
        ("application/octet-stream", "a.iso", False),
        ("application/gzip", "a.tar.gz", False),
        ("application/gzip", "a.xml.gz?v=1.pdf", True),
        ("application/octet-stream", "map", True),
        ("application/x-unknown", "sitemap.xml", True),
    ],
)
def test_what_need_not_be_decoded(kind, path, expected):
    assert may_refer(kind, SITE + path) == expected


def test_a_list_is_told_by_its_content_and_a_page_stays_a_page():
    assert names(read(MAP, "text/html", as_list=True)) == "a b"
    assert read("<a href=/a>", as_list=True).links == [Link(Kind.LINK, SITE + "a")]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("0; url=/à", [Link(Kind.REFRESH, SITE + "%C3%A0")]),
        ("600;URL='/logout'", [Link(Kind.LINK, SITE + "logout", None, Hint.LOGOUT), Link(Kind.REFRESH, SITE + "m")]),
        ("soon", [Link(Kind.REFRESH, SITE + "m")]),
    ],
)
def test_the_refresh_field_comes_before_the_tag(field, expected):
    assert read("<meta http-equiv=refresh content='0;/m'>", fields=[f"Refresh: {field}"]).links == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("NOINDEX,follow", True),
        ("none", True),
        ("max-snippet: 5, noindex", True),
        ("index, max-image-preview: none", False),
        ("otherbot: nofollow, noindex", False),
    ],
)
def test_noindex(value, expected):
    assert read(f"<meta name=Robots content='{value}'>").noindex == expected
    assert read("", "text/plain", [f"X-Robots-Tag: {value}"]).noindex == expected


def test_each_limit_says_what_it_cut(monkeypatch):
    assert read(MAP, "text/xml").cut is None
    assert read("<p>" * 1000, complete=False).cut == "links past the first 3.0 kB were not read (PARSE_MAX_SIZE)"
    assert read("a,b", "text/csv", as_list=True, complete=False).cut is None
    assert "nested too deeply" in read("<div>" * 20000).cut
    monkeypatch.setattr(sitemaps, "MAX_BYTES", 2**20)
    assert "past the first 1 MiB" in read(MAP.ljust(2**20), "text/xml", complete=False).cut
    monkeypatch.setattr(sitemaps, "MAX_URLS", 1)
    assert "entries past the first 1 were" in read(MAP, "text/xml").cut


def test_any_input_gives_normal_urls(rounds=600):
    chance = random.Random(1)
    parts = [
        *["<a href=", "<img srcset=", "<base href=", "<style>", "url(", "@import", "\\d800", "\\110000", "&#xd800;"],
        *["<urlset>", "<loc>", "</url>", "<lastmod>", "<meta http-equiv=refresh content=0;", "http://", "\xff\xfe"],
        *["<feed>", "<entry>", "<link href=", "<updated>", "<![CDATA[", "<!--", "<template>", "<iframe srcdoc=", "/*"],
        *["<img data-src=", "import(", "#EXT-X-", '<script type=importmap>{"imports":{"a":"\\ud800"}}</script>'],
        *["<meta charset=iso-2022-kr>", "<meta charset=big5>", "\x1f\x8b", "<svg>"],
        *"<>\"'\\/?#,() \n\0aé",
    ]
    for _ in range(rounds):
        data = "".join(chance.choices(parts, k=chance.randrange(20))).encode("latin-1")
        for kind in ("text/html", "text/css", "text/javascript", "image/svg+xml", "audio/mpegurl"):
            links = read(data, kind, as_list=kind == "text/html").links
            assert all(urls.normalize(link.url) == link.url for link in links), data
