import asyncio
import gzip

import pytest

from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import parse_head
from crawler.parse.link import Hint, Kind, Link
from crawler.render.loader import MAX_REPLY, Loader
from crawler.render.messages import Request

PAGE, API, ELSEWHERE = "https://www.example.org/", "https://api.example.org/q", "https://example.com/q"


def capture(url, body=b"{}", **more):
    head = parse_head(b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n")
    return Capture(url, 0, b"", head, Body(data=gzip.compress(body, 1)), **more)


def ask(method, url, fields=None, resource="XHR", answer=None):
    """The reply, what the crawl was asked for, and the page's requisites."""
    asked = []

    async def load(*arguments):
        asked.append(arguments)
        return answer or capture(url)

    loader = Loader(capture(PAGE, b"page"), load)
    reply = asyncio.run(loader.answer(Request(method, url, fields or {}, b"", resource)))
    return reply, asked, list(loader.requisites.values())


@pytest.mark.parametrize(
    ("method", "url", "sent"),
    [
        ("GET", ELSEWHERE, ["GET"]),
        ("HEAD", ELSEWHERE, ["GET"]),
        ("POST", API, ["POST"]),
        ("POST", PAGE, ["POST"]),
        ("POST", ELSEWHERE, []),
        *((method, API, []) for method in ("PUT", "PATCH", "DELETE", "OPTIONS")),
    ],
)
def test_the_only_unsafe_request_is_a_post_to_the_pages_own_site(method, url, sent):
    reply, asked, requisites = ask(method, url)
    assert [each[2] for each in asked] == sent
    assert (reply is not None) == bool(sent)
    assert requisites == ([Link(Kind.REQUISITE, url, None, Hint.OTHER)] if sent == ["GET"] else [])


def test_the_page_itself_is_decoded_and_is_no_requisite():
    reply, asked, requisites = ask("GET", PAGE, resource="Document")
    assert (reply.body, asked, requisites) == (b"page", [], [])
    assert (b"content-type", b"text/html") in reply.fields


def test_only_a_scripts_own_fields_are_passed_on():
    fields = {"user-agent": "Chrome", "cookie": "a=1", "sec-ch-ua": "x", "range": "bytes=0-1", "accept": "*/*"}
    assert ask("GET", API, fields | {"x-api-key": "k"})[1][0][4] == [("X-Api-Key", "k")]
    assert ask("GET", API, {"accept": "image/avif"}, "Image")[1][0][4] == []


def test_the_browser_gets_no_part_of_a_response_and_no_huge_one():
    assert ask("GET", API, answer=capture(API, truncated="length"))[0] is None
    assert ask("GET", API, answer=capture(API, bytes(MAX_REPLY + 1)))[0] is None
