"""The queries behind minor changes, restless pages and notices, on both databases and on their older formats."""

import pytest
from store.test_store import add, db, open_db, store  # noqa: F401

from crawler.store import schema
from crawler.store.reporting import changes
from crawler.store.rows import Change, Pointer
from crawler.store.store import read_meta

# ruff: noqa: F811


@pytest.fixture(params=["sqlite", "postgresql"])
def state_url(request, postgres):
    postgres.start()
    return postgres.new_database() if request.param == "postgresql" else None


def test_minor_changes_and_restless_pages(db, store):
    restless, calm = add(store, "restless"), add(store, "calm")
    for run in range(1, 6):
        db.query("INSERT INTO runs (id, started_at, shards) VALUES (?, ?, 1)", [run, run])
        for row, kind in ((restless, "changed"), (calm, "minor")):
            store.batch.changes[row.key] = Change(run, row.key, run, kind if run > 1 else "new", 2**31 - 1)
            db.upsert("captures", Pointer._fields, [Pointer(row.key, b"%d" % run, run, 1, 0, 1, run, 200, 0)], 2)
        store.flush(db)
    assert [each.change for each in changes.listed(db, None, None, minor=True)] == ["changed", "minor"]
    assert changes.counts(db, 4, 5) == {"changed": 2, "minor": 2}
    assert [(each.changes[0].url, len(each.changes), each.fetches) for each in changes.restless(db, 5)] == [
        (restless.url, 4, 4)
    ]


def test_only_one_shard_may_tell_of_a_run(db):
    assert [changes.swap_told(db, None, {"run": 1, "cases": ["a"]}) for _ in "12"] == [True, False]
    assert changes.swap_told(db, read_meta(db, "told"), {"run": 2})


@pytest.mark.parametrize("format_", [1, 2])
def test_an_older_store_is_read_as_it_is(open_db, monkeypatch, format_):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:format_])
        patch.setattr(schema, "_INDEXES", {})
        patch.setattr(schema, "_FILE_INDEXES", {})
        open_db()
    reader = open_db(writing=False)
    schema.read_as_current(reader)
    assert list(changes.listed(reader, 0, None, minor=True)) == changes.ended_logins(reader) == []
