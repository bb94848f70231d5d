import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.dataset.opt_outs import SiteFiles, opt_outs
from crawler.dataset.rsl import Licence, named_in_robots_txt
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head

AGENT = "warc-crawler"


def found(*fields, meta=(), robots="", tdmrep="", path="/a/page", inline="", content=b""):
    url = f"https://example.org{path}"
    head = parse_head("\r\n".join(["HTTP/1.1 200 OK", *fields, "", ""]).encode())
    markup = "".join(f'<meta name="{name}" content="{content}">' for name, content in meta)
    site = SiteFiles(robots.encode(), tdmrep.encode(), AGENT).wishes(url)
    doc = Document(url, head, content or f"<html>{markup}{inline}".encode())
    return sorted(opt_outs(site, head.fields, doc, [doc.page] if doc.page else [], AGENT))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("noai", ["noai"]),
        ("index,NoArchive , NOAI", ["noai", "noarchive"]),
        ("noindex noai", ["noai"]),
        ("noimageai, none, noindex, nosnippet", []),
        ("otherbot: noai", []),
        ("otherbot: noindex, noai", []),
        ("noarchive, otherbot: noai", ["noarchive"]),
        ("otherbot: noindex, WARC-Crawler: noai", ["noai"]),
        ("warc-crawler/1.0: noai", ["noai"]),
        ("warc: noai", []),
        ("*: noai", ["noai"]),
        ("max-snippet:-1, max-image-preview: large, noai", ["noai"]),
        ("unavailable_after: Friday, 25-Jun-27 15:00:00 GMT, noarchive", ["noarchive"]),
        ("unavailable_after: Fri, Jun 25 2027 15:00 GMT, noarchive", ["noarchive"]),
    ],
)
def test_a_robots_tag_binds_all_or_the_crawler_that_it_names(value, expected):
    assert found(f"X-Robots-Tag: {value}") == found(meta=[("robots", value)]) == expected


def test_a_name_holds_for_one_field_or_tag():
    assert found("X-Robots-Tag: otherbot: noarchive", "x-robots-tag: noai") == ["noai"]
    assert found(meta=[("googlebot", "noarchive"), ("Warc-Crawler", "noai"), ("keywords", "noarchive")]) == ["noai"]


@pytest.mark.parametrize(
    ("in_file", "in_head", "in_page", "reserved"),
    [
        (1, None, None, True),
        (None, 1, None, True),
        (None, None, 1, True),
        (1, 0, None, False),
        (0, 1, None, True),
        (1, 1, 0, False),
        (0, 0, 1, True),
        (1, "no", "", True),
        (None, "yes", 2, False),
    ],
)
def test_tdm_in_the_page_overrules_the_head_and_that_the_file(in_file, in_head, in_page, reserved):
    assert found(
        *([] if in_head is None else [f"TDM-Reservation: {in_head}"]),
        meta=[] if in_page is None else [("TDM-reservation", in_page)],
        tdmrep=json.dumps([{"location": "/", "tdm-reservation": in_file}]),
    ) == (["tdm-reservation"] if reserved else [])


@pytest.mark.parametrize(
    ("path", "reserved"),
    [
        ("/free/deep/x", False),
        ("/x.html", True),
        ("/x.html?q", False),
        ("/B%C3%BCcher/1", True),
        ("/b%C3%BCcher/1", False),
        ("/%7Euser", True),
    ],
)
def test_the_first_tdm_rule_that_matches_decides(path, reserved):
    rules = {"/free/": 0, "/free/deep/": 1, "/*.html$": 1, "/Bücher/": 1, "/~user": 1}
    tdmrep = json.dumps([{"location": place, "tdm-reservation": value} for place, value in rules.items()])
    assert bool(found(tdmrep=f"\ufeff{tdmrep}", path=path)) == reserved


@pytest.mark.parametrize(
    ("value", "uses"),
    [
        ("train-ai=n", ["train-ai"]),
        ("search=y,ai-use=n;since=2026, train-ai=n", ["ai-use", "train-ai"]),
        ("train-ai=y, search=n", []),
        ("train-ai=n, train-ai=y", []),
        ('train-ai="n"', []),
        ("train-ai=no", []),
        ("train-ai=(n)", []),
        ("train-ai=n, Search=y", []),
    ],
)
def test_content_usage_is_a_structured_dictionary(value, uses):
    in_robots = found(robots=f"User-agent: *\nContent-Usage: {value} # a note\n")
    assert found(f"Content-Usage: {value}") == in_robots == [f"content-usage:{use}" for use in uses]


def test_the_stricter_of_head_and_robots_txt_holds():
    assert found("Content-Usage: train-ai=y", robots="User-agent: *\nContent-Usage: train-ai=n")
    assert found("Content-Usage: train-ai=n", robots="User-agent: *\nContent-Usage: train-ai=y")


@pytest.mark.parametrize(
    ("field", "no", "yes"),
    [("Content-Usage", "train-ai=n", "train-ai=y"), ("content-signal", "search=yes, AI-Train = no", "ai-train=yes")],
)
@pytest.mark.parametrize(
    ("robots", "opted_out"),
    [
        ("User-agent: *|{no}", True),
        ("User-agent: *|{no}|{field}: /a/ {yes_}", False),
        ("User-agent: *|{field}: /a/ {no_}|{field}: / {yes_}", True),
        ("User-agent: *|{field}: /b/ {no_}", False),
        ("User-agent: *|{field}: /*page$\t{no_}", True),
        ("User-agent: *|{no}|{yes}", True),
        ("User-agent: *|{no}|{field}: /a/", False),
        ("User-agent: otherbot|{no}", False),
        ("User-agent: *|{yes}||User-agent: otherbot|{no}", False),
        ("User-agent: *|{no}|User-agent: warc-crawler|Allow: /", False),
        ("User-agent: otherbot|User-agent: warc-crawler|{no}", True),
        ("User-agent: *|{no}|Allow: /||User-agent: *|Disallow: /admin", True),
        ("User-agent: *|# {no}", False),
    ],
)
def test_robots_txt_binds_by_group_and_longest_path(field, no, yes, robots, opted_out):
    text = robots.format(field=field, no=f"{field}: {no}", yes=f"{field}: {yes}", no_=no, yes_=yes)
    assert {bool(found(robots=text.replace("|", end))) for end in ("\n", "\r\n", "\r")} == {opted_out}


def test_a_content_signal_names_its_use():
    robots = "User-agent: *\nContent-Signal: search=no, ai-input=no, ai-train=yes"
    assert found(robots=robots) == ["content-signal:ai-input"]


WORDS = st.lists(st.sampled_from([*' ,;:=/*$%"(é\0', "noai", "train-ai", "n", "1", "bot"])).map("".join)
ANY_JSON = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["location", "tdm-reservation"]), inner),
    max_leaves=5,
)


@given(WORDS, ANY_JSON)
def test_nonsense_beside_an_opt_out_does_not_hide_it(words, tdmrep):
    fields = [f"{name}: {words}" for name in ("X-Robots-Tag", "Content-Usage", "TDM-Reservation")]
    robots = f"User-agent: *\nContent-Usage: {words}\nContent-Signal: {words}"
    assert "noarchive" in found(*fields, "X-Robots-Tag: noarchive", robots=robots, tdmrep=json.dumps(tdmrep))


def test_content_signal_as_a_header_field():
    assert found("Content-Signal: search=yes, ai-train=no") == ["content-signal:ai-train"]
    assert found("Content-Signal: search=no, ai-train=yes") == []


def test_a_reservation_in_the_metadata_of_a_pdf():
    assert found(content=b"%PDF-1.7 <tdm:reservation>1</tdm:reservation>") == ["tdm-reservation"]
    assert found("TDM-Reservation: 1", content=b'%PDF-1.7 <rdf:Description tdm:reservation="0"/>') == []


def terms(inner, url=""):
    return f'<content url="{url}"><license>{inner}</license></content>'


NO_TRAINING = '<prohibits type="usage">ai-train</prohibits>'


@pytest.mark.parametrize(
    ("contents", "refused"),
    [
        (terms(NO_TRAINING), ["ai-train"]),
        (terms('<prohibits type="usage">train-ai, search</prohibits>'), ["ai-train"]),
        (
            terms('<permits type="usage">all</permits><prohibits type="usage">ai-all</prohibits>'),
            ["ai-input", "ai-train"],
        ),
        (terms('<prohibits type="usage">search</prohibits><prohibits type="geo">all</prohibits>'), []),
        (terms('<permits type="usage">search</permits>'), ["ai-train"]),
        (terms('<permits type="usage">ai-train</permits><payment type="attribution"/>'), []),
        (terms('<permits type="usage">ai-train</permits><payment type="subscription"/>'), ["ai-train"]),
        (terms(NO_TRAINING, "/b/"), []),
        (terms(NO_TRAINING, "https://example.org/*page$"), ["ai-train"]),
        (terms(NO_TRAINING, "https://other.example/"), []),
        (terms(NO_TRAINING, "/") + terms("", "/a/"), []),
        (terms(NO_TRAINING, "/a/") + terms("", "/a/") + terms("", "/"), ["ai-train"]),
        ("<content", []),
    ],
)
def test_an_rsl_licence_in_the_page(contents, refused):
    script = f'<script type="application/rsl+xml">\n<rsl xmlns="https://rslstandard.org/rsl">{contents}</rsl></script>'
    assert found(inline=script) == [f"rsl:{use}" for use in refused]


@given(st.binary())
def test_no_licence_is_too_broken_to_read(document):
    assert Licence(b"<rsl><content url='http://" + document).refusals("https://example.org/") == set()
    assert Licence(document).refusals("https://example.org/") == set()


@pytest.mark.parametrize(
    ("robots", "named"),
    [
        ("License: /all.xml\nUser-agent: *\nAllow: /", ["/all.xml"]),
        ("License: /all.xml\nUser-agent: warc-crawler\nLicense: /ours.xml", ["/ours.xml"]),
        ("User-agent: other\nDisallow: /\nLicense: /theirs.xml", []),
        ("User-agent: other\r\nDisallow: /\r\n\r\nLicense: /all.xml # note", ["/all.xml"]),
    ],
)
def test_which_licence_a_robots_txt_names(robots, named):
    assert named_in_robots_txt(robots.encode(), AGENT) == named
