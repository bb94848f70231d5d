"""What is due and what waits, as the indexes find it and as the rule for one row has it."""

import random
import time
from collections import Counter

import pytest
from store.test_store import add, db, open_db, state_url, store  # noqa: F401
from support.crawl import config_of

from crawler.config import Shard
from crawler.crawl.recrawl import schedule
from crawler.crawl.scope import unlinked
from crawler.parse.link import Kind
from crawler.store.crawling import due, queue, runs
from crawler.store.reporting import counting
from crawler.store.store import commit_meta

# ruff: noqa: F811

EPOCH, RUN = 2, 5


@pytest.fixture
def rows(db, store):
    chance, now = random.Random(1), time.time()
    starts = [None, now - 100, now - 30_000, now - 33_000, now - 84_000, now + 300, now + 5000]
    for n in range(1500):
        row = store.create(f"http://host{n % 30}.test/{n}")
        row.status = chance.choice(["fetched", "retry"])
        row.reach.epoch, row.reach.kind = chance.choice([1, 2, 2, 3]), chance.choice([Kind.ROBOTS, Kind.SEED]).value
        row.timing.counted_from, row.timing.run = chance.choice(starts), chance.choice([None, 4, 4, RUN])
        row.timing.wait = chance.choice([None, 0, 105, 5000, 33_000, 34_000, 36_500, 37_000, 86_400, 90_000])
        if row.timing.wait and n % 2:
            row.timing.wait = due.in_bases(row.timing.wait / 1000)
        row.timing.queued = n + 1000 if n % 11 == 0 else None
        store.put(row)
    commit_meta(db, schedule={"base": 1000})
    made = list(store.batch.rows.values())
    store.flush(db)
    return made


@pytest.mark.parametrize("base", [0, 400, 1000])
@pytest.mark.parametrize("at_once", [10, 10**6])
@pytest.mark.parametrize("shard", [Shard(0, 1), Shard(1, 2)])
def test_exactly_the_due_rows_are_queued_or_left_to_slices(db, rows, shard, at_once, base, monkeypatch):
    commit_meta(db, schedule={"base": base})
    config = config_of(RECRAWL_INTERVAL=base)
    monkeypatch.setattr(due, "AT_ONCE", at_once)
    monkeypatch.setattr(due, "_SLICE", 7)
    now = time.time()
    own = due.Due(shard, RUN, EPOCH, now, time.time())
    db.transaction(lambda: own.queue(db, 5000))
    ours = [row for row in rows if shard.owns(row.site) and row.reach.epoch >= EPOCH and row.timing.run != RUN]
    wanted = {row.key: row for row in ours if row.timing.queued is None and schedule.is_due(row, config, now)}
    queued = [key for (key,) in db.query("SELECT key FROM urls WHERE queued >= 5000")]
    sliced = [key for keys in own.slices(db) for key in keys]
    assert sorted(queued + sliced) == sorted(wanted) and 100 < len(wanted) < len(ours)
    assert len(sliced) == own.unqueued == own.count_timed(db) and bool(sliced) == (at_once == 10)
    starts = [wanted[key].timing.counted_from for key in sliced]
    assert starts == sorted(starts)


def test_what_this_process_has_dealt_with_is_not_due(db, rows):
    start = time.time() - 50
    db.query("UPDATE urls SET counted_from = ?, wait = 0", [start])
    assert (due.any_due(db, EPOCH, start, time.time()), due.any_due(db, EPOCH, start + 1, time.time())) == (False, True)


def test_the_next_due_moment(db, rows):
    resting = [row for row in rows if row.reach.epoch >= EPOCH and row.timing.queued is None]
    assert due.next_due(db, EPOCH) == min(filter(None, map(schedule.Schedules.stored(db).next_at, resting)))
    db.query("UPDATE urls SET wait = 1e6 WHERE wait >= 0")
    assert due.next_due(db, EPOCH) == db.value("SELECT MIN(counted_from) FROM urls") + 105


def test_a_new_interval_finds_exactly_the_waits_that_are_kept_in_seconds(store, rows):
    timed = [row for row in rows if row.timing.queued is None and row.timing.counted_from]
    wanted = [row.key for row in timed if row.timing.wait is not None and row.timing.wait >= 0]
    assert sorted(row.key for page in due.waiting_in_seconds(store) for row in page) == sorted(wanted)


def test_a_burst_reads_a_hosts_pages_from_the_one_seen_longest_ago(db, store, monkeypatch):
    monkeypatch.setattr(due, "_PAGES", 2)
    made = [store.create(f"http://{host}.test/{n}") for n, host in enumerate("aaaaab")]
    for row, at in zip(made, [30, 10, 20, 99, None, 5], strict=True):
        row.timing.compared_at = at
        store.put(row)
    store.flush(db)
    first = due.longest_unseen(db, made[0].origin, due.BEFORE_ALL_PAGES, 50)
    assert [at for at, _ in first + due.longest_unseen(db, made[0].origin, first[-1], 50)] == [10, 20, 30]


@pytest.mark.parametrize("shard", [Shard(0, 1), Shard(1, 2)])
def test_the_queue_and_the_outcomes_of_a_shard(db, rows, shard):
    ours = [row for row in rows if shard.owns(row.site)]
    waiting, firsts = [row for row in ours if row.timing.queued], {}
    for row in waiting:
        firsts.setdefault(row.origin, row.timing.queued)
    assert list(queue.waiting_origins(db, shard, time.time())) == list(firsts.items())
    assert queue.count_waiting(db, shard) == len(waiting)
    counted = [row for row in ours if row.reach.kind != Kind.ROBOTS and (row.timing.queued or row.timing.run == RUN)]
    assert runs.outcomes(db, RUN, shard) == Counter("left" if row.timing.queued else row.status for row in counted)


@pytest.mark.parametrize("most_groups", [5, 10_000])
def test_groups_are_counted_alike_by_seeks_and_by_a_pass(db, rows, most_groups, monkeypatch):
    monkeypatch.setattr(counting, "_MOST_GROUPS", most_groups)
    wanted = Counter((row.timing.counted_from, row.timing.wait) for row in rows if row.timing.queued is None)
    assert counting.count_by(db, "urls_resting", "queued IS NULL", ("counted_from", "wait")) == wanted


def test_a_large_crawl_searches_for_unlinked_urls_only_once_enough_links_are_dropped(db, monkeypatch):
    monkeypatch.setattr(unlinked, "_FEW_PAGES", 10)
    db.upsert("links", ("key", "packed"), [(bytes([n]), b"") for n in range(150)])
    for dropped, wanted in enumerate([False, False, True]):
        assert unlinked.is_time(db) == wanted
        db.query("INSERT INTO unlinked VALUES (?, ?)", [bytes([dropped]), b"page"])


@pytest.mark.parametrize("deepest", [9, 1000, 999_999])
def test_what_is_due_is_queued_breadth_first(db, store, deepest):
    for hops in range(10):
        add(store, hops, epoch=EPOCH, depth=deepest - hops)
    store.flush(db)
    assert not due.has_place(db, 1)
    db.transaction(lambda: due.Due(Shard(0, 1), RUN, EPOCH, time.time(), time.time()).queue(db, 1))
    assert [url[-1] for (url,) in db.query("SELECT url FROM urls ORDER BY queued")] == list("0123456789")
    assert due.has_place(db, 1)
