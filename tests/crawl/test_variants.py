"""Which archived answer a request of another project's spider is given."""

from crawler.crawl.variants import asked_with, is_sure, nearest
from crawler.store.rows import Answer


def asked(jar=None, **fields):
    return asked_with("/", jar, [(name.encode(), value.encode()) for name, value in fields.items()])


def answer(record, run=1, **request):
    return Answer(b"key", asked(**request), run, record, b"", 1)


def test_the_order_of_fields_and_cookies_and_a_proxys_login_say_nothing():
    assert asked(Cookie="a=1; b=2", Range="x") == asked(range="x", cookie="b=2; a=1", **{"Proxy-Authorization": "y"})


def test_a_weighty_field_counts_for_more_than_a_later_run_and_that_for_more_than_a_referrer():
    answers = [
        answer(b"old", 1, Cookie="north", Referer="/a"),
        answer(b"new", 2, Cookie="north", Referer="/b"),
        answer(b"new from c", 2, Cookie="north", Referer="/c"),
        answer(b"south", 1, Cookie="south"),
        answer(b"part", 3, Cookie="north", Range="bytes=1-"),
    ]
    assert nearest(answers, asked(Cookie="north", Referer="/a")).run == 2
    assert nearest(answers, asked(Cookie="north", Referer="/c")).record == b"new from c"
    assert nearest(answers, asked(Cookie="south", Referer="/z")).record == b"south"
    assert nearest(answers, asked(Cookie="north", Range="bytes=2-")) is None


def test_a_jar_keeps_its_own_answer_when_its_cookies_differ_but_that_is_a_guess():
    answers = [answer(b"one", jar=1, Cookie="a"), answer(b"two", jar=2, Cookie="b")]
    near = nearest(answers, asked(jar=2, Cookie="a"))
    assert (near.record, is_sure(near, asked(jar=2, Cookie="a"))) == (b"two", False)
    assert is_sure(near, asked(jar=2, Cookie="b", Referer="/"))
