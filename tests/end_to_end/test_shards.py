"""Shards that share a folder. tests/services runs the same tests on PostgreSQL."""

import signal
import time

import pytest
from support.crawl import wait_for
from support.job import Gate, Job, ended, once, pages, site
from support.processes import paused
from support.web import html, linking, moved, with_cookie

A, B = site(0), site(1)


@pytest.fixture
def new_job(new_crawl, serve):
    return lambda answers, seeds=None, **settings: Job(new_crawl(seeds or answers, **settings), serve(answers))


def test_each_site_has_one_shard_and_redirect_targets_are_fetched_once(new_job):
    answers = {f"{origin}/{n}": moved(f"{B}/hop") for origin in (A, B, site(0, nth=1)) for n in range(3)}
    seeds = list(answers)
    answers |= {f"{B}/hop": moved(f"{A}/end", 301), f"{A}/end": html()}
    job = new_job(answers, seeds)
    assert all("Run 1 finished" in output for output in job.run(2))
    assert job.fetched() == job.archived() == once(answers)
    assert job.fetchers(f"{B}/hop") == job.fetchers(f"{B}/robots.txt") == ["1/2"]
    assert job.fetchers(f"{A}/end") == job.fetchers(f"{A}/0") == ["0/2"]
    assert job.query("SELECT id, ending, shards FROM runs WHERE ended_at IS NOT NULL") == [(1, "finished", 2)]
    assert job.query("SELECT * FROM handovers") == []


def test_links_to_another_shard_are_handed_over_and_a_loop_across_shards_ends(new_job):
    images = html(f'<img src="{A}/a.png"><img src="{B}/b.png">')
    answers = {f"{A}/": linking("/1", "/2"), f"{A}/1": images, f"{A}/2": images, f"{B}/": images}
    answers |= {f"{A}/loop": moved(f"{B}/loop"), f"{B}/loop": moved(f"{A}/loop")}
    job = new_job(answers, [f"{A}/", f"{B}/", f"{A}/loop"], CRAWL_DEPTH=1, PAGE_REQUISITES=True)
    job.run(2)
    assert job.fetched() == job.archived() == once([*answers, f"{A}/a.png", f"{B}/b.png"])
    assert (job.fetchers(f"{A}/a.png"), job.fetchers(f"{B}/b.png")) == (["0/2"], ["1/2"])


def test_a_shard_follows_links_from_seeds_that_a_younger_shard_queued(new_job):
    answers = {f"{A}/": linking("/0", "/1"), f"{B}/": html()} | pages(A, each=2)
    job = new_job(answers, [f"{A}/", f"{B}/"], CRAWL_DEPTH=1)
    older = job.start("0/2", EXTENSIONS='{"support.components.PausesBeforeOpening": 0}')
    wait_for(lambda: paused(older.pid))
    job.alone("1/2")
    older.send_signal(signal.SIGCONT)
    ended(older)
    assert job.fetched() == job.archived() == once(answers)


def test_a_cookie_bounce_stays_with_the_shard_of_its_chain(new_job):
    answers = {
        f"{A}/article": with_cookie("ok=1", html("the article"), moved(f"{B}/consent")),
        f"{B}/consent": moved(f"{A}/accept", cookie="seen=1"),
        f"{A}/accept": moved(f"{A}/article", cookie="ok=1"),
    }
    job = new_job(answers, [f"{A}/article"])
    job.run(2)
    assert job.archived() == once(answers)
    assert job.crawl.statuses(f"{A}/article") == [200]
    assert set(job.fetchers(f"{A}/article")) == {"0/2"}
    assert "0/2" in job.fetchers(f"{B}/consent")


def test_an_idle_shard_waits_for_work_and_holds_its_lock(new_job):
    gate = Gate(moved(f"{B}/late"))
    job = new_job({f"{A}/slow": gate, f"{B}/late": html()}, [f"{A}/slow"])
    busy = job.start("0/2")
    gate.wait()
    idle = job.start("1/2", SHARD_WAIT=0)
    wait_for(lambda: job.query("SELECT 1 FROM parts WHERE shard = 1 AND state = 'idle'"))
    twin, other_count = job.start("1/2"), job.start("2/3")
    assert "shard 1/2" in ended(twin, 75)
    assert "2 shard(s)" in ended(other_count, 75)
    assert idle.poll() is None
    gate.open()
    ended(busy)
    ended(idle)
    assert job.fetchers(f"{B}/late") == ["1/2"]


def test_a_shard_that_never_started_blocks_nobody_and_joins_the_run_late(new_job):
    answers = pages(A, B) | {f"{A}/away": moved(f"{B}/target"), f"{B}/back": moved(f"{A}/target")}
    job = new_job(answers)
    job.alone("0/2")
    assert job.archived() == once([*pages(A), f"{A}/away"])
    assert {row["status"] for url, row in job.crawl.state().items() if url.startswith(f"{B}/")} == {"unfetched"}
    job.alone("1/2")
    assert job.archived() == once([*answers, f"{B}/target"])
    assert job.query("SELECT id FROM runs WHERE ended_at IS NOT NULL") == [(1,)]
    job.alone("0/2")  # what was handed to it after its end has waited in the store
    assert job.fetched() == job.archived() == once([*answers, f"{A}/target", f"{B}/target"])


def test_a_killed_shard_is_replaced_while_the_other_waits(new_job):
    gate = Gate(moved(f"{A}/target"))
    answers = pages(A, B) | {f"{B}/slow": gate}
    job = new_job(answers)
    survivor, victim = job.start("0/2"), job.start("1/2")
    gate.wait()
    wait_for(lambda: job.committed(f"{A}/2") and job.committed(f"{B}/2"))  # both have joined the run
    victim.kill()
    gate.open()
    assert "resuming" not in ended(job.start("1/2")) + ended(survivor)
    assert job.archived() == once([*answers, f"{A}/target"])
    assert job.fetched() == once([*answers, f"{A}/target"]) | {f"{B}/slow": 2}
    assert job.query("SELECT id FROM runs WHERE ended_at IS NOT NULL") == [(1,)]


def test_the_count_may_change_between_runs(new_job):
    answers = pages(*(site(n, 3) for n in range(3)), A, B)
    job = new_job(answers, RECRAWL_INTERVAL=0)
    job.run(2)
    job.run(3)
    assert job.fetched() == job.archived() == dict.fromkeys(answers, 2)
    assert {tuple(record.type for record in job.crawl.captures()[url]) for url in [f"{A}/0", f"{B}/0"]} == {
        ("response", "revisit")
    }
    assert job.query("SELECT id, shards FROM runs ORDER BY id") == [(1, 2), (2, 3)]


def test_the_count_may_change_within_an_interrupted_run(new_job):
    gates = {f"{origin}/slow": Gate() for origin in (A, B)}
    answers = pages(A, B) | gates
    job = new_job(answers)
    stopped, killed = job.start("0/2"), job.start("1/2")
    for gate in gates.values():
        gate.wait()
    wait_for(lambda: job.committed(f"{B}/2"))
    killed.kill()
    stopped.send_signal(signal.SIGTERM)
    time.sleep(0.2)
    for gate in gates.values():
        gate.open()
    ended(stopped, 143)
    [output] = job.run(1)
    assert job.archived() == once(answers)
    assert "resuming run 1" in output
    assert f"fetched {len(answers)}" in output
    assert not list(job.crawl.dir.glob("warc/*.open"))


@pytest.fixture
def unfinished(new_job):
    """A job whose first run is open, since shard 1 was killed in it."""
    gate = Gate()
    job = new_job(pages(A, B) | {f"{B}/slow": gate}, RECRAWL_INTERVAL=0)
    victim = job.start("1/2")
    gate.wait()
    wait_for(lambda: job.committed(f"{B}/2"))
    survivor = job.start("0/2", SHARD_WAIT=0)
    wait_for(lambda: job.committed(f"{A}/2"))
    victim.kill()
    gate.open()
    assert "Run 1 is not finished" in ended(survivor)
    return job


def between_runs(job):
    """Shard 1, once it has finished the open run and before it begins the next."""
    process = job.start("1/2", EXTENSIONS='{"support.components.SlowBetweenRuns": 0}')
    wait_for(lambda: job.query("SELECT 1 FROM runs WHERE ended_at IS NOT NULL"))
    return process


def test_the_next_job_finishes_a_killed_shards_run_and_begins_a_new_one(unfinished):
    unfinished.run(2)
    assert unfinished.archived() == dict.fromkeys(pages(A, B), 2) | {f"{B}/slow": 1}
    assert unfinished.query("SELECT id FROM runs WHERE ended_at IS NOT NULL ORDER BY id") == [(1,), (2,)]


def test_a_shard_between_runs_joins_the_run_that_a_later_shard_begins(unfinished):
    early, late = between_runs(unfinished), unfinished.start("0/2", SHARD_WAIT=0)
    assert "Run 2 finished" in ended(early)
    ended(late)
    assert unfinished.archived() == dict.fromkeys(pages(A, B), 2) | {f"{B}/slow": 1}


def test_a_shard_between_runs_leaves_and_says_so_if_a_later_shard_brings_other_settings(unfinished):
    early, late = between_runs(unfinished), unfinished.start("0/2", SHARD_WAIT=0, CRAWL_DEPTH=1)
    assert "another shard brought other seeds or settings" in ended(early)
    ended(late)
    assert unfinished.archived() == dict.fromkeys(pages(A), 2) | once([*pages(B), f"{B}/slow"])
    unfinished.alone("1/2", CRAWL_DEPTH=1)
    assert unfinished.archived() == dict.fromkeys([*pages(A, B), f"{B}/slow"], 2)
