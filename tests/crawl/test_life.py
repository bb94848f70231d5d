"""A URL's status, and when it is due."""

import pytest
from support.crawl import config_of
from support.crawl_parts import capture_of
from support.web import moved, response

from crawler.crawl import life
from crawler.crawl.life import Event
from crawler.crawl.recrawl.schedule import Schedule, is_due
from crawler.store.rows import Row

WEEK = 7 * 86400
SCHEDULE = Schedule.of(config_of())


def after(*events):
    row = Row.new("http://a.test/")
    row.last.fetched_at = 1.0
    due = [life.apply(row, event, None, max_failures=5) for event in events]
    return row.status, 0 if due[-1] else SCHEDULE.wait(row) / WEEK


@pytest.mark.parametrize(
    ("events", "status", "weeks"),
    [
        ([Event.FETCHED], "fetched", 1),
        ([Event.FAILED], "retry", 1 / 16),
        ([Event.FAILED] * 4, "retry", 1 / 2),
        ([Event.FAILED] * 5, "gone", 8),
        ([Event.FAILED] * 4 + [Event.NOT_MODIFIED, Event.FAILED], "retry", 1 / 16),
        ([Event.MISSING], "gone", 1),
        ([Event.MISSING] * 2, "gone", 2),
        ([Event.POSTPONED] * 20, "retry", 1 / 8),
        ([Event.POSTPONED] * 20 + [Event.FAILED], "retry", 1 / 4),
        ([Event.CUT_SHORT] * 9 + [Event.FAILED], "retry", 1 / 16),
        ([Event.MISSING, Event.FAILED], "gone", 2),
        ([Event.MISSING, Event.POSTPONED], "retry", 1 / 8),
        ([Event.FETCHED, Event.HOST_FAILED], "retry", 0),
        ([Event.HOST_FAILED] * 2, "retry", 1 / 8),
        ([Event.CUT_SHORT], "fetched", 1 / 16),
        ([Event.CUT_SHORT] * 9, "fetched", 8),
        ([Event.FORBIDDEN], "blocked", 1),
        ([Event.BAD_ADDRESS], "blocked", 1 / 16),
        ([Event.FETCHED, Event.REFRESHES], "redirect", 1),
        ([Event.MISSING, Event.REFRESHES], "gone", 1),
        ([Event.FETCHED, Event.COPIES], "duplicate", 90 / 7),
        ([Event.FETCHED, Event.COPIES, Event.DIFFERS], "fetched", 1),
    ],
)
def test_events_lead_to_a_status_and_a_wait(events, status, weeks):
    assert after(*events) == (status, pytest.approx(weeks))


def test_a_url_that_a_rule_skipped_is_unfetched_again():
    row = Row.new("http://a.test/")
    for event in (Event.COPIES, Event.DIFFERS):
        life.apply(row, event, None)
    assert row.status == "unfetched"


@pytest.mark.parametrize(
    ("answer", "fields", "event"),
    [
        (response("x"), {}, Event.FETCHED),
        (response("x"), {"truncated": "length"}, Event.FETCHED),
        (response("x"), {"truncated": "time"}, Event.CUT_SHORT),
        (response("x"), {"challenge": "Anubis"}, Event.POSTPONED),
        (response("x", 403), {"challenge": "Cloudflare"}, Event.POSTPONED),
        (response("", 202), {"fragment": "an empty 202"}, Event.POSTPONED),
        (response("", 304), {"confirms": True}, Event.NOT_MODIFIED),
        (response("", 304), {}, Event.FAILED),
        (moved("/b"), {}, Event.REDIRECTED),
        (response("", 403), {}, Event.MISSING),
        (response("", 429), {}, Event.FAILED),
    ],
)
def test_what_a_capture_means(answer, fields, event):
    assert life.event_of(capture_of(answer, **fields))[0] is event


@pytest.mark.parametrize(("now", "due"), [(1000, False), (1089, False), (1090, True), (900, False), (1, True)])
def test_a_url_is_due_a_little_early_and_after_a_wrong_clock(now, due):
    row = Row.new("http://a.test/")
    row.timing.counted_from, row.timing.wait = 1000, 100
    assert is_due(row, config_of(), now) is due
