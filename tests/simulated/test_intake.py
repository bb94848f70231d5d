"""A run with more URLs due than it queues at once."""

import logging

import pytest
from support.job import Job, per_url
from support.web import html, moved

from crawler.store.crawling import due

PATHS = [f"/{n}" for n in range(6)]


@pytest.fixture
def webs(sim):
    webs = [sim.serve(dict.fromkeys(PATHS, html())) for _ in range(4)]
    webs[0].pages["/0"] = moved(webs[2]("/5"))
    return webs


@pytest.fixture
def crawl(sim, webs, monkeypatch):
    """Each URL has been fetched once, and is due again."""
    monkeypatch.setattr(due, "AT_ONCE", 4)
    monkeypatch.setattr(due, "_SLICE", 4)
    made = sim.crawl([web(path) for web in webs for path in PATHS], RECRAWL_INTERVAL=0)
    made.run()
    return made


def fetched(webs):
    return {web(path): web.count(path) for web in webs for path in PATHS}


@pytest.mark.parametrize("workers", [1, 2])
def test_each_url_is_fetched_once_more(webs, crawl, workers):
    crawl.run(WORKERS=workers)
    assert per_url(crawl.records()) == fetched(webs) == dict.fromkeys(fetched(webs), 2)


def test_what_a_budget_leaves_is_counted_and_gets_its_turn(webs, crawl, caplog):
    caplog.set_level(logging.INFO, "crawler")
    assert crawl.run(CLOSESPIDER_PAGECOUNT=2, CONCURRENT_REQUESTS=1)["outcomes"]["left"] == 22
    assert "24 URLs are due" in caplog.text
    assert Job(crawl, webs[0]).query("SELECT COUNT(*) FROM urls WHERE queued IS NOT NULL")[0][0] < 22
    for _ in range(2):
        crawl.run(CLOSESPIDER_PAGECOUNT=14)
    assert min(fetched(webs).values()) == 2
