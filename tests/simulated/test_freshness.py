"""Many nights of a crawl: rates of change, bursts, dates that prove true or false, and what users are told."""

import json
import random
import sqlite3
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from contextlib import closing
from statistics import median

import pytest
from support.crawl import config_of
from support.web import html, response

from crawler.crawl.recrawl import dates, rates
from crawler.crawl.recrawl.schedule import Schedule
from crawler.store.rows import Row
from crawler.text import iso_seconds

DAY = 86400
FEED = '<link rel="alternate" type="application/atom+xml" href="/feed">'


class Edited:
    """A site whose pages are edited on given nights, and a nightly crawl of it."""

    def __init__(self, sim, pages, head="", **settings):
        self.edits = {f"/{number}": [] for number in range(pages)}
        self.fetched = defaultdict(list)
        self.night = -1
        self.date_of = self.last_edit
        self._head, self._start = head, sim.clock.time()
        self.site = sim.serve(dict.fromkeys(self.edits, self._page))
        self.crawl = sim.crawl(map(self.site, self.edits), **settings)

    def _page(self, visit):
        self.fetched[visit.path].append(self.night)
        return html(f"<p>Edition {bisect_right(self.edits[visit.path], self.night)}</p>", self._head)

    def last_edit(self, path):
        return max((night for night in self.edits[path] if night <= self.night), default=-30)

    def _stamp(self, night):
        return iso_seconds(self._start + night * DAY - 3600)

    def sitemap(self, visit):
        entry = "<url><loc>{}</loc><lastmod>{}</lastmod></url>"
        entries = (entry.format(self.site(path), self._stamp(self.date_of(path))) for path in self.edits)
        return response(f"<urlset>{''.join(entries)}</urlset>", media="application/xml")

    def feed(self, visit):
        latest = sorted(self.edits, key=self.last_edit, reverse=True)[:5]
        entry = '<entry><link href="{}"/><updated>{}</updated></entry>'
        entries = (entry.format(self.site(path), self._stamp(self.last_edit(path))) for path in latest)
        return response(f"<feed>{''.join(entries)}</feed>", media="application/atom+xml")

    def run_until(self, night, **settings):
        while self.night < night:
            self.night += 1
            self.crawl.run(days=bool(self.night), **settings)

    def delays(self):
        seen = {path: [*self.fetched[path], 1000] for path in self.edits}
        return [seen[path][bisect_left(seen[path], at)] - at for path, edits in self.edits.items() for at in edits]

    def by_night(self):
        return Counter(night for nights in self.fetched.values() for night in nights)

    def why(self, path):
        return json.loads(self.crawl.command("show", "--json", self.site(path)).stdout)["why_due"]

    def status(self):
        return json.loads(self.crawl.command("status", "--json").stdout)


def with_sitemap(sim, pages, **settings):
    web = Edited(sim, pages, SITEMAPS=True, **settings)
    web.site.pages["/sitemap.xml"] = web.sitemap
    return web


def test_fetches_are_spread_and_a_busy_page_of_a_quiet_site_is_fetched_often(sim):
    web = Edited(sim, 40)
    web.edits["/20"] = list(range(1, 30))
    web.run_until(0)
    assert "not known yet" in web.why("/0")
    web.run_until(28)
    assert all(2 <= nights[1] <= 7 for nights in web.fetched.values())
    assert max(count for night, count in web.by_night().items() if night) <= 16
    assert any(8 <= night <= 13 for path, nights in web.fetched.items() if path != "/20" for night in nights)
    busy, quiet = web.fetched["/20"], [len(nights) for path, nights in web.fetched.items() if path != "/20"]
    assert busy[-1] - busy[-2] == 2 and sum(quiet) / len(quiet) < 3.6
    assert "an edit in about" in web.why("/20") and "RECRAWL_MIN_FACTOR" in web.why("/20")
    assert "it has shown no edit in" in web.why("/0")


@pytest.mark.parametrize("settings", [{}, {"WORKERS": 2}, {"CLOSESPIDER_PAGECOUNT": 12}])
def test_when_much_of_a_site_has_changed_the_rest_is_due(sim, settings):
    web = Edited(sim, 40)
    for path in list(web.edits)[4:]:
        web.edits[path] = [9]
    web.run_until(8)
    web.run_until(22, **settings)
    noticed = min(night for night in web.by_night() if night >= 9)
    assert 9 + max(web.delays()) <= noticed + (5 if "CLOSESPIDER_PAGECOUNT" in settings else 2)
    assert sum(count for night, count in web.by_night().items() if noticed <= night <= noticed + 5) < 60


def test_one_edit_costs_few_fetches_and_a_stopped_burst_tells_why_it_is_due(sim):
    web = Edited(sim, 30)
    web.run_until(9)
    web.edits["/0"] = [10]
    web.crawl.command("refetch", web.site("/0"))
    web.run_until(10)
    assert 2 <= web.by_night()[10] <= 6
    for path in web.edits:
        web.edits[path].append(11)
    web.crawl.command("refetch", web.site("/1"))
    web.run_until(11, stop_after=3)
    assert any("more of its host's pages have changed" in web.why(path) for path in web.edits)


def test_with_both_factors_at_one_the_interval_is_exact(sim):
    web = Edited(sim, 12, RECRAWL_INTERVAL=3 * DAY, RECRAWL_MIN_FACTOR=1, RECRAWL_MAX_FACTOR=1)
    web.edits = {path: [5] for path in web.edits}
    web.run_until(4)
    web.crawl.command("refetch", web.site("/0"))
    web.run_until(9)
    assert {tuple(nights) for nights in web.fetched.values()} == {(0, 3, 6, 9), (0, 3, 5, 8)}
    assert web.status()["delay"] == {"mean_seconds": 1.5 * DAY, "longest_seconds": 3 * DAY}
    assert "after 3 days at most. RECRAWL_MAX_FACTOR" in web.crawl.command("status").stdout


def test_true_dates_show_each_edit_that_night_and_let_the_other_pages_rest(sim):
    web = with_sitemap(sim, 50)
    for number in range(6):
        web.edits[f"/{number}"] = [8 + number]
    for number in range(10, 50):  # more than are tried at once
        web.edits[f"/{number}"] = [14]
    web.run_until(14)
    assert set(web.delays()) == {0}
    state = web.crawl.state()
    assert median(state[web.site(path)]["interval"] for path in web.edits) == 56 * DAY
    assert "proved right" in web.why("/20")


def test_false_dates_are_not_believed_until_they_are_right_again(sim):
    web = with_sitemap(sim, 40)
    web.date_of = lambda path: web.night
    web.edits["/0"] = list(range(1, 10))  # a home page that bears out every date
    web.run_until(9)
    assert web.by_night()[1] <= dates.TRIES + 4 and web.by_night()[9] <= 6
    web.edits["/0"] = [1] * 9
    assert [each["examples"] for each in web.status()["attention"]] == [[web.site.origin]]
    assert "proved false" in web.why("/30")
    web.date_of = web.last_edit
    for number in range(24):
        web.edits[f"/{10 + number}"] = [11 + number // 8]
    web.run_until(14)
    assert set(web.delays()) == {0} and web.by_night()[14] <= 3
    assert web.status()["attention"] == []


def test_a_feed_that_a_seed_names_tells_of_edits_and_may_disagree_with_the_sitemap(sim):
    web = Edited(sim, 8, FEED + FEED.replace("/feed", "/comments"), SITEMAPS=True)
    web.site.pages |= {"/feed": web.feed, "/sitemap.xml": web.sitemap}
    web.date_of = lambda path: -40
    web.edits["/7"] = [2, 4]
    web.run_until(6)
    assert web.fetched["/7"] == [0, 2, 4] and web.by_night().total() == 10
    assert (web.site.count("/feed"), web.site.count("/comments")) == (7, 0)


def test_the_old_rule_believes_every_date_and_spreads_nothing(sim):
    web = with_sitemap(sim, 25, RECRAWL_RULE="steps", head=FEED)
    web.run_until(0)
    assert {web.crawl.state()[web.site(path)]["interval"] for path in ("/0", "/20", "/24")} == {7 * DAY}
    web.date_of = lambda path: web.night
    web.edits["/0"] = [1]
    web.run_until(2)
    assert web.by_night() == {0: 25, 1: 25, 2: 25} and not web.site.count("/feed")
    state = web.crawl.state()
    assert [state[web.site(path)]["interval"] / DAY for path in ("/0", "/1")] == [7 * 0.75, 7 * 2.25]


def test_a_new_interval_applies_at_once_and_rewrites_no_wait_that_follows_it(sim):
    plain, own = sim.serve(default=html()), sim.serve(default=html())
    crawl = sim.crawl([plain("/"), own("/")], SITES=json.dumps({own.host: {"RECRAWL_INTERVAL": 7 * DAY}}))
    crawl.run()
    with closing(sqlite3.connect(crawl.dir / "state.sqlite3")) as db, db:
        db.execute("CREATE TABLE written (url TEXT)")
        db.execute("CREATE TRIGGER note AFTER UPDATE ON urls BEGIN INSERT INTO written VALUES (new.url); END")
    assert crawl.run(days=2, RECRAWL_INTERVAL=3 * DAY) is None
    with closing(sqlite3.connect(crawl.dir / "state.sqlite3")) as db:
        assert db.execute("SELECT * FROM written").fetchall() == []
    counts = []
    for days, interval in [(0, DAY), (0.01, 0), (0.01, 100 * DAY), (57, 100 * DAY)]:
        crawl.run(days=days, RECRAWL_INTERVAL=interval)
        counts.append((plain.count("/"), own.count("/")))
    assert counts == [(2, 1), (3, 2), (3, 2), (3, 3)]


def test_rounding_and_spreading_keep_a_stretch_within_its_bounds_and_on_few_values():
    chance, values = random.Random(1), set()
    own = Schedule.of(config_of())
    for _ in range(3000):
        stretch, last = (own.bounded(2 ** chance.uniform(-3, 4)) for _ in range(2))
        assert own.min_factor <= rates.scattered(stretch, own.min_factor, chance.random()) <= stretch
        moved = rates.jittered(stretch, last, own.max_factor, chance.random())
        assert min(last, 0.85 * stretch) - 1e-9 <= moved <= min(2.1 * stretch, own.max_factor)
        values.add(own.bounded(rates.rounded(moved)))
    assert len(values) <= 56


@pytest.mark.parametrize(
    ("given", "news"),
    [
        ([50, 50, 150, 150], [False, False, True, False]),
        ([150, 20, 150], [True, False, False]),  # a feed gives an earlier date than the sitemap
        ([900, 900, 20, 900, 180], [True, False, False, False, True]),  # a date in the future hides no edit
    ],
)
def test_which_dates_are_news(given, news):
    row = Row.new("http://a.test/")
    row.last.fetched_at = 100
    assert [dates.take_date(row, date, now=200) for date in given] == news


def test_an_interval_that_the_old_rule_learned_is_taken_over(sim):
    web = Edited(sim, 2, RECRAWL_INTERVAL=DAY)
    web.edits["/1"] = list(range(1, 9))
    web.run_until(6, RECRAWL_RULE="steps")
    assert "grew by half" in web.why("/0")
    web.run_until(10)
    quiet, busy = (web.crawl.state()[web.site(path)]["interval"] / DAY for path in web.edits)
    assert web.fetched["/0"] == [0, 1, 3, 6, 10] and quiet > 3 and busy < 0.5


def test_a_feeds_links_to_machinery_are_not_followed(sim):
    entries = "".join(f"<item><link>/doku.php?id=a{query}</link></item>" for query in ("", "&amp;rev=1&amp;do=diff"))
    site = sim.serve({"/": html(head=FEED), "/feed": response(f"<rss>{entries}</rss>", media="text/xml")})
    sim.crawl([site("/")], SITEMAPS=True).run()
    assert [visit.path for visit in site.visits if "doku" in visit.path] == ["/doku.php?id=a"]
