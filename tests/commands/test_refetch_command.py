import json
import sqlite3
from contextlib import closing

import pytest

from crawler.config import Shard
from crawler.parse import urls
from crawler.store import schema
from crawler.store.db.sqlite import Sqlite


def waiting(crawl):
    with closing(sqlite3.connect(crawl.dir / "state.sqlite3")) as db:
        return {url for (url,) in db.execute("SELECT url FROM refetches JOIN urls USING (key)")}


def test_the_next_run_fetches_those_urls_and_no_others(nights, copy_of_nights):
    crawl, site = copy_of_nights, nights.site
    done = crawl.command("refetch", site("/fees#top"), site("/fees"), site("/leaves").removeprefix("http://"))
    assert done.stdout == "Made 2 URLs due for the next run.\n"
    assert "as `refetch` asked" in crawl.command("show", site("/fees")).stdout
    site.visits.clear()
    crawl.run()
    assert site.take_paths() == ["/fees", "/leaves"]
    assert waiting(crawl) == set()
    assert json.loads(crawl.command("status", "--json").stdout)["due"]["now"] == 0
    crawl.command("refetch", site("/fees"))
    assert json.loads(crawl.command("status", "--json").stdout)["due"]["now"] == 1


def test_by_host_and_status(story, own_copy):
    done = own_copy.command("refetch", "--host", "localhost", "--status", "gone", WITHHOLD="/5$")
    assert waiting(own_copy) == {story.fading(f"/{n}") for n in range(5)}
    assert "left out 1 withheld URL" in done.stderr
    assert "no URL in the crawl" in own_copy.command("refetch", "--host", "host", expect=1).stderr


def test_each_url_that_cannot_be_fetched_gets_its_reason(story, own_copy):
    site = story.site
    with closing(sqlite3.connect(own_copy.dir / "state.sqlite3")) as db, db:
        db.execute("UPDATE urls SET epoch = 0 WHERE url = ?", [site("/zipped")])
    reasons = {
        "/never": "is not known",
        "/tagged": "is withheld",
        "/zipped": "is no longer in the crawl",
        "/private/page": "is fetched only if",
    }
    done = own_copy.command("refetch", *map(site, reasons), site("/same"), WITHHOLD="tagged", expect=1)
    assert [path for path, reason in reasons.items() if f"{site(path)} {reason}" not in done.stderr] == []
    assert waiting(own_copy) == {site("/same"), site("/private/page")}


@pytest.fixture
def older_store(own_copy):
    """The story's crawl with a store of format 1 in place of its own, and a connection to that."""
    for path in own_copy.dir.glob("state.sqlite3*"):
        path.unlink()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"MIGRATIONS": schema.MIGRATIONS[:1], "_INDEXES": {}, "_FILE_INDEXES": {}}.items():
            patch.setattr(schema, name, value)
        db = Sqlite(own_copy.dir / "state.sqlite3", writing=True)
    url = "http://localhost/"
    sql = "INSERT INTO urls (key, url, origin, site, epoch, kind, depth) VALUES (?, ?, 0, 0, 0, 1, 0)"
    db.query(sql, [urls.key_of(url), url])
    with closing(db):
        yield own_copy, db


def test_an_older_store_is_read_as_it_is_and_migrated_for_a_refetch(older_store):
    crawl, db = older_store
    for words in (["status"], ["changes"], ["report", "-o", "-"], ["show", "localhost"]):
        crawl.command(*words)
    assert schema.version(db) == 1
    assert "earlier releases cannot read" in crawl.command("refetch", "localhost").stderr
    assert waiting(crawl) == {"http://localhost/"}


def test_an_older_store_is_not_migrated_under_a_running_crawl(older_store):
    crawl, db = older_store
    assert db.lock_shard(Shard(0, 1))
    assert "older format, and a crawl is running" in crawl.command("refetch", "localhost", expect=75).stderr
    assert schema.version(db) == 1
