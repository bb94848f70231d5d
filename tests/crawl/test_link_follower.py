"""Following stored links, and letting go of what nothing links to."""

import pytest
from support.crawl import config_of
from support.crawl_parts import SHARE, seed, store  # noqa: F401

from crawler.crawl.scope import unlinked
from crawler.crawl.scope.link_follower import LinkFollower, Walker
from crawler.parse.link import Kind, Link
from crawler.store.store import Store, linked_urls, pack_links

CONFIG = config_of()
SITE = "http://a.test/"


class Site:
    """Pages by their paths, as a crawl would store them."""

    def __init__(self, stored):
        self.store = stored
        seed(SITE, depth=9, store=stored)

    def link_follower(self):
        return LinkFollower(CONFIG, self.store, SHARE, lambda row, urgent: None)

    def fetch(self, **pages):
        for path, targets in pages.items():
            row, link_follower = self.store.get(SITE + path.removeprefix("home")), self.link_follower()
            links = [Link(Kind.LINK, SITE + target) for target in targets.split()]
            link_follower.unlink(row, linked_urls(self.store.packed_links(row.key)) - {link.url for link in links})
            row.status, row.last.fetched_at, row.page.parsed = "fetched", 1.0, 1
            self.store.put(row)
            self.store.put_links(row.key, pack_links(links))
            link_follower.follow(row)
        self.store.flush(self.store.db)

    def next_run(self):
        unlinked.let_go(self.store, SHARE, Walker(CONFIG, self.store, SHARE))
        return " ".join(sorted(row.url.removeprefix(SITE) for row in self.store.select("epoch = 1"))).strip()


@pytest.fixture
def site(store):  # noqa: F811
    return Site(store)


def test_pages_that_only_link_to_each_other_leave(site):
    site.fetch(home="a b", a="b c", b="a", c="")
    site.fetch(home="d", d="")
    assert site.next_run() == "d"


def test_a_page_stays_while_any_page_of_the_crawl_links_to_it(site):
    site.fetch(home="a b", a="c", b="a", c="")
    site.fetch(home="b")
    assert site.next_run() == "a b c"
    site.fetch(b="")
    assert site.next_run() == "b"


def test_a_url_that_was_never_fetched_gets_its_first_fetch(site):
    site.fetch(home="a")
    site.fetch(home="")
    assert [site.next_run(), site.next_run()] == ["a", "a"]
    site.fetch(a="")
    assert site.next_run() == ""


def test_a_link_that_comes_back_brings_all_below_it(site):
    site.fetch(home="a", a="b", b="")
    site.fetch(home="")
    assert site.next_run() == ""
    site.fetch(home="a")
    assert site.next_run() == "a b"


def test_a_long_list_is_followed_in_slices_and_outlives_a_crash(site):
    site.fetch(home=" ".join(str(n * 7919 % 10007) for n in range(6000)))
    assert site.next_run() == ""
    crashed = site.link_follower()
    crashed.take_handovers()
    crashed.work()
    assert 0 < len(site.store.batch.rows) <= 250
    site.store = Store(site.store.db)
    link_follower = site.link_follower()
    while link_follower.busy:
        link_follower.take_handovers()
        link_follower.work()
        site.store.flush(site.store.db)
    assert len(site.next_run().split()) == 6000
    assert site.store.handovers(SHARE.shard, 9) == {}


def test_a_link_may_lead_into_any_seeds_scope(site):
    seed("http://b.test/docs/", scope="prefix", store=site.store)
    site.store.flush(site.store.db)
    targets = ["http://b.test/docs/a", "http://b.test/shop", "http://c.test/"]
    site.link_follower().offer(site.store.get(SITE), [Link(Kind.LINK, url) for url in targets])
    assert [url for url in targets if site.store.get(url)] == targets[:1]
