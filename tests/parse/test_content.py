"""What is a change of content, and what is not."""

import random

import pytest
from support.pdfs import pdf

from crawler.parse.content.content import content_hash, content_of, difference, is_shell, text_hash
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head

STORY = "<p>The library opens its new reading room in spring, with desks for forty people and a view of the river.</p>"
ONE, TWO = "9f86d081884c7d659a2f", "60303ae22b998861bce3"


def document(content, media="text/html; charset=utf-8", complete=True):
    head = parse_head(f"HTTP/1.1 200 OK\r\nContent-Type: {media}\r\n\r\n".encode())
    return Document("https://example.org/a/", head, content.encode() if isinstance(content, str) else content, complete)


def changes(template, one, other, story=STORY):
    return content_hash(document(story + template.format(one))) != content_hash(
        document(story + template.format(other))
    )


@pytest.mark.parametrize(
    "template",
    [
        "<!-- {} -->",
        '<meta name="csrf-token" content="{}">',
        '<input type="hidden" name="authenticity_token" value="{}">',
        '<script nonce="{0}">settings = {{"csrfToken": "{0}"}}</script>',
        '<script src="/main.{}.js"></script>',
        '<div data-request-id="{0}" id="widget-{0}">text</div>',
        '<a href="/logout?_wpnonce={}">leave</a>',
        '<img src="/photo.jpg?v={}">',
        '<img src="/photo?id=1&X-Amz-Signature={}">',
        '<img src="/count/{}.gif" width="1" height="1">',
        "<p>Reference {}</p>",
    ],
)
@pytest.mark.parametrize("story", [STORY, "<p>Short.</p>"])
def test_tokens_are_no_change(template, story):
    assert not changes(template, ONE, TWO, story)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Page generated in 0.031 seconds", "Page generated in 0.2 seconds"),
        ("Generated at 09:15", "Generated at 17:40"),
        ("It is currently Mon Mar 03, 2025 9:15 am", "It is currently Tue Mar 04, 2025 11:02 pm"),
        ("Today is Monday, 3 March 2025", "Today is Tuesday, 4 March 2025"),
        ("Server time: 09:15:00", "Server time: 09:16:21"),
        ("2025-03-03T09:15:07Z", "2025-03-04T10:00:41Z"),
        ("Mon Mar 3 09:15:07 UTC 2025", "Tue Mar 4 10:00:41 UTC 2025"),
        ("Posted 5 minutes ago", "Posted a day ago"),
        ("vor 3 Stunden", "vor 2 Tagen"),
        ("Pubblicato 3 ore fa", "Pubblicato un'ora fa"),
        ("3 часа назад", "вчера"),
        ("3時間前", "12分前"),
        ("Gepost 5 minuten geleden door Jan", "Gepost 2 dagen geleden door Jan"),
        ("Il y a une heure", "Il y a 23 heures"),
        ("5 dakika önce", "1 gün önce"),
        ("قبل 3 ساعات", "قبل 5 دقائق"),
        ("about 2 hours, 5 minutes ago", "yesterday"),
        ("Cases", "Ca\xadses\u200b"),
        ("Caf\xe9", "Cafe\u0301"),
        ("Build 4811", "Build 4812"),
        ("build: 2.4.1-a", "build: 2.4.2-b"),
        ("Request ID: 81723", "Request ID: 99120"),
        ("© 2024 Example | 8.0.5", "© 2025 Example | 8.1.0"),
        ("123e4567-e89b-12d3-a456-426614174000", "00112233-4455-6677-8899-aabbccddeeff"),
        ("q7Xk2LmP9vRt4ZbN8sWy1A", "Hn3Jd8KfL0pQw5ErT6yU2i"),
    ],
)
def test_clocks_and_build_numbers_are_no_change(one, other):
    assert not changes("<p>{}</p>", one, other)
    assert text_hash(f"News\n{one}") == text_hash(f" News \n\n{other}")


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("You may {}copy it.", "", "not "),
        ("Price: {} €", "19.99", "19.90"),
        ("Apply by {}", "3 March 2025, 17:00", "3 March 2025, 12:00"),
        ("Deadline: {} 23:59:59", "2025-03-03", "2025-03-10"),
        ("The closing time is now {}", "17:00", "18:00"),
        ("Lunch is served at {}", "12:00", "12:30"),
        ("The hall was built on {}", "3 May 1920", "3 May 1921"),
        ("We will build {} homes", "200", "300"),
        ("Payments are processed in {} seconds", "30", "60"),
        ("Bidding closes {} 14:32:07", "2026-03-01", "2026-04-15"),
        ("Decision rendered on {}", "3 March 2025", "4 March 2025"),
        ("Notice served on {}, 10:00", "3 March 2025", "4 March 2025"),
        ("Download build {}", "4811", "4812"),
        ("Build {} mends the crash", "4811", "4812"),
        ("© 2025 Acme. Version {} is out", "2.4.1", "2.4.2"),
        ("Waiting time: {} min.", "22", "45"),
        ("Delivery in {} days", "3", "5"),
        ("{}日前までに予約", "3", "5"),
        ("Winner: {}", "2:03:41", "2:03:38"),
        ("Account {}", "DE89370400440532013000", "DE89370400440532013001"),
        ("Card {}", "4000123412341234", "4000123412341235"),
        ("Version {} is out", "2.4.1", "2.4.2"),
        ("Copyright lasts {} years", "50", "70"),
        ("Call {}", "getElementsByTagNameNS", "getElementsByClassName"),
        ("An order that was placed {} days ago may be returned. " + "It must be unused. " * 8, "14", "30"),
    ],
)
def test_one_word_or_number_is_a_change(template, one, other):
    assert changes(f"<p>{template}</p>", one, other)
    assert text_hash(template.format(one)) != text_hash(template.format(other))


@pytest.mark.parametrize(
    "template",
    [
        '<ul><li><a href="/x">{}</a></ul>',
        '<div><header><h2><a href="/x">{}</a></h2></header></div>',
        '<header><h1>{}</h1><a href="/x">Share</a></header>',
        "<article><aside>{}</aside></article>",
        '<div role="main"><div class="sidebar">{}</div></div>',
        "<blockquote><footer>{}</footer></blockquote>",
        '<div class="sidebar"><main>{}</main></div>',
        "<div hidden><p>{}</p></div>",
        "<details><summary>More</summary>{}</details>",
        "<noscript>{}</noscript>",
        "<svg><text>{}</text></svg>",
        '<img src="/{}.jpg">',
        '<img src="/blank.gif" data-src="/{}.jpg">',
        '<img srcset="/{}.jpg 2x">',
        '<img src="/picture.php?v={}">',
        '<img src="data:image/png;base64,{}">',
        '<div style="background: url(/{}.png)"></div>',
        '<iframe src="https://video.example/embed/{}"></iframe>',
        '<a href="/{}.pdf">Current order</a>',
        '<a href="mailto:{}@example.org">Write</a>',
        '<header><nav><a href="/">Home</a></nav><div role="alert">{}</div></header>',
        '<footer><p class="service-status">{}</p></footer>',
        '<div class="navbar-top"><p class="emergency">{}</p></div>',
        "<p>Closed for {}</p><main>" + STORY * 2 + "</main>",
        '<p>Payments <i class="icon" title="{}"></i></p>',
        '<div role="img" aria-label="{}"></div>',
        "<svg><title>{}</title></svg>",
        '<iframe srcdoc="<p>{}</p>"></iframe>',
        "<nav>never closed" + STORY * 6 + "{}",
    ],
)
def test_where_content_may_stand(template):
    assert changes(template, "apples", "pears")


@pytest.mark.parametrize(
    "template",
    [
        "<nav>{}</nav>",
        '<main><div role="navigation">{}</div></main>',
        '<div class="breadcrumbs">Trace: {}</div>',
        '<header><h1 class="site-title">Site</h1><a href="/">{}</a></header>',
        "<footer>{}</footer>",
        '<div id="footer">{}</div>',
        '<aside><h2>Recent posts</h2><a href="/x">{}</a></aside>',
        '<main><div class="widget-area">{}</div></main>',
        '<span style="display: none">{}</span>',
        '<script>show("{}")</script>',
        '<p class="{}">text</p>',
        '<div class="footer-v2">{}</div>',
        '<div id="cookie-law-info" role="alertdialog"><p>{}</p></div>',
        '<div><a href="/x">{}</a></div><main>' + STORY * 2 + "</main>",
        '<img src="https://{}.cdn.example/a.jpg">',
        '<a href="/order.pdf?utm_source={0}#{0}">Current order</a>',
    ],
)
def test_the_frame_and_markup_are_no_change(template):
    assert not changes(template, "apples", "pears")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<p>Concert on 5 May</p>", "<p><del>Concert on 5 May</del></p>"),
        ("<p><s>Concert</s> on 5 May</p>", "<p><s>Concert on 5 May</s></p>"),
        ("<li>Concert</li>", '<li style="text-decoration: line-through">Concert</li>'),
        ('<div class="d-none"><p>Applications are closed.</p></div>', "<div><p>Applications are closed.</p></div>"),
        ("<dl><dt>Closes<dd>2026-03-01 14:32:07</dl>", "<dl><dt>Closes<dd>2026-04-15 14:32:07</dl>"),
        ("<time datetime=2026-05-05>5 May</time>", "<time datetime=2026-05-06>6 May</time>"),
        (f'<a href="/get?id={ONE}">Order</a>', f'<a href="/get?id={TWO}">Order</a>'),
        ('<a href="/story?sid=17">News</a>', '<a href="/story?sid=18">News</a>'),
    ],
)
def test_the_same_words_may_say_something_else(one, other):
    assert changes("{}", one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("<span class=age-mins title='2026-01-01 10:00:00'>22 min.</span>", "<span class=age-hours>3 hours</span>"),
        ("<time>5 Min.</time>", "<time>ieri</time>"),
        (f'<a href="/a?x=1&sid={ONE}&y=2">A</a>', f'<a href="http://www.example.org/a/?y=2&x=1&sid={TWO}">A</a>'),
        (
            f'<a href="https://filter.example/?url=https%3A%2F%2Fa.example%2Fb&data={ONE}%7C1">B</a>',
            f'<a href="https://filter.example/?url=https%3A%2F%2Fa.example%2Fb&data={TWO}%7C2">B</a>',
        ),
    ],
)
def test_other_markup_may_say_the_same(one, other):
    assert not changes("{}", one, other)


def test_json_is_its_values_and_a_pdf_its_words():
    one, other, edited = ('{"a": 1, "b": [2, 3]}', '{"b":[2,3],\n"a":1}', '{"a": 1, "b": [3, 2]}')
    hashes = [content_hash(document(text, "application/json")) for text in (one, other, edited)]
    assert hashes[0] == hashes[1] != hashes[2]
    for words in ("The fee is 40 euros", ""):  # The second is like a scan.
        files = [pdf(words, info=f"/CreationDate(D:{year})") for year in (2025, 2026)] + [pdf("The fee is 45 euros")]
        first, made_again, edited = (content_hash(document(file, "application/pdf")) for file in files)
        assert first == made_again != edited


def test_other_markup_round_the_same_words_is_no_change():
    assert not changes("{}", "<p>one two</p>\n<p>three</p>", "<div><b>one</b>\n two<br>th<i>ree</i></div>")


def test_two_numbers_that_trade_places_are_a_change():
    assert changes("{}", "<p>A<p>1<p>B<p>2", "<p>A<p>2<p>B<p>1")


def test_a_picture_named_by_its_hash_is_no_token():
    assert changes('<img src="/media/{}">', ONE, TWO)


@pytest.mark.parametrize(
    "template",
    [
        '<div id="app"></div><script type="application/json">{{"price": {}}}</script>',
        '<div id="app" data-price="{}"></div><noscript>' + STORY + "</noscript>",
        "<h1>Contents</h1><nav><a href=/x>Chapter {}</a></nav>",
        "<title>{}</title>",
    ],
)
def test_a_page_with_next_to_no_words_has_other_content(template):
    assert changes(template, 10, 12, story="")


def test_other_types_are_their_bytes_but_for_a_feeds_build_date():
    feed = "<?xml version='1.0'?><rss><channel><lastBuildDate>{}</lastBuildDate><item><pubDate>{}</pubDate></item>"
    first, rebuilt, edited = (content_hash(document(feed.format(*days), "text/xml")) for days in ("aa", "ba", "ab"))
    assert first == rebuilt != edited
    assert content_hash(document(ONE, "text/plain")) != content_hash(document(TWO, "text/plain"))


def test_what_was_not_read_to_its_end_has_no_hash():
    assert content_hash(document(STORY, complete=False)) is None
    assert content_hash(document(STORY + "<div>" * 20_000)) is None


def test_lines_are_in_reading_order():
    page = (
        "<title>Hall</title><nav>Home</nav><h1>News</h1><img src=a.jpg alt='A desk'><table><tr><td>Seats<td>40</table>"
    )
    lines = [line.text for line in content_of(document(page + STORY + "<s><a href=b>Old</a> plan</s>")).lines]
    assert lines == ["Hall", "News", "[/a/a.jpg A desk]", "Seats 40", STORY[3:-4], "(struck out: Old </a/b> plan)"]
    latin = content_of(document("é\nb".encode("latin-1"), "text/plain; charset=latin1"))
    assert [line.text for line in latin.lines] == ["é", "b"]
    assert content_of(document(b"\x89PNG\0\0", "image/png")).lines is None


SCRIPT = '<script src="/app.js"></script>'


@pytest.mark.parametrize(
    "page",
    [
        f'<title>Shop</title>{SCRIPT}<noscript>You need to enable JavaScript.</noscript><div id="root"></div>',
        f'<div id="app">Loading…</div><script>window.$docsify = {{}}</script>{SCRIPT}',
        f'<app-root><img src="/spinner.gif"></app-root>{SCRIPT}',
        f'<nav><a href="/">Home</a></nav><div id="shop"></div><footer>Contact us</footer>{SCRIPT}',
        f'<h1>Timetable</h1><div id="table"></div>{SCRIPT}',
        f'<noscript><meta http-equiv="refresh" content="0; url=/plain"></noscript><my-shop></my-shop>{SCRIPT}',
    ],
)
def test_shells(page):
    assert is_shell(document(page))


@pytest.mark.parametrize(
    "page",
    [
        '<div id="root"></div>',
        '<div id="root"></div><script type="application/ld+json">{}</script>',
        f'<div id="root">{STORY}</div>{SCRIPT}',
        f'<div id="app"><p>Closed today.</p></div>{SCRIPT}',
        f"<h1>Hello</h1><p>Back on Monday.</p>{SCRIPT}",
        f'<meta http-equiv="Refresh" content="0; URL=/new">{SCRIPT}',
        '<script>location.replace("/new")</script>',
        f'{SCRIPT}<frameset><frame src="/a"></frameset>',
        f'<img src="/photo.jpg">{SCRIPT}',
        f'<form><input name="user"></form>{SCRIPT}',
    ],
)
def test_short_pages_that_are_no_shells(page):
    assert not is_shell(document(page))


def test_a_usual_page_is_not_parsed_to_see_if_it_is_a_shell():
    usual = document(SCRIPT + STORY * 40)
    assert not is_shell(usual)
    assert "page" not in vars(usual)
    assert not is_shell(document(f'<div id="root"></div>{SCRIPT}', "text/plain"))


def test_any_markup_can_be_read_and_is_left_as_it_was():
    tags = ["nav", "main", "div", "p", "a", "svg", "noscript", "template", "table", "td", "header", "aside", "h1"]
    tags += ["img", "frameset", "select", "script", "title"]
    extras = ["", " hidden", " style", " role=main", " class", " src=//[", " href", " style='x:url(a)'", " src=data:"]
    extras += [" title=a", " class=alert", " href=/a?b", " srcdoc=a", " class=footer-1"]
    tags += ["del", "time", "iframe"]
    pieces = [f"<{tag}{extra}>" for tag in tags for extra in extras] + [f"</{tag}>" for tag in tags] * 5
    pieces += ["word ", "12:30:07 ", "<!---->", "\0", STORY] * 20
    rng = random.Random(1)
    for _ in range(300):
        page = "".join(rng.choices(pieces, k=rng.randrange(30)))
        one, other = document(page), document(page)
        before = one.page.tree.html
        assert is_shell(one) in (True, False)
        assert content_hash(one) == content_hash(other)
        assert difference(one, other) is None
        assert difference(document(f"<p>note</p>{page}"), other) != ""
        assert one.page.tree.html == before
