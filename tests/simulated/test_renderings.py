"""Renderings over nights, budgets, stops and workers. A scripted browser stands in for Chromium."""

import json
import re
from itertools import count

import pytest
from support import harness
from support.web import html, response

from crawler.render.memory import Room
from crawler.render.messages import Rendered, Request, View
from crawler.render.renderer import Renderer

FARES = "A single crossing costs four euros, and a return costs seven."
PROSE = "<p>A page that needs no script to be read, with words enough.</p>" * 40


class Browser:
    """Runs the `get(url, fields)` of a page's script one after another, and adds their answers to the page."""

    serial = count()

    async def render(self, url, answer, plan):
        page = (await answer(Request("GET", url, {}, b"", "Document"))).body.decode()
        for target, fields in re.findall(r"get\((\S+) (.*?)\)", page):
            target = target.replace("RANDOM", str(next(self.serial)))
            reply = await answer(Request("GET", target, json.loads(fields), b"", "XHR"))
            page += reply.body.decode() if reply and reply.status == 200 else "Something went wrong."
        fault = "it was still busy (RENDER_TIMEOUT)" if plan.seconds < 1 else None
        return Rendered([View(url, page)], fault=fault)

    async def close(self):
        pass


@pytest.fixture(autouse=True)
def scripted_browser(monkeypatch):
    open_job = harness.open_job

    def with_browser(config, *others, **named):
        return open_job(config, *others, **named, stages=[Renderer(config, Browser(), Room())])

    monkeypatch.setattr(harness, "open_job", with_browser)


def app(*urls, served="", build=1, **fields):
    script = "".join(f"get({url} {json.dumps(fields)});" for url in urls)
    return html(f'{served}<div id="root"></div><script>build = "v{build}"; {script}</script>')


def data(words, status=200, fields=()):
    return response(words, status=status, media="text/plain", fields=fields)


def lines(crawl, *words):
    return [json.loads(line) for line in crawl.command(*words, "--format", "jsonl").stdout.splitlines()]


def shown(crawl):
    return [record.block.decode().partition("\n")[2] for record in crawl.records() if record.type == "conversion"]


def unfinished(crawl):
    return [gap["url"] for gap in lines(crawl, "gaps", "--cause", "rendering")]


@pytest.mark.parametrize("build", [1, 2])
def test_the_last_finished_rendering_stands_through_a_bad_night(sim, build):
    site = sim.serve({"/api": data(FARES)})
    site.pages["/"] = app(site("/api"))
    crawl = sim.crawl([site("/")], RENDER="auto")
    crawl.run()
    site.pages |= {"/": app(site("/api"), build=build), "/api": data("down", 503)}
    summary = crawl.run(days=8)
    assert (summary["changes"], summary["unfinished"], unfinished(crawl)) == ({}, 1, [site("/")])
    assert summary["attention"]["unfinished"][0]["causes"] == [f"it did not get {site('/api')}: HTTP 503"]
    assert "HTTP 503" in crawl.command("show", site("/")).stdout
    assert [each["text"] for each in lines(crawl, "text", "--jobs", "1") if each["url"] == site("/")] == [FARES]
    assert crawl.run() is None
    site.pages["/api"] = data(FARES.replace("four", "five"))
    assert crawl.run(days=1)["changes"] == {"changed": 1}
    assert unfinished(crawl) == []


@pytest.mark.parametrize("interval", [None, 0])
@pytest.mark.parametrize("budget", [{"SITE_BUDGET": 2}, {"CLOSESPIDER_PAGECOUNT": 2}])
def test_a_budget_smaller_than_a_page_does_not_starve_it(sim, budget, interval):
    site = sim.serve({f"/{n}": data(f"Part {n}. ") for n in range(5)})
    site.pages["/"] = app(*(site(f"/{n}") for n in range(5)))
    crawl = sim.crawl([site("/")], RENDER="auto", RECRAWL_INTERVAL=interval, **budget)
    assert crawl.run()["unfinished"] == 1
    assert (unfinished(crawl), shown(crawl)) == ([site("/")], [])
    for _ in range(3):
        crawl.run(days=0.01)
    assert shown(crawl)[0] == "Part 0. Part 1. Part 2. Part 3. Part 4."
    assert interval == 0 or (crawl.run(), site.count("/"), site.count("/0")) == (None, 1, 1)


def test_a_stopped_run_is_finished_by_other_workers(sim):
    sites = [sim.serve({"/api": data(FARES)}) for _ in range(4)]
    for site in sites:
        site.pages["/"] = app(site("/api"))
    crawl = sim.crawl([site("/") for site in sites], RENDER="auto")
    assert crawl.run(stop_after=4)["unfinished"] == len(unfinished(crawl)) > 0
    assert crawl.run(WORKERS=2)["unfinished"] == 0
    assert (shown(crawl), unfinished(crawl)) == ([FARES] * 4, [])


def test_a_page_that_was_cut_short_is_rendered_again_when_the_limit_is_raised(sim):
    site = sim.serve({"/api": data(FARES)})
    site.pages["/"] = app(site("/api"))
    crawl = sim.crawl([site("/")], RENDER="auto")
    crawl.run(RENDER_TIMEOUT=0.1)
    assert "RENDER_TIMEOUT" in crawl.command("report", "-o", "-").stdout
    assert crawl.run(RENDER_TIMEOUT=0.1) is None
    summary = crawl.run()
    assert (summary["rendered"], summary["changes"], unfinished(crawl), site.count("/")) == (1, {}, [], 1)


@pytest.mark.parametrize("workers", [1, 2])
def test_what_needs_a_key_is_never_asked_for_without_it(sim, workers):
    api = sim.serve({f"/{n}": lambda visit: data(FARES, 200 if visit.fields.get("apikey") else 401) for n in range(4)})
    sites = [sim.serve({"/": app(api(f"/{n}"), apikey="public")}) for n in range(4)]
    crawl = sim.crawl([site("/") for site in sites], RENDER="auto", WORKERS=workers, RECRAWL_INTERVAL=0)
    crawl.run()
    crawl.run(days=1)
    assert [crawl.statuses(api(f"/{n}")) for n in range(4)] == [[200, 200]] * 4
    crawl.command("verify")


def test_what_the_crawl_fetched_without_an_origin_is_asked_for_with_it(sim):
    allowing = ["Access-Control-Allow-Origin: *"]
    cdn = sim.serve({"/lib": lambda visit: data(FARES, fields=allowing * ("origin" in visit.fields))})
    site = sim.serve()
    site.pages["/"] = app(cdn("/lib"), served=f'<link rel=modulepreload href="{cdn("/lib")}">', origin=site("/")[:-1])
    crawl = sim.crawl([cdn("/lib"), site("/")], RENDER="always")
    crawl.run()
    assert ["origin" in visit.fields for visit in cdn.visits if visit.path == "/lib"] == [False, True]
    assert crawl.statuses(cdn("/lib")) == [200]


@pytest.mark.parametrize("fields", [{}, {"x-purpose": "prefetch"}])
def test_a_page_that_was_prefetched_is_rendered_when_a_link_leads_to_it(sim, fields):
    site = sim.serve({"/api": data(FARES)})
    site.pages["/next"] = app(site("/api"))
    site.pages["/"] = app(site("/next"), site("/links"), **fields)
    site.pages["/links"] = data('<a href="/next">Next</a>')
    crawl = sim.crawl([site("/")], RENDER="auto", CRAWL_DEPTH=1)
    summary = crawl.run()
    assert FARES in shown(crawl)
    assert summary["changes"] == {"new": 2}


def test_what_samples_load_does_not_pile_up(sim):
    site = sim.serve()
    site.pages |= {f"/count?{n}": data("1") for n in range(1000)}
    site.pages |= {f"/{n}": app(site("/count?RANDOM"), served=PROSE) for n in range(5)}
    crawl = sim.crawl([site(f"/{n}") for n in range(5)], RENDER="auto", RECRAWL_INTERVAL=0)
    for _ in range(4):
        crawl.run(days=1)
        assert sum(path.startswith("/count") for path in site.take_paths()) == 3
    assert (shown(crawl), unfinished(crawl)) == ([], [])
