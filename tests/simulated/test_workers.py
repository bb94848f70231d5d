from collections import Counter

import pytest
from support.web import html, linking, moved, with_cookie

from crawler.engine.workers.division import divide


def endless(visit):
    return linking(f"/{int(visit.path[1:]) + 1}") if visit.path[1:].isdigit() else html()


@pytest.mark.parametrize(("sizes", "loads"), [([5] * 12, [30, 30]), ([9, 3, 3, 2, 1], [9, 9]), ([7], [7, 0])])
def test_sites_are_divided_by_their_work(sizes, loads):
    work = Counter({2 * site: size for site, size in enumerate(sizes)})  # the hash would give one worker all of them
    owners = divide(work, 2)
    assert [sum(size for site, size in work.items() if owners[site] == worker) for worker in (0, 1)] == loads


def test_workers_get_equal_parts_of_the_seeds_and_later_of_the_known_urls(sim):
    sites = [sim.serve({"/": linking(*(f"/{n}" for n in range(size)))}, default=html()) for size in (8, 2, 2, 2)]
    crawl = sim.crawl([site("/") for site in sites], CRAWL_DEPTH=1, WORKERS=2, ROBOTSTXT_OBEY=False, SKIP_REPEATS=False)
    assert sorted(part["responses"] for part in crawl.run()["by_shard"].values()) == [6, 12]
    assert sorted(part["responses"] for part in crawl.run(RECRAWL_INTERVAL=0)["by_shard"].values()) == [9, 9]


@pytest.mark.parametrize("late", [0, 1])
def test_a_worker_that_starts_late_is_waited_for(sim, late):
    one, two = sim.serve(), sim.serve()
    one.pages = {f"/{n}": linking(two(f"/{n + 1}")) for n in range(5)}
    two.pages = {f"/{n}": linking(one(f"/{n + 1}")) for n in range(5)}
    crawl = sim.crawl([one("/0"), two("/0")], CRAWL_DEPTH=4, WORKERS=2, SHARD_WAIT=1)
    summary = crawl.run(late={late: 5})
    assert (summary["ending"], summary["outcomes"]) == ("finished", {"fetched": 10})


def test_a_run_without_one_of_its_shards_is_incomplete(sim):
    crawl = sim.crawl([sim.serve(default=html())("/") for _ in range(6)], CRAWL_SHARD="0/2", SHARD_WAIT=1)
    summary = crawl.run()
    assert (summary["ending"], summary["missing_shards"]) == ("incomplete", ["1/2"])


def test_a_run_that_carries_urls_over_is_incomplete(sim):
    site = sim.serve({"/": linking("/a", "/b", "/c")}, default=html())
    summary = sim.crawl([site("/")], CRAWL_DEPTH=1, SITE_BUDGET=1).run()
    assert (summary["ending"], summary["outcomes"]["left"]) == ("incomplete", 2)


@pytest.mark.parametrize("workers", [1, 2])
def test_leftovers_go_before_an_endless_site_under_a_page_budget(sim, workers):
    quick, slow = sim.serve(default=endless), sim.serve(default=html())
    seeds = [quick("/0"), *(slow(f"/{n}") for n in range(4))]
    sites = {slow.host: {"DOWNLOAD_DELAY": 1.5}}
    crawl = sim.crawl(
        seeds, CRAWL_DEPTH=10**6, SKIP_REPEATS=False, SITES=sites, CLOSESPIDER_PAGECOUNT=8, WORKERS=workers
    )
    crawl.run()
    crawl.run()
    assert slow.take_paths() == ["/0", "/1", "/2", "/3"]


def test_a_sites_budget_holds_when_the_number_of_workers_changes(sim):
    site = sim.serve({"/": linking(*(f"/p{n}" for n in range(30)))}, default=lambda visit: html(visit.path))
    crawl = sim.crawl([site("/")], CRAWL_DEPTH=1, SITE_BUDGET=10)
    crawl.run(stop_after=7)
    crawl.run(WORKERS=2)
    assert len(site.page_visits) == 11


def test_a_sites_own_concurrency_is_not_capped_by_that_of_its_address(sim):
    site = sim.serve(default=[1, html()])
    sim.crawl([site(f"/{n}") for n in range(20)], SITES={site.host: {"CONCURRENT_REQUESTS_PER_DOMAIN": 16}}).run()
    assert site.most_busy == 16


@pytest.mark.parametrize("workers", [1, 2, 4])
def test_a_page_behind_another_sites_cookie_check_is_archived_when_it_alone_is_due(sim, workers):
    login = sim.serve(default=lambda visit: moved(visit.path.partition("back=")[2]))
    sites = [sim.serve() for _ in range(4)]
    for site in sites:
        site.pages["/"] = with_cookie("seen=1", html(), moved(login(f"/?back={site('/')}"), cookie="seen=1"))
    crawl = sim.crawl([site("/") for site in sites], WORKERS=workers)
    crawl.run()
    crawl.command("refetch", *(site("/") for site in sites))
    crawl.run()
    assert [crawl.statuses(site("/")) for site in sites] == [[200, 200]] * 4
