import sqlite3

import pytest

from crawler.errors import CrawlError
from crawler.store.db.sqlite import Sqlite


def test_an_old_library_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(CrawlError, match=r"SQLite 3\.31\.1, and 3\.32 or later is needed"):
        Sqlite(tmp_path / "state.sqlite3", writing=True)
    assert not list(tmp_path.iterdir())
