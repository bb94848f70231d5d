"""One spider makes the same requests with Scrapy's own handler, with the add-on, and from the add-on's archive."""

import gzip
import json
import ssl
import subprocess
import sys
from itertools import count
from types import SimpleNamespace

import pytest
import trustme
from support.crawl import ROOT, Crawl
from support.proxy import Proxy
from support.web import CLOSE, Web, free_port, html, moved, response, sequence, with_cookie

ADDON = {"ADDONS": '{"crawler.addons.WarcArchive": 0}', "CRAWL_DIR": "data/%(name)s"}
SETTINGS = {
    "DEFAULT_REQUEST_HEADERS": '{"Accept-Encoding": "gzip"}',
    "HTTPERROR_ALLOW_ALL": True,
    "RETRY_TIMES": 1,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nKeep-Alive: timeout=5\r\n\r\n"


class Echo(Web):
    """By default it answers with the request that it got, and the address that this came from."""

    def _answer(self, peer, visit):
        if visit.path in self.pages:
            return super()._answer(peer, visit)
        said = [visit.raw.partition(b"\r\n")[0], sorted(visit.fields.items()), visit.body, peer.getpeername()[0]]
        answer = response(str(said), media="text/plain")
        peer.sendall(answer.partition(b"\r\n\r\n")[0] + b"\r\n\r\n" if visit.raw.startswith(b"HEAD") else answer)
        return True


def part(visit):
    first, last = map(int, visit.fields["range"].removeprefix("bytes=").split("-"))
    return response("0123456789"[first : last + 1], 206, [f"Content-Range: bytes {first}-{last}/10"])


def pages():
    sessions = count()
    slow = [response("early and late").removesuffix(b" and late"), 60]
    return {
        "/moved": moved("/target#section"),
        "/odd": response("odd", 299, ["x-ODD: 1", "X-Odd: caf\xe9", "no colon", "Folded: a", " b", "Upgrade: h2"]),
        "/empty": response(status=204),
        "/unchanged": response(status=304),
        "/zipped": response(gzip.compress(b"zipped", mtime=0), fields=["Content-Encoding: gzip"]),
        "/chunked": CHUNKED + b"3\r\none\r\n3\r\ntwo\r\n0\r\nTrailer: 1\r\n\r\n",
        "/old": [b"HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nuntil the end", CLOSE],
        "/interim": b"HTTP/1.1 100 Continue\r\n\r\n" + html(),
        "/untyped.xml": response("<a/>", media=None),
        "/cut": [html()[:-9], CLOSE],
        "/cut?borne": [html()[:-9], CLOSE],
        "/closed": [CLOSE],
        "/silent": [60],
        "/busy": sequence(response("", 503), html()),
        "/large": response("x" * 3000),
        "/large?warn": response("x" * 3000),
        "/large?chunked": CHUNKED + b"bb8\r\n" + b"x" * 3000 + b"\r\n0\r\n\r\n",
        **{f"/film?{n}": slow for n in range(5)},
        "/file": part,
        "/hello": lambda visit: html("Hallo" if visit.fields["accept-language"] == "de" else "Hello"),
        "/same": html("for all"),
        "/members": with_cookie("member", html("welcome"), response("members only", 403)),
        "/enter": lambda visit: html(fields=[f"Set-Cookie: session={next(sessions)}"]),
        "/gate": with_cookie("passed", html("behind the gate"), moved("/stamp")),
        "/stamp": moved("/gate", cookie="passed=1"),
    }


def cases(web, secure, proxy, refusing):
    def to(url, **meta):
        return {"url": url, "meta": meta}

    plain = ["odd", "empty", "unchanged", "zipped", "chunked", "old", "interim", "untyped.xml", "cut", "closed", "busy"]
    return {
        **{name: to(web(f"/{name}")) for name in [*plain, "moved", "gate"]},
        "fragment": to(web("/page#part")),
        "dots and quotes": to(web("/a/../b/%2e/é?q='x'&r=|")),
        "empty query": to(web("/bare?")),
        "no path": to(web("?only=query")),
        "verbatim": to(web("/c/../d/{e}?q=\"x\"&json={'n':1}"), verbatim_url=True),
        "verbatim twin": to(web("/d/{e}?q=\"x\"&json={'n':1}"), verbatim_url=True),
        "verbatim with a space": to(web("/a b"), verbatim_url=True),
        "head": {"url": web("/head"), "method": "HEAD"},
        "empty post": {"url": web("/post"), "method": "POST"},
        "put": {"url": web("/put"), "method": "PUT", "body": "é"},
        "get with a body": {"url": web("/get"), "body": "a"},
        "own fields": {"url": web("/own"), "headers": {"Host": "a.test", "X-Empty": "", "Referer": None}},
        "certificate": to(secure("/")),
        "bound": to(web("/bound"), bindaddress=["127.0.0.7", 0]),
        "bound by a string": to(secure("/bound"), bindaddress="127.0.0.8"),
        "proxy": to(web("/proxied"), proxy=proxy.origin),
        "proxy with no scheme": to(web("/proxied?bare"), proxy=proxy.origin.removeprefix("http://")),
        "proxy with a login": to(web("/proxied?login"), proxy=proxy.origin.replace("//", "//me:secret@")),
        "tunnel": to(secure("/tunnelled"), proxy=proxy.origin.replace("//", "//me:secret@")),
        "proxy that refuses": to(web("/refused"), proxy=refusing.origin),
        "tunnel that is refused": to(secure("/refused"), proxy=refusing.origin),
        "proxy that is down": to(web("/down"), proxy=f"http://127.0.0.1:{free_port()}"),
        "server that is down": to(f"http://127.0.0.1:{free_port()}/"),
        "timeout": to(web("/silent"), download_timeout=0.2),
        "no limits": to(web("/limitless"), download_timeout=None, download_maxsize=None),
        "limits of zero": to(web("/limitless?0"), download_timeout=0, download_maxsize=0),
        "too large": to(web("/large"), download_maxsize=1000),
        "too large in chunks": to(web("/large?chunked"), download_maxsize=2999),
        "rather large": to(web("/large?warn"), download_warnsize=1000),
        "data loss": to(web("/cut?borne"), download_fail_on_dataloss=False),
        "stop at the head": to(web("/film?0"), stop=["head", False]),
        "fail at the head": to(web("/film?1"), stop=["head", True]),
        "stop in the body": to(web("/film?2"), stop=["bytes", False]),
        "fail in the body": to(web("/film?3"), stop=["bytes", True]),
        **{span: {"url": web("/file"), "headers": {"Range": f"bytes={span}"}} for span in ("0-4", "5-9")},
        **{tag: {"url": web("/hello"), "headers": {"Accept-Language": tag}} for tag in ("de", "en")},
        **{f"same in {tag}": {"url": web("/same"), "headers": {"Accept-Language": tag}} for tag in ("de", "en")},
        **{who: {"url": web("/members"), "cookies": {who: "1"}} for who in ("stranger", "member", "outsider")},
        **{agent: {"url": web("/agent"), "headers": {"User-Agent": agent}} for agent in ("phone", "desk")},
        **{f"session {n}": to(web("/enter"), then=web("/basket")) for n in range(2)},
    }


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What the spider saw of each case in each of the three ways, and the archive."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    servers = web, *_ = Echo(), Echo(tls=tls), Proxy(), Web(default=response("who are you?", 407))
    folder = tmp_path_factory.mktemp("observer")
    crawl = Crawl(folder, [])
    crawl.dir = crawl.settings["CRAWL_DIR"] = folder / "data/observer"
    (folder / "cases.json").write_text(json.dumps(cases(*servers)))

    def run(**settings):
        web.pages = pages()
        flags = [f"--set={name}={value}" for name, value in (SETTINGS | settings).items()]
        argv = [sys.executable, "-m", "scrapy", "runspider", ROOT / "tests/support/observer.py", "-O", "seen.json"]
        subprocess.run([*argv, *flags], cwd=folder, env=crawl.environment, check=True, timeout=120)
        return {item.pop("case"): item for item in json.loads((folder / "seen.json").read_text())}

    try:
        stock, ours = run(), run(**ADDON)
    finally:
        for server in servers:
            server.stop()
    replayed = run(**ADDON, WARC_REPLAY=True)
    return SimpleNamespace(stock=stock, ours=ours, replayed=replayed, web=web, crawl=crawl)


def differences(got, wanted, but=()):
    assert set(got) == set(wanted)
    pairs = {
        (case, key): (got[case].get(key), wanted[case].get(key)) for case in got for key in got[case] | wanted[case]
    }
    return {
        (case, key): pair for (case, key), pair in pairs.items() if pair[0] != pair[1] and not {case, key} & set(but)
    }


def test_the_spider_sends_and_sees_what_it_does_with_scrapys_handler(seen):
    sessions = ["session 0", "session 1"]  # either may be the first
    assert differences(seen.ours, seen.stock, but=sessions) == {
        # Scrapy forgets the address here, and hands on the bytes that pass the limit.
        ("stop at the head", "address"): ("127.0.0.1", None),
        ("fail at the head", "address"): ("127.0.0.1", None),
        ("too large in chunks", "received"): (2999, 3000),
    }
    assert seen.ours["certificate"]["certificate"] and "127.0.0.7" in seen.ours["bound"]["body"]
    assert seen.ours["rather large"]["warned"] == ["warn size"]
    assert {seen.ours[case]["body"] for case in sessions} == {seen.stock[case]["body"] for case in sessions}


def test_the_archive_gives_each_request_its_own_answer(seen):
    unanswered = [case for case, item in seen.ours.items() if not item["heads"]] + ["proxy that refuses"]
    assert {seen.replayed[case]["error"] for case in unanswered} <= {"NotInArchive", "ValueError"}
    # Only the best capture of a request is kept, so it comes at once, with no retry and no bounce.
    shortened = ["busy", "gate"]
    assert [seen.replayed[case]["digest"] for case in shortened] == [seen.ours[case]["digest"] for case in shortened]
    assert differences(seen.replayed, seen.ours, but=[*unanswered, *shortened, "certificate", "address"]) == {}


def test_a_url_has_one_capture_for_each_different_answer(seen):
    captures = seen.crawl.captures()
    wanted = {"/file": [206] * 2, "/hello": [200] * 2, "/same": [200], "/basket": [200] * 2, "/gate": [200]}
    wanted |= {"/busy": [200], "/refused": []}
    assert {path: [record.status for record in captures[seen.web(path)]] for path in wanted} == wanted
    assert {record.status for record in captures[seen.web("/members")]} == {200, 403}
    assert seen.crawl.state()[seen.web("/members")]["http_status"] == 200
    assert captures[seen.web("/film?0")][0].fields["WARC-Truncated"] == "length"
    seen.crawl.command("verify")
