"""The bodies here are written for these tests, around the marks that each vendor's page is known by."""

from html import escape

import pytest

from crawler.parse.http.false_pages import challenge_of, fragment_of
from crawler.parse.http.head import parse_head

IMPERVA = '<script src="/_Incapsula_Resource?SWJIYLWA=1"></script>'
CHALLENGES = [
    ("Cloudflare", 403, "cf-mitigated: challenge", ""),
    ("Cloudflare", 503, "", "<script>window._cf_chl_opt={}</script>"),
    ("Cloudflare", 403, "Server: cloudflare", '<div id="cf-error-details">Blocked</div>'),
    ("AWS WAF", 202, "X-Amzn-Waf-Action: challenge", ""),
    ("AWS WAF", 405, "", "<script>window.gokuProps = {}</script>"),
    ("Imperva", 200, "", '<iframe id="main-iframe" src="/_Incapsula_Resource?a=1">Request unsuccessful.</iframe>'),
    ("Imperva", 200, "", f'<html><head><META NAME="robots" CONTENT="noindex,nofollow">{IMPERVA}<body></body>'),
    ("Anubis", 200, "", '<h1>Wait</h1><script id="anubis_challenge" type="application/json">{}</script>'),
    ("Anubis", 307, "Location: https://gate.example/.within.website/?redir=a", ""),
    ("Akamai", 403, "Server: AkamaiGHost", ""),
    ("Akamai", 200, "", '<script src="/a"></script><div id="sec-if-cpt-container" role="main"></div>'),
    ("DataDome", 403, "", '<script src="https://ct.captcha-delivery.com/c.js"></script>'),
    ("HUMAN (PerimeterX)", 403, "", '<div id="px-captcha"></div>'),
    ("Sucuri", 307, "", "<script>var s={},sucuri_cloudproxy_js='';</script>"),
    ("DDoS-Guard", 403, "", '<script src="/.well-known/ddos-guard/js-challenge/index.js"></script>'),
    ("Vercel", 429, "x-vercel-mitigated: challenge", ""),
    ("SiteGround", 202, "", '<meta http-equiv="refresh" content="0;/.well-known/sgcaptcha/?r=%2F">'),
    ("Fastly", 200, "", '<link href="/_fs-ch-1aB/assets/styles.css"><title>Client Challenge</title>'),
    ("Anubis", 200, "", '<script type="module" src="/.within.website/x/cmd/anubis/static/main.mjs"></script>'),
    ("Imperva", 200, "", "<title>Pardon Our Interruption</title><script>window.reeseSkip = true</script>"),
    ("Akamai", 200, "", '<meta http-equiv="refresh" content="5; URL=/?bm-verify=AAQ">'),
    ("Akamai", 200, "", '<iframe id="sec-cpt-if"></iframe>'),
    ("HUMAN (PerimeterX)", 200, "", '<div id="px-captcha"></div><script>window._pxAppId = "PX1"</script>'),
    ("F5", 200, "", "<title>Request Rejected</title>Your support ID is: 1"),
    ("F5", 200, "", '<script>window["bobcmn"]=1</script><noscript>Please enable JavaScript to view the page content'),
    ("Imunify360", 200, "", '<title>One moment, please...</title><form><input name="wsidchk"></form>'),
]


def head(status, field="", kind="text/html"):
    return parse_head(f"HTTP/1.1 {status} x\r\nContent-Type: {kind}\r\n{field}\r\n\r\n".encode())


def vendor(status, field, body, kind="text/html"):
    return challenge_of(head(status, field, kind), body.encode, len(body))


@pytest.mark.parametrize(("name", "status", "field", "body"), CHALLENGES)
def test_a_challenge_is_named(name, status, field, body):
    assert vendor(status, field, body) == name


@pytest.mark.parametrize("body", [body for *_, body in CHALLENGES if body])
def test_what_quotes_a_challenge_is_a_page(body):
    assert vendor(200, "", f"<h1>How to tell</h1><pre>{escape(body, quote=False)}</pre>") is None
    assert vendor(200, "", "<p>Many words here.</p>" * 120 + body) is None
    assert vendor(200, "", body, "text/plain") is None


@pytest.mark.parametrize(
    ("status", "field", "body"),
    [
        (200, "X-Iinfo: 1", f"<p>Open from 9</p>{IMPERVA}"),
        (200, "X-Iinfo: 1", f"<div id=app></div>{IMPERVA}"),
        (404, "X-Iinfo: 1", f"<p>No such page</p>{IMPERVA}"),
        (200, "Set-Cookie: techaro.lol-anubis-auth=a", "<p>Hello</p>"),
        (
            403,
            "Server: cloudflare",
            '<p>Members only</p><script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js">',
        ),
        (403, "X-DataDome: protected", '<p>Members only</p><script src="https://js.datadome.co/tags.js"></script>'),
        (200, "", "<p>Hello</p><script>window._pxAppId = 'PX1'</script>"),
        (200, "", '<p>Hello</p><script src="/_fs-ch-1aB/challenge.js"></script>'),
        (503, "Server: AkamaiGHost", "Service Unavailable"),
    ],
)
def test_what_a_vendor_lets_through_is_a_page(status, field, body):
    assert vendor(status, field, body) is None


def test_most_responses_are_not_decoded():
    assert challenge_of(head(200, "Server: cloudflare"), pytest.fail, 50_000) is None
    assert challenge_of(head(200, kind="image/png"), pytest.fail, 500) is None


@pytest.mark.parametrize(
    ("status", "field", "size", "is_fragment"),
    [
        (202, "", 0, True),
        (202, "", 5, False),
        (200, "", 0, False),
        (206, "Content-Range: bytes 0-99/500", 100, True),
        (206, "Content-Range: bytes 0-99/100", 100, False),
        (206, "Content-Range: bytes 0-99/100", 50, True),
        (206, "Content-Range: bytes 0-99/*", 100, True),
        (206, "", 100, True),
    ],
)
def test_fragments(status, field, size, is_fragment):
    assert bool(fragment_of(head(status, field), size)) == is_fragment
