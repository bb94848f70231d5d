"""`Postgres` alone: round trips, poolers, standbys, and reading a store of the first format."""

import time
from contextlib import ExitStack, closing

import psycopg
import pytest

from crawler.config import Shard
from crawler.errors import BadInput, CrawlError
from crawler.store import schema
from crawler.store.db.postgres import Postgres


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def at(postgres, state_url):
    """The test's database, by way of other ports."""
    return lambda *ports: state_url.replace(f"127.0.0.1:{postgres.port}", ",".join(f"127.0.0.1:{n}" for n in ports))


@pytest.fixture
def connect(stack, state_url):
    return lambda url=state_url, writing=True: stack.enter_context(closing(Postgres(url, writing, 0, lambda: True)))


@pytest.fixture
def db(connect):
    db = connect()
    db.query("CREATE TABLE t (key INTEGER PRIMARY KEY, value TEXT)")
    return db


def test_a_commit_goes_out_whole_before_any_answer_comes(db, connect, at, postgres, relay):
    way, sent, before_an_answer = relay(postgres.port), [], []
    far = connect(at(way.port))

    def answer(data):
        if not before_an_answer:
            time.sleep(0.3)
            before_an_answer.append(b"".join(sent))
        return data

    def work():
        far.upsert("t", ("key", "value"), [(n, "a") for n in range(30)])
        far.query("UPDATE t SET value = ? WHERE key = 1", ["b"])
        far.query("DELETE FROM t WHERE key > 1")

    way.alter, way.alter_answer = lambda data: sent.append(data) or data, answer
    far.transaction(work)
    assert b"BEGIN" in before_an_answer[0] and b"COMMIT" in before_an_answer[0]
    assert b"".join(sent) == before_an_answer[0]
    assert db.query("SELECT * FROM t ORDER BY 1") == [(0, "a"), (1, "b")]


def test_a_transaction_sees_its_own_writes_and_the_last_of_a_key_wins(db):
    def work():
        db.upsert("t", ("key", "value"), [(1, "a"), (2, "a"), (1, "b"), (3, "a")])
        deleted = db.query("DELETE FROM t WHERE key = 2\nRETURNING key")
        db.query("DELETE FROM t WHERE key = 3")
        return deleted, list(db.stream("SELECT * FROM t"))

    assert db.transaction(work) == ([(2,)], [(1, "b")])


@pytest.mark.parametrize("rows", [1, 60], ids=["queued", "sent in part"])
@pytest.mark.parametrize("fault", [CrawlError, ZeroDivisionError])
def test_a_failed_transaction_leaves_nothing(db, fault, rows, caplog, monkeypatch):
    monkeypatch.setattr("crawler.store.db.postgres._MAX_QUEUED_VALUES", 100)

    def work():
        db.upsert("t", ("key", "value"), [(n, "a") for n in range(rows)])
        db.query("INSERT INTO t VALUES (?, 'again')", [0 if fault is CrawlError else 1 // 0])
        db.query("DELETE FROM t WHERE key < 0")

    with pytest.raises(fault, match=r"duplicate key|by zero"):
        db.transaction(work)
    db.transaction(lambda: db.upsert("t", ("key", "value"), [(7, "b")]))
    assert db.query("SELECT * FROM t") == [(7, "b")]
    assert not caplog.text


@pytest.mark.parametrize("mode", ["transaction", "statement"])
@pytest.mark.parametrize("round_robin", [0, 1])
def test_a_pooler_that_shares_sessions_is_refused_and_left_as_it_was(postgres, stack, at, connect, mode, round_robin):
    url = at(postgres.pooler(stack, pool_mode=mode, server_round_robin=round_robin, min_pool_size=2))
    for writing in (False, True):
        with pytest.raises(BadInput, match="pool_mode=session"):
            connect(url, writing)
    with psycopg.connect(url, autocommit=True) as other:
        assert {other.execute("SHOW transaction_read_only").fetchone() for _ in range(4)} == {("off",)}


def test_a_pooler_in_session_mode_needs_only_the_two_connections(postgres, stack, at, connect):
    url = at(postgres.pooler(stack, pool_mode="session", default_pool_size=2, query_wait_timeout=5))
    first, second = connect(url), connect(url)
    assert (first.lock_shard(Shard(0, 1)), second.lock_shard(Shard(0, 1))) == (True, False)
    schema.migrate(first)
    with pytest.raises(BadInput, match="unsupported startup parameter"):
        connect(f"{url}?options=-csearch_path%3Dother")


@pytest.fixture
def first_format(connect, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
        patch.setattr(schema, "_INDEXES", {})  # they are on later formats' columns too
        schema.migrate(db := connect())
    db.query("INSERT INTO urls (key, url, origin, site, epoch, kind, depth) VALUES ('k', 'u', 1, 1, 1, 0, 0)")
    return db


def test_the_primary_is_chosen_among_several_servers(first_format, postgres, stack, at, connect):
    standby = postgres.standby(stack)
    for writing in (True, False):
        assert not connect(at(standby, postgres.port), writing).value("SELECT pg_is_in_recovery()")
    with pytest.raises(CrawlError, match="read-only"):
        connect(at(standby))
    reader = connect(at(standby), writing=False)
    assert reader.value("SELECT url FROM urls") == "u"
    with pytest.raises(BadInput, match="standby"):
        schema.read_as_current(reader)


def test_a_reader_sees_the_first_format_as_the_current_one(first_format, postgres, relay, at, connect):
    way = relay(postgres.port)
    reader = connect(at(way.port), writing=False)
    schema.read_as_current(reader)
    question = "SELECT url, changed_at, (SELECT COUNT(*) FROM changes) FROM urls"
    assert list(reader.stream(question)) == [("u", None, 0)]
    way.cut()
    way.up = True
    with pytest.raises(CrawlError, match="cannot reach"):
        reader.query(question)
    assert reader.query(question) == [("u", None, 0)]
    with pytest.raises(CrawlError, match="read-only"):
        reader.query("DELETE FROM meta")
    assert schema.version(first_format) == 1
    schema.migrate(first_format)  # the reader does not stand in its way
