"""`gaps` and FOLLOW_PAGINATION, on whole crawls."""

import json
import sys
import tarfile
from contextlib import closing

import pytest
from support.kept_stores import SITE, STORES
from support.web import html, linking, response

from crawler.commands.gaps import _appends_to_open_line
from crawler.store import schema
from crawler.store.db.sqlite import Sqlite


def gaps(crawl, *words, **settings):
    lines = crawl.command("gaps", "--format", "jsonl", *words, **settings).stdout.splitlines()
    return {row["url"]: row for row in map(json.loads, lines)}


@pytest.fixture
def site(sim):
    home = '<script src="/app.js"></script>' + "".join(
        f'<a href="{path}">link</a>' for path in ("/a", "/private/plan", "/drafts/1", "http://elsewhere.test/")
    )
    robots = response("User-agent: *\nDisallow: /private/\n", media="text/plain")
    pages = {"/": html(home), "/a": linking("/b", "/"), "/b": html(), "/app.js": response("down", 503)}
    return sim.serve(pages | {"/robots.txt": robots})


@pytest.mark.parametrize("workers", [1, 2])
def test_gaps_are_listed_counted_and_filled(sim, site, workers):
    crawl = sim.crawl([site("/")], CRAWL_DEPTH=1, PAGE_REQUISITES=True, CRAWL_EXCLUDE="/drafts/", WORKERS=workers)
    summary, found = crawl.run(), gaps(crawl)
    causes = {"/private/plan": "robots", "/b": "depth", "/drafts/1": "excluded", "/app.js": "failed"}
    assert {url: row["cause"] for url, row in found.items()} == {site(path): causes[path] for path in causes}
    assert found[site("/b")]["found_on"] == site("/a") and found[site("/app.js")]["reason"] == "HTTP 503"
    assert summary["gaps"] == {"by_cause": dict.fromkeys(causes.values(), 1), "complete": True}
    assert gaps(crawl, "--cause", "robots,failed").keys() == {site("/private/plan"), site("/app.js")}
    assert not gaps(crawl, "--host", "elsewhere.test")
    attention = crawl.command("report", "-o", "-").stdout.partition('id="gaps"')[0]
    assert [path for path in causes if site(path) in attention] == ["/private/plan", "/b", "/app.js"]

    with crawl.seeds.open("a") as seeds:
        seeds.write(crawl.command("gaps", "--cause", "depth", "--format", "urls").stdout)
    site.pages |= {"/app.js": response("", media="text/javascript"), "/private/plan": html(), "/drafts/1": html()}
    crawl.run(days=30, ROBOTSTXT_OBEY=False, CRAWL_EXCLUDE=None)
    assert crawl.command("gaps").stdout == "No gaps.\n"
    assert "Needs attention\n  Nothing." in crawl.command("status").stdout


def test_what_a_budget_left_is_a_gap(sim):
    site = sim.serve({"/": linking(*(f"/{n}" for n in range(9)))}, default=html())
    crawl = sim.crawl([site("/")], CRAWL_DEPTH=1, SITE_BUDGET=4)
    assert crawl.run()["gaps"]["by_cause"] == {"budget": 5}
    assert all("SITE_BUDGET" in row["reason"] for row in gaps(crawl).values())


def test_a_plain_list_is_not_searched_for_gaps_but_its_failed_seeds_are_listed(sim):
    site = sim.serve({"/": linking("/a")})
    crawl = sim.crawl([site("/"), site("/lost")])
    assert crawl.run()["gaps"] is None
    assert [(url, row["found_on"]) for url, row in gaps(crawl).items()] == [(site("/lost"), None)]


def test_the_suggested_setting_fetches_a_whole_list_and_no_page_twice(sim):
    items = {f"/item/{n}": html(f"<p>Item {n}</p><a href='/reviews/{n}'>Reviews</a>") for n in range(24)}
    lists = {
        f"/list?blatt={n + 1}": linking(*list(items)[4 * n : 4 * n + 4], *[f"/list?blatt={n + 2}"] * (n < 5))
        for n in range(6)
    }
    site = sim.serve(items | lists)
    crawl = sim.crawl([site("/list?blatt=1")], CRAWL_DEPTH=1)
    crawl.run()
    assert "FOLLOW_PAGINATION=True" in crawl.command("gaps").stdout
    crawl.run(FOLLOW_PAGINATION=True)
    assert sorted(site.take_paths()) == sorted(items | lists)
    crawl.run(days=30)
    assert "FOLLOW_PAGINATION changed from True to False" in crawl.command("status").stdout


def test_at_depth_0_only_the_pages_of_the_list_are_fetched(sim):
    site = sim.serve({f"/?page={n}": linking("/item", f"/?page={min(n + 1, 4)}") for n in range(1, 5)})
    sim.crawl([site("/?page=1")], FOLLOW_PAGINATION=True).run()
    assert site.take_paths() == list(site.pages)


@pytest.mark.parametrize(("content", "wanted"), [("a.test", True), ("a.test\n", False), ("", False)])
def test_appending_to_a_seed_list_does_not_join_two_urls(tmp_path, monkeypatch, content, wanted):
    seeds = tmp_path / "seeds.txt"
    seeds.write_text(content)
    with closing(seeds.open("a")) as out:
        monkeypatch.setattr(sys, "stdout", out)
        assert _appends_to_open_line(seeds) is wanted


@pytest.mark.parametrize("number", [1, 2])
def test_an_older_store_gets_its_causes_from_its_words(sim, number):
    crawl = sim.crawl([])
    with tarfile.open(STORES / f"format-{number}.tar.xz") as packed:
        packed.extractall(crawl.dir)
    as_it_is = gaps(crawl)
    with closing(Sqlite(crawl.dir / "state.sqlite3", writing=True)) as db:
        schema.migrate(db)
    assert as_it_is[f"{SITE}/private"]["cause"] == "robots" and gaps(crawl) == as_it_is
