"""Which captures stay listed when old history is dropped."""

from store.test_store import add, db, open_db, state_url, store  # noqa: F401

from crawler.parse.link import Kind
from crawler.store.crawling import history

# ruff: noqa: F811

COLUMNS = ("key", "record", "run", "file", "start", "length", "at", "http_status", "revisit", "refers_to")


def record(name):
    return name.encode().ljust(16, b".")


def listed(db, row, *captures):
    """Each as its name and status, and for a revisit its original's name, or "" if that is not known. One a run."""
    row.reach.kind = Kind.LINK.value  # The captures of a robots.txt stay longer.
    for run, (name, status, *original) in enumerate(captures, 1):
        refers_to = record(original[0])[: history.REFERENCE_BYTES] if any(original) else None
        values = (row.key, record(name), run, 1, 0, 1, run, status, len(original), refers_to)
        db.insert("captures", COLUMNS, [values], "DO NOTHING")


def left_after(db, store, last):
    store.flush(db)
    db.transaction(lambda: history.drop_until(db, last, last + 1))
    return {bytes(name).decode().strip(".") for (name,) in db.query("SELECT record FROM captures")}


def test_a_row_keeps_what_it_rests_on_and_its_newest_revisits(db, store):
    row = add(store, "a", capture=record("error"), original=record("new"), original_at=3)
    revisits = [("r1", 200, "new"), ("r2", 200, "new"), ("n1", 304, "new"), ("n2", 304, "new")]
    listed(db, row, ("old", 200), ("r0", 200, "old"), ("new", 200), *revisits, ("error", 500))
    assert left_after(db, store, 8) == {"new", "r2", "n2", "error"}


def test_a_revisit_that_stays_keeps_its_original(db, store):
    for name, known in (("a", True), ("b", False)):
        row = add(store, name, capture=record(f"{name}5"), original=record(f"{name}5"), original_at=5)
        revisit = (f"{name}4", 304, f"{name}1" if known else "")
        listed(db, row, (f"{name}1", 200), (f"{name}2", 500), (f"{name}3", 200), revisit, (f"{name}5", 200))
    assert left_after(db, store, 3) == {"a1", "a4", "a5", "b1", "b3", "b4", "b5"}
    assert left_after(db, store, 4) == {"a5", "b5"}


def test_an_original_stays_for_another_url_and_a_payload_goes_with_its_record(db, store):
    first = add(store, "a", capture=record("a4"), original=record("a4"))
    listed(db, first, *((f"a{n}", 200) for n in range(1, 5)))
    add(store, "b", original=record("a1"), original_url=first.url)
    listed(db, add(store, "c", capture=record("c1")), ("c1", 200, "a2"))
    for name in ("a1", "a2", "a3", "a4"):
        db.insert("payloads", ("digest", "record", "at", "url"), [(record(name), record(name), 1, "")], "DO NOTHING")
    assert left_after(db, store, 4) == {"a1", "a2", "a4", "c1"}
    assert {name for (name,) in db.query("SELECT record FROM payloads")} == set(map(record, ["a1", "a2", "a4"]))


def test_renderings_and_changes(db, store):
    row = add(store, "a", rendering=record("2"))
    for run in (1, 2, 3, 4):
        db.query("INSERT INTO renderings VALUES (?, ?, ?, 1, 0, 1, 1)", [row.key, record(str(run)), run])
        db.query("INSERT INTO changes (run, key, at, change) VALUES (?, ?, 1, 'changed')", [run, row.key])
    left_after(db, store, 3)
    assert db.query("SELECT run FROM renderings ORDER BY 1") == [(2,), (4,)]
    assert db.query("SELECT run FROM changes") == [(4,)]
