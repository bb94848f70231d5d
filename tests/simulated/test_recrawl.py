"""Later runs: what is due, revisits, failures, and edits to the seed list."""

import itertools
from datetime import datetime

from support.simulated_web import DAY
from support.web import html, linking, moved, response, sequence

OK = html()


def wait_of(row):
    return (datetime.fromisoformat(row["next_fetch_at"]) - datetime.fromisoformat(row["fetched_at"])).total_seconds()


def test_by_steps_the_interval_follows_the_page_within_its_bounds(sim):
    numbers = itertools.count()
    web = sim.serve({"/still": OK, "/busy": lambda visit: html(next(numbers))})
    crawl = sim.crawl(map(web, web.pages), RECRAWL_INTERVAL=1000, RECRAWL_MAX_FACTOR=3, RECRAWL_RULE="steps")
    seen = []
    for _ in range(4):
        crawl.run()
        state = crawl.state()
        seen.append([state[web(path)]["interval"] for path in web.pages])
        sim.clock.advance(3000)
    assert seen == [[1000, 1000], [1500, 500], [2250, 250], [3000, 250]]


def test_a_nightly_job_fetches_every_night_and_a_new_interval_applies_at_once(sim):
    web = sim.serve(default=OK)
    crawl = sim.crawl([web("/")], RECRAWL_INTERVAL=DAY, RECRAWL_MIN_FACTOR=1, RECRAWL_MAX_FACTOR=1)
    for _ in range(3):
        crawl.run()
        sim.clock.advance(DAY - 600)
    assert web.count("/") == 3
    crawl.run(RECRAWL_INTERVAL=2 * DAY)
    assert web.count("/") == 3
    crawl.run(RECRAWL_INTERVAL=DAY / 2)
    assert web.count("/") == 4


def test_failures_back_off_end_as_gone_and_erase_nothing(sim):
    page, down = html(canonical="/", fields=['ETag: "a"']), response("", 500)
    web = sim.serve({"/": sequence(page, down, down, down, response(status=304))})
    crawl = sim.crawl([web("/")], RETRY_TIMES=0, RECRAWL_MAX_FAILURES=3)
    rows = []
    for _ in range(5):
        crawl.run()
        rows.append(crawl.state()[web("/")])
        sim.clock.advance(30 * DAY)
    assert [(row["status"], row["retries"]) for row in rows] == [
        ("fetched", 0), ("retry", 1), ("retry", 2), ("gone", 3), ("not_modified", 0),
    ]  # fmt: skip
    assert 0 < wait_of(rows[1]) < wait_of(rows[2]) < wait_of(rows[3])
    assert {(row["canonical"], row["digest"]) for row in rows} == {(web("/"), rows[0]["digest"])}


def test_no_revisit_refers_to_an_old_or_truncated_record(sim):
    web = sim.serve({"/": html(fields=['ETag: "a"']), "/long": response("x" * 999, fields=['ETag: "b"'])})
    crawl = sim.crawl(map(web, web.pages), RECRAWL_INTERVAL=0, DOWNLOAD_MAXSIZE=500)
    crawl.run()
    crawl.run(REVISIT_MAX_AGE=0)
    crawl.run(REVISIT_MAX_AGE=DAY)
    sim.clock.advance(2 * DAY)
    crawl.run(REVISIT_MAX_AGE=DAY)
    captures = crawl.captures()
    assert [record.type for record in captures[web("/")]] == ["response", "response", "revisit", "response"]
    assert captures[web("/")][2].fields["WARC-Refers-To"] == captures[web("/")][1].fields["WARC-Record-ID"]
    assert [record.type for record in captures[web("/long")]] == ["response"] * 4
    assert [visit.path for visit in web.visits if "if-none-match" in visit.fields] == ["/"]


def test_a_removed_seed_and_what_only_it_led_to_rest_and_keep_their_history(sim):
    pages = {"/a": linking("/only-a", "/shared"), "/b": linking("/shared"), "/only-a": moved("/target")}
    web = sim.serve(pages, default=OK)
    crawl = sim.crawl([web("/a"), web("/b")], CRAWL_DEPTH=1, RECRAWL_INTERVAL=0)
    crawl.run()
    everything = web.take_paths()
    crawl.set_seeds([web("/b")])
    crawl.run()
    assert web.take_paths() == ["/b", "/shared"]
    row = crawl.state()[web("/target")]
    assert (row["status"], row["next_fetch_at"], bool(row["warc_file"])) == ("fetched", None, True)
    crawl.set_seeds([web("/a"), web("/b")])
    crawl.run()
    assert web.take_paths() == everything


def test_changed_settings_apply_without_waiting_for_anything_to_be_due(sim):
    web = sim.serve({"/": linking("/one", "/private", fields=['ETag: "a"']), "/one": linking("/two")}, default=OK)
    crawl = sim.crawl([web("/")], CRAWL_EXCLUDE="priv")
    crawl.run()
    web.take_paths()
    crawl.run(CRAWL_DEPTH=1)
    assert "if-none-match" not in web.page_visits[0].fields
    assert web.take_paths() == ["/", "/one"]
    crawl.run(CRAWL_DEPTH=2, CRAWL_EXCLUDE=None)
    assert web.take_paths() == ["/private", "/two"]
    crawl.run(RECRAWL_INTERVAL=0)
    assert web.take_paths() == ["/"]
