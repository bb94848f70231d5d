import gzip
import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from commands.conftest import QuickCrawl
from support.web import Web, html, moved, response, sequence

from crawler.parse.urls import key_of
from crawler.store.scratch.texts import PageWithText, scratch
from crawler.text import iso

WORDS = "The ferry across the river will run more often in spring, and the bridge will open early. "


def article(name, **options):
    return html(f"<nav><a href=/>Home</a></nav><article><p>{WORDS * 12}This is {name}.</p></article>", **options)


def not_modified(*fields):
    return response(status=304, fields=fields)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Three runs over one site, and a second site that opts out in its robots.txt."""
    tag = 'ETag: "1"'
    page = article("packed").partition(b"\r\n\r\n")[2]
    pages = {
        "/a/long/way/to/one": article("one"),
        "/one?from=menu": article("one", canonical="/a/long/way/to/one"),
        "/1": article("one"),
        "/two": article("two"),
        "/two/again": article("two"),
        "/edited": sequence(article("old"), article("new")),
        "/down": sequence(article("down"), response("busy", 500, media="text/plain")),
        "/m": sequence(article("moved"), moved("/moved")),
        "/moved": article("moved"),
        "/packed": response(gzip.compress(page), fields=["Content-Encoding: gzip"]),
        "/empty": html(""),
        "/notes": response(WORDS * 2, media="text/plain"),
        "/framing": html(f"<p>{WORDS}</p><iframe src=/advert></iframe>"),
        "/repented": sequence(article("repented", fields=["X-Robots-Tag: noai"]), article("repented")),
        "/late": sequence(
            article("late"),
            article("late", fields=["X-Robots-Tag: noai", tag]),
            not_modified("Content-Usage: ai-use=n"),
        ),
        "/reserved/own": article("reserved"),
        "/copied": article("reserved"),
        "/.well-known/tdmrep.json": moved("/tdm.json"),
        "/tdm.json": response('[{"location": "/reserved/", "tdm-reservation": 1}]', media="application/json"),
    }
    robots = response("User-agent: *\nContent-Signal: /no ai-train=no\n", media="text/plain")
    site = Web(pages | {"/advert": article("advert")})
    other = Web({"/robots.txt": robots, "/no": article("no"), "/yes": article("yes")}, "127.0.0.2")
    seeds = [*map(site, pages), site("/missing"), other("/no"), other("/yes")]
    crawl = QuickCrawl(
        tmp_path_factory.mktemp("text"),
        seeds,
        RECRAWL_INTERVAL=0,
        RETRY_TIMES=0,
        PAGE_REQUISITES=True,
        WARC_REVISIT_ANY_URL=True,
    )
    try:
        crawl.run()
        between = iso(time.time())
        crawl.run()
        crawl.run()
    finally:
        site.stop()
        other.stop()
    made = SimpleNamespace(crawl=crawl, site=site, other=other, between=between)
    made.texts, made.said = texts(made)
    return made


def texts(nights, *words, **settings):
    done = nights.crawl.command("text", *words, **settings)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    by_path = {each["url"].removeprefix(nights.site.origin).removeprefix(nights.other.origin): each for each in found}
    assert len(by_path) == len(found)
    return by_path, done.stderr


def test_each_text_of_a_page_comes_once_under_its_best_url(nights):
    assert list(nights.texts) == [
        "/a/long/way/to/one", "/down", "/edited", "/framing", "/moved", "/notes", "/packed", "/repented", "/two",
        "/yes",
    ]  # fmt: skip
    assert nights.said.splitlines() == [
        "Wrote 10 texts",
        "Left out 4 pages that opted out (--keep-opted-out keeps them)",
        "Left out 4 pages with the text of another",
        "Left out 1 page with no words",
        "Left out 1 file of another type than HTML, PDF or plain text",
    ]


def test_a_text_is_that_of_the_latest_whole_capture_and_names_its_payload(nights):
    edited, down = nights.texts["/edited"], nights.texts["/down"]
    assert (edited["text"], edited["title"], edited["language"]) == (f"{WORDS * 12}This is new.", "t", "en")
    assert nights.texts["/packed"]["text"].endswith("packed.")
    data = (nights.crawl.dir / "warc" / edited["warc_file"]).read_bytes()
    assert b"This is new." in gzip.decompress(data[edited["warc_offset"] :][: edited["warc_length"]])
    assert edited["fetched_at"] == nights.crawl.state()[edited["url"]]["fetched_at"]
    assert down["fetched_at"][:19] <= nights.between[:19]


def test_a_payload_that_another_url_holds_is_found(nights):
    rows = [nights.crawl.state()[nights.site(path)] for path in ("/two", "/two/again")]
    places = {(row["payload_file"], row["payload_offset"]) for row in rows}
    assert places == {(nights.texts["/two"]["warc_file"], nights.texts["/two"]["warc_offset"])}


def test_opt_outs_come_from_the_newest_heads_the_sites_files_and_every_copy(nights, tmp_path):
    nights.crawl.command("text", "--keep-opted-out", "-o", tmp_path / "all.parquet")
    rows = pq.read_table(tmp_path / "all.parquet").to_pylist()
    assert {row["url"]: row["opt_outs"] for row in rows if row["opt_outs"]} == {
        nights.site("/late"): ["content-usage:ai-use", "noai"],
        nights.site("/copied"): ["tdm-reservation"],
        nights.other("/no"): ["content-signal:ai-train"],
    }
    assert [row["id"] for row in rows if not row["opt_outs"]] == [each["id"] for each in nights.texts.values()]


def test_filters(nights):
    assert list(texts(nights, "--host", "127.0.0.2")[0]) == ["/yes"]
    assert nights.texts.keys() - texts(nights, "--since", nights.between)[0].keys() == {"/down"}


def test_a_withheld_text_comes_under_no_url_even_if_a_filter_passes_it_by(nights):
    found, said = texts(nights, "--keep-opted-out", "--since", nights.between, WITHHOLD="/two/again$,/m$")
    assert nights.texts.keys() - found.keys() == {"/two", "/moved", "/down"}
    assert "Left out 4 pages withheld" in said


def test_a_damaged_record_costs_one_page_and_is_named(nights, tmp_path):
    shutil.copytree(nights.crawl.dir, tmp_path / "data")
    lost = nights.texts["/edited"]
    with (tmp_path / "data/warc" / lost["warc_file"]).open("r+b") as file:
        file.seek(lost["warc_offset"] + lost["warc_length"] - 6)
        file.write(b"\0\0")
    found, said = texts(nights, expect=1, CRAWL_DIR=tmp_path / "data")
    assert nights.texts.keys() - found.keys() == {"/edited"}
    assert f"{lost['warc_file']} is damaged: offset {lost['warc_offset']}" in said.splitlines()[-1]


def rendered(nights, folder, words, *views):
    """The texts once `/empty` has a conversion record, with a record after it for each view."""
    shutil.copytree(nights.crawl.dir, folder)
    url = nights.site("/empty")

    def member(fields, block):
        return gzip.compress(f"WARC/1.1\r\n{fields}\r\nContent-Length: {len(block)}\r\n\r\n{block}\r\n\r\n".encode())

    first = member("WARC-Type: conversion\r\nWARC-Record-ID: <1>", words)
    later = [member(f"WARC-Target-URI: urn:dom:{url}\r\nWARC-Concurrent-To: <1>", view) for view in views]
    others = member(f"WARC-Target-URI: urn:dom:{url}\r\nWARC-Concurrent-To: <2>", "<p>Of another page.")
    with closing(sqlite3.connect(folder / "state.sqlite3")) as db, db:
        file, name, end = db.execute("SELECT id, name, length FROM files").fetchone()
        with (folder / "warc" / name).open("ab") as warc:
            warc.write(b"".join([first, *later, others]))
            db.execute("UPDATE files SET length = ? WHERE id = ?", [warc.tell(), file])
        db.execute("INSERT INTO renderings VALUES (?, ?, 3, ?, ?, ?, 0)", [key_of(url), b"id", file, end, len(first)])
        db.execute("UPDATE urls SET rendering = ? WHERE url = ?", [b"id", url])
    return texts(nights, "--keep-opted-out", CRAWL_DIR=folder)[0]["/empty"]


def test_an_older_rendering_gives_the_words_that_the_browser_showed(nights, tmp_path):
    found = rendered(nights, tmp_path / "data", f"Timetable\n[/map.png A map]\n{WORDS}")
    assert (found["title"], found["text"], found["language"]) == ("Timetable", WORDS.strip(), "en")


def test_the_views_of_a_rendered_page_are_read_as_a_served_page_is(nights, tmp_path):
    page = f"<title>Ferry</title><meta name=robots content=noai><nav><a href=/>Home</a></nav><p>{WORDS}10<sup>6</sup>"
    found = rendered(nights, tmp_path / "data", "Ferry\nAll words", page, "<pre>a\n  b</pre>")
    assert (found["title"], found["text"], found["opt_outs"]) == ("Ferry", f"{WORDS}10⁶\n\na\n  b", ["noai"])


def test_without_the_extra_one_line_says_what_to_install(nights, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("crawler.dataset.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "pycld2", None)
    (line,) = nights.crawl.command("text", expect=2).stderr.splitlines()
    assert "needs pycld2" in line and "[text]" in line


def test_a_verified_duplicate_counts_as_its_target_although_it_adds_a_line():
    def page(url, text_id, duplicate_of=None, opt_outs=""):
        facts = (None, False, True, False, opt_outs, "", 0, 0, b"")
        return PageWithText(url.encode(), url, text_id, duplicate_of, *facts, url.encode())

    with scratch() as sorter:
        for each in (page("/a", "x++", b"/bb", "noai"), page("/bb", "x+", b"/target"), page("/target", "x")):
            sorter.add(each)
        sorter.add(page("/alone", "y", b"/unread"))
        assert sorter.group() == 2
        assert [(text.details, text.pages, text.opt_outs) for text in sorter.in_url_order()] == [
            (b"/alone", 1, []),
            (b"/target", 3, ["noai"]),
        ]
