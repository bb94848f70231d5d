"""Canonicals save fetches only where the content bears them out."""

import secrets
from urllib.parse import parse_qs, urlsplit

from support.web import html, linking, moved, response, sequence

TEMPLATE = "<nav>" + "menu entry " * 500 + "</nav>"


def page(text, canonical):
    def answer(visit):
        noise = f'<input type="hidden" name="csrf" value="{secrets.token_hex(8)}"><!-- {secrets.token_hex(4)} -->'
        return html(f"{TEMPLATE}<p>{text}</p>{noise}", canonical=canonical)

    return answer


def duplicates(crawl, web):
    return sorted(url.removeprefix(web.origin) for url, row in crawl.state().items() if row["status"] == "duplicate")


def test_verdicts(sim):
    other = sim.serve(default=html())
    pdf = {"media": "application/pdf"}
    pages = {
        "/early": page("early", None),
        "/copy-of-early": page("early", "/early"),
        "/copy": page("item", "/item"),
        "/via-redirect": page("item", "/moved"),
        "/chain": page("item", "/copy"),
        "/past-a-wrong-link": page("item", "/wrong"),
        "/wrong": page("something else", "/item"),
        "/to-missing": page("mine", "/missing"),
        "/elsewhere": page("item", other("/")),
        "/file-copy": response("%PDF", fields=["Link: </file>; rel=canonical"], **pdf),
        **{f"/ring/{n}": page("ring", f"/ring/{(n + 1) % 3}") for n in range(3)},
    }
    web = sim.serve(
        pages | {"/item": page("item", "/item"), "/moved": moved("/item"), "/file": response("%PDF", **pdf)}
    )
    crawl = sim.crawl([*map(web, pages)])
    crawl.run()
    first, found = web.take_paths(), duplicates(crawl, web)
    assert [path for path in found if "ring" not in path] == [
        "/chain", "/copy", "/copy-of-early", "/file-copy", "/past-a-wrong-link", "/via-redirect",
    ]  # fmt: skip
    assert (sum("ring" in path for path in found), other.visits) == (2, [])
    crawl.run(RECRAWL_INTERVAL=0)
    assert web.take_paths() == [path for path in first if path not in found]
    crawl.run(RECRAWL_INTERVAL=0, CANONICAL_DEDUP="off")
    assert set(pages) <= set(web.take_paths())


def test_a_target_from_an_earlier_run_is_compared_from_the_archive(sim):
    web = sim.serve({"/item": page("item", None), "/copy": page("item", "/item")})
    crawl = sim.crawl([web("/item")])
    crawl.run()
    crawl.set_seeds(map(web, web.pages))
    crawl.run()
    assert (duplicates(crawl, web), web.count("/item")) == (["/copy"], 1)


def test_targets_are_fetched_next_for_three_hops_unless_excluded(sim):
    pages = {f"/hop/{n}": page(n, f"/hop/{n + 1}") for n in range(9)} | {"/last": page("x", "/secret")}
    web = sim.serve(pages)
    sim.crawl([web("/hop/0"), web("/last")], CRAWL_EXCLUDE="secret").run()
    assert [visit.path for visit in web.page_visits] == ["/hop/0", "/hop/1", "/hop/2", "/hop/3", "/last"]


def test_duplicates_come_back_when_the_target_fails_or_they_differ(sim):
    targets = {
        "/fails": sequence(html("a"), response("", 404)),
        "/drifts": sequence(html("b"), html("new")),
        "/moves-along": sequence(html("c"), html("new")),
    }
    copies = {
        f"{path}?{n}": html(text, canonical=path) for path, text in zip(targets, "abc", strict=True) for n in range(3)
    }
    web = sim.serve(targets | copies)
    crawl = sim.crawl(map(web, copies), RECRAWL_INTERVAL=0)
    crawl.run()
    assert duplicates(crawl, web) == sorted(copies)
    web.take_paths()
    web.pages |= {f"/moves-along?{n}": html("new", canonical="/moves-along") for n in range(3)}
    crawl.run()
    assert duplicates(crawl, web) == [f"/moves-along?{n}" for n in range(3)]
    assert sum(path in copies for path in web.take_paths()) == 3 + 3 + 1
    web.pages["/moves-along?1"] = html("its own", canonical="/moves-along")
    crawl.run(DUPLICATE_INTERVAL=0)
    assert duplicates(crawl, web) == ["/moves-along?0", "/moves-along?2"]


def shop(differs=lambda number, query: False):
    def answer(visit):
        query = {name: values[0] for name, values in parse_qs(urlsplit(visit.path).query).items()}
        if "id" not in query:
            return response("", 404)
        text = f"item {query['id']}" + (" special" if differs(int(query["id"]), query) else "")
        return page(text, f"{urlsplit(visit.path).path}?id={query['id']}")(visit)

    return answer


def test_learned_rules_skip_copies_persist_and_spare_seeds(sim):
    copies = [f"/item?id={n}&ref={ref}" for n in range(100) for ref in ("a", "b", f"c{n}")]
    web = sim.serve(
        {"/": linking(*copies), "/more": linking("/item?id=500&ref=a", "/other?id=1&ref=a")}, default=shop()
    )
    crawl = sim.crawl([web("/")], CRAWL_DEPTH=1, CANONICAL_DEDUP="learned")
    crawl.run()
    fetched = set(web.take_paths())
    assert {f"/item?id={n}" for n in range(100)} <= fetched
    assert len(fetched & set(copies)) <= 0.15 * len(copies)
    skipped = min(set(copies) - fetched)
    assert "learned rule" in crawl.state()[web(skipped)]["reason"]
    crawl.set_seeds([web("/"), web("/more"), web(skipped)])
    crawl.run()
    assert web.take_paths() == sorted(["/more", skipped, "/item?id=500", "/other?id=1&ref=a", "/other?id=1"])
    crawl.run(CANONICAL_DEDUP="verified", SKIP_REPEATS=False)
    assert set(web.take_paths()) == set(copies) - fetched - {skipped} | {"/item?id=500&ref=a"}


def test_one_counter_example_retires_a_rule_and_requeues_what_it_skipped(sim):
    copies = [f"/item?id={n}&view=full" for n in range(80)]
    web = sim.serve({"/": linking(*copies)}, default=shop(lambda number, query: number > 5 and "view" in query))
    crawl = sim.crawl([web("/")], CRAWL_DEPTH=1, CANONICAL_DEDUP="learned")
    crawl.run()
    order = [visit.path for visit in web.page_visits if visit.path in copies]
    assert sorted(order) == sorted(copies)
    assert order != copies
    assert duplicates(crawl, web) == sorted(copies[:6])
