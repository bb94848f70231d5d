"""Each target is fetched once, each URL gets its one best record, and cookie bounces get through."""

import itertools
import json
import re

import pytest
from support.web import CLOSE, html, moved, response, sequence, with_cookie

OK = html()


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_shared_target_is_fetched_once_whatever_the_lru_holds(sim, concurrency):
    pages = {f"/from/{n}": moved(f"/via/{n % 7}") for n in range(70)} | {
        f"/via/{n}": moved(f"/to/{n % 3}") for n in range(7)
    }
    web = sim.serve(pages, default=[0.05, OK])
    seeds = [web("/to/0"), *map(web, pages), web("/to/1")]
    crawl = sim.crawl(seeds, REDIRECT_DEDUP_SIZE=1, CONCURRENT_REQUESTS_PER_DOMAIN=concurrency)
    crawl.run()
    wanted = sorted([*pages, "/to/0", "/to/1", "/to/2"])
    assert web.take_paths() == wanted
    captures = crawl.captures()
    assert [len(captures[web(path)]) for path in wanted] == [1] * len(wanted)


def test_what_redirect_dedup_saves_is_counted(sim):
    web = sim.serve({f"/{n}": moved("/target") for n in range(3)} | {"/target": response("x" * 100)})
    crawl = sim.crawl(map(web, web.pages))
    crawl.run()
    (run,) = json.loads(crawl.command("status", "--json").stdout)["runs"]
    assert (run["fetches_saved"], run["bytes_saved"]) == ({"redirects": 3}, {"redirects": 300})


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("consent_is_a_seed", [False, True])
def test_every_page_gets_through_a_shared_consent_wall(sim, concurrency, consent_is_a_seed):
    def consent(visit):
        back = re.search(r"back=(\d+)", visit.fields.get("cookie", "") + " back=0")[1]
        return [0.02, moved(f"/page/{back}", cookie=f"ok{back}=y")]

    pages = {f"/page/{n}": with_cookie(f"ok{n}=y", OK, moved("/gate", cookie=f"back={n}")) for n in range(12)}
    web = sim.serve(pages | {"/gate": moved("/consent"), "/consent": consent})
    crawl = sim.crawl(
        map(web, ["/consent"] * consent_is_a_seed + list(pages)), CONCURRENT_REQUESTS_PER_DOMAIN=concurrency
    )
    crawl.run()
    captures = crawl.captures()
    assert {path: [r.status for r in captures[web(path)]] for path in pages} == {path: [200] for path in pages}
    assert (len(captures[web("/gate")]), len(captures[web("/consent")])) == (1, 1)
    assert web.count("/gate") <= len(pages)  # Each chain brings its own cookie, which may change the answer.


def test_a_bounce_that_later_answers_better_keeps_the_better_answer(sim):
    web = sim.serve(
        {"/door": with_cookie("in=1", OK, moved("/hall", cookie="in=1")), "/hall": OK, "/later": moved("/door")}
    )
    crawl = sim.crawl([web("/door"), web("/later")])
    crawl.run()
    assert crawl.statuses(web("/door")) == [200]


def test_loops_and_endless_chains_end_with_a_reason(sim):
    numbers = itertools.count()
    pages = {
        "/self": moved("/self"),
        "/ping": moved("/pong"),
        "/pong": moved("/ping"),
        "/same-cookie": moved("/same-cookie", cookie="a=1"),
        "/new-cookie": lambda visit: moved("/new-cookie", cookie=f"b={next(numbers)}"),
    }
    web = sim.serve(pages, default=lambda visit: moved(f"/on/{int(visit.path[4:]) + 1}"))
    web.pages["/robots.txt"] = response("", 404)
    crawl = sim.crawl([*map(web, pages), web("/on/0")], REDIRECT_MAX_TIMES=5)
    crawl.run()
    assert [web.count(path) for path in pages] == [1, 1, 1, 2, 4]
    state = crawl.state()
    assert all("redirect loop" in state[web(path)]["reason"] for path in pages)
    assert "REDIRECT_MAX_TIMES" in state[web("/on/5")]["reason"]
    crawl.run(RECRAWL_INTERVAL=0)
    assert (web.count("/on/5"), web.count("/on/6")) == (2, 0)


@pytest.mark.parametrize(
    ("policy", "flaky", "bounce"),
    [
        ("best", [404], [200]),
        ("first", [503], [302]),
        ("chain", [404], [302, 200]),
        ("off", [503, 429, 404], [302, 200]),
    ],
)
def test_dedup_policies(sim, policy, flaky, bounce):
    answers = sequence(*(response("", status) for status in (503, 429, 404)))
    web = sim.serve({"/flaky": answers, "/bounce": with_cookie("a=1", OK, moved("/bounce", cookie="a=1"))})
    crawl = sim.crawl(map(web, web.pages), WARC_DEDUP=policy)
    crawl.run()
    assert (crawl.statuses(web("/flaky")), crawl.statuses(web("/bounce"))) == (flaky, bounce)


def test_the_longest_of_several_cut_answers_stays(sim):
    web = sim.serve({"/": sequence(*([response("x" * 90)[:-missing], CLOSE] for missing in (60, 10, 30)))})
    crawl = sim.crawl([web("/")], ROBOTSTXT_OBEY=False)
    crawl.run()
    assert [record.block.count(b"xxxxxxxxxx") for record in crawl.captures()[web("/")]] == [8]


def test_a_url_that_robots_txt_leads_to_is_fetched_and_archived_once(sim):
    secure = sim.serve({"/robots.txt": response("User-agent: *\nDisallow: /no", media="text/plain")}, default=OK)
    plain = sim.serve(default=lambda visit: moved(secure(visit.path), 301))
    home = sim.serve({"/robots.txt": moved("/")}, default=OK)
    crawl = sim.crawl([plain("/yes"), plain("/no"), secure("/robots.txt"), home("/")])
    crawl.run()
    assert sorted(visit.path for visit in secure.visits) == ["/robots.txt", "/yes"]
    assert (plain.count("/no"), home.count("/")) == (0, 1)
    assert {len(records) for records in crawl.captures().values()} == {1}


def test_a_target_that_is_no_longer_redirected_to_is_no_longer_fetched(sim):
    numbers = itertools.count()
    web = sim.serve({"/": lambda visit: moved(f"/s/{next(numbers)}")}, default=OK)
    crawl = sim.crawl([web("/")], RECRAWL_INTERVAL=0)
    for _ in range(4):
        crawl.run()
    assert web.count("/s/0") <= 2
