import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.dataset.main_text import Method, clean, language_of, of_pages
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head

URL = "https://example.org/a/page"
GERMAN = "Die Fähre über den Fluss fährt im Frühling wieder öfter, und die Brücke wird früher geöffnet."
RUSSIAN = "Весной паром через реку снова будет ходить чаще, и мост откроют раньше, чем ожидалось."
FRAME = "<nav><a href=/>Home</a> <a href=/shop>Shop</a></nav>{}<footer>All rights reserved</footer>"


def text_of(body, codec="utf-8", media="text/html; charset=utf-8"):
    head = parse_head(f"HTTP/1.1 200 OK\r\nContent-Type: {media}\r\n\r\n".encode())
    return of_pages([Document(URL, head, FRAME.format(body).encode(codec)).page], Method()).text


def test_a_short_page_keeps_its_words_and_not_its_menus():
    assert text_of("<h1>Hours</h1><p>Closed today.</p>").split() == ["Hours", "Closed", "today."]


def test_a_list_of_links_is_the_text_of_a_front_page():
    headlines = [f"The council meets about harbour wall {number}" for number in range(9)]
    items = "".join(f"<li><a href=/{len(line)}>{line}</a>" for line in headlines)
    assert text_of(f"<h1>News</h1><ul>{items}</ul>").splitlines() == ["News", "", *headlines]


def test_a_noscript_counts_only_if_it_holds_the_content():
    assert text_of("<div id=app>…</div><noscript>Please turn on JavaScript.</noscript>") == "…"
    assert text_of(f"<div id=app></div><noscript>{f'<p>{GERMAN}</p>' * 5}</noscript>").split("\n\n") == [GERMAN] * 5


def test_a_page_too_large_for_one_tree_is_read_to_its_end(monkeypatch):
    monkeypatch.setattr("crawler.parse.html.cost._MAX_NODES", 4000)
    assert text_of("<p>One of many.</p>" * 3100 + "<p>The last.</p>").endswith("One of many.\n\nThe last.")


def test_a_reply_form_is_no_part_of_a_post():
    assert (
        text_of(f'<article><p>{GERMAN}</p><div class="comment-respond"><p>Leave a Reply</p></div></article>') == GERMAN
    )


@pytest.mark.parametrize(
    ("words", "codec", "media", "meta"),
    [
        (GERMAN, "utf-8", "text/html", ""),
        (GERMAN, "cp1252", "text/html", ""),
        (RUSSIAN, "cp1251", "text/html", ""),
        (RUSSIAN, "koi8-r", "text/html", "<meta charset=koi8-r>"),
        (RUSSIAN, "cp1251", "text/html; charset=windows-1251", "<meta charset=utf-8>"),
        (RUSSIAN, "utf-16", "text/html", ""),
    ],
)
def test_any_encoding_gives_the_same_text(words, codec, media, meta):
    assert text_of(f"{meta}<script>{'var a;' * 30000}</script><p>{words}</p>", codec, media) == words


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (GERMAN, "de"),
        (RUSSIAN, "ru"),
        ("המעבורת על הנהר תפליג שוב לעתים קרובות יותר באביב, והגשר ייפתח מוקדם יותר.", "he"),
        ("這座橋將在春天重新開放，渡輪的班次也會增加，請旅客留意最新的時刻表。", "zh"),  # noqa: RUF001
        ("12 345 678", None),
    ],
)
def test_languages_have_their_iso_codes(text, code):
    assert language_of(text) == code


def test_text_cannot_steer_a_terminal():
    assert clean(" a\x1b[2J\x9b\0\r\nFäh\xadre\u2028\tb ") == "a[2J\nFähre\n\tb"


@given(st.text(st.characters(exclude_categories=["L"])))
def test_the_language_of_any_clean_text_can_be_asked(text):
    assert language_of(clean(f"{GERMAN * 9}{text[:20]}\U0001fffe")) == "de"
