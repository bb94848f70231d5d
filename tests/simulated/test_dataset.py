"""What `text` makes of a crawl's documents, and of several nights."""

import json

import pytest
from support.pdfs import locked_pdf, pdf
from support.web import html, moved, response

from crawler.text import iso

WORDS = "".join(f"On day {number} the ferry crossed the river {number * 7} times. " for number in range(40))
RUSSIAN = "Весной паром через реку снова будет ходить чаще, и мост откроют раньше, чем ожидалось."
REFUSING = "User-agent: *\nContent-Usage: train-ai=n\n"


def article(words, **options):
    return html(f"<article><p>{words}</p></article>", **options)


def plain(body):
    return response(body, media="text/plain")


def licence(verb):
    terms = f'<content url="/"><license><{verb} type="usage">ai-train</{verb}></license></content>'
    return response(f'<rsl xmlns="https://rslstandard.org/rsl">{terms}</rsl>', media="application/rsl+xml")


def texts(crawl, site, *words, **settings):
    done = crawl.command("text", *words, **settings)
    return {row["url"].removeprefix(site.origin): row for row in map(json.loads, done.stdout.splitlines())}, done.stderr


def test_documents_give_texts_and_the_rest_is_counted_by_cause(sim):
    def served(content, media="application/pdf"):
        return response(content, media=media)

    site = sim.serve({
        "/robots.txt": plain("User-agent: *"),
        "/paper": served(pdf("Tides", info="/Title(Tables)/Author(Ann Lee)/CreationDate(D:20200102030405Z)")),
        "/download": served(pdf("Large") + b" " * 3000, "application/octet-stream"),
        "/notes": plain(f"<meta charset=koi8-r>\r\n  {RUSSIAN}"),
        "/old": plain(RUSSIAN.encode("cp1251")),
        "/scan": served(pdf("")),
        "/locked": served(locked_pdf()),
        "/broken": served(b"%PDF-1.4"),
        "/picture": served(b"GIF89a", "image/gif"),
        "/program": plain(b"\x7fELF\0\0"),
    })  # fmt: skip
    crawl = sim.crawl(list(map(site, site.pages)))
    crawl.run()
    found, said = texts(crawl, site, PARSE_MAX_SIZE=2000)
    assert {path: row["text"] for path, row in found.items()} == {
        "/paper": "Tides", "/download": "Large", "/notes": f"<meta charset=koi8-r>\n  {RUSSIAN}", "/old": RUSSIAN,
    }  # fmt: skip
    assert [found["/paper"][key] for key in ("title", "author", "published")] == ["Tables", "Ann Lee", "2020-01-02"]
    assert said.splitlines()[1:] == [
        "Left out 2 files of another type than HTML, PDF or plain text",
        f"Left out 1 PDF with no text layer, such as a scan; the first: {site('/scan')}",
        f"Left out 1 PDF that cannot be opened without a password; the first: {site('/locked')}",
        f"Left out 1 PDF too broken to read; the first: {site('/broken')}",
    ]


def test_an_increment_is_the_part_of_the_dataset_that_is_new(sim):
    refusing = article("Mine.", fields=["X-Robots-Tag: noai"])
    pages = {"/log": article(WORDS), "/same": article("Same."), "/edited": article("Old."), "/mine": refusing}
    later = {"/edited": article("New."), "/log/print": article(f"Printed. {WORDS}"), "/copy": article("Same.")}
    later["/stolen"] = article("Mine.")
    site = sim.serve(dict(pages))
    crawl = sim.crawl(list(map(site, pages | later)), RECRAWL_INTERVAL=0)
    crawl.run()
    since = iso(sim.clock.time() + 1)
    site.pages.update(later)
    crawl.run(days=60)
    whole, increment = texts(crawl, site)[0], texts(crawl, site, "--changed-since", since)[0]
    assert increment == {path: whole[path] for path in ("/edited", "/log/print")}
    assert {path: row["near_copy_of"] for path, row in whole.items() if row["near_copy_of"]} == {
        "/log/print": whole["/log"]["id"]
    }
    assert [row["id"] for row in texts(crawl, site, "--markdown")[0].values()] == [row["id"] for row in whole.values()]


def test_several_processes_give_what_one_gives(sim):
    site = sim.serve({f"/{number}": article(f"Page {number % 35}.") for number in range(40)})
    crawl = sim.crawl(list(map(site, site.pages)))
    crawl.run()
    alone, together = (texts(crawl, site, "--fast", "--jobs", jobs) for jobs in "12")
    assert alone == together and len(alone[0]) == 35


def test_a_near_copy_never_names_a_text_that_is_left_out(sim):
    site = sim.serve({"/a": article(WORDS, fields=["X-Robots-Tag: noai"]), "/a/print": article(f"Printed. {WORDS}")})
    crawl = sim.crawl(list(map(site, site.pages)))
    crawl.run()
    assert texts(crawl, site)[0]["/a/print"]["near_copy_of"] is None
    kept = texts(crawl, site, "--keep-opted-out")[0]
    assert kept["/a/print"]["near_copy_of"] == kept["/a"]["id"]


@pytest.mark.parametrize("history", [0, 1])
@pytest.mark.parametrize("rules", ["/robots.txt", "/moved.txt"])
def test_the_preference_at_the_time_of_the_fetch_counts_too(sim, rules, history):
    site = sim.serve({"/robots.txt": moved(rules, 301)})
    crawl = sim.crawl([], RECRAWL_INTERVAL=0, STATE_HISTORY_RUNS=history)
    missing = response(status=404)
    nights = [plain("#"), plain(REFUSING), plain(REFUSING), missing, plain(REFUSING), plain("#"), plain("##"), missing]
    for night, answer in enumerate(nights):
        site.pages.update({rules: answer, f"/{night}": article(f"Night {night}.")})
        crawl.set_seeds([site(f"/{night}")])
        crawl.run(days=2)
    assert list(texts(crawl, site)[0]) == ["/0", "/3", "/5", "/6", "/7"]
    crawl.set_seeds([site("/1")])
    crawl.run(days=2)
    assert "/1" in texts(crawl, site)[0]


def test_a_licence_that_is_named_holds_and_one_that_the_archive_lacks_is_asked_for(sim):
    def linked(path):
        return f'<link rel=license type="application/rsl+xml" href={path}>'

    site = sim.serve({
        "/robots.txt": plain("License: /yes.xml"),
        "/yes.xml": licence("permits"),
        "/no.xml": licence("prohibits"),
        "/free": article("Free.", head="<link rel=license href=/creative-commons>"),
        "/tag": article("Tag.", head=linked("/no.xml")),
        "/field": article("Field.", fields=['Link: </no.xml>; rel="license"; type="application/rsl+xml"']),
        "/unknown": article("Unknown.", head=linked("https://elsewhere.example/rsl.xml")),
    })  # fmt: skip
    crawl = sim.crawl(list(map(site, site.pages)))
    crawl.run()
    found, said = texts(crawl, site, "--keep-opted-out")
    assert {path: row["opt_outs"] for path, row in found.items()} == {
        "/free": [], "/tag": ["rsl:ai-train"], "/field": ["rsl:ai-train"], "/unknown": ["rsl:unread"],
    }  # fmt: skip
    assert "lacks the licence https://elsewhere.example/rsl.xml" in said
