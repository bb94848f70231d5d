"""Which parameters are learned to make no difference, and how far a lesson reaches."""

from contextlib import closing

import pytest
from support.crawl import config_of

from crawler.crawl.dedup.learned_rules import Rules, state_of
from crawler.crawl.scope.families import Families
from crawler.parse import urls
from crawler.store import schema
from crawler.store.db.connect import connect
from crawler.store.rows import Rule
from crawler.store.store import Store

SITE = "https://example.org"


@pytest.fixture
def store(tmp_path):
    with closing(connect(config_of(CRAWL_DIR=tmp_path), True)) as db:
        schema.migrate(db)
        yield Store(db)


@pytest.fixture
def rules(store):
    return Rules(Families(store, None, None))


def teach(rules, path, names="abc", query="ref=x"):
    for name in names:
        rules.confirm(f"{SITE}{path.format(name)}?{query}", SITE + path.format(name))


def drops(rules, path, query="ref=x"):
    return rules.plain(f"{SITE}{path}?{query}") == SITE + path


@pytest.mark.parametrize(
    "path", ["/2024/03/05/{}/", "/{}/", "/{}", "/wiki/{}", "/index.php/{}", "/t/{}/7", "/a/{}.html"]
)
def test_three_pages_teach_a_rule_for_their_kind(rules, path):
    teach(rules, path, "ab")
    assert not drops(rules, path.format("new"))
    teach(rules, path, "c")
    assert drops(rules, path.format("new").replace("03", "11"))
    assert not drops(rules, f"/shop/more{path.format('new')}")
    assert not drops(rules, path.format("new"), "colour=red")


@pytest.mark.parametrize(("path", "query"), [("/{}.php", "ref=x"), ("/{}/12", "ref=x"), ("/blog/{}", "page=2")])
def test_programs_sections_and_paging_are_learned_one_by_one(rules, path, query):
    teach(rules, path, "abc" * 3, query)
    assert drops(rules, path.format("a"), query)
    assert not drops(rules, path.format("new"), query)


def test_one_page_teaches_nothing_of_others(rules):
    teach(rules, "/blog/{}", "a" * 9)
    assert drops(rules, "/blog/a")
    assert not drops(rules, "/blog/b")


def test_a_thousand_posts_share_one_rule(rules, store):
    teach(rules, "/blog/post-{}/", range(1000))
    assert [rule.path for rule in store.batch.rules.values() if state_of(rule) == "active"] == ["/blog/{name}/"]
    assert len(store.batch.rules) == 4


def test_a_counter_example_retires_its_own_kind_for_good(rules):
    teach(rules, "/blog/{}")
    teach(rules, "/shop/{}")
    assert rules.refute(f"{SITE}/shop/d?ref=x", f"{SITE}/shop/d")
    teach(rules, "/shop/{}", "defgh")
    teach(rules, "/shop/{}", "ddee")
    assert [drops(rules, path) for path in ("/blog/new", "/shop/new", "/shop/d", "/shop/e")] == [
        True,
        False,
        False,
        True,
    ]


def test_the_parameter_that_is_not_yet_trusted_takes_the_blame(rules):
    teach(rules, "/blog/{}")
    assert not rules.refute(f"{SITE}/blog/d?ref=x&colour=red", f"{SITE}/blog/d")
    assert rules.plain(f"{SITE}/blog/d?ref=x&colour=red") == f"{SITE}/blog/d?colour=red"


def test_new_values_and_a_share_of_the_rest_are_checked(rules):
    teach(rules, "/blog/{}")
    assert not rules.may_skip(f"{SITE}/blog/d?ref=y", f"{SITE}/blog/d")
    skips = [rules.may_skip(f"{SITE}/blog/p{n}?ref=x", f"{SITE}/blog/p{n}") for n in range(2, 51)]
    assert [n for n, skipped in enumerate(skips, 2) if not skipped] == [4, 12, 24, 40]


def test_rules_that_were_stored_for_one_path_still_count(rules, store):
    for path, more in (("/item/{n}", {"pairs": 3}), ("/blog/odd", {"retired_by": f"{SITE}/blog/odd?ref=x"})):
        store.put_rule(Rule(urls.key_of(f"example.org {path} ref"), "example.org", path, "ref", **more))
    teach(rules, "/blog/{}")
    assert [drops(rules, path) for path in ("/item/5", "/blog/odd", "/blog/new")] == [True, False, True]
