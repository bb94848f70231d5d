"""TLS, proxies, connections, limits, the address guard and credentials."""

import gzip
import itertools
import re
import ssl
from datetime import datetime
from pathlib import Path

import pytest
import trustme
from support.crawl import wait_for
from support.processes import open_files
from support.proxy import Proxy
from support.web import CLOSE, free_port, html, moved, response, sequence

OK = html()


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


def secured(authority, name="127.0.0.1", version=None, **options):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.maximum_version = version or context.maximum_version
    authority.issue_cert(name, **options).configure_cert(context)
    return context


def certificate_error(crawl, url):
    block = next(record.block for record in crawl.records() if record.type == "metadata" and record.url == url)
    return "".join(re.findall(r"certificateError: (.*)\r", block.decode()))


def test_tls_is_recorded_and_a_bad_certificate_stops_nothing(serve, new_crawl, authority, tmp_path):
    cases = {
        "": secured(authority),
        "it is not valid for the host name 127.0.0.1": secured(authority, "other.example", ssl.TLSVersion.TLSv1_2),
        "it has expired": secured(authority, not_after=datetime(2020, 1, 1)),
        "the issuer is not trusted": secured(trustme.CA()),
    }
    pages = {"/": OK, "/until-close": [b"HTTP/1.1 200 OK\r\n\r\nall", CLOSE]}
    webs = {error: serve(pages, tls=context) for error, context in cases.items()}
    crawl = new_crawl([web(path) for web in webs.values() for path in pages])
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    crawl.environment["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    crawl.run()
    captures = crawl.captures()
    assert [certificate_error(crawl, web("/")) for web in webs.values()] == list(cases)
    assert [captures[web("/")][0].fields["WARC-Protocol"] for web in webs.values()][:2] == ["tls/1.3", "tls/1.2"]
    assert all("WARC-Truncated" not in captures[web("/until-close")][0].fields for web in webs.values())
    assert {visit.connection for visit in webs[""].visits} == {1}


@pytest.mark.parametrize("tls", [False, True])
def test_a_busy_crawler_keeps_the_delay_as_the_server_sees_it(serve, new_crawl, authority, tls):
    web = serve(default=OK, tls=secured(authority) if tls else None)
    busy = '{"support.components.BusyAtFirst": 543}'
    new_crawl([web("/")], DOWNLOAD_DELAY=3, DOWNLOADER_MIDDLEWARES=busy).run()
    robots, page = web.visits
    assert page.at - robots.at > 2.8


def test_a_bare_host_is_tried_with_https_and_then_http(serve, new_crawl, authority):
    secure, plain = serve(default=OK, tls=secured(authority)), serve(default=OK)
    crawl = new_crawl([f"127.0.0.1:{secure.port}", f"127.0.0.1:{plain.port}/page"])
    crawl.run()
    assert (secure.take_paths(), plain.take_paths()) == (["/"], ["/page"])
    assert "Nothing is due" in crawl.run().stdout
    crawl.set_seeds([f"127.0.0.1:{plain.port}/page"])
    crawl.run(RECRAWL_INTERVAL=0)
    assert plain.take_paths() == ["/page"]


@pytest.mark.parametrize("proxy_has_tls", [False, True])
def test_a_proxy_resolves_names_and_its_password_is_masked(serve, new_crawl, authority, proxy_has_tls):
    plain, secure = serve(default=OK), serve(default=OK, tls=secured(authority, "site.invalid"))
    proxy = Proxy(tls=secured(authority) if proxy_has_tls else None)
    seeds = [f"http://site.invalid:{plain.port}/", f"https://site.invalid:{secure.port}/"]
    crawl = new_crawl(seeds, LOG_LEVEL="DEBUG")
    crawl.environment |= dict.fromkeys(["http_proxy", "https_proxy"], proxy.origin.replace("//", "//me:hunter2@"))
    log = crawl.run().stderr
    proxy.stop()
    assert [crawl.statuses(url) for url in seeds] == [[200], [200]]
    assert {visit.fields["proxy-authorization"] for visit in proxy.visits} == {"Basic bWU6aHVudGVyMg=="}
    assert not any("proxy-authorization" in visit.fields for visit in secure.visits)
    assert not re.search("hunter2|bWU6", log + str(crawl.records()))


def test_credentials_go_to_their_origin_and_nowhere_else(serve, new_crawl):
    other = serve(default=OK)
    web = serve({"/away": moved(other("/")), "/": moved("/inside")}, default=OK)
    login = web.origin.replace("//", "//me:hunter2@")
    crawl = new_crawl([f"{login}/", f"{login}/away", other("/x"), "http://me:hunter2@[bad"], LOG_LEVEL="DEBUG")
    output = str(crawl.run()) + str(crawl.run(RECRAWL_INTERVAL=0)) + str(crawl.state())
    assert {visit.fields.get("authorization") for visit in web.visits} == {"Basic bWU6aHVudGVyMg=="}
    assert {visit.fields.get("authorization") for visit in other.visits} == {None}
    stored = [path.read_bytes() for path in crawl.dir.rglob("*") if path.is_file()]
    assert not re.search("hunter2|bWU6", output + str(crawl.records()) + str(stored))
    assert b"Authorization: ***" in b"".join(record.block for record in crawl.records())


def test_addresses_that_are_not_public_are_refused_in_every_form(serve, new_crawl):
    inside = serve(default=OK)
    hosts = ["127.0.0.1", "localhost", "name.localhost", "[::ffff:127.0.0.1]", "0x7f.1", "[::1]"]
    targets = [f"http://{host}:{inside.port}/{n}" for n, host in enumerate(hosts)]
    web = serve({f"/{n}": moved(target) for n, target in enumerate(targets)})
    crawl = new_crawl(map(web, web.pages))
    crawl.run()
    refused = [row for row in crawl.state().values() if row["status"] == "blocked"]
    assert ["ALLOWED_NETWORKS" in row["reason"] for row in refused] == [True] * len(hosts)
    assert not inside.visits
    crawl.run(ALLOWED_NETWORKS="127.0.0.1/32")
    assert {"/0", "/1", "/2", "/4"} <= set(inside.take_paths())


def test_robots_txt_cannot_lead_to_a_refused_address(serve, new_crawl):
    inside = serve(host="127.0.0.2", default=OK)
    web = serve({"/robots.txt": moved(inside("/secret"))}, default=OK)
    crawl = new_crawl([web("/")])
    crawl.run()
    assert (inside.visits, web.page_visits) == ([], [])
    assert "ALLOWED_NETWORKS" in crawl.state()[web("/")]["reason"]


def test_a_spoilt_connection_costs_no_capture_and_mixes_up_none(serve, new_crawl):
    stray = response("someone else's")
    spoilers = {
        "closes": lambda page: [page, CLOSE],
        "closes late": lambda page: [page, 0.02, CLOSE],
        "adds bytes": lambda page: [page + b"junk"],
        "adds bytes late": lambda page: [page, 0.02, b"junk"],
        "adds a response": lambda page: [page + stray],
        "times out": lambda page: [page, 0.02, response("", 408), CLOSE],
    }
    webs = [
        serve({f"/{n}": spoil(response(f"{name} {n}")) for n in range(6)}, f"127.0.1.{number}")
        for number, (name, spoil) in enumerate(spoilers.items(), 1)
    ]
    crawl = new_crawl([web(path) for web in webs for path in web.pages], RETRY_TIMES=0)
    crawl.run()
    captures = crawl.captures()
    for name, web in zip(spoilers, webs, strict=True):
        assert [[r.block for r in captures[web(f"/{n}")]] for n in range(6)] == [
            [response(f"{name} {n}")] for n in range(6)
        ]


def test_a_response_that_arrives_on_an_idle_connection_is_nobodys(serve, new_crawl):
    web = serve({f"/{n}": [response(str(n)), 0.01, response("someone else's")] for n in range(2)})
    crawl = new_crawl(map(web, web.pages), DOWNLOAD_DELAY=1.5, ROBOTSTXT_OBEY=False)
    crawl.run()
    assert [record.block for record in crawl.captures()[web("/1")]] == [response("1")]


def test_each_way_to_fail_leaves_its_reason_or_what_arrived(serve, new_crawl):
    head = b"HTTP/1.1 200 OK\r\n\r\n"
    pages = {
        "/long": response("x" * 1001),
        "/just-fits": response("x" * 1000),
        "/drips": [head, *[b"x", 0.1] * 100],
        "/stalls": [head + b"some", 100],
        "/silent": [100],
        "/endless-head": lambda visit: itertools.chain([head[:-2]], [b"A: " + b"b" * 9000 + b"\r\n"] * 1000),
        "/not-http": [b"220 mail \x1b[2J\r\n", CLOSE],
        "/hangs-up": [CLOSE],
    }
    web = serve(pages)
    others = [f"http://127.0.0.1:{free_port()}/", web("/").replace("http", "https")]
    limits = {"DOWNLOAD_MAXSIZE": 1000, "DOWNLOAD_TIMEOUT": 2.5, "DOWNLOAD_IDLE_TIMEOUT": 1, "RETRY_TIMES": 1}
    crawl = new_crawl([*map(web, pages), *others], CONCURRENT_REQUESTS_PER_DOMAIN=8, **limits)
    crawl.run()
    state = crawl.state()
    truncated = {path: state[web(path)]["truncated"] for path in list(pages)[:4]}
    assert truncated == {"/long": "length", "/just-fits": None, "/drips": "time", "/stalls": "time"}
    assert [web.count(path) for path in truncated] == [1] * 4
    assert crawl.captures()[web("/stalls")][0].block.endswith(b"some")
    reasons = [state[url]["reason"] for url in [*map(web, list(pages)[4:]), *others]]
    causes = ["silent", "DOWNLOAD_MAX_HEAD_SIZE", r"220 mail \x1b[2J", "closed", "connection refused", "TLS handshake"]
    assert [cause in reason for cause, reason in zip(causes, reasons, strict=True)] == [True] * 6, reasons


def test_a_name_that_does_not_resolve_leaves_its_reason(serve, new_crawl):
    # A label this long is rejected before any name server is asked.
    url = f"http://{'a' * 70}.invalid/"
    crawl = new_crawl([url, serve(default=OK)("/")])
    crawl.run()
    assert "DNS look-up" in crawl.state()[url]["reason"]


def test_a_large_body_is_not_held_in_memory_and_no_port_is_opened(serve, new_crawl):
    mebibyte, size = bytes(2**20), 400
    large = [b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (size * 2**20), *[mebibyte] * size]
    bomb = response(gzip.compress(gzip.compress(mebibyte * 200, 1)), fields=["Content-Encoding: gzip, gzip"])
    web = serve({"/large": large, "/bomb": bomb, "/last": sequence([100], OK)})
    crawl = new_crawl(map(web, web.pages), WARC_MAX_SIZE=1)
    process = crawl.start()
    wait_for(lambda: web.count("/last") and len(crawl.files()) == 3, 60)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    sockets = open_files(process.pid)
    table = [
        line.split() for name in ("tcp", "tcp6") for line in Path(f"/proc/net/{name}").read_text().splitlines()[1:]
    ]
    assert peak < size * 1024 / 2
    assert [row for row in table if row[3] == "0A" and f"socket:[{row[9]}]" in sockets] == []
    assert crawl.state()[web("/large")]["digest"] is not None


def test_only_codings_that_replay_tools_decode_are_offered(serve, new_crawl):
    web = serve({"/": html()})
    new_crawl([web("/")]).run()
    assert {visit.fields["accept-encoding"] for visit in web.visits} == {"gzip, deflate"}
