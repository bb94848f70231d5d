"""Judging one capture by the fingerprint of another: minor changes, users' rules, lost pages and mere tokens."""

import json
import random
import re
from importlib.resources import files

import pytest

from crawler.parse.content import time_phrases
from crawler.parse.content.content import content_of
from crawler.parse.content.fingerprint import Fingerprint, Verdict, judge
from crawler.parse.content.rendered_text import differs_from, shown_content, text_of
from crawler.parse.content.rules import DEFAULT, Rules, checked_selector
from crawler.parse.content.stand_ins import StandIn
from crawler.parse.content.tokens import Likeness, likeness
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head
from crawler.parse.links.references import references

STORY = "<p>The library opens its new reading room in spring, with desks for forty people and a view of the river.</p>"
PAGE = f"<title>Library</title><nav><a href=/>Home</a></nav><main><h1>Reading room</h1>{STORY}</main>"
FORM = "<form><input name=user><input type=password></form>"


def document(text, media="text/html; charset=utf-8"):
    head = parse_head(f"HTTP/1.1 200 OK\r\nContent-Type: {media}\r\n\r\n".encode())
    return Document("https://example.org/a", head, text.encode())


def verdict(old, new, rules=DEFAULT, **options):
    before, now = (content_of(document(text, **options), rules) for text in (old, new))
    stored = Fingerprint.unpacked(Fingerprint.of(before, rules).packed(), rules)
    return judge(stored, Fingerprint.of(now, rules), now)


def change(template, one, other, rules=DEFAULT):
    return verdict(PAGE + template.format(one), PAGE + template.format(other), rules).change


@pytest.mark.parametrize(
    "template",
    [
        "<aside><p>Price: {} EUR</p></aside>",
        "<footer>Telephone 555 01{}</footer>",
        '<nav><a href="/form-{}">Apply</a></nav>',
        '<div class="footer-wide">Open until {}</div>',
        '<script type="application/json">{{"stock": {}}}</script>',
        '<script>window.state = {{"name": "\\u4e{}"}}</script>',
        """<div data-props='{{"price": {}}}'></div>""",
    ],
)
def test_what_else_a_visitor_can_meet_is_minor(template):
    assert change(template, 40, 55) == "minor"


@pytest.mark.parametrize(
    "template",
    [
        '<script>config = {{"csrfToken": "{0}", "renderTime": {0}, "id": "9f{0}e081884c7d"}}</script>',
        "<footer>Page generated in 0.{} seconds</footer>",
        '<nav><a href="/leave?nonce={}">Leave</a></nav>',
    ],
)
def test_tokens_and_clocks_are_not_even_minor(template):
    assert change(template, 40, 55) is None


def test_the_same_edit_is_the_same_difference_on_any_page():
    def edited(name, number):
        page = PAGE.replace("Home", name).replace("spring", name)
        return verdict(f"{page}<footer>Call 100</footer>", f"{page}<footer>Call {number}</footer>").difference

    assert edited("May", 200) == edited("June", 200) != edited("June", 300)


def test_rules_say_what_counts_and_the_rest_is_minor():
    shop = (
        '<aside><b id="price">{0[0]}</b></aside><p class="tip">Try {0[1]}</p><p><a href=/s>{0[2]} shares</a> today</p>'
    )
    first, price, tip, shares = (40, "hats", 1), (55, "hats", 1), (40, "boots", 1), (40, "hats", 2)

    def found(rules):
        return [change(shop, first, other, rules) for other in (price, tip, shares)]

    assert found(DEFAULT) == ["minor", "changed", "changed"]
    assert found(Rules(selector="#price")) == ["changed", "minor", "minor"]
    assert found(Rules(selector="aside, p", ignore="aside, .tip")) == ["minor", "minor", "changed"]
    assert found(Rules(ignore=".tip", ignore_text=(re.compile(r"\d+ shares"),))) == ["minor", "minor", "minor"]
    assert found(Rules(selector="#absent")) == found(DEFAULT)
    assert content_of(document(PAGE), Rules(selector="#absent")).unmatched
    assert change('<meta itemprop="price" content="{}">', 40, 55, Rules(selector="[itemprop=price]")) == "changed"


def test_ignored_text_applies_to_json_and_plain_text():
    rules = Rules(ignore_text=(re.compile("asked: .*"),))
    for media, template in (("application/json", '{{"asked": {}, "fee": {}}}'), ("text/plain", "asked: {}\nfee: {}")):
        first, later, edited = (template.format(*values) for values in ((1, 40), (2, 40), (2, 45)))
        assert [verdict(first, other, rules, media=media).change for other in (later, edited)] == [None, "changed"]


def test_a_fingerprint_of_other_rules_is_not_used():
    stored = Fingerprint.of(content_of(document(PAGE)), DEFAULT).packed()
    assert Fingerprint.unpacked(stored, Rules(ignore="p")) is None
    assert Fingerprint.unpacked(stored[:16], DEFAULT) is None


@pytest.mark.parametrize("selector", ["div[", "//div", "p::text", "\ud800["])
def test_what_is_no_selector_is_refused(selector):
    with pytest.raises(ValueError, match="CSS selector"):
        checked_selector(selector)


@pytest.mark.parametrize(
    ("page", "lost"),
    [
        ("<title>404 | Library</title><h1>Oh dear</h1><p>Try the search.</p>", StandIn.NOT_FOUND),
        ("<h1>Oops! That page can&rsquo;t be found.</h1>", StandIn.NOT_FOUND),
        ("<h1>Library</h1><p>Sorry, we couldn't find that page.</p>", StandIn.NOT_FOUND),
        ("<h1>Seite nicht gefunden</h1>", StandIn.NOT_FOUND),
        ("<h2>Страница не найдена</h2>", StandIn.NOT_FOUND),
        ("<h1>ページが見つかりません</h1>", StandIn.NOT_FOUND),
        ("<h1>example.org</h1><p>This domain may be for sale!</p>", StandIn.PARKED),
        (" \n", StandIn.EMPTY),
        ("<title>Library</title><nav><a href=/>Home</a></nav><main> </main><footer>Call us</footer>", StandIn.EMPTY),
        (f"<h1>Members</h1>{FORM}", StandIn.LOGIN),
        ('<meta http-equiv="refresh" content="0; url=/">Moved.', StandIn.REFRESH),
    ],
)
def test_a_stand_in_is_no_edit(page, lost):
    assert verdict(PAGE, page) == Verdict(lost=lost)
    assert verdict(page, page + "<!-- again -->") == Verdict()


@pytest.mark.parametrize(
    "page",
    [
        PAGE.replace("Reading room", "Page not found").replace("</main>", "<h2>Reading room</h2></main>"),
        f"{PAGE}<p>Members may book a desk.</p>{FORM}",
        "<h1>Reading room</h1><p>Tickets are no longer available.</p>",
        "<h1>Room 404</h1><p>Closed for good.</p>",
        f"<h1>How to mend error 404</h1>{STORY.replace('library', 'school') * 40}",
        '<div id="root"></div><script src="/app.js"></script>',
    ],
)
def test_an_edit_is_no_stand_in(page):
    assert verdict(PAGE, page).change == "changed"


def test_tokens_alone_are_seen_without_parsing_and_nothing_else_is_taken_for_one():
    tokens = [
        "<!-- {} -->",
        '<script nonce="{}">go()</script>',
        '<link href="/{}.css">',
        '<script src="/{}.js"></script>',
    ]
    tokens += ['<meta name="csrf" content="{}">', '<input type="hidden" name="_token" value="{}">']
    tokens += ['<script>a = {{"csrfToken": "{}"}}</script>']
    tokens += ['<img nonce="{}" src="/a.png">']
    others = [
        "<p>{}</p>",
        '<a href="/{}">a</a>',
        '<img src="/{}.png">',
        "<script>price = '{}'</script>",
        "<!-- a -->{}",
    ]
    others += ["<script><!--\nprice = '{}'\n//--></script>", '<meta name="description" content="{}">', "<link>{}"]
    rng = random.Random(1)
    for _ in range(200):
        parts = rng.sample(tokens, 3) + rng.sample(others, rng.randrange(2))
        rng.shuffle(parts)
        body = rng.choice(["", PAGE])
        old, new = (body + "".join(part.format(value) for part in parts) for value in ("9f86d081884c", "60303ae22b99"))
        alike = likeness(document(old), document(new))
        assert bool(alike) == (len(parts) == 3)
        if alike:
            same_links = references(document(old), False) == references(document(new), False)
            assert (alike == Likeness.REFERENCES) == same_links
        assert len(parts) > 3 or verdict(old, new) == Verdict()


def test_a_rendering_is_compared_with_the_words_of_a_record_made_under_other_rules():
    def views(price, tip, alert=""):
        return [document(f'<nav><p role="alert">{alert}</p></nav>{PAGE}<p id="price">{price} EUR</p><p>{tip}</p>')]

    def differs(rules, *values):
        return differs_from(earlier, shown_content(views(*values), rules, text_of(views(*values))), rules)

    earlier, price = text_of(views(40, "Hats")), Rules(selector="#price")
    assert [differs(price, 40, "Boots"), differs(price, 45, "Hats")] == [False, True]
    assert [differs(DEFAULT, 40, "Hats", "Floods"), differs(DEFAULT, 40, "")] == [False, True]
    assert "Floods" in text_of(views(40, "Hats", "Floods"))


def test_the_table_of_time_phrases_is_made_from_babels_data(monkeypatch):
    monkeypatch.setattr("babel.localedata.locale_identifiers", lambda: ["en", "de", "ja"])
    stored = json.loads(files("crawler.parse.content").joinpath("time_phrases.json").read_bytes())
    made = time_phrases.table()
    assert {"# hours ago", "vor # stunden", "# 時間前"} <= set(made["past"]) & set(stored["past"])
    assert set(made["spans"]) <= set(stored["spans"])
