"""Nights of watching: what is listed, what a lost page keeps, ended logins, users' rules, the report and the feed."""

import json
from xml.etree import ElementTree

import pytest
from support.pdfs import pdf
from support.web import html, moved, response

from crawler.crawl import reading
from crawler.parse.links.references import references

STORY = "<p>The library opens its new reading room in spring, with desks for forty people and a view of the river.</p>"
FORM = html("<h1>Sign in</h1><form><input name=user><input type=password></form>")
ATOM = "{http://www.w3.org/2005/Atom}"


def page(main="", after="", **options):
    return html(f"<main><h1>Library</h1>{STORY}{main}</main>{after}", **options)


def watching(sim, pages, **settings):
    site = sim.serve(pages)
    crawl = sim.crawl([site(path) for path in pages], RECRAWL_INTERVAL=0, **settings)
    crawl.run()
    return site, crawl


def night(site, crawl, pages, key="change", **settings):
    """Runs a night with these answers, and returns what it lists by path, minor changes included."""
    site.pages.update(pages)
    crawl.run(days=1, **settings)
    lines = crawl.command("changes", "--all", "--diff", "--format", "jsonl", **settings).stdout.splitlines()
    return {each["url"].removeprefix(site.origin): each[key] for each in map(json.loads, lines)}


def concerns(crawl):
    return [each["key"] for each in json.loads(crawl.command("status", "--json").stdout)["attention"]]


@pytest.mark.parametrize(
    "answer",
    [
        html("<h1>Page not found</h1>"),
        html("This domain is for sale"),
        response(b""),
        moved("http://elsewhere.example/", 302),
        moved("http://elsewhere.example/", 301),
        response(b"no", 404),
        FORM,
    ],
)
def test_a_lost_page_is_gone_once_keeps_what_it_had_and_is_listed_when_it_is_back(sim, answer):
    site, crawl = watching(sim, {"/a": page("<p>40 euros</p>")})
    before = crawl.state()[site("/a")]
    assert night(site, crawl, {"/a": answer}) == {"/a": "gone"}
    assert night(site, crawl, {}) == {}
    after = crawl.state()[site("/a")]
    assert (after["digest"], after["changed_at"]) == (before["digest"], before["changed_at"])
    assert len(crawl.statuses(site("/a"))) == 3
    assert night(site, crawl, {"/a": page("<p>45 euros</p>")}, "diff") == {"/a": ["Library › [-40-]{+45+} euros"]}
    assert "new 1" in crawl.command("changes").stdout
    assert night(site, crawl, {}) == {}


@pytest.mark.parametrize(("answer", "status"), [(html("<h1>Page not found</h1>"), "gone"), (response(b""), "fetched")])
def test_only_a_page_that_says_it_is_lost_gets_the_status_gone(sim, answer, status):
    site, crawl = watching(sim, {"/a": page("<p>40 euros</p>")})
    night(site, crawl, {"/a": answer})
    row = crawl.state()[site("/a")]
    assert (row["status"], row["retries"], row["reason"][-10:]) == (status, 1, "(HTTP 200)")


def test_a_minor_change_is_listed_only_on_request_and_is_shown_once_for_all_its_pages(sim):
    def pages(number):
        return {f"/{n}": page(f"<p>Room {n}</p>", f"<footer>Call {number}</footer>") for n in range(12)}

    site, crawl = watching(sim, pages(100))
    before = crawl.state()[site("/0")]["changed_at"]
    assert set(night(site, crawl, pages(200), WORKERS=2).values()) == {"minor"}
    assert crawl.state()[site("/0")]["changed_at"] == before
    assert crawl.command("changes").stdout.startswith("No page")
    text = crawl.command("changes", "--all").stdout
    assert text.count("Call [-100-]{+200+}") == 1 and "12 pages with the same" in text and "and 2 more" in text
    crawl.command("report", "-o", path := crawl.dir / "report.html")
    assert path.read_text().count("<ins>200</ins>") == 1 and "<b>12 pages</b>" in path.read_text()


def test_tokens_alone_need_no_parsing_and_hide_no_later_edit(sim, monkeypatch):
    site, crawl = watching(sim, {"/a": page("<!-- 1 --><p>40 euros</p>")})
    for fee, expected in ((40, {}), (45, {"/a": "changed"})):
        assert night(site, crawl, {"/a": page(f"<!-- 2 --><p>{fee} euros</p>")}) == expected
        with monkeypatch.context() as patch:
            patch.setattr("crawler.crawl.changes.content_of", None)
            assert night(site, crawl, {"/a": page(f"<!-- 3 --><p>{fee} euros</p>")}) == {}


def test_new_rules_make_no_change_and_hide_none(sim):
    def shop(price, tip):
        return page(f'<p class="tip">Try {tip}</p>', f'<aside id="price">{price} EUR</aside>')

    site, crawl = watching(sim, {"/same": shop(40, "hats"), "/edited": shop(40, "hats")})
    night(site, crawl, dict.fromkeys(site.pages, shop(40, "boots")))
    found = night(site, crawl, {"/same": shop(40, "socks"), "/edited": shop(55, "socks")}, CONTENT_SELECTOR="#price")
    assert found == {"/same": "minor", "/edited": "changed"}
    assert "socks" in crawl.command("show", site("/same"), "--diff").stdout
    assert "is that of run 1" in crawl.command("show", site("/same"), "--diff", CONTENT_IGNORE=".tip").stdout

    assert night(site, crawl, {"/same": page("<p>A new design</p>")}, CONTENT_SELECTOR="#price") == {"/same": "changed"}
    assert "selector-unmatched" in concerns(crawl)
    assert "finds nothing" in crawl.command("show", site("/same"), "--diff", CONTENT_SELECTOR="#price").stdout
    assert night(site, crawl, {}, CONTENT_SELECTOR="main") == {}
    assert "selector-unmatched" not in concerns(crawl)


def test_a_frames_words_and_a_pdfs_words_count(sim):
    def answers(fee, made):
        return {
            "/frame": page(f"<p>{fee} euros</p>"),
            "/fees.pdf": response(pdf(f"{fee} euros"), media="application/pdf"),
            "/same.pdf": response(pdf("Words", info=f"/CreationDate(D:{made})"), media="application/pdf"),
        }

    site = sim.serve({"/": page('<iframe src="/frame"></iframe>'), **answers(40, 2025)})
    crawl = sim.crawl(map(site, ("/", "/fees.pdf", "/same.pdf")), RECRAWL_INTERVAL=0, PAGE_REQUISITES=True)
    assert crawl.run()["changes"] == {"new": 3}
    found = night(site, crawl, answers(45, 2026), "diff")
    assert found == {"/frame": ["Library › [-40-]{+45+} euros"], "/fees.pdf": ["[-40-]{+45+} euros"]}


@pytest.mark.parametrize("answer", [FORM, moved("/door"), moved("http://id.example/oauth2/"), response(b"", 401)])
def test_an_ended_login_stops_the_site_and_replaces_nothing(sim, tmp_path, answer):
    (jar := tmp_path / "cookies.txt").write_text("site1.org\tFALSE\t/\tFALSE\t0\tsid\tmade0up0value\n")
    pages = {f"/{n}": page(f"<p>Minutes {n}</p>") for n in range(20)}
    site, crawl = watching(sim, dict(pages), COOKIES_FILE=jar)
    before, asked = crawl.state(), len(site.visits)
    assert night(site, crawl, {"/door": FORM} | dict.fromkeys(pages, answer)) == {}
    assert len(site.visits) - asked <= 10
    assert "login-ended" in concerns(crawl)
    assert all(crawl.state()[url]["digest"] == before[url]["digest"] for url in map(site, ("/0", "/1", "/19")))
    assert night(site, crawl, pages | {"/7": page("<p>Minutes 7, amended</p>")}) == {"/7": "changed"}
    assert "login-ended" not in concerns(crawl)


def test_the_report_names_the_part_that_always_changes_and_the_feed_keeps_its_ids(sim):
    def pages(n):
        return {"/restless": page(f'<div class="tip"><p>Tip &lt;b&gt; {n}</p></div>'), "/calm": page(f"{n // 4}")}

    site, crawl = watching(sim, pages(0))
    ids = []
    for n in range(1, 5):
        night(site, crawl, pages(n))
        feed = ElementTree.fromstring(crawl.command("changes", "--format", "atom", "--since", "2001-01-01").stdout)
        ids.append([each.text for each in feed.iter(f"{ATOM}id")])
    assert ids[-1][: len(ids[0])] == ids[0] and len(set(ids[-1])) == len(ids[-1]) == 8
    assert list(feed.iter(f"{ATOM}content"))[-1].text == "<p>Library › Tip &lt;b&gt; [-3-]{+4+}</p>"
    crawl.command("report", "-o", path := crawl.dir / "report.html")
    restless = path.read_text().partition('id="restless-list"')[2].partition("</table>")[0]
    assert "/restless" in restless and "div.tip" in restless and "4 of 4" in restless and "/calm" not in restless


def test_a_page_with_new_tokens_keeps_its_links_unread_unless_they_may_differ(sim, monkeypatch):
    def edition(token, script):
        return html(f'<meta name=csrf content="{token}"><script src="{script}"></script><a href="/b">B</a>')

    site = sim.serve({"/": edition(1, "/one.js")}, default=response("", media="text/javascript"))
    crawl = sim.crawl([site("/")], RECRAWL_INTERVAL=0, CRAWL_DEPTH=1, PAGE_REQUISITES=True)
    crawl.run()
    site.take_paths()
    read = []
    monkeypatch.setattr(reading, "references", lambda doc, as_list: read.append(doc.url) or references(doc, as_list))
    for token in range(2, 7):  # for longer than a URL lasts that nothing links to
        assert night(site, crawl, {"/": edition(token, "/one.js")}) == {}
        assert set(site.take_paths()) - {"/robots.txt"} == {"/", "/b", "/one.js"}
    assert site("/") not in read
    assert night(site, crawl, {"/": edition(7, "/two.js")}) == {}
    assert site.count("/two.js") == 1
