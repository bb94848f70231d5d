"""A request that a user's component makes with `engine.download_async` is polite, is archived, and never hangs."""

import json
from collections import Counter
from itertools import pairwise, product

import pytest
from support.job import once, per_url, site
from support.web import html, moved, response, sequence

HOME, OTHER = site(0), site(1)
RULES = response("User-agent: *\nDisallow: /private\n", media="text/plain")
DELAY = 0.3
TABLES = {
    "InProcessRequest": "DOWNLOADER_MIDDLEWARES",
    "InProcessResponse": "DOWNLOADER_MIDDLEWARES",
    "SharedLogin": "DOWNLOADER_MIDDLEWARES",
    "InPipeline": "ITEM_PIPELINES",
    "LoginInPipeline": "ITEM_PIPELINES",
    "AtOpening": "EXTENSIONS",
}


@pytest.fixture
def web(serve):
    """A proxy that answers for both sites."""
    answers = {"/robots.txt": RULES, "/token": response("the token")}
    return serve(
        {origin + path: answer for origin in (HOME, OTHER) for path, answer in answers.items()}, default=html()
    )


@pytest.fixture
def crawl(web, new_crawl, tmp_path):
    """Its one place for a request is taken by the page whose component asks."""
    made = new_crawl([f"{HOME}/first", f"{HOME}/second"], CONCURRENT_REQUESTS=1, WITHHOLD="/withheld")
    made.environment |= {"http_proxy": web.origin, "NOTES": str(tmp_path / "notes")}
    return made


def ask(crawl, component, urls, **settings):
    """Runs the crawl with the component, and returns what that was told of each URL."""
    crawl.run(
        ASKS=",".join(urls),
        **{TABLES.get(component, "ITEM_PIPELINES"): json.dumps({f"support.own_requests.{component}": 300})} | settings,
    )
    return dict(line.split(" ", 1) for line in (crawl.dir.parents[1] / "notes").read_text().splitlines())


def fetched(web):
    return Counter(visit.path for visit in web.visits if not visit.path.endswith("/robots.txt"))


def least_gap(web, origin):
    return min(b.at - a.at for a, b in pairwise(visit for visit in web.visits if visit.path.startswith(origin)))


@pytest.mark.parametrize(
    ("component", "origin", "workers"),
    [
        *product(TABLES, [HOME], [1]),
        ("InProcessRequest", OTHER, 1),
        ("SharedLogin", OTHER, 1),
        ("InPipeline", HOME, 2),
        ("SharedLogin", OTHER, 2),
    ],
)
def test_it_minds_its_manners_and_is_archived(web, crawl, component, origin, workers):
    token, private, withheld = (origin + path for path in ("/token", "/private", "/withheld"))
    told = ask(crawl, component, [private, token, withheld], WORKERS=workers, DOWNLOAD_DELAY=DELAY)
    assert told[token] == "gave the token"
    assert "forbidden by robots.txt" in told[private]
    assert "WITHHOLD" in told[withheld]
    wanted = [f"{HOME}/first", f"{HOME}/second", token]
    assert (fetched(web), per_url(crawl.records())) == (once(wanted), once(wanted))
    assert crawl.statuses(f"{HOME}/robots.txt") == [200]
    assert web.count(f"{origin}/robots.txt") <= 2  # The crawl's own request for it may be waiting for the component.
    assert all(visit.fields["user-agent"].endswith(" (+ops@example.org)") for visit in web.visits)
    assert least_gap(web, origin) > DELAY / 2
    crawl.command("verify")


def test_a_pipeline_that_asks_for_each_item_is_not_fed_its_own_answers(web, crawl):
    ask(crawl, "ForEachItem", [f"{OTHER}/token"], CLOSESPIDER_TIMEOUT=20)
    assert web.count(f"{OTHER}/token") == len(["/robots.txt", "/first", "/second"])


def test_it_may_ask_for_a_page_that_another_worker_or_this_one_has_queued(web, crawl):
    queued = [f"{HOME}/second", f"{OTHER}/page"]
    crawl.set_seeds([f"{HOME}/first", *queued])
    told = ask(crawl, "InProcessRequest", queued, WORKERS=2)
    assert [told[url].startswith("gave <!doctype") for url in queued] == [True, True]
    assert per_url(crawl.records()) == fetched(web)
    assert [crawl.state()[url]["status"] for url in queued] == ["fetched", "fetched"]
    crawl.command("verify")


def test_it_waits_for_a_robots_txt_that_errs_and_moves(web, crawl):
    web.pages[f"{HOME}/robots.txt"] = sequence(response("", 503), moved(f"{OTHER}/robots.txt"))
    told = ask(crawl, "SharedLogin", [f"{HOME}/private", f"{HOME}/token"])
    assert "forbidden by robots.txt" in told[f"{HOME}/private"]
    assert [crawl.statuses(HOME + path) for path in ("/token", "/first", "/second")] == [[200]] * 3


def test_it_is_refused_when_robots_txt_cannot_be_had(web, crawl):
    web.pages[f"{OTHER}/robots.txt"] = response("", 503)
    told = ask(crawl, "SharedLogin", [f"{OTHER}/token"])
    assert "robots.txt answered HTTP 503" in told[f"{OTHER}/token"]
    assert (web.count(f"{OTHER}/token"), crawl.statuses(f"{HOME}/second")) == (0, [200])
