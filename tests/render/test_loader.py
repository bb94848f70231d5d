import asyncio
import gzip
import random

import pytest
from scrapy.settings import Settings

from crawler import settings
from crawler.config import Config
from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import parse_head
from crawler.parse.link import Hint, Kind, Link
from crawler.render.fetcher import Loaded
from crawler.render.loader import MAX_REPLY, Loader
from crawler.render.messages import Request
from crawler.render.verdict import Cause
from crawler.store.rows import Row

PAGE, API, ELSEWHERE = "https://www.example.org/", "https://api.example.org/q", "https://example.com/q"
SETTINGS = Settings({"CRAWL_EXCLUDE": "excluded"}, "cmdline")
SETTINGS.setmodule(settings)
CONFIG = Config.from_settings(SETTINGS)


def capture(url, body=b"{}", status=200, fields=b"", gzipped=True, **more):
    head = parse_head(b"HTTP/1.1 %d X\r\n%s%s\r\n" % (status, b"Content-Encoding: gzip\r\n" * gzipped, fields))
    return Capture(url, 0, b"", head, Body(data=gzip.compress(body, 1) if gzipped else body), **more)


def ask(method, url, fields=None, resource="XHR", answer=None):
    """The reply, what the crawl was asked for, and the loader."""
    asked = []

    async def load(url, hint, request):
        asked.append(request)
        return Loaded(Row.new(url), answer or capture(url))

    loader = Loader(CONFIG, capture(PAGE, b"page"), load)
    return asyncio.run(loader.answer(Request(method, url, fields or {}, b"", resource))), asked, loader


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
    reply, asked, loader = ask(method, url)
    assert [each.method for each in asked] == sent
    assert (reply is not None, bool(loader.misses)) == (bool(sent), not sent)
    assert list(loader.requisites.values()) == (
        [Link(Kind.REQUISITE, url, None, Hint.OTHER)] if sent == ["GET"] else []
    )


def test_the_page_itself_is_decoded_and_is_no_requisite():
    reply, asked, loader = ask("GET", PAGE, resource="Document")
    assert (reply.body, asked, loader.requisites) == (b"page", [], {})
    assert (b"content-type", b"text/html") in reply.fields


def test_only_the_origin_and_a_scripts_own_fields_are_passed_on():
    fields = {"user-agent": "Chrome", "cookie": "a=1", "sec-ch-ua": "x", "range": "bytes=0-1", "accept": "*/*"}
    _, [asked], loader = ask("GET", API, fields | {"x-api-key": "k"})
    assert (asked.fields, loader.requisites[API].kind) == ((("X-Api-Key", "k"),), Kind.REQUESTED)
    _, [asked], loader = ask("GET", API, {"accept": "image/avif", "origin": "https://a.test"}, "Image")
    assert (asked.fields, loader.requisites[API].kind) == ((("Origin", "https://a.test"),), Kind.REQUISITE)


@pytest.mark.parametrize(
    ("url", "resource", "answer", "cause"),
    [
        (API, "XHR", {"status": 503}, Cause.FAILED),
        (API, "XHR", {"status": 403}, Cause.DENIED),
        (API, "XHR", {"status": 403, "challenge": "a vendor"}, Cause.FAILED),
        (API, "XHR", {"truncated": "length"}, Cause.FORBIDDEN),
        (API, "XHR", {"status": 404}, None),
        (API, "Script", {"status": 404}, Cause.DENIED),
        (API, "Image", {"status": 503}, None),
        (f"{API}/excluded", "XHR", {"status": 503}, Cause.UNWANTED),
    ],
)
def test_what_is_a_miss(url, resource, answer, cause):
    misses = ask("GET", url, resource=resource, answer=capture(url, **answer))[2].misses
    assert [miss.cause for miss in misses.values()] == ([cause] if cause else [])


def test_the_browser_gets_no_truncated_response_and_only_ranges_of_a_huge_one():
    assert ask("GET", API, answer=capture(API, truncated="length"))[0] is None
    huge = capture(API, bytes(MAX_REPLY) + b"end", gzipped=False)
    assert ask("GET", API, answer=huge)[0] is None
    assert ask("GET", API, {"range": "bytes=-3"}, answer=huge)[0].body == b"end"


@pytest.mark.parametrize("gzipped", [False, True])
def test_a_range_gets_its_range(gzipped):
    chance = random.Random(1)
    body = chance.randbytes(50)
    for _ in range(40):
        first, more = chance.randrange(60), chance.randrange(1, 60)
        wanted, part = chance.choice(
            [
                (f"{first}-{first + more}", body[first : first + more + 1]),
                (f"{first}-", body[first:]),
                (f"-{more}", body[-more:]),
            ]
        )
        reply = ask("GET", API, {"range": f"bytes={wanted}"}, answer=capture(API, body, gzipped=gzipped))[0]
        assert (reply.status, reply.body) == (206 if part else 416, part)
        assert dict(reply.fields)[b"content-range"].endswith(b"/50")


def test_a_masked_cookie_does_not_replace_the_true_one_in_the_browser():
    reply = ask("GET", API, answer=capture(API, fields=b"Set-Cookie: a=***; Path=/\r\nSet-Cookie: b=1\r\n"))[0]
    assert [value for name, value in reply.fields if name == b"set-cookie"] == [b"b=1"]
