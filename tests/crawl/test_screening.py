"""What keeps a URL from being fetched, and which fields its request has."""

import pytest
from support.crawl import config_of
from support.crawl_parts import seed, store  # noqa: F401

from crawler.crawl.request_fields import RequestFields
from crawler.crawl.scope.families import Families
from crawler.crawl.scope.machinery import Machinery
from crawler.crawl.scope.repeats import Repeats
from crawler.crawl.scope.screening import Screening
from crawler.crawl.tasks import Task
from crawler.parse.link import Hint, Kind
from crawler.store.rows import Reach

EDIT = "http://a.test/index.php?title=Main_Page&action=edit"


@pytest.fixture
def found(store):  # noqa: F811
    def make(url, kind=Kind.LINK, hint=Hint.NONE, via=None):
        row = store.create(url)
        row.reach = Reach(1, kind.value, via.key if via else b"page", b"seed", hint=hint.value)
        store.put(row)
        return row

    return make


@pytest.fixture
def reason(store):  # noqa: F811
    def ask(row, **settings):
        config, families = config_of(**settings), Families(store, None, None)
        screening = Screening(config, Machinery(families), Repeats(config, store, families), lambda url: True, {})
        refusal = screening.refusal(Task(row))
        return refusal.reason if refusal else ""

    return ask


def test_machinery_is_skipped_only_as_a_link(found, reason):
    assert reason(found(EDIT)).endswith("(SKIP_MACHINERY)")
    assert reason(found(EDIT), SITES={"a.test": {"SKIP_MACHINERY": False}}) == ""
    assert reason(found(EDIT, Kind.REQUISITE)) == reason(seed(EDIT)) == ""


def test_a_session_is_never_ended(found, reason):
    row = found("http://a.test/bye", hint=Hint.LOGOUT)
    assert "log out" in reason(row, SKIP_MACHINERY=False, COOKIES_FILE="cookies.txt")


def test_a_sites_exclusions_add_to_the_general_ones_and_hold_for_seeds(reason):
    settings = {"CRAWL_EXCLUDE": "one", "SITES": {"a.test": {"CRAWL_EXCLUDE": ["two"]}}, "WITHHOLD": "three"}
    urls = [f"http://{host}.test/{path}" for host in "ab" for path in ("one", "two", "three")]
    assert [bool(reason(seed(url), **settings)) for url in urls] == [True, True, True, True, False, True]


def test_the_referer_is_the_page_before_the_redirects(store, found):  # noqa: F811
    start = seed("https://a.test/page?q", store=store)
    picture = found("https://a.test/p", Kind.REQUISITE, Hint.IMAGE, start)
    moved = found("https://cdn.test/p", Kind.REDIRECT, Hint.IMAGE, picture)
    home = found("https://a.test/home", Kind.REDIRECT, via=start)

    def fields(row, **settings):
        return RequestFields(config_of(**settings), store, None, {}).of(Task(row))

    referers = [fields(row).get(b"Referer") for row in (start, picture, moved, home)]
    assert referers == [None, [b"https://a.test/page?q"], [b"https://a.test/"], None]
    assert fields(moved)[b"Accept"][0].startswith(b"image/")
    old = fields(moved, REFERER_ENABLED=False, DEFAULT_REQUEST_HEADERS={"accept": "text/html"})
    assert (old.get(b"Referer"), old[b"Accept"]) == (None, [b"text/html"])
