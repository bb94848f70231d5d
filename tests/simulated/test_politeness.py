"""robots.txt, waits and budgets. Times are those of the simulated clock."""

from email.utils import formatdate
from itertools import pairwise

from support.web import CLOSE, html, moved, response, sequence

OK = html()
NO = "User-agent: *\nDisallow: /no\n"


def rules(text, status=200):
    return response(text, status, media="text/plain")


def gaps(visits):
    return [later.at - earlier.at for earlier, later in pairwise(visits)]


def behind(hops):
    paths = ["/robots.txt", *(f"/r{n}" for n in range(hops))]
    return {path: moved(target) for path, target in pairwise(paths)} | {paths[-1]: rules(NO)}


def test_robots_txt(sim):
    both, one = ["/no", "/yes"], ["/yes"]
    cases = [
        ({"/robots.txt": rules(NO, 403)}, both),
        ({"/robots.txt": rules(NO, 429)}, []),
        ({"/robots.txt": rules(NO, 500)}, []),
        ({"/robots.txt": [CLOSE]}, []),
        ({"/robots.txt": [rules(NO * 9)[:-99], CLOSE]}, []),
        ({"/robots.txt": sequence(rules("", 503), rules(NO))}, one),
        ({"/robots.txt": rules("#" * 511_000 + "\n" + NO)}, one),
        ({"/robots.txt": rules(NO + "#" * 3_000_000 + "\nDisallow: /")}, one),
        ({"/robots.txt": rules("User-agent: warc\nDisallow: /\n\n" + NO)}, one),
        ({"/robots.txt": rules("User-agent: *\rDisallow: /\rUser-agent: Warc-Crawler/1.0\rDisallow: /no")}, one),
        ({"/robots.txt": moved("/robots.txt")}, both),
        ({"/robots.txt": rules(NO), "/yes": moved("/no")}, one),
        (behind(5), one),
        (behind(6), both),
    ]
    webs = [sim.serve(pages, default=OK) for pages, _ in cases]
    sim.crawl([web(path) for web in webs for path in both], CONCURRENT_REQUESTS_PER_DOMAIN=4).run()
    assert [[path for path in web.take_paths() if path in both] for web in webs] == [wanted for _, wanted in cases]


def test_a_deferred_host_is_tried_in_the_next_run(sim):
    web = sim.serve({"/robots.txt": rules("", 503)}, default=OK)
    crawl = sim.crawl([web("/")])
    crawl.run()
    assert crawl.state()[web("/")]["reason"] == "deferred: robots.txt answered HTTP 503"
    del web.pages["/robots.txt"]
    crawl.run()
    assert web.take_paths() == ["/"]


def test_waits_are_obeyed(sim):
    def dated(visit):
        clock = sim.clock.time() - 5000  # the server's is wrong
        return response(
            "", 503, [f"Date: {formatdate(clock, usegmt=True)}", f"Retry-After: {formatdate(clock + 2, usegmt=True)}"]
        )

    delayed = sim.serve({"/robots.txt": rules("User-agent: *\nCrawl-delay: 1.5")}, default=OK)
    in_seconds = sim.serve({"/0": sequence(response("", 429, ["Retry-After: 2"]), OK)}, default=OK)
    by_date = sim.serve({"/0": sequence(dated(None), OK)}, default=OK)
    ports = [sim.serve(host=f"ports.org:{port}", address="192.0.2.1", default=OK) for port in (81, 82)]
    sim.crawl(
        [web(f"/{n}") for web in (delayed, in_seconds, by_date, *ports) for n in range(2)], DOWNLOAD_DELAY=0.5
    ).run()
    assert min(gaps(delayed.visits)) >= 1.5
    assert gaps(in_seconds.page_visits)[0] >= 2
    assert gaps(by_date.page_visits)[0] >= 2
    assert min(gaps(sorted(ports[0].visits + ports[1].visits, key=lambda visit: visit.at))) >= 0.5


def test_a_host_that_errs_or_slows_gets_fewer_requests(sim):
    erring = sim.serve({"/robots.txt": rules("")}, default=response("", 500))
    slow = sim.serve(default=[0.6, OK])
    sim.crawl(
        [web(f"/{n}") for web in (erring, slow) for n in range(3)], AUTOTHROTTLE_ENABLED=None, RETRY_TIMES=0
    ).run()
    assert gaps(erring.page_visits)[0] > 0.4
    assert gaps(erring.page_visits)[1] > 0.9
    assert min(gaps(slow.page_visits)) > 0.8


def test_retries_back_off(sim):
    web = sim.serve({"/": response("", 503)})
    sim.crawl([web("/")], RETRY_BACKOFF=0.3).run()
    assert [gap >= least for gap, least in zip(gaps(web.page_visits), (0.3, 0.6), strict=True)] == [True, True]


def test_a_long_wait_carries_the_host_over(sim):
    paused = sim.serve({"/0": response("", 429, ["Retry-After: 9000"])}, default=OK)
    delayed = sim.serve({"/robots.txt": rules("User-agent: *\nCrawl-delay: 9000")}, default=OK)
    crawl = sim.crawl([web(f"/{n}") for web in (paused, delayed) for n in range(3)])
    crawl.run()
    assert (paused.take_paths(), delayed.take_paths(), crawl.statuses(paused("/0"))) == (["/0"], ["/0"], [429])
    assert all("carried over" in crawl.state()[web("/2")]["reason"] for web in (paused, delayed))
    crawl.run(RECRAWL_INTERVAL=0)
    assert (paused.visits, delayed.visits) == ([], [])


def test_a_time_budget_ends_the_run_and_a_stuck_host_holds_up_no_other(sim):
    stuck, quick = sim.serve(default=[100]), sim.serve(default=OK)
    crawl = sim.crawl(
        [stuck(f"/{n}") for n in range(2000)] + [quick(f"/{n}") for n in range(30)], CLOSESPIDER_TIMEOUT=3
    )
    assert crawl.run()["outcomes"]["left"] == 2000
    assert len(quick.page_visits) == 30


def test_a_download_that_outlasts_the_budget_does_not_starve_its_host(sim):
    web = sim.serve({"/stream": [b"HTTP/1.1 200 OK\r\n\r\n", 100]}, default=OK)
    crawl = sim.crawl([web("/stream"), web("/page")], CLOSESPIDER_TIMEOUT=2)
    crawl.run()
    crawl.run()
    assert [visit.path for visit in web.page_visits] == ["/stream", "/page", "/stream"]


def test_what_a_page_budget_leaves_goes_first_so_no_site_starves(sim):
    webs = [sim.serve(default=OK) for n in range(1, 7)]
    crawl = sim.crawl([web(f"/{n}") for web in webs for n in range(2)], CLOSESPIDER_PAGECOUNT=3, RECRAWL_INTERVAL=0)
    for _ in range(4):
        crawl.run()
    assert [web.take_paths() for web in webs] == [["/0", "/1"]] * 6


def test_names_on_one_address_share_a_cap(sim):
    webs = [sim.serve(address="192.0.2.1", default=[1.0, OK]) for _ in range(20)]
    sim.crawl([web("/") for web in webs], CONCURRENT_REQUESTS_PER_ADDRESS=3).run()
    starts = [visit.at for web in webs for visit in web.visits]
    assert [web.count("/") for web in webs] == [1] * 20
    assert max(sum(at <= other < at + 1 for other in starts) for at in starts) == 3
