"""A killed run that had more URLs due than it queued at once."""

import pytest
from support.job import Gate, Job, ended, pages, site
from support.web import moved

SITES = [site(0), site(1), site(0, nth=1), site(1, nth=1)]


@pytest.fixture
def job(serve, new_crawl, tmp_path):
    """Each URL has been fetched once, and is due again."""
    web = serve(pages(*SITES, each=6))
    web.pages[f"{SITES[0]}/0"] = moved(f"{SITES[2]}/5")
    job = Job(new_crawl(web.pages, RECRAWL_INTERVAL=0), web)
    (tmp_path / "settings.py").write_text("from crawler.store.crawling import due\ndue.AT_ONCE = due._SLICE = 4\n")
    job.crawl.environment["CRAWLER_SETTINGS_FILE"] = str(tmp_path)
    ended(job.start())
    return job


def test_a_killed_run_is_finished(job):
    gate = job.web.pages[f"{SITES[1]}/3"] = Gate()
    process = job.start(CONCURRENT_REQUESTS=1)
    gate.wait()
    process.kill()
    gate.open()
    assert "resuming run 2" in ended(job.start())
    assert job.query("SELECT COUNT(DISTINCT key) FROM captures WHERE run = 2") == [(len(job.web.pages) + len(SITES),)]
