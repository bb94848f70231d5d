"""Which nofollow links are learned to be machinery, and which sites must lose nothing by it."""

import pytest
from support.crawl_parts import store  # noqa: F401

from crawler.crawl.scope.families import Families
from crawler.crawl.scope.machinery import Machinery
from crawler.parse.link import Hint, Kind
from crawler.store.rows import Reach, Row


@pytest.fixture
def machinery(store):  # noqa: F811
    return Machinery(Families(store, None, None))


def link(path, hint=Hint.NOFOLLOW, host="a.test"):
    row = Row.new(f"http://{host}{path}")
    row.reach = Reach(1, Kind.LINK.value, b"page", b"seed", hint=hint.value)
    return row


def teach(machinery, count=3, home_is_indexed=True):
    machinery.learn(link("/", Hint.NONE), noindex=not home_is_indexed)
    for n in range(count):
        machinery.learn(link(f"/notes/{n}/edit"), noindex=True)


def test_three_noindex_pages_teach_their_shape(machinery):
    teach(machinery)
    assert "a.test/notes/*/edit" in machinery.reason(link("/notes/9/edit"))
    others = [link("/notes/9"), link("/notes/9/edit", Hint.NONE), link("/notes/9/edit", host="b.test")]
    assert list(map(machinery.reason, others)) == [None] * 3


def test_a_page_that_is_read_again_counts_once(machinery):
    teach(machinery, 2)
    again = link("/notes/0/edit")
    again.page.parsed = 1
    machinery.learn(again, noindex=True)
    assert machinery.reason(link("/notes/9/edit")) is None


def test_a_site_that_says_noindex_everywhere_teaches_nothing(machinery):
    teach(machinery, home_is_indexed=False)
    assert machinery.reason(link("/notes/9/edit")) is None


@pytest.mark.parametrize("hint", [Hint.NONE, Hint.NOFOLLOW])
def test_one_ordinary_page_protects_its_shape(machinery, hint):
    machinery.learn(link("/notes/7/edit", hint), noindex=False)
    teach(machinery)
    assert machinery.reason(link("/notes/9/edit")) is None


def test_a_name_alone_is_no_machinery(machinery):
    paths = ["/api/auth/logout", "/wiki/Logout", "/user/logout", "/git/tree/wp-login.php", "/wiki/Special:UserLogout"]
    assert [path for path in paths if machinery.reason(link(path, Hint.LOGOUT))] == paths[-1:]
