"""On a random web, over several nights, any mix of workers, stops and budgets archives what one plain process does."""

import random

import pytest
from support.harness import Simulation
from support.web import html, moved, response

NIGHTS = (0, 3, 9, 70)  # days since the night before; after the last gap everything is due
PAGES = 7  # on each site


class RandomWeb:
    """Sites whose pages link across, and redirect, bounce, name canonicals and need pictures. Each night edits all."""

    def __init__(self, sim, seed):
        self.night = 0
        self._random = rng = random.Random(seed)
        self.sites = [sim.serve() for _ in range(3)]
        self._login = sim.serve(default=lambda visit: moved(visit.path.partition("?back=")[2]))
        self.urls = [site(f"/{n}") for site in self.sites for n in range(PAGES)]
        self.seeds = [site("/0") for site in self.sites] + rng.sample(self.urls, 3)
        for site in self.sites:
            site.pages["/picture"] = response("picture", media="image/png")
            for n in range(PAGES):
                kind = rng.choice([self._plain, self._plain, self._redirect, self._checked, self._checked, self._copy])
                site.pages[f"/{n}"] = (kind if n else self._plain)(site, f"/{n}")

    def _plain(self, site, path):
        links = "".join(f'<a href="{url}">on</a>' for url in self._random.sample(self.urls, 3))
        picture = f'<img src="{self._random.choice(self.sites)("/picture")}">'
        return lambda visit: html(f"<p>Page {site(path)} as of night {self.night}</p>{links}{picture}")

    def _redirect(self, site, path):
        return moved(self._random.choice(self.urls), self._random.choice([301, 302]))

    def _copy(self, site, path):
        return lambda visit: html(f"<p>Copy {site(path)} as of night {self.night}</p>", canonical=site("/0"))

    def _checked(self, site, path):
        """A page that is shown only to a visitor who has been through a check, in one of four ways."""
        page, cookie = self._plain(site, path), f"seen{path[1:]}=1"
        way = self._random.choice(["itself", "own check", "check that sets it", "other site"])
        check = f"/check{path}"
        site.pages[check] = moved(path, cookie=cookie if way == "check that sets it" else None)
        target = {"itself": path, "other site": self._login(f"/check?back={site(path)}")}.get(way, check)
        bounce = moved(target, cookie=None if way == "check that sets it" else cookie)
        return lambda visit: page(visit) if cookie in visit.fields.get("cookie", "") else bounce


def plainly(crawl, days, rng):
    crawl.run(days=days)


def anyhow(crawl, days, rng):
    """Starts with stops and budgets, as many as it takes, each with its own number of workers."""
    for start in range(30):
        limit = rng.choice([{"stop_after": rng.randint(1, 12)}, {"CLOSESPIDER_PAGECOUNT": rng.randint(5, 15)}, {}])
        workers = rng.randint(1, 3)
        late = {rng.randrange(workers): rng.choice([0, 1, 15])}
        summary = crawl.run(days=days if start == 0 else 0, WORKERS=workers, late=late, **limit)
        if summary is None or summary["ending"] == "finished":
            return
    raise AssertionError("the night does not end")


def archive_of(folder, seed, run_night):
    """Returns each URL's status and payload after the first night and after the last, and the URLs that lost a page."""
    sim, rng = Simulation(folder), random.Random(seed)
    web = RandomWeb(sim, seed)
    crawl = sim.crawl(web.seeds, CRAWL_DEPTH=3, PAGE_REQUISITES=True)
    states = []
    for web.night, days in enumerate(NIGHTS):
        run_night(crawl, days, rng)
        states.append({url: (row["http_status"], row["digest"]) for url, row in crawl.state().items()})
    lost = {url for state in states for url, (status, digest) in state.items() if digest and status != 200}
    return states[0], states[-1], lost


@pytest.mark.parametrize("seed", range(3))
def test_any_mix_of_workers_stops_and_budgets_ends_with_the_same_pages(tmp_path, seed):
    first, last, lost = archive_of(tmp_path / "plain", seed, plainly)
    assert sum(status == 200 for status, _ in first.values()) > 5
    assert lost == set()
    assert archive_of(tmp_path / "mixed", seed, anyhow) == (first, last, set())
