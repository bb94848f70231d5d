"""Looking after a crawl from night to night: changes, challenges, and settings that shrink it."""

import json

from support.web import html, linking, response, sequence

from crawler.report.summary import summary_text

ARTICLE = "<p>The board met on Tuesday, and agreed to repair the northern wall before the winter.</p>" * 3


def test_content_and_not_bytes_counts_as_change(sim):
    def page(token, text=ARTICLE):
        return html(text, head=f'<meta name="csrf-token" content="{token}">')

    pages = {"/noisy": sequence(page(1), page(2)), "/edited": sequence(page(1), page(1, ARTICLE + "<p>Or not.</p>"))}
    web = sim.serve(pages | {"/gone": sequence(page(1), response("", 404))})
    crawl = sim.crawl(map(web, web.pages), RECRAWL_RULE="steps")
    crawl.run()
    crawl.run(RECRAWL_INTERVAL=0)
    changes = map(json.loads, crawl.command("changes", "--format", "jsonl").stdout.splitlines())
    assert {each["url"]: each["change"] for each in changes} == {web("/edited"): "changed", web("/gone"): "gone"}
    crawl.run(RECRAWL_INTERVAL=1000)
    state = crawl.state()
    assert [state[web(path)]["interval"] for path in pages] == [1500, 500]
    assert [record.type for record in crawl.captures()[web("/noisy")]] == ["response"] * 2


def test_a_challenge_is_recorded_and_never_counts_as_the_page(sim):
    challenge = response("wait", 403, ["cf-mitigated: challenge"])
    web = sim.serve({f"/{n}": html(ARTICLE) for n in range(8)})
    crawl = sim.crawl(map(web, web.pages), RECRAWL_INTERVAL=0, RECRAWL_MAX_FAILURES=1)
    crawl.run()
    before, web.pages, web.visits = crawl.state(), dict.fromkeys(web.pages, challenge), []
    assert "Cloudflare" in summary_text(crawl.run(), "the archive")
    asked = web.take_paths()
    assert (len(asked), crawl.statuses(web(asked[0]))) == (5, [200, 403])
    assert {(row["status"], row["digest"]) for row in crawl.state().values()} == {
        ("retry", before[web("/0")]["digest"])
    }


def test_a_start_that_shrinks_the_crawl_says_why(sim, caplog):
    web = sim.serve({"/": linking("/a", "/b")}, default=html())
    crawl = sim.crawl([web("/")])
    crawl.run(CRAWL_DEPTH=1)
    crawl.run()
    assert "2 of 3 URLs leave the crawl, and keep their history: CRAWL_DEPTH changed from 1 to 0" in caplog.text


def test_a_payload_is_stored_once_under_any_url(sim):
    web = sim.serve({"/robots.txt": response("", 404)}, default=response(bytes(range(256)) * 8, media="image/png"))
    crawl = sim.crawl([web(f"/{n}") for n in range(3)], WARC_REVISIT_ANY_URL=True, RECRAWL_INTERVAL=0)
    crawl.run()
    crawl.run()
    records = [record for n in range(3) for record in crawl.captures()[web(f"/{n}")]]
    (original,) = (record for record in records if record.type == "response")
    assert [record.fields["WARC-Refers-To-Target-URI"] for record in records if record is not original] == [
        original.url
    ] * 5
    crawl.command("verify")


def test_a_shallower_seed_takes_nothing_away(sim):
    web = sim.serve({"/": linking("/news/"), "/news/": linking("/news/a")}, default=html())
    sim.crawl(["url,depth", f"{web('/news/')},0", f"{web('/')},3"]).run()
    assert web.take_paths() == ["/", "/news/", "/news/a"]
