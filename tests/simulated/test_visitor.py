"""Pages are asked for as by a new visitor, with the cookies that a site needs and no others."""

from itertools import count

import pytest
from support.web import html, linking, moved, response, with_cookie

ITEMS = [f"/item/{n}" for n in range(6)]
ONE_AT_A_TIME = {"CRAWL_DEPTH": 3, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}


def cookie(text):
    return {"fields": [f"Set-Cookie: {text}; Path=/"]}


def item(visit):
    return html(f'{visit.path}<img src="{visit.path}.png">', **cookie(f"seen={visit.path}"))


def sent(site, paths=ITEMS):
    return [visit.fields.get("cookie") for visit in site.visits if visit.path in paths]


def test_what_a_page_sets_goes_to_requisites_and_to_no_other_page(sim):
    site = sim.serve({"/": linking(*ITEMS)} | dict.fromkeys(ITEMS, item))
    sim.crawl([site("/")], PAGE_REQUISITES=True, **ONE_AT_A_TIME).run()
    assert sent(site) == [None] * 6
    assert all(sent(site, [f"{path}.png" for path in ITEMS]))


def test_a_setting_sends_all_cookies(sim):
    site = sim.serve({"/": linking(*ITEMS)} | dict.fromkeys(ITEMS, item))
    sim.crawl([site("/")], SITES={site.host: {"COOKIES_KEEP": "all"}}, **ONE_AT_A_TIME).run()
    assert sent(site)[1:] == [f"seen={path}" for path in ITEMS[:-1]]


def test_a_cookie_check_is_passed_once(sim):
    home = with_cookie("ok=1", linking(*ITEMS), moved("/", cookie="ok=1"))
    site = sim.serve({"/": home} | dict.fromkeys(ITEMS, item))
    sim.crawl([site("/")], **ONE_AT_A_TIME).run()
    assert sent(site) == ["ok=1"] * 6


@pytest.mark.parametrize("refusal", [response("No", 403), moved("/"), html("Please enable cookies.")], ids=range(3))
def test_a_page_that_is_refused_is_asked_for_again_with_the_cookie(sim, refusal):
    pages = dict.fromkeys(ITEMS, with_cookie("ok=1", html("The item"), refusal))
    site = sim.serve(pages | {"/": linking(*ITEMS, **cookie("ok=1"))})
    crawl = sim.crawl([site("/")], **ONE_AT_A_TIME)
    crawl.run()
    assert sent(site) == [None] + ["ok=1"] * 6
    captures = crawl.captures()
    assert [len(captures[site(path)]) for path in ITEMS] == [1] * 6
    assert {(row["status"], row["http_status"]) for row in crawl.state().values()} == {("fetched", 200)}


def test_pages_that_are_refused_anyway_are_not_all_asked_for_twice(sim):
    site = sim.serve(dict.fromkeys(ITEMS, response("No", 403)) | {"/": linking(*ITEMS, **cookie("id=1"))})
    sim.crawl([site("/")], **ONE_AT_A_TIME).run()
    assert len(sent(site)) == 8


def test_a_session_that_would_go_into_the_links_is_kept(sim):
    numbers = count(10**9)

    def answer(visit):
        if "sid=" in visit.fields.get("cookie", ""):
            return linking(*ITEMS)
        session = f"sid={next(numbers)}"
        return linking(f"/list?{session}", **cookie(session))

    site = sim.serve({"/robots.txt": response("", 404)}, default=answer)
    sim.crawl([site("/")], **ONE_AT_A_TIME).run()
    assert site.take_paths() == ["/", *ITEMS, "/list?sid=1000000000"]


def test_a_history_that_a_redirect_began_is_dropped(sim):
    site = sim.serve({"/": moved("/list", cookie="seen=none"), "/list": linking(*ITEMS)} | dict.fromkeys(ITEMS, item))
    sim.crawl([site("/")], **ONE_AT_A_TIME).run()
    assert sent(site) == ["seen=none"] + [None] * 5


def test_a_link_that_may_log_out_is_fetched_without_the_session(sim):
    pages = {"/": moved("/list", cookie="sid=secret"), "/list": linking("/logout", "/item/0")}
    site = sim.serve(pages | {"/logout": html("Bye", **cookie("sid=; Max-Age=0")), "/item/0": html()})
    sim.crawl([site("/")], **ONE_AT_A_TIME).run()
    assert sent(site, ["/logout", "/item/0"]) == [None, "sid=secret"]
