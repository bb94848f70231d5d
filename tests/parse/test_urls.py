import random

import ada_url
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler import text
from crawler.parse import urls
from crawler.parse.url import scope


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (" HTTP://Example.ORG:80 ", "http://example.org/"),
        ("https://me:p%40ss@example.org/a@b#top", "https://example.org/a@b"),
        ("http://a/x/../%2e/y?b=2&a={1}|%7e", "http://a/y?b=2&a={1}|%7e"),
        ("http://bücher.example/é ü", "http://xn--bcher-kva.example/%C3%A9%20%C3%BC"),
        ("http://a_b.example\\c?", "http://a_b.example/c?"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[0:0::1]:81", "http://[::1]:81/"),
        ("http://a.example:99999/", None),
        ("http://a.example/\ud800", None),
        ("ftp://example.org/", None),
        ("/relative", None),
        ("#top", None),
        ("", None),
    ],
)
def test_normalize(written, url):
    assert urls.normalize(written) == url


def test_identity_is_what_the_whatwg_parser_gives(rounds=50000):
    chance = random.Random(1)
    hosts = ["a.example", "a.b", "a-.b", "-.a", "A.b", "a.0x1", "1.a", "a.1", "a..b", "xn--a.b", "a.b.", "a"]
    hosts += ["0.9.99.255", "249.199.10.1", "1.2.3.256", "1.2.3.04", "1.2.3", "1.2.3.4.", "1.2.3.4.5", "300.1.1.1"]
    ports = ["", "", "", "", ":80", ":443", ":8080", ":1", ":0", ":081", ":", ":9999", ":65536"]
    parts = ["/", "/", "/", "..", ".", "%2e", "%2E", "?", "a", "a", "é", *map(chr, range(9, 128, 1))]
    for _ in range(rounds):
        rest = "".join(chance.choices(parts, [20] * 11 + [1] * 119, k=chance.randrange(7)))
        written = f"{chance.choice(['http', 'https'])}://{chance.choice(hosts)}{chance.choice(ports)}/{rest}"
        expected = ada_url.normalize_url(written).partition("#")[0] if ada_url.check_url(written) else None
        assert urls.normalize(written) == expected, written


@pytest.mark.parametrize(
    ("url", "host", "port", "site"),
    [
        ("https://www.a.co.uk/", "www.a.co.uk", 443, "a.co.uk"),
        ("http://x.me.github.io:81/", "x.me.github.io", 81, "me.github.io"),
        ("http://www.example.org./", "www.example.org.", 80, "example.org"),
        ("http://a.b.internal/", "a.b.internal", 80, "b.internal"),
        ("http://localhost/", "localhost", 80, "localhost"),
        ("http://10.0.0.1/", "10.0.0.1", 80, "10.0.0.1"),
        ("https://[::1]/", "::1", 443, "::1"),
        ("https://[::1]:8/", "::1", 8, "::1"),
    ],
)
def test_parts(url, host, port, site):
    assert (*urls.host_and_port(urls.origin_of(url)), urls.site_of(url)) == (host, port, site)


def test_the_origins_of_a_site_share_a_shard():
    one, other = urls.origin_keys("https://a.example.org"), urls.origin_keys("http://example.org:81")
    assert (one[0] == other[0], one[1] == other[1]) == (False, True)


@pytest.mark.parametrize(
    ("url", "kinds"),
    [
        ("http://example.org:81/docs/a", {"prefix", "host", "domain"}),
        ("https://example.org/docs-old/", {"host", "domain"}),
        ("https://blog.example.org/docs/", {"domain"}),
        ("https://example.org.example.com/docs/", set()),
        ("https://notexample.org/docs/", set()),
    ],
)
def test_scope(url, kinds):
    seed = "https://www.example.org/docs/index.html?from=a/b"
    assert {kind for kind in scope.SCOPES if scope.contains(scope.scope_of(kind, seed), url)} == kinds


def test_scopes_combine():
    moved = scope.moved("prefix:a.example/old/", "http://a.example/old/", "http://a.example/new/x")
    assert moved == "prefix:a.example/old/ prefix:a.example/new/"
    assert scope.union("host:a host:b", "host:b host:c") == "host:a host:b host:c"
    assert scope.union(None, "host:a") == "host:a"
    assert not scope.contains(None, "http://a/")


@pytest.mark.parametrize(
    ("target", "setting"),
    [
        ("/a/b" * 4, None),
        ("/a/b" * 4 + "/a", "SEGMENT_REPEAT_LIMIT"),
        ("/?" + "/a" * 9, None),
        ("/" + "x" * 91, None),
        ("/" + "x" * 92, "URLLENGTH_LIMIT"),
    ],
)
def test_traps(target, setting):
    reason = scope.trap("http://a" + target, 100, 4)
    assert setting in reason if setting else reason is None
    assert scope.trap("http://a" + target, 0, 0) is None


def test_text_as_shown():
    assert text.printable("é\x1b[0m\n\u202e\udc80") == r"é\x1b[0m\n\u202e\udc80"
    assert text.without_credentials("at http://me:p@ss@a/@b") == "at http://***@a/@b"
    assert (text.iso(59.9996), text.parse_iso("1970-01-02")) == ("1970-01-01T00:01:00.000Z", 86400)
    assert [text.size(999), text.size(1500), text.duration(7200)] == ["999 B", "1.5 kB", "2 h"]


@given(
    st.lists(st.sampled_from(["a", "/", "..", ".", "?", "#", ":", "http:", "//", "\\", " ", "b.c", "@"]), max_size=5),
    st.sampled_from(["http://a.test/", "https://a.test/x/y?z=/1", "http://a.test:81/x/", "ftp://a.test/x"]),
)
def test_a_reference_that_is_remembered_by_its_folder_resolves_as_against_its_page(parts, base):
    assert urls.from_page("".join(parts), base, "utf-8") == urls.normalize("".join(parts), base)
