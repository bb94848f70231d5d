"""What counts as a gap, and which gaps need attention, on stores that are written directly."""

import zlib

import pytest
from support.crawl import config_of
from support.crawl_parts import seed, store

from crawler.parse.link import Hint, Kind, Link
from crawler.report import attention
from crawler.report.gaps import finder, survey
from crawler.report.gaps.listing import grouped_text, record, seed_test
from crawler.store.causes import Cause
from crawler.store.rows import Reach
from crawler.store.scratch.gap_notes import GapNotes
from crawler.store.store import RENDERED, commit_meta, pack_links

__all__ = ["store"]
SITE = "http://a.test"


def link(target, hint=Hint.NONE, kind=Kind.LINK):
    return Link(kind, target if "://" in target else SITE + target, None, hint)


class Site:
    def __init__(self, store):
        self.store = store
        commit_meta(store.db, epoch=1)
        self.home = self.archive(seed(f"{SITE}/", 1, store=store), [])

    def add(self, path, status="fetched", kind=Kind.LINK, links=(), cause=None, **last):
        row = self.store.create(link(path).url)
        row.status, row.cause, row.reach = status, cause, Reach(1, kind.value, self.home.key, scope="host:a.test")
        for name, value in last.items():
            setattr(row.last, name, value)
        self.store.put(row)
        return self.archive(row, links) if status == "fetched" and not last else row

    def archive(self, row, links):
        row.status, row.page.original, row.page.parsed = "fetched", b"record", 1
        self.store.put_links(row.key, pack_links(links))
        return row

    def gaps(self, **settings):
        self.store.flush(self.store.db)
        with GapNotes.open() as notes:
            return list(finder.all_gaps(self.store.db, config_of(**settings), notes))

    def causes(self, **settings):
        found = self.gaps(**settings)
        assert len({gap.url for gap in found}) == len(found)
        return {gap.url.removeprefix(SITE): record(gap)["cause"] for gap in found}

    def concerns(self):
        self.store.flush(self.store.db)
        return {each.key: each for each in survey.concerns(self.store.db, config_of())}


@pytest.fixture
def site(store):
    return Site(store)


def test_each_url_without_a_whole_page_has_its_cause(site):
    site.add("/private", "blocked", cause=Cause.ROBOTS)
    site.add("/sorted", "blocked", cause=Cause.REPEATS)
    site.add("/copy", "duplicate")
    site.add("/later", "unfetched")
    site.add("/down", "retry", http_status=503)
    site.add("/film", truncated="length")
    site.add("/guarded", "retry", challenge="Anubis")
    site.add("/app").page.unfinished = "RENDER_TIMEOUT"
    site.add("/was-here").status = "gone"
    site.add("/dropped", "retry").reach.epoch = 0
    site.add("/sitemap.xml", "gone", Kind.SITEMAP).reach.sitemap = 1
    wanted = {"/private": "robots", "/sorted": "repeats", "/copy": "repeats", "/later": "budget", "/down": "failed"}
    assert site.causes() == wanted | {"/film": "failed", "/guarded": "challenge", "/app": "rendering"}
    assert {gap.found_on for gap in site.gaps()} == {f"{SITE}/"}


def test_links_that_were_not_followed_get_the_cause_that_more_depth_would_not_lift(site):
    origin = site.store.origin(SITE)
    origin.robots = zlib.compress(b"User-agent: *\nDisallow: /private/")
    site.store.put_origin(origin)
    paths = ["/", "/deep", "/private/x", "/drafts/1", "/wp-login.php", "http://elsewhere.test/"]
    page = site.add("/a", links=[*map(link, paths), link("http://cdn.test/a.png", Hint.IMAGE, Kind.REQUISITE)])
    site.add("/b", links=[link("/deep", Hint.NOFOLLOW), link("/a")])
    page.page.rendered = b"words"
    site.store.put_links(page.key + RENDERED, pack_links([link("/scripted")]))
    assert site.causes(CRAWL_EXCLUDE="/drafts/") == {
        "/deep": "depth",
        "/scripted": "depth",
        "/private/x": "robots",
        "/wp-login.php": "machinery",
        "/drafts/1": "excluded",
        "http://cdn.test/a.png": "excluded",
    }


def test_a_redirect_is_a_gap_only_if_it_leads_nowhere(site):
    for path, target in {"/old": "/", "/in": "/ping", "/ping": "/pong", "/pong": "/ping", "/far": "/end"}.items():
        site.add(path, "redirect", redirect_to=SITE + target)
    assert site.causes() == dict.fromkeys(["/in", "/ping", "/pong", "/end"], "failed")


def test_the_answer_does_not_depend_on_what_is_remembered(site, monkeypatch):
    for n in range(30):
        site.add(f"/p{n}", links=[link(f"/p{(n * step) % 45}") for step in range(1, 9)])
    whole = site.causes()
    monkeypatch.setattr(finder, "_LINKS_REMEMBERED", 3)
    monkeypatch.setattr(finder, "_AT_ONCE", 4)
    assert site.causes() == whole and len(whole) > 10


def test_the_text_has_the_largest_group_first_and_what_would_fetch_it(site):
    site.add("/a", links=[*(link(f"/item/{n}") for n in range(3)), link("/about"), link("/a?page=2", Hint.NEXT)])
    site.add("http://cdn.test/a.js", "retry", Kind.REQUISITE).reason = "HTTP 503\x1b[2J"
    with GapNotes.open() as notes:
        text = "\n".join(grouped_text(site.gaps(), notes))
    marks = ["a.test: 5 URLs", "CRAWL_DEPTH", "3  a.test/item/*", "/about", "FOLLOW_PAGINATION", "cdn.test", "503\\x1b"]
    assert sorted(marks, key=text.index) == marks


def test_what_would_log_out_or_open_a_private_address_is_no_seed(site):
    needs = [link(f"http://{host}/a.png", Hint.IMAGE, Kind.REQUISITE) for host in ("10.0.0.7", "localhost", "cdn.test")]
    site.add("/a", links=[link("/user/logout"), *needs])
    found = site.gaps()
    for networks, wanted in (("", ["cdn.test"]), ("10.0.0.0/8", ["10.0.0.7", "cdn.test"])):
        safe = filter(seed_test(site.store.db, config_of(ALLOWED_NETWORKS=networks)), found)
        assert [gap.url.split("/")[2] for gap in safe] == wanted


def test_only_gaps_that_probably_matter_need_attention(site):
    for n in range(60):
        site.add(f"/p{n}", links=[link("/deep")])
        site.add(f"/edit{n}", "blocked", cause=Cause.MACHINERY)
        site.add(f"/dead{n}", "gone", http_status=404)
    assert not site.concerns()
    site.add("/list", links=[link("/list?page=2", Hint.NEXT)])
    site.add("/app.js", "gone", Kind.REQUISITE, http_status=404)
    for n in range(12):
        site.add(f"/issue{n}", "blocked", cause=Cause.ROBOTS)
    found = site.concerns()
    assert found.keys() == {"gaps-requisites", "gaps-robots", "gaps-next_page"}
    assert found["gaps-robots"].sentence.startswith("12 ") and found["gaps-requisites"].examples == [f"{SITE}/app.js"]


def test_the_items_of_a_lists_last_page_suggest_following_it(site):
    site.add("/list?page=2", links=[link("/item/31")]).reach.hint = Hint.NEXT.value
    assert [gap.obstacle for gap in site.gaps()] == ["next_page"]
    assert [gap.obstacle for gap in site.gaps(FOLLOW_PAGINATION=True)] == ["depth"]
    assert not site.gaps(WITHHOLD="/list")


def test_a_count_that_stops_at_its_limit_says_so(site, monkeypatch):
    for n in range(20):
        site.add(f"/p{n}", links=[link(f"/deep{n}")])
    site.store.flush(site.store.db)
    assert survey.gap_figures(site.store.db, config_of()) == {"by_cause": {"depth": 20}, "complete": True}
    monkeypatch.setattr(survey, "SEARCH_LIMIT", 15)
    assert site.concerns()["gaps-depth"].sentence.startswith("At least 1")


def test_a_quick_look_at_a_large_store_says_what_it_left_out(site, monkeypatch):
    site.add("/down", "retry", http_status=503)
    site.store.flush(site.store.db)
    monkeypatch.setattr(site.store.db, "pass_seconds", lambda: 60)
    for quick, wanted in ((False, "gaps-failed"), (True, "unexamined")):
        assert [each.key for each in attention.concerns(site.store.db, config_of(), quick)] == [wanted]
