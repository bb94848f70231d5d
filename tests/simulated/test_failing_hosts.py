"""A host that is silent, or goes down, costs few requests and leaves a reason."""

import pytest
from support.web import CLOSE, html

from crawler.errors import CrawlError


@pytest.mark.parametrize("obey", [True, False])
def test_a_dead_host_costs_a_few_attempts(sim, obey):
    dead = sim.serve(default=[100])
    crawl = sim.crawl([dead(f"/{n}") for n in range(200)], ROBOTSTXT_OBEY=obey)
    with pytest.raises(CrawlError, match="not one server answered") as raised:
        crawl.run()
    assert (raised.value.status, len(dead.visits)) == (1, 3)
    assert {(row["status"], "silent" in row["reason"]) for row in crawl.state().values()} == {("retry", True)}
    crawl.run()  # The same silence is an error only once.


def test_a_host_that_goes_down_is_given_up(sim):
    def last(visit):
        web.down = True
        return [CLOSE]

    web = sim.serve({"/0": html(), "/1": last})
    crawl = sim.crawl([web(f"/{n}") for n in range(50)])
    crawl.run()
    state = crawl.state()
    assert (state[web("/0")]["status"], state[web("/49")]["status"]) == ("fetched", "retry")
    assert "the host is down" in state[web("/49")]["reason"]
