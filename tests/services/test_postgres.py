"""Whole crawls with the store on PostgreSQL: outages, passwords, and the copy from SQLite."""

import json
import signal
from urllib.parse import urlsplit

import psycopg
import pytest
from support.crawl import wait_for
from support.job import Gate, ended, once, pages, site
from support.web import CLOSE, html, linking, moved, response

A, B = site(0), site(1)
SLOW = f"{A}/slow"


def held_up(new_job, **settings):
    """A crawl that has committed some pages, and is waiting for another."""
    gate = Gate()
    answers = pages(A) | {SLOW: gate, f"{A}/last": html()}
    job = new_job(answers, **settings)
    process = job.start()
    gate.wait()
    wait_for(lambda: job.committed(f"{A}/2"))
    return job, process, gate, answers


def await_line(process, text):
    assert any(text in line for line in iter(process.stdout.readline, "")), f"it ended without saying {text!r}"


def outcomes(job):
    kept = ("status", "reason", "http_status", "canonical", "redirect_to", "digest", "retries", "interval")
    return {url: [row[key] for key in kept] for url, row in job.crawl.state().items()}


def test_discovery_duplicates_rules_and_recrawl_come_out_as_on_sqlite(new_job):
    article, tagged = html("the article " * 50, canonical=f"{A}/p"), html(fields=['ETag: "1"'])
    copies = [f"/p?sid={n}" for n in range(30)]
    answers = {f"{A}{path}": article for path in ["/p", *copies]} | {
        f"{A}/": linking("/p", *copies, "/tagged", "/gone", "/moved", "/private", "/images", "/" + "x" * 5000),
        f"{A}/tagged": lambda visit: response(status=304) if "if-none-match" in visit.fields else tagged,
        f"{A}/moved": moved(f"{B}/target", 301),
        f"{A}/images": html('<img src="/a.png">'),
        f"{A}/robots.txt": response("User-agent: *\nDisallow: /private", media="text/plain"),
        f"{A}/sitemap.xml": response(f"<urlset><url><loc>{A}/listed</loc></url></urlset>", media="text/xml"),
    }
    settings = {"CRAWL_DEPTH": 2, "PAGE_REQUISITES": True, "SITEMAPS": True, "CANONICAL_DEDUP": "learned"}
    jobs = [new_job(answers, [f"{A}/"], **settings), new_job(answers, [f"{A}/"], STATE_URL=None, **settings)]
    for job in jobs:
        job.run()
        job.run(RECRAWL_INTERVAL=0)
    on_postgres, on_sqlite = map(outcomes, jobs)
    assert on_postgres == on_sqlite
    assert jobs[0].fetched() == jobs[1].fetched()
    assert {row[0] for row in on_postgres.values()} >= {"not_modified", "duplicate", "gone", "redirect", "blocked"}
    assert any("learned rule" in (row[1] or "") for row in on_postgres.values())
    assert {f"{A}/listed", f"{A}/a.png", f"{B}/target"} <= on_postgres.keys()
    assert not (jobs[0].crawl.dir / "state.sqlite3").exists()
    for words in (["status"], ["verify"], ["show", f"{A}/p"], ["report", "-o", "-"]):
        assert jobs[0].crawl.command(*words).stdout


def test_odd_bytes_from_a_server_do_not_stop_the_crawl(new_job):
    answers = {f"{A}/type": response(media="text/\0\xff"), f"{A}/junk": [b"\0\xff\0junk\r\n\r\n", CLOSE]}
    job = new_job(answers | pages(A), RETRY_TIMES=0)
    job.run()
    assert job.archived().keys() >= {f"{A}/type", *pages(A)}


def test_a_short_outage_is_waited_out(new_job, postgres):
    job, process, gate, answers = held_up(new_job)
    postgres.crash()
    gate.open()
    await_line(process, "waiting up to 120 s for the state store")
    postgres.start()
    ended(process)
    assert job.fetched() == job.archived() == once(answers)


def test_the_lock_is_taken_again_after_an_outage(new_job, postgres):
    job, process, gate, _ = held_up(new_job)
    postgres.crash()
    postgres.start()
    wait_for(lambda: job.query("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
    ended(job.start(), 75)
    gate.open()
    ended(process)


@pytest.mark.parametrize("stopped", [False, True], ids=["too long", "SIGTERM"])
def test_an_outage_that_is_not_waited_out_loses_nothing(new_job, postgres, stopped):
    job, process, gate, answers = held_up(new_job, STATE_OUTAGE_WAIT=600 if stopped else 1)
    postgres.crash()
    gate.open()
    await_line(process, "waiting up to")
    if stopped:
        process.send_signal(signal.SIGTERM)
    output = ended(process, 1)
    assert "error: cannot reach the state store" in output
    assert postgres.PASSWORD not in output
    postgres.start()
    job.run()
    assert job.archived() == once(answers)
    assert job.fetched()[f"{A}/2"] == 1
    job.crawl.command("verify")


@pytest.mark.parametrize("successor", ["0/1", "0/2"])
def test_a_process_that_was_replaced_while_cut_off_commits_no_more(new_job, postgres, relay, state_url, successor):
    way, gate = relay(postgres.port), Gate()
    job = new_job({f"{A}/0": html(), SLOW: gate})
    cut_off = job.start(STATE_URL=state_url.replace(f":{postgres.port}/", f":{way.port}/"))
    gate.wait()
    wait_for(lambda: job.committed(f"{A}/0"))
    way.cut()
    await_line(cut_off, "waiting up to")
    gate.open()
    job.alone(successor)
    assert list(job.crawl.dir.glob("warc/*.open")), "a file that is still being written is left alone"
    way.up = True
    assert "another process took shard 0/1" in ended(cut_off, 75)
    job.run()
    assert job.archived() == once([f"{A}/0", SLOW])


def test_crawls_in_two_schemas_of_a_database_are_apart(new_job, state_url):
    _, process, gate, _ = held_up(new_job)
    with psycopg.connect(state_url) as connection:
        connection.execute("CREATE SCHEMA other")
    other = new_job(pages(B), STATE_URL=f"{state_url}?options=-csearch_path%3Dother")
    other.run()
    assert other.crawl.state().keys() == pages(B).keys()
    gate.open()
    ended(process)


def test_no_password_reaches_a_log_or_a_record(new_job, postgres, s3, bucket, tmp_path):
    job = new_job(pages(A), WARC_STORE=bucket.url, LOG_LEVEL="DEBUG", METRICS_FILE=tmp_path / "metrics.prom")
    job.crawl.environment |= s3.variables()
    [output] = job.run(AWS_SECRET_ACCESS_KEY=s3.SECRET, AWS_ACCESS_KEY_ID=s3.KEY)
    written = [path.read_text() for path in [tmp_path / "metrics.prom", *job.crawl.dir.glob("runs/*")]]
    shown = [job.crawl.command(*words).stdout for words in (["status"], ["report", "-o", "-"])]
    everything = "".join([output, *written, *shown, repr(bucket.records())])
    assert f"{A}/0" in output
    assert postgres.PASSWORD not in everything
    assert s3.SECRET not in everything


@pytest.mark.parametrize("password", ["wrong-Sesame", "un@coded-Sesame", "un/coded-Sesame", "%zz-Sesame", "5/Sesame"])
def test_a_wrong_or_malformed_password_is_status_2_and_not_shown(new_job, postgres, state_url, password):
    # Should a malformed URL get past the check, it still leads to our server.
    pinned = f"?hostaddr=127.0.0.1&port={postgres.port}"
    job = new_job(pages(A), STATE_URL=state_url.replace(postgres.PASSWORD, password) + pinned)
    output = ended(job.start(), 2)
    assert "STATE_URL" in output
    assert "Sesame" not in output


def test_an_interrupted_run_survives_the_copy(new_job, state_url):
    job, process, gate, answers = held_up(new_job, STATE_URL=None)
    assert "stop it first" in job.crawl.command("copy-state", STATE_URL=state_url, expect=75).stderr
    process.kill()
    gate.open()
    before = job.crawl.state()
    job.crawl.settings["STATE_URL"] = state_url
    assert "Copied" in job.crawl.command("copy-state").stdout
    assert job.crawl.state() == before
    assert "resuming run 1" in job.run()[0]
    assert job.archived() == once(answers)
    job.run(RECRAWL_INTERVAL=0)
    assert [record.type for record in job.crawl.captures()[f"{A}/0"]] == ["response", "revisit"]

    after = job.crawl.state()
    assert "is not empty" in job.crawl.command("copy-state", expect=2).stderr
    assert job.crawl.state() == after


def test_a_copy_that_is_cut_off_leaves_the_target_empty(new_job, postgres, relay, state_url):
    job = new_job(pages(A), STATE_URL=None)
    job.run()
    way = relay(postgres.port)
    way.alter = lambda data: (way.cut() or b"") if b"COPY runs" in data else data
    through = state_url.replace(f":{postgres.port}/", f":{way.port}/")
    job.crawl.command("copy-state", STATE_URL=through, expect=1)
    job.crawl.command("copy-state", STATE_URL=state_url)
    exported = job.crawl.command("export", STATE_URL=state_url).stdout.splitlines()
    assert {row["url"]: row for row in map(json.loads, exported)} == job.crawl.state()


def test_the_copy_needs_a_source_and_a_target(new_job, state_url):
    job = new_job(pages(A))
    assert "there is no crawl" in job.crawl.command("copy-state", expect=2).stderr
    assert "set STATE_URL" in job.crawl.command("copy-state", STATE_URL=None, expect=2).stderr
    missing = urlsplit(state_url)._replace(path="/missing").geturl()
    assert "does not exist" in ended(job.start(STATE_URL=missing), 2)
