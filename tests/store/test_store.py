"""The store. tests/services runs the same tests on PostgreSQL."""

import secrets
import threading
from dataclasses import astuple

import pytest
from support.crawl import config_of, wait_for

from crawler.config import Shard
from crawler.errors import CrawlError
from crawler.parse.link import Hint, Kind, Link
from crawler.parse.urls import key_of
from crawler.store import schema
from crawler.store.crawling.files import give_up
from crawler.store.db.connect import connect
from crawler.store.rows import File, Handover, Pointer, Row, Rule
from crawler.store.store import START, Store, pack_links, read_meta, write_meta

ORIGIN = "http://a.test"


@pytest.fixture
def state_url():
    return None


@pytest.fixture
def open_db(tmp_path, state_url):
    config = config_of(CRAWL_DIR=tmp_path, STATE_URL=state_url)
    opened = []

    def open_(writing=True):
        opened.append(connect(config, writing))
        if writing:
            schema.migrate(opened[-1])
        return opened[-1]

    yield open_
    for each in opened:
        each.close()


@pytest.fixture
def db(open_db):
    return open_db()


@pytest.fixture
def store(db, open_db):
    return Store(open_db(writing=False))


def add(store, path, **values):
    row = store.create(f"{ORIGIN}/{path}")
    for name, value in values.items():
        parts = (row.reach, row.timing, row.last, row.page, row.claim)
        setattr(next((part for part in parts if hasattr(part, name)), row), name, value)
    store.put(row)
    return row


def drain(store, limit):
    found, place, origin = [], START, Row.new(f"{ORIGIN}/").origin
    while place:
        rows, place = store.queues({origin: place}, limit)[origin]
        assert len(rows) <= limit
        found += [row.url.rpartition("/")[2] for row in rows]
    return found


def test_a_change_is_seen_at_once_and_stored_with_its_batch(db, store):
    add(store, "a", retries=3)
    assert store.get(f"{ORIGIN}/a").timing.retries == 3
    write = store.seal().freeze()
    store.get(f"{ORIGIN}/a").timing.retries = 4  # after the freeze, so not in this commit
    assert store.get(f"{ORIGIN}/a").timing.retries == 4
    assert store.peek(f"{ORIGIN}/a") is None
    db.transaction(lambda: write(db))
    store.committed()
    assert store.peek(f"{ORIGIN}/a").timing.retries == 3


def test_there_is_one_object_per_row(db, store):
    row = add(store, "a")
    store.flush(db)
    assert store.get(row.url) is store.get_or_create([row.url])[row.url] is store.select("1 = 1")[0] is row


def test_every_value_comes_back_as_it_went_in(db, store):
    odd = {"etag": bytes(range(256)), "reason": "100% 'sure'? \\ é\n", "size": 2**40, "depth": 10**15}
    row = add(store, "?q=%25s", fetched_at=1_700_000_000.123456, queued=2**60, origin=-(2**63), **odd)
    store.flush(db)
    assert astuple(store.peek(row.url)) == astuple(row)


def test_a_nul_in_text_does_not_fail_the_batch(db, store):
    row = add(store, "a", reason="bad\0line")
    store.flush(db)
    assert store.peek(row.url).reason in ("bad\0line", "bad\ufffdline")


def test_a_url_may_be_longer_than_an_index_allows(db, store):
    stem = secrets.token_hex(16_000)
    wanted = [add(store, stem + end).url for end in "ab"]
    store.flush(db)
    assert sorted(row.url for row in Store(db).by_keys(map(key_of, wanted))) == wanted


def test_many_rows_are_written_found_and_scanned(db, store):
    wanted = {add(store, n, retries=n % 2).url for n in range(1300)}
    store.flush(db)
    assert {row.url for row in Store(db).by_keys(map(key_of, [*wanted, f"{ORIGIN}/unknown"]))} == wanted
    assert len({row.url for page in Store(db).scan("retries = ?", [1]) for row in page}) == 650
    assert {url for (url,) in store.db.stream("SELECT url FROM urls") if store.get(url)} == wanted


@pytest.mark.parametrize("limit", [1, 3, 100])
def test_the_queue_pages_through_stored_and_uncommitted_rows(db, store, limit):
    stored = [add(store, n, queued=n) for n in range(0, 20, 2)]
    store.flush(db)
    for row in stored[1:5]:  # a whole page of them has left the queue since
        row.timing.queued = None
        store.put(row)
    add(store, 11, queued=11)
    store.seal()
    add(store, 21, queued=21)
    assert drain(store, limit) == ["0", "10", "11", "12", "14", "16", "18", "21"]


def test_rows_that_share_a_place_are_each_served_once(db, store):
    for n in range(10):
        add(store, n, queued=7)
    store.flush(db)
    assert sorted(drain(store, 3)) == list("0123456789")


def test_claimants_follow_uncommitted_changes(db, store):
    stays, leaves = add(store, "stays", rests_on=b"t"), add(store, "leaves", rests_on=b"t")
    store.flush(db)
    leaves.claim.rests_on = b"other"
    store.put(leaves)
    comes = add(store, "comes", rests_on=b"t")
    assert set(store.claimants(b"t")) == {stays, comes}
    assert store.claimants(b"other") == [leaves]


def test_the_newest_links_count(db, store):
    links = [
        Link(Kind.LINK, f"{ORIGIN}/a"),
        Link(Kind.REQUISITE, f"{ORIGIN}/b.css", hint=Hint.STYLE),
        Link(Kind.LISTED, f"{ORIGIN}/c", 12.5),
    ]
    store.put_links(b"k", pack_links(links))
    assert store.links(b"k") == links
    store.flush(db)
    assert Store(db).links(b"k") == links
    store.put_links(b"k", pack_links([]))
    assert store.links(b"k") == store.links(b"unknown") == []


def test_origins_rules_and_meta_are_kept(db, store):
    origin, rule = store.origin(ORIGIN), Rule(b"k", "a.test", "/", "sid", pairs=2)
    origin.robots, origin.not_before = b"\0\xff", 12.5
    store.put_origin(origin)
    store.put_rule(rule)
    store.flush(db)
    write_meta(db, epoch=3, granted=[["a", 80]])
    assert astuple(Store(db).origin(ORIGIN)) == astuple(origin)
    assert astuple(Store(db).rule(b"k")) == astuple(rule)
    assert (read_meta(db, "epoch"), read_meta(db, "granted"), read_meta(db, "none", 0)) == (3, [["a", 80]], 0)


def test_a_handover_stays_until_it_is_taken(db, store):
    store.batch.handed += [Handover(b"1", 5, "one"), Handover(b"2", 5, "two")]
    assert store.hands_over
    store.flush(db)
    assert not store.hands_over
    store.batch.taken.append(b"1")
    store.flush(db)
    assert db.query("SELECT message FROM handovers") == [("two",)]


def test_forgetting_a_file_makes_due_only_what_rests_on_it(db, store):
    files = [File(n, f"f{n}", 1, 0, 1, "closed", 99, None) for n in (1, 2)]
    db.upsert("files", File._fields, files)
    for path, capture, original in [("lost", b"a", b"a"), ("revisit", b"b", b"a"), ("safe", b"c", b"c")]:
        row = add(store, path, kind=1, status="fetched", wait=9.0, capture=capture, original=original, etag=b"e")
        pointer = Pointer(row.key, capture, 1, 1 if path == "lost" else 2, 10, 20, 1.5, 200, 0)
        db.insert("captures", Pointer._fields, [pointer], "DO NOTHING")
    store.flush(db)
    assert store.locate(row.key, b"c") == (files[1], pointer)
    give_up(db, files[0])
    found = {each.url.rpartition("/")[2]: (each.status, each.last.capture) for each in Store(db).select("1 = 1")}
    assert found == {"lost": ("unfetched", None), "revisit": ("unfetched", None), "safe": ("fetched", b"c")}
    assert db.value("SELECT COUNT(*) FROM urls WHERE wait IS NULL AND etag IS NULL AND original IS NULL") == 2


def test_a_failed_transaction_leaves_nothing(db):
    def work():
        write_meta(db, half="done")
        db.query("SELECT * FROM no_such_table")

    with pytest.raises(CrawlError, match="no_such_table"):
        db.transaction(work)
    assert read_meta(db, "half") is None


def test_a_reader_cannot_write(store):
    with pytest.raises(CrawlError):
        write_meta(store.db, a=1)


def test_a_shard_has_one_holder_until_its_connection_closes(db, open_db):
    other = open_db()
    assert db.lock_shard(Shard(0, 2))
    assert not other.lock_shard(Shard(0, 2))
    assert other.lock_shard(Shard(1, 2))
    assert db.live_shards() == {Shard(0, 2), Shard(1, 2)}
    other.close()
    wait_for(lambda: db.live_shards() == {Shard(0, 2)})


def test_one_process_at_a_time_is_exclusive(db, open_db):
    other, entered = open_db(), threading.Event()

    def enter():
        with other.exclusively():
            entered.set()

    thread = threading.Thread(target=enter)
    with db.exclusively():
        thread.start()
        assert not entered.wait(0.2)
    thread.join(10)
    assert entered.is_set()


def test_a_later_migration_keeps_the_rows(db, store, monkeypatch):
    add(store, "a")
    store.flush(db)
    later = "ALTER TABLE urls ADD COLUMN extra {bytes}; UPDATE urls SET extra = key"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
    for _ in range(2):
        schema.migrate(db)
    assert schema.version(db) == len(schema.MIGRATIONS)
    assert db.query("SELECT url FROM urls WHERE extra = key") == [(f"{ORIGIN}/a",)]


def test_a_migration_that_fails_changes_nothing(db, monkeypatch):
    before = schema.version(db)
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE half (a TEXT); DROP TABLE missing"])
    with pytest.raises(CrawlError):
        schema.migrate(db)
    assert schema.version(db) == before
    assert not db.has_table("half")


def test_a_newer_format_is_refused(db, open_db):
    write_meta(db, format=len(schema.MIGRATIONS) + 1)
    with pytest.raises(CrawlError, match="upgrade warc-crawler"):
        open_db()
    assert read_meta(db, "format") == len(schema.MIGRATIONS) + 1
