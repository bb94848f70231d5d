"""`status`, `export` and `check-seeds`, and what all commands share."""

import csv
import io
import json
import os
import subprocess

import pytest
from commands.story import FORMULA
from support.crawl import ROOT, wait_for
from support.web import html


def exported(crawl, *words):
    return [json.loads(line) for line in crawl.command("export", *words).stdout.splitlines()]


def test_status_agrees_with_export(story):
    facts, rows = json.loads(story.crawl.command("status", "--json").stdout), exported(story.crawl)
    assert [run["run"] for run in facts["runs"]] == [2, 1]
    assert facts["running"] == facts["errors"] == []
    assert facts["urls"] == {name: sum(row["status"] == name for row in rows) for name in facts["urls"]}
    assert facts["due"]["now"] == len(rows) - facts["urls"]["duplicate"] - facts["urls"]["blocked"]
    assert facts["archive"]["bytes"] == sum(path.stat().st_size for path in story.crawl.files())
    assert facts["worst_hosts"][0] == {"host": story.fading.origin, "failing": 6, "urls": 10, "reason": "HTTP 410"}
    assert [(rule["path"], rule["parameter"]) for rule in facts["rules"] if rule["state"] == "active"] == [
        ("/item", "ref")
    ]
    text = story.crawl.command("status").stdout
    assert text.startswith("Run 2 finished") and "HTTP 410" in text and "Learned rules" in text


def test_the_summary_names_what_would_be_found_only_at_replay(nights):
    summary = json.loads((nights.crawl.dir / "runs/latest.json").read_text())
    assert summary["changes"] == {"new": 11, "changed": 2, "minor": 1, "gone": 1}
    assert [summary[key] for key in ("challenged", "cut", "shells", "rendered")] == [1, 1, 1, 0]
    examples = {name: [site["example"] for site in sites] for name, sites in summary["attention"].items()}
    assert examples == {
        "challenged": [nights.site("/guarded")],
        "cut": [nights.site("/long")],
        "shells": [nights.site("/app")],
        "unfinished": [],
    }
    for words in ("new 11, changed 2, gone 1", "127.0.0.1, 1 URL: Anubis", "PARSE_MAX_SIZE", "RENDER=auto"):
        assert words in nights.printed[2]
    assert "Challenged" not in nights.printed[1] and "Rendered" not in nights.printed[2]


def test_export_filters_combine(story):
    gone = exported(story.crawl, "--status", "gone,blocked", "--host", "LOCALHOST", "--since", "2001-01-01")
    assert {row["url"] for row in gone} == {story.fading(f"/{n}") for n in range(6)}
    assert exported(story.crawl, "--until", "2001-01-01T00:00+02:00") == []
    assert exported(story.crawl, "--host", "host") == []


def test_csv_has_the_same_records_and_no_formula(story):
    rows = {
        row["url"]: row for row in csv.DictReader(io.StringIO(story.crawl.command("export", "--format=csv").stdout))
    }
    state = story.crawl.state()
    assert rows.keys() == state.keys()
    assert rows[story.site("/same")] == {k: "" if v is None else str(v) for k, v in state[story.site("/same")].items()}
    assert rows[story.site("/formula")]["content_type"] == f"'{FORMULA}"


def test_a_reader_that_leaves_early_is_no_error(story):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        argv, environment = story.crawl.argv("export"), story.crawl.environment
        done = subprocess.run(argv, cwd=ROOT, env=environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_check_seeds_fetches_and_creates_nothing(serve, new_crawl):
    web = serve()
    lines = [web("/a#x") + "\tdepth=2", "ftp://x/", "# note", f"ann:secret@localhost:{web.port}/", web("/a")]
    crawl = new_crawl([line.replace("ann:", "http://ann:") for line in lines] + ["localhost/b"])
    done = crawl.command("check-seeds", crawl.seeds, expect=1)
    assert [line.removeprefix(f"{crawl.seeds}:").split("\t") for line in done.stdout.splitlines()] == [
        ["1", "seed", web("/a"), "depth=2"],
        ["2", "bad", "only http and https are fetched, not ftp"],
        ["4", "seed", f"http://localhost:{web.port}/", "with a user name and password"],
        ["5", "repeat", web("/a"), "as on line 1"],
        ["6", "seed", "https://localhost/b", "then http, if https gives no answer"],
    ]
    assert not web.visits and not crawl.dir.exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["status"], "there is no crawl in"),
        (["verify", "--requeue"], "there is no crawl in"),
        (["export", "--status", "lost"], "'lost' is not one of"),
        (["export", "--since", "yesterday"], "'yesterday' is not like"),
        (["show"], "give one URL"),
        (["show", "example.org", "--at", "2026-01-31"], "--at needs --body or --diff"),
        (["show", "example.org", "--body", "--from", "2026-01-31"], "--from needs --diff"),
        (["show", "example.org", "--diff", "--from", "2026-02-01", "--at", "2026-01-31"], "must not be later"),
        (["changes", "--host", "a b"], "is not a host name"),
        (["refetch"], "give either URLs"),
        (["refetch", "example.org", "--status", "gone"], "give either URLs"),
        (["refetch", "example.org"], "there is no crawl in"),
        (["wacz", "-o", "x.zip"], "must end in .wacz"),
        (["check-seeds", "absent.txt"], "absent.txt"),
    ],
)
def test_bad_input_gets_one_line(new_quick_crawl, words, cause):
    crawl = new_quick_crawl([])
    done = crawl.command(*words, expect=2)
    assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert not crawl.dir.exists()


def test_commands_beside_a_live_crawl(serve, new_quick_crawl, tmp_path):
    web = serve({"/quick": html("quick"), "/slow": [100.0]})
    crawl = new_quick_crawl([web("/quick"), web("/slow")], CONCURRENT_REQUESTS_PER_DOMAIN=2, DOWNLOAD_IDLE_TIMEOUT=100)
    process = crawl.start()
    wait_for(lambda: web.busy and crawl.command("show", web("/quick"), "--body", expect=None).returncode == 0)
    (unfinished,) = crawl.dir.glob("warc/*.open")
    with unfinished.open("ab") as file:
        file.write(b"\x1f\x8b half a record")
    assert crawl.command("status").stdout.startswith("Run 1 is running")
    assert crawl.command("verify").stdout.startswith("No faults")
    assert "2 captures" in crawl.command("wacz", "-o", tmp_path / "live.wacz").stdout
    assert "not the one that is running" in crawl.command("refetch", web("/quick")).stdout
    assert "a crawl is running" in crawl.command("verify", "--requeue", expect=75).stderr
    process.kill()
    process.wait()
    assert "Run 1 was interrupted" in crawl.command("report", "-o", "-").stdout
