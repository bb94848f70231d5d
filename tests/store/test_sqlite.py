import sqlite3
from contextlib import closing

import pytest

from crawler.errors import CrawlError
from crawler.store.db import sqlite
from crawler.store.db.sqlite import Sqlite


def test_an_old_library_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(CrawlError, match=r"SQLite 3\.31\.1, and 3\.32 or later is needed"):
        Sqlite(tmp_path / "state.sqlite3", writing=True)
    assert not list(tmp_path.iterdir())


def test_the_log_stays_small_and_nobody_can_write_while_it_is_moved_into_the_file(tmp_path, monkeypatch):
    path, connect, refusals = tmp_path / "state.sqlite3", sqlite3.connect, []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(path, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    refusals.append(None)
                except sqlite3.OperationalError as error:
                    refusals.append(error.sqlite_errorname)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    monkeypatch.setattr(sqlite, "_MAX_LOG", 5_000_000)  # which is past the size at which SQLite would act by itself
    with closing(Sqlite(path, writing=True)) as one, closing(Sqlite(path, writing=True)) as two:
        one.query("CREATE TABLE filler (data)")
        for db in [one, two] * 15:
            before = path.stat().st_size, len(refusals)
            db.transaction(lambda db=db: db.query("INSERT INTO filler VALUES (zeroblob(400000))"))
            assert (path.stat().st_size > before[0]) == (len(refusals) > before[1])
            assert path.with_name("state.sqlite3-wal").stat().st_size < 5_500_000
        assert one.value("SELECT COUNT(*) FROM filler") == 30
    assert refusals == ["SQLITE_BUSY"] * 2
