import ast
import json
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.crawl import config_of

from crawler.parse import urls
from crawler.report.html.costs import costs_of
from crawler.store.reporting.costs import Outcome

HOST = "http://example.org:8080"


def found(*targets, outcome=Outcome.WASTED):
    return [(urls.normalize(HOST + target), outcome, 100) for target in targets]


def numbered(template, count=20, **options):
    return found(*(template.replace("#", str(n)) for n in range(count)), **options)


def named(*rows):
    return [(cost.what, cost.totals.urls) for cost in costs_of(row for group in rows for row in group)]


@pytest.mark.parametrize(
    ("template", "what"),
    [
        ("/?day=#", "?day=…"),
        ("/p#?do=edit", "?do=edit"),
        ("/events/calendar/d#", "/events/calendar/"),
        ("/#/p#", "/{number}/"),
        ("/p#/print/", "…/print"),
    ],
)
def test_the_narrowest_name_of_a_group_is_given_once(template, what):
    assert named(numbered(template), numbered("/other#")) == [(what, 20)]


def test_a_parameter_with_many_actions_is_named_with_and_without_them():
    actions = [numbered(f"/p#?do={action}", count) for action, count in (("edit", 20), ("diff", 15), ("login", 2))]
    assert named(*actions) == [("?do=…", 37), ("?do=edit", 20), ("?do=diff", 15)]


def excludable(*rows):
    return [(cost.what, bool(cost.exclusion)) for cost in costs_of(row for group in rows for row in group)]


def test_the_most_wasteful_group_leads_and_real_pages_get_no_exclusion():
    pages = numbered("/wiki?id=p#", 100, outcome=Outcome.NEW)
    sorts = numbered("/list?sort=#", 12) + numbered("/list?sort=1#0", 20, outcome=Outcome.UNKNOWN)
    wanted = [("?do=edit", True), ("?sort=…", True), ("?id=…", False)]
    assert excludable(pages, numbered("/wiki?id=p#&do=edit", 15), sorts) == wanted


def test_the_folder_with_a_sites_few_real_pages_gets_no_exclusion_however_much_it_wastes():
    files, views = numbered("/repo/tree/f#", 8, outcome=Outcome.NEW), numbered("/repo/tree/f#?id=#", 200)
    assert excludable(files, views, numbered("/repo/log/f#", 90)) == [
        ("?id=…", True),
        ("/repo/log/", True),
        ("/repo/", False),
        ("/repo/tree/", False),
    ]


def test_what_nobody_would_exclude_is_not_offered():
    assert named(numbered("/blog/p#"), found("/blog/", outcome=Outcome.SEED)) == []
    assert named(numbered("/uploads/#.jpg", outcome=Outcome.REQUISITE)) == []
    assert named(numbered("/few/p#", 9), numbered("/small/p#", 10), numbered("/p#", 300)) == []


@pytest.mark.parametrize("template", ["/a.b/p#", "/p#?q[]=#", "/it's,(x)*/p#", "/p#?a+b$=#", "/#/p#", "/p#/a|b"])
def test_an_exclusion_can_be_pasted_anywhere_and_takes_just_its_urls(template):
    rows, others = numbered(template), found("/", "/aXb/p1", "/p1?xq[]=1", "/p1?b=a+b$", "/a1/p1", "/p1/a")
    (cost,) = costs_of(rows + others)
    text = cost.exclusion
    for pasted in (
        text,
        f'["{text}"]',
        ast.literal_eval(f"['{text}']"),
        shlex.split(f"'{text}'")[0],
        json.loads(f'"{text}"'),
    ):
        (pattern,) = config_of(CRAWL_EXCLUDE=pasted).crawl_exclude
        assert [row for row in rows + others if pattern.search(row[0])] == rows
        assert not pattern.search(rows[0][0].replace("example", "my.example"))


@given(st.lists(st.text("ab1/?&=.", max_size=7), min_size=1, max_size=6))
def test_an_exclusion_takes_as_many_urls_as_its_row_says(targets):
    rows = found(*(f"/{target}" for target in targets)) * 10
    for cost in costs_of(rows):
        assert sum(bool(re.search(cost.exclusion, url)) for url, *_ in rows) == cost.totals.urls, cost
