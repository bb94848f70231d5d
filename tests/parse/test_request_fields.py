import pytest

from crawler.parse.http.request_fields import accept, referer
from crawler.parse.link import Hint


@pytest.mark.parametrize(
    ("source", "url", "expected"),
    [
        ("https://ann:secret@a.example/p?q#f", "https://a.example/i", "https://a.example/p?q"),
        ("https://a.example/p", "https://www.a.example/i", "https://a.example/"),
        ("https://a.example/p", "https://a.example:8443/i", "https://a.example/"),
        ("http://a.example/p", "https://a.example/i", "http://a.example/"),
        ("https://a.example/p", "http://a.example/i", None),
        ("https://a.example/" + "p" * 5000, "https://a.example/i", "https://a.example/"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_referer(source, url, expected):
    assert referer(source, url) == expected


def test_only_pages_and_frames_ask_for_html():
    assert (accept(Hint.IMAGE)[:6], accept(Hint.STYLE)[:8], accept(Hint.SCRIPT)) == ("image/", "text/css", "*/*")
    assert {accept(hint) for hint in (Hint.NONE, Hint.FRAME, Hint.NOFOLLOW)} == {None}
