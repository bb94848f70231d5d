import pytest
from support.web import html, linking, moved, response, sequence, with_cookie


@pytest.mark.parametrize(
    ("statuses", "kept"), [([429, 200], 200), ([408, 404], 404), ([425, 404], 404), ([503, 500, 502], 503)]
)
def test_a_temporary_status_is_retried_and_loses_to_any_other(sim, statuses, kept):
    site = sim.serve({"/": sequence(*(response("", status) for status in statuses))})
    crawl = sim.crawl([site("/")], RETRY_BACKOFF=5)
    crawl.run()
    assert crawl.statuses(site("/")) == [kept]
    assert site.count("/") == len(statuses)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_cookie_bounce_loses_to_the_page_on_a_second_night_too(sim, workers):
    page = with_cookie("seen=1", linking("/other"), moved("/check", cookie="seen=1"))
    site = sim.serve({"/": page, "/check": moved("/"), "/other": html()})
    crawl = sim.crawl([site("/")], CRAWL_DEPTH=1, DOWNLOAD_DELAY=1, WORKERS=workers)
    assert crawl.run()["ending"] == "finished"
    assert crawl.run(days=1) is None
    crawl.run(days=30)
    assert crawl.statuses(site("/")) == [200, 200]
    assert crawl.state()[site("/other")]["status"] == "fetched"
