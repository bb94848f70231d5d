"""Methods, address families, a proxy's own answers and the TLS settings, over real sockets."""

import ssl
from ipaddress import ip_network

import pytest
import trustme
from support.proxy import Proxy
from support.web import CLOSE, free_port, html, response, sequence

from crawler.errors import BadInput
from crawler.fetch.dial import in_turn
from crawler.fetch.faults import FetchFault, ProxyRefused, Refused, Unreachable
from crawler.fetch.guard import Guard


@pytest.fixture(scope="module")
def tls():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    return context


def test_a_body_is_recorded_as_sent_and_only_the_head_is_masked(net, serve):
    web, body = serve(default=html()), b"a=1\r\nAuthorization: stays\r\n\r\n"
    fields = [(b"content-length", b"999"), (b"Host", b"other.test"), (b"Authorization", b"secret")]
    capture = net.fetch(net.client(), web("/form"), fields, method="POST", body=body)
    head = b"POST /form HTTP/1.1\r\nHost: other.test\r\nAuthorization: %b\r\nContent-Length: 29\r\n\r\n"
    assert (capture.method, capture.request, web.visits[0].raw) == (
        "POST",
        head % b"***" + body,
        head % b"secret" + body,
    )


@pytest.mark.parametrize(("method", "length"), [("POST", "0"), ("PUT", "0"), ("DELETE", None), ("GET", None)])
def test_an_empty_body_has_a_length_where_one_is_expected(net, serve, method, length):
    web = serve(default=html())
    net.fetch(net.client(), web("/"), method=method)
    assert web.visits[0].fields.get("content-length") == length


def test_head_waits_for_no_body(net, serve):
    web = serve(default=[b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n", 30])
    capture = net.fetch(net.client(), web("/"), method="HEAD")
    assert (capture.status, capture.body.size, capture.truncated) == (200, 0, None)


def test_a_method_is_one_word(net, serve):
    web = serve(default=html())
    assert (type(net.fetch(net.client(), web("/"), method="GET / HTTP/1.1\r\nX:")), web.visits) == (Refused, [])


@pytest.mark.parametrize(("method", "sent"), [("GET", 2), ("POST", 1), ("PATCH", 1)])
def test_only_a_harmless_request_is_sent_again_when_a_connection_closes(net, serve, method, sent):
    web, client = serve({"/": html(), "/pay": sequence([CLOSE], html())}), net.client()
    net.fetch(client, web("/"))
    result = net.fetch(client, web("/pay"), method=method)
    assert (web.count("/pay"), isinstance(result, FetchFault)) == (sent, sent == 1)


def test_the_families_take_turns():
    fours = [f"127.0.0.{n}" for n in range(1, 9)]
    assert [address for address, _ in in_turn([*fours, "::1"], 80)] == [fours[0], "::1", *fours[1:4]]


def test_dead_addresses_do_not_hide_a_live_one(net, serve):
    web = serve(default=html())
    dead = [net.black_hole(f"127.0.1.{n}", web.port).getsockname()[0] for n in (1, 2)]
    net.dns.default = [*dead, "127.0.1.3", "127.0.0.1"]
    assert net.fetch(net.client(), f"http://site.test:{web.port}/").ip_address == "127.0.0.1"


def test_the_guard_holds_for_every_address(net, serve):
    web, client = serve(default=html()), net.client(Guard([ip_network("127.0.1.0/24")], []))
    net.dns.default = ["127.0.1.1", "127.0.0.1", "127.0.1.2"]
    fault = net.fetch(client, f"http://site.test:{web.port}/")
    assert (isinstance(fault, Unreachable), fault.timed_out, web.visits) == (True, False, [])
    assert "connection refused" in str(fault)


@pytest.mark.parametrize(
    ("status", "field", "own"),
    [
        (407, "Proxy-Authenticate: Basic", True),
        (403, "X-Squid-Error: ERR_ACCESS_DENIED 0", True),
        (502, "Proxy-Status: cdn, gate; error=dns_timeout", True),
        (502, "Proxy-Status: gate; received-status=502", False),
        (404, 'Proxy-Status: gate; details="no; error=here"', False),
        (503, "Via: 1.1 gate", False),
    ],
)
def test_a_proxys_own_answer_is_no_capture(net, serve, tls, status, field, own):
    answer, client = response("no", status, [field]), net.client()
    web, secure, tunnel = serve(default=answer), serve(default=answer, tls=tls), Proxy()
    assert isinstance(net.fetch(client, "http://site.test/", proxy=web.origin), ProxyRefused) == own
    assert isinstance(net.fetch(client, "https://site.test/", proxy=web.origin), ProxyRefused)
    # The same answer is the site's where our proxy cannot have given it.
    assert net.fetch(client, web("/")).status == net.fetch(client, secure("/"), proxy=tunnel.origin).status == status
    tunnel.stop()


def test_a_proxys_refusal_on_a_kept_connection_is_not_asked_for_again(net, serve):
    proxy, client = serve(default=response("", 407)), net.client()
    faults = [net.fetch(client, f"http://127.0.0.1:{port}/", proxy=proxy.origin) for port in [free_port()] * 2]
    assert ([isinstance(fault, ProxyRefused) for fault in faults], len(proxy.visits)) == ([True, True], 2)


def test_tls_versions_and_ciphers_are_those_of_the_settings(net, serve, tls):
    web, cipher = serve(default=html(), tls=tls), "ECDHE-ECDSA-AES128-GCM-SHA256"
    assert net.fetch(net.client(), web("/")).tls_protocol == "tls/1.3"
    capture = net.fetch(net.client(DOWNLOAD_TLS_MAX_VERSION="TLSv1.2", DOWNLOADER_CLIENT_TLS_CIPHERS=cipher), web("/"))
    assert (capture.tls_protocol, capture.tls_cipher) == ("tls/1.2", cipher)
    old = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    old.maximum_version = ssl.TLSVersion.TLSv1_2
    fault = net.fetch(net.client(DOWNLOAD_TLS_MIN_VERSION="TLSv1.3"), serve(tls=old)("/"))
    assert "protocol version" in str(fault)


@pytest.mark.parametrize(
    "settings",
    [
        {"DOWNLOADER_CLIENT_TLS_CIPHERS": "NO-SUCH-CIPHER"},
        {"DOWNLOAD_TLS_MIN_VERSION": "TLSv1.3", "DOWNLOAD_TLS_MAX_VERSION": "TLSv1.2"},
    ],
)
def test_tls_settings_that_cannot_work_are_refused(net, settings):
    with pytest.raises(BadInput, match=next(iter(settings))):
        net.client(**settings)
