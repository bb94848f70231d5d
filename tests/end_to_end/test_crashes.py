"""Kills, power cuts, stops and failing disks lose nothing and double nothing."""

import os
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from support import power_cut, warm
from support.crawl import wait_for
from support.web import html, moved, response, sequence, with_cookie


def site(count):
    """Pages, and the status that each one's record must have."""
    pages, wanted = {}, {}
    for n in range(count):
        page = html(random.Random(n).randbytes(3000).hex())
        pages[f"/{n}"], wanted[f"/{n}"] = [
            (page, 200),
            (page, 200),
            (moved(f"/{n - 2}"), 302),
            (response("", 404), 404),
            (sequence(response("", 429), page), 200),
            (with_cookie(f"c=x{n}x", page, moved(f"/{n}", cookie=f"c=x{n}x")), 200),
        ][n % 6]
    return pages, wanted


def assert_whole(crawl, web, wanted):
    crawl.run()
    captures, state = crawl.captures(), crawl.state()
    assert {path: [r.status for r in captures[web(path)]] for path in wanted} == {p: [s] for p, s in wanted.items()}
    assert len(captures[web("/robots.txt")]) == 1
    for url, row in state.items():
        assert (row["warc_file"], row["warc_offset"]) == (captures[url][0].file, captures[url][0].offset)
    assert subprocess.run(["gzip", "-t", *crawl.files()]).returncode == 0
    indexes = [file.with_name(file.name.replace(".warc.gz", ".cdxj")) for file in crawl.files()]
    assert sorted((crawl.dir / "warc").iterdir()) == sorted(crawl.files() + indexes)
    assert sum(len(index.read_text().splitlines()) for index in indexes) == len(wanted) + 1


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(("step", "nth"), [*((step, 2) for step in power_cut.STEPS), ("rename", 1), ("commit", 5)])
def test_a_power_cut_at_each_step_of_the_commit(serve, new_crawl, step, nth, when):
    pages, wanted = site(30)
    web = serve(pages)
    crawl = new_crawl(map(web, pages), WARC_MAX_SIZE=40_000)
    command = [sys.executable, "-m", "support.power_cut", step, when, str(nth), *crawl.argv("crawl", "seeds")[3:]]
    cut = warm.run(command, crawl.environment)
    assert cut.returncode == power_cut.STATUS, cut.stderr
    assert_whole(crawl, web, wanted)


def test_rules_are_not_kept_without_their_record(serve, new_crawl):
    web = serve({"/": html()})
    crawl = new_crawl([web("/")])
    assert crawl.start(ITEM_PIPELINES='{"support.components.DiesWithTheFirstCapture": 300}').wait(60) == 99
    assert_whole(crawl, web, {"/": 200})


def test_random_kills(serve, new_crawl):
    pages, wanted = site(450)
    web = serve(pages)
    crawl = new_crawl(map(web, pages), WARC_MAX_SIZE=150_000, DOWNLOAD_DELAY=0.006)
    chance = random.Random(7)
    for _ in range(8):
        process, goal = crawl.start(), len(web.visits) + chance.randrange(1, 130)
        wait_for(lambda process=process, goal=goal: len(web.visits) >= goal or process.poll() is not None)
        process.kill()
        process.wait()
    assert_whole(crawl, web, wanted)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_stop_saves_everything_and_waits_for_no_server(serve, new_crawl, number, status):
    quick = serve({"/ok": html(), "/busy": sequence(response("", 503), response("", 500))}, "127.0.0.2")
    stuck = serve({"/": sequence([response("abc")[:-1], 100], html())})
    crawl = new_crawl([quick("/ok"), quick("/busy"), stuck("/")], RETRY_BACKOFF=100)
    process = crawl.start()
    wait_for(lambda: quick.count("/busy") and stuck.count("/"))
    process.send_signal(number)
    assert process.wait(20) == status
    assert (crawl.statuses(quick("/ok")), crawl.statuses(quick("/busy"))) == ([200], [])
    assert not list(crawl.dir.rglob("*.open"))
    assert "resuming run 1" in crawl.run(RETRY_BACKOFF=0).stderr
    assert [crawl.statuses(url) for url in (quick("/ok"), quick("/busy"), stuck("/"))] == [[200], [503], [200]]
    assert (quick.count("/ok"), quick.count("/robots.txt")) == (1, 1)


def test_a_finished_interrupted_run_is_followed_by_one_for_what_came_due(serve, new_crawl):
    web = serve({"/first": html(), "/second": sequence([100], html())})
    crawl = new_crawl(map(web, web.pages), RECRAWL_INTERVAL=0.1)
    process = crawl.start()
    wait_for(lambda: web.count("/second"))
    process.terminate()
    process.wait()
    web.take_paths()
    summary = crawl.run().stdout
    assert web.take_paths() == ["/first", "/second"]
    assert "Run 1 finished" in summary
    assert "Run 2 finished" in summary


@pytest.mark.parametrize("large", [False, True], ids=["archive", "spool"])
def test_a_failed_write_ends_the_run_with_one_line(serve, new_crawl, large):
    sizes = [2_000_000] if large else [200_000] * 10
    web = serve({f"/{n}": response(random.Random(n).randbytes(size)) for n, size in enumerate(sizes)})
    crawl = new_crawl(map(web, web.pages), LOG_LEVEL="WARNING")
    done = warm.run(warm.with_file_limit(crawl.argv("crawl", "seeds"), 1_000_000), crawl.environment)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: cannot write to {crawl.dir}")
    assert done.stderr.endswith("File too large\n")
    assert done.stderr.count("\n") == 1
    assert_whole(crawl, web, dict.fromkeys(web.pages, 200))


def test_low_free_space_stops_the_run_first(serve, new_crawl):
    web = serve()
    assert "MIN_FREE_SPACE" in new_crawl([web("/")], MIN_FREE_SPACE=10**15).run(expect=1).stderr
    assert not web.visits


def test_a_second_process_is_turned_away(serve, new_crawl):
    web = serve({"/": [100]})
    crawl = new_crawl([web("/")])
    crawl.start()
    wait_for(lambda: web.count("/"))
    assert "another process" in crawl.run(expect=75).stderr
    assert web.count("/") == 1


def make_newer(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE meta SET value = '999' WHERE name = 'format'")


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 6000)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (make_newer, "newer"),
        (lambda path: overwrite(path, 0), "damaged"),
        (lambda path: overwrite(path, 12288), "damaged"),
        (lambda path: os.truncate(path, 20000), "damaged"),
        (lambda path: os.truncate(path, 0), "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_refused_and_left_alone(serve, new_crawl, spoil, complaint):
    web = serve(default=html())
    crawl = new_crawl([web("/")])
    crawl.run()
    store = crawl.dir / "state.sqlite3"
    spoil(store)
    before = store.read_bytes(), crawl.files()
    assert complaint in crawl.run(expect=1, RECRAWL_INTERVAL=0).stderr
    assert (store.read_bytes(), crawl.files()) == before
