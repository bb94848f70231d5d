"""When a large SQLite store is checked whole."""

import os
import time

import pytest

from crawler.errors import CrawlError
from crawler.store.db import checkup
from crawler.store.db.sqlite import Sqlite


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(checkup, "ALWAYS_BELOW", 0)
    Sqlite(tmp_path / "state.sqlite3", writing=True).close()
    return tmp_path / "state.sqlite3"


def is_due(path):
    return checkup.Checkup(path, path.parent / "locks/checked").is_due()


def spoil(path):
    with path.open("r+b") as file:
        file.seek(12288)
        file.write(b"\xff" * 6000)


def test_a_store_that_only_crawls_wrote_to_is_spared_for_a_month(path, monkeypatch):
    db = Sqlite(path, writing=True)
    db.query("INSERT INTO refetches VALUES (x'00')")
    assert not is_due(path)
    db.close()
    assert not is_due(path)
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert is_due(path)


def test_a_store_that_something_else_wrote_to_is_refused_untouched(path):
    spoil(path)
    os.utime(path, (1, 1))
    before = path.read_bytes()
    for _ in range(2):
        with pytest.raises(CrawlError, match="damaged"):
            Sqlite(path, writing=True)
    assert path.read_bytes() == before


def test_silent_damage_that_a_crawl_meets_is_refused_from_then_on(path):
    looks = path.stat()
    spoil(path)
    os.utime(path, ns=(looks.st_atime_ns, looks.st_mtime_ns))
    db = Sqlite(path, writing=True)
    with pytest.raises(CrawlError, match="damaged"):
        db.query("SELECT * FROM urls")
    db.close()
    with pytest.raises(CrawlError, match="damaged"):
        Sqlite(path, writing=True)
