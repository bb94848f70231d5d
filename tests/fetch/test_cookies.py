import pytest

from crawler.errors import BadInput
from crawler.fetch import cookies as module
from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.fetch.cookies import Cookies
from crawler.parse.http.head import parse_head

LINE = "site.test\tFALSE\t/\tFALSE\t0\tsid\ttop-secret"


def test_cookies_follow_their_domain_path_and_scheme():
    cookies = Cookies()
    values = [b"host=1", b"site=2; Domain=shop.co.uk", b"all=3; Domain=co.uk", b"deep=4; Path=/deep", b"safe=5; Secure"]
    cookies.take("https://shop.co.uk/", values)
    assert b"deep" not in cookies.header("https://shop.co.uk/")
    assert b"safe" not in cookies.header("http://shop.co.uk/deep")
    assert b"host" not in cookies.header("https://www.shop.co.uk/")
    assert b"site=2" in cookies.header("https://www.shop.co.uk/")
    assert cookies.header("https://other.co.uk/") is None


def test_a_jar_is_bounded_and_keeps_the_newest():
    cookies = Cookies()
    for n in range(200):
        cookies.take("http://localhost/", [b"c%d=1" % n])
    header = cookies.header("http://localhost/")
    assert (header.count(b"="), b"c199=1" in header) == (60, True)


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "cookies.txt").write_bytes(text.encode() if isinstance(text, str) else text)
        return Cookies(str(tmp_path / "cookies.txt"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"# Netscape HTTP Cookie File\n\n{LINE}\n",
        f"\ufeff#HttpOnly_{LINE}\r\n\r\n",
        f"# a comment\r{LINE} \t\r",
        LINE.replace("\t", "    "),
        LINE.replace("\t0\t", "\t\t"),
        LINE.replace("\t0\t", "\t\t").replace("\t", " "),
        LINE.replace("\t0\t", "\t-1\t"),
        LINE.replace("\t0\t", "\t99999999999.25\t"),
        LINE.replace("site.test", "Site.Test:8080").replace("FALSE", "false"),
    ],
)
def test_a_file_is_read_however_it_was_saved(load, text):
    assert load(text).header("http://site.test/page") == b"sid=top-secret"


@pytest.mark.parametrize(
    ("start", "own", "other"),
    [
        ("site.test\tFALSE\t/\tFALSE", "https://site.test/", "https://www.site.test/"),
        (".site.test\tTRUE\t/\tFALSE", "https://www.site.test/", "https://website.test/"),
        ("site.test\tTRUE\t/\tTRUE", "https://site.test/", "http://site.test/"),
        ("site.test\tFALSE\t/in\tFALSE", "http://site.test/in/x", "http://site.test/inn"),
        (".ann.github.io\tTRUE\t/\tFALSE", "http://ann.github.io/", "http://bob.github.io/"),
        ("localhost\tFALSE\t/\tFALSE", "http://localhost:81/", "http://127.0.0.1/"),
        (".localhost\tTRUE\t/\tFALSE", "http://localhost/", "http://site.test/"),
        ("127.0.0.1:81\tTRUE\t/\tFALSE", "http://127.0.0.1:81/", "http://127.0.0.2:81/"),
        ("::1\tFALSE\t/\tFALSE", "http://[::1]:81/", "http://[::2]:81/"),
        ("bücher.test\tFALSE\t/\tFALSE", "http://xn--bcher-kva.test/", "http://bucher.test/"),
    ],
)
def test_a_files_cookie_goes_to_its_own_site_only(load, start, own, other):
    cookies = load(f"{start}\t0\tsid\tä b\n.test\tTRUE\t/\tFALSE\t0\tall\t1")
    assert (cookies.header(own), cookies.header(other)) == ("sid=ä b".encode(), None)
    assert (cookies.logged_in(own), cookies.logged_in("http://else.example/")) == (True, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{LINE}\nCookie: sid=top-secret", r"cookies.txt:2: a cookie is domain"),
        ('[{"name": "sid", "value": "top-secret"}]', r"cookies.txt:1: this is JSON"),
        (LINE.replace("\t0\t", "\ttop-secret\t"), r"cookies.txt:1: the expiry"),
        (f"{LINE}; more=1", r"cookies.txt:1: .* semicolon"),
        (f"https://{LINE}", r"cookies.txt:1: the first field"),
        (LINE.encode("utf-16"), "is not UTF-8 text"),
        ("site.test\tFALSE\t/\tFALSE\t0", "cookies.txt:1: a cookie is"),
        ("# nothing\n", "holds no cookies"),
    ],
)
def test_what_cannot_be_used_is_refused_without_its_value(load, text, cause):
    with pytest.raises(BadInput, match=cause) as refusal:
        load(text)
    assert "top-secret" not in str(refusal.value)


def test_an_expired_cookie_is_warned_of_and_not_sent(load, caplog):
    assert load(LINE.replace("\t0\t", "\t1000\t")).header("http://site.test/") is None
    assert ("expired, and not sent: sid of site.test" in caplog.text, "top-secret" in caplog.text) == (True, False)


def test_a_files_cookie_outlasts_the_bounds_until_its_site_removes_it(load, monkeypatch, caplog):
    monkeypatch.setattr(module, "_SITES", 2)
    cookies = load(LINE)
    for n in range(100):
        cookies.take("http://site.test/", [b"c%d=1" % n])
        cookies.take(f"http://other{n}.test/", [b"c=1"])
    assert b"sid=top-secret" in cookies.header("http://site.test/")
    cookies.take("http://site.test/", [b"sid=deleted; Max-Age=0"])
    assert (b"sid" in cookies.header("http://site.test/"), "login may have ended" in caplog.text) == (False, True)


def test_values_are_masked_in_heads_renewed_ones_too(load):
    request = b"POST / HTTP/1.1\r\nCookie: theme=dark; sid=%b\r\n\r\nCookie: sid=top-secret"
    raw = b"HTTP/1.1 200 OK\r\nset-cookie: sid=%b; Path=/\r\nSet-Cookie: copy=x%b\r\nSet-Cookie: sid=\r\n %b\r\n\r\n"
    head = parse_head(raw % (b"renewed-secret", b"top-secret", b"new"))
    cookies = load(LINE)
    own, other = (Capture(f"http://{host}.test/", 0, request % b"old", head, Body()) for host in ("site", "other"))
    for capture in (own, other):
        cookies.take(capture.url, head.fields[b"set-cookie"])
        cookies.mask(capture)
    assert (own.request, own.head.raw, own.head.fields) == (request % b"***", raw % ((b"***",) * 3), head.fields)
    assert (other.request, other.head.raw, cookies.header(own.url)) == (
        request % b"old",
        raw % (b"***", b"***", b"new"),
        b"sid=new; copy=xtop-secret",
    )


@pytest.mark.parametrize(
    "attributes",
    [
        "Max-Age=3600.0",
        "Max-Age=",
        "Max-Age",
        "Domain=",
        "Path",
        "Path=deep",
        "Version=x",
        "Port=1",
        "Expires=soon",
        f"Path=/{'x' * 2000}",
        "Max-Age=0; Max-Age=60",
        f"Max-Age={'9' * 400}",
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_attribute_costs_only_itself(attributes):
    cookies = Cookies()
    cookies.take("http://site.test/", [f"a=1; {attributes}".encode()])
    assert cookies.header("http://site.test/page") == b"a=1"


@pytest.mark.parametrize(("length", "kept"), [(4095, True), (4096, False)])
def test_the_limit_is_for_the_name_and_value(length, kept):
    cookies = Cookies()
    cookies.take("http://site.test/", [b"a=" + b"x" * length + b"; Path=/; HttpOnly; SameSite=Lax"])
    assert bool(cookies.header("http://site.test/")) == kept


def test_scripts_see_no_http_only_cookie(load):
    cookies = load(f"#HttpOnly_{LINE}\n{LINE.replace('sid', 'shown')}")
    cookies.take("http://site.test/", [b"a=1; HTTPONLY", b"b=2", b"c=3; Max-Age=0"])
    assert sorted(cookie.name for cookie in cookies.for_scripts("http://site.test/")) == ["b", "shown"]


def test_a_value_is_masked_in_any_field_and_to_any_site(load):
    cookies = load(LINE.replace("top-secret", "top%2Fsecret") + "\n" + LINE.replace("sid\ttop-secret", "pin\t42"))
    fields = "Host: api.test\r\nX-Guard: top/secret\r\nX-Pin: 42\r\nAccept: 42\r\n\r\n"
    head = parse_head(b"HTTP/1.1 200 OK\r\nEcho: is top%2Fsecret\r\nX-Count: 42\r\n\r\n")
    capture = Capture("http://api.test/", 0, f"GET /top/secret HTTP/1.1\r\n{fields}".encode(), head, Body())
    cookies.mask(capture)
    assert capture.request.split(b"\r\n")[:5] == [
        *(b"GET /top/secret HTTP/1.1", b"Host: api.test", b"X-Guard: ***", b"X-Pin: ***", b"Accept: 42")
    ]
    assert capture.head.raw == b"HTTP/1.1 200 OK\r\nEcho: is ***\r\nX-Count: 42\r\n\r\n"
