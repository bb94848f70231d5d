"""STATE_HISTORY_RUNS."""

import json
import sqlite3
from contextlib import closing

from support.web import html

SAME = "<p>" + "The same words are here every night. " * 40


def test_the_store_forgets_old_runs_and_the_archive_does_not(sim, tmp_path):
    web = sim.serve({"/same": html(SAME), "/copy": html(SAME)})
    settings = {"RECRAWL_INTERVAL": 0, "STATE_HISTORY_RUNS": 1, "WARC_REVISIT_ANY_URL": True}
    crawl = sim.crawl([web("/same"), web("/copy"), web("/news")], **settings)
    for run in (1, 2, 3):
        web.pages["/news"] = html("<p>" + f"This is the news of night {run}. " * 50)
        crawl.run()
    with closing(sqlite3.connect(crawl.dir / "state.sqlite3")) as db:
        # The last run's four captures, with robots.txt, and the one original of the two pages that are the same.
        assert db.execute("SELECT run, COUNT(*) FROM captures GROUP BY 1").fetchall() == [(1, 1), (3, 4)]
        assert db.execute("SELECT COUNT(*) FROM payloads").fetchall() == [(2,)]
        assert db.execute("SELECT run FROM changes").fetchall() == [(3,)]
    assert sum(path.read_text().count("/news ") for path in crawl.dir.glob("warc/*.cdxj")) == 3
    crawl.command("verify")
    assert "12 captures" in crawl.command("wacz", "-o", tmp_path / "all.wacz").stdout
    assert len(json.loads(crawl.command("show", web("/news"), "--json").stdout)["captures"]) == 1
    texts = crawl.command("text").stdout
    assert "night 3" in texts and "every night" in texts

    crawl.files()[0].unlink()
    crawl.command("verify", "--requeue", expect=None)
    crawl.run()
    assert "every night" in crawl.command("text").stdout
