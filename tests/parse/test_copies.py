"""A page is a duplicate only if it holds all of its target's content and adds a line at most."""

import pytest

from crawler.parse.content.content import difference
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head

HTML = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")
PDF = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\n\r\n")
TARGET, COPY = "https://example.org/a/", "http://www.example.org/b/?ref=x"
ONE, TWO = "9f86d081884c7d659a2f", "60303ae22b998861bce3"
STORY = "<p>The library opens its new reading room in spring, with desks for forty people and a view of the river.</p>"
TEMPLATE = "<div>" + "menu entry " * 300 + "</div><div>{}</div><div>" + "small print " * 200 + "</div>"
short_and_long = pytest.mark.parametrize("story", ["", STORY * 3], ids=["short", "long"])


def compare(copy, target, url=COPY):
    return difference(Document(url, HTML, copy.encode()), Document(TARGET, HTML, target.encode()))


@short_and_long
@pytest.mark.parametrize(
    "template",
    [
        "<!-- {} -->",
        '<meta name="csrf-token" content="{}">',
        '<input type="hidden" name="authenticity_token" value="{}">',
        '<script nonce="{}">go()</script>',
        '<script>window.settings = {{"csrfToken": "{}", "page": 1}}</script>',
        '<div data-request-id="{0}" id="widget-{0}">text</div>',
        '<a href="/logout?_wpnonce={}">leave</a>',
        "<p>Request ID: {}</p>",
        '<p>text</p><nav><a href="/login?from={0}">{0}</a></nav>',
        '<p>text</p><aside><li><a href="/{0}">{0}</a></aside>',
    ],
)
def test_tokens_and_menus_are_set_aside(template, story):
    assert compare(story + template.format(ONE), story + template.format(TWO)) is None


@short_and_long
@pytest.mark.parametrize(
    "template",
    [
        "<title>{}</title>",
        "<p>Your token: {}</p>",
        '<a href="/{}">more</a>',
        '<img src="/{}.jpg">',
        '<img srcset="/{}.jpg 2x">',
        '<img src="/x.jpg" alt="{}">',
        '<p style="background: url(/{}.png)">',
        '<script type="application/ld+json">{{"sku": "{}"}}</script>',
        '<div data-product="{}"></div>',
        '<input type="hidden" name="product" value="{}">',
        '<meta name="description" content="{}">',
        "<template><p>{}</p></template>",
        "<noscript><p>{}</p></noscript>",
        '<svg><path d="{}"/></svg>',
        "<p>text</p><aside><p>Colour: {}</p></aside>",
    ],
)
def test_any_other_difference_counts(template, story):
    assert compare(template.format("red-1") + story, template.format("red-2") + story)


@pytest.mark.parametrize(
    "template", ['<i data-x="{}"></i>', '<input name="state" value="{}">', "<script>r='{}'</script>"]
)
def test_opaque_data_counts_only_without_words_or_if_the_url_holds_it(template):
    one, two = template.format(ONE), template.format(TWO)
    assert compare(STORY + one, STORY + two) is None
    assert compare(STORY + one, STORY + two, url=f"{TARGET}?item={ONE}")
    assert compare(one, two)
    assert compare(f"{STORY}<p>{ONE}", f"{STORY}<p>{TWO}")


@pytest.mark.parametrize(
    "page", ['<img src="photo.jpg">', "<style>p { background: url(photo.jpg) }</style>", '<script src="a.js"></script>']
)
def test_the_same_relative_link_in_another_folder_is_another_file(page):
    assert compare(page, page)


def test_a_pages_own_name_is_no_difference():
    page = '<p>From {0}</p><a href="{0}">here</a><a href="#top">top</a><a href="/home">home</a><i data-url="{0}"></i>'
    assert compare(page.format(COPY) + f'<link rel="canonical" href="{TARGET}">', page.format(TARGET)) is None


def test_a_token_that_the_url_names_is_content():
    page = '<script>show({{"token": "{}"}})</script>'
    assert compare(page.format(TWO), page.format(ONE), url=f"{TARGET}?coin={TWO}")


@pytest.mark.parametrize(
    ("page", "note"),
    [
        (f"<main><h1>Hall</h1><div>{{}}</div>{STORY * 2}</main>", '(Redirected from <a href="/b?stay">Room</a>)'),
        (f'{STORY}<div class="comment-respond"><h3>Leave a Reply{{}}</h3></div>', ' to <a href="#c">Ann</a>'),
        (TEMPLATE.format(STORY + "{}"), "<p>You are replying to Ann.</p>"),
        (f"{{}}{STORY * 2}", "<div>Welcome, reader of our newsletter.</div>"),
    ],
)
def test_a_copy_may_add_a_line_but_not_lack_one(page, note):
    assert compare(page.format(note), page.format("")) is None
    assert compare(page.format(""), page.format("") + "<p>Page 1</p>") == 'it lacks "Page 1"'


@pytest.mark.parametrize(
    ("page", "added"),
    [
        (STORY * 3 + "{}", "<p>One line.</p><p>And another.</p>"),
        (STORY * 9 + "{}", f"<p>{'A long paragraph. ' * 10}</p>"),
        (STORY * 3 + "{}", '<img src="/photo.jpg">'),
        (STORY * 3 + "{}", "<h1>Lost cat found</h1>"),
        (STORY * 3 + "<ul><li>Apples{}</ul>", "<li>Pears"),
        (STORY * 3 + "<p>You may {}copy it.</p>", "not "),
        (STORY * 3 + "{}", '<a href="/file.pdf"></a>'),
        (STORY * 3 + "{}", f"<script>show({list(range(300))})</script>"),
        ("<h1>Notices</h1>{}", "<p>Lost cat found.</p>"),
        (TEMPLATE, "Lost cat found."),
        (TEMPLATE, "<p>Lost cat found.</p>"),
        (TEMPLATE.format("<main><h1>Notices</h1>{}</main>"), "<p>Lost cat found.</p>"),
        ('<div><a href="/x">menu entry</a></div>' * 50 + "{}", "<p>Lost cat found.</p>"),
        ('<div id="app"></div>{}', "<script>show(7)</script>"),
    ],
)
def test_what_is_more_than_a_remark_makes_a_page_of_its_own(page, added):
    assert compare(page.format(added), page.format(""))


def test_a_list_in_another_order_is_another_page():
    assert compare(f"{STORY}<li>a<li>b", f"{STORY}<li>b<li>a") == "its lines are in another order"


def test_the_reason_is_short_and_safe_to_print():
    reason = compare(STORY, f"{STORY}<p>\x1b[2J{'long ' * 99}")
    assert reason.startswith('it lacks "\\x1b[2Jlong')
    assert len(reason) < 100


def test_other_types_are_compared_by_their_bytes_and_parts_never():
    whole = Document(TARGET, PDF, b"%PDF 1")
    assert difference(Document(COPY, PDF, b"%PDF 1"), whole) is None
    assert difference(Document(COPY, PDF, b"%PDF 2"), whole) == "its bytes differ"
    assert difference(Document(COPY, PDF, b"%PDF 1", complete=False), whole)
    assert compare("<div>" * 20_000 + "a", "<div>" * 20_000 + "b")
