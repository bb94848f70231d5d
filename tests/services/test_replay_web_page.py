"""Replay in ReplayWeb.page's real service worker, which .ci/install-replay installs."""

import gzip
import json
import re
import shutil
import tarfile
import time
from functools import partial

import pytest
from commands.conftest import QuickCrawl
from playwright.sync_api import sync_playwright
from support.kept_stores import SITE as OLD_SITE
from support.kept_stores import STORES
from support.services import TOOLS
from support.warcs import FORM, JSON, chunked, entry, exchanges, original, package_of
from support.web import Web, html, moved, response

from crawler.store.scratch import package_notes
from crawler.warc import browser_index

WORKER = TOOLS / "replaywebpage-2.5.3/sw.js"
SITE = "http://www.example.test"
NIGHTS = [1.7e9 + 0.4567 + 86400 * n for n in range(3)]
START = """async () => {
  await navigator.serviceWorker.register("/sw.js?serveIndex=0", {scope: "/"});
  while (!navigator.serviceWorker.controller) await new Promise((wake) => setTimeout(wake, 20));
}"""
ADD = """(name) => new Promise((added, failed) => {
  navigator.serviceWorker.onmessage = ({data}) => data.error ? failed(data.error) : data.msg_type == "collAdded" && added();
  const file = {sourceUrl: `${location.origin}/${name}.wacz`};
  navigator.serviceWorker.controller.postMessage({msg_type: "addColl", name, file});
})"""  # noqa: E501
FINAL_URL = "async (address) => (await fetch(address)).url"
FETCH = """async ([address, options]) => {
  const answer = await fetch(address, options);
  return answer.status == 200 ? answer.text() : answer.status;
}"""


def ranges_of(data, visit):
    first, _, last = visit.fields.get("range", "").removeprefix("bytes=").partition("-")
    start = int(first) if first else max(len(data) - int(last), 0) if last else 0
    part = data[start : int(last) + 1 if first and last else None]
    fields = ["Accept-Ranges: bytes", f"Content-Range: bytes {start}-{start + len(part) - 1}/{len(data)}"]
    whole = response(part, 206 if first or last else 200, fields, "application/zip")
    return whole.removesuffix(part) if visit.raw.startswith(b"HEAD") else whole


@pytest.fixture(scope="module")
def load():
    """Opens a package, with nothing of it cached. It gives a function that fetches a URL as of a time."""
    assert WORKER.exists(), "ReplayWeb.page is missing: run .ci/install-replay"
    web = Web({"/": html(), "/sw.js?serveIndex=0": response(WORKER.read_bytes(), media="text/javascript")})
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        tab.goto(web("/"))
        tab.evaluate(START)

        def open_package(path):
            name = f"c{len(web.pages)}"
            web.pages[f"/{name}.wacz"] = partial(ranges_of, path.read_bytes())
            tab.evaluate(ADD, name)

            def fetch(url, at=NIGHTS[0], mode="id_", page=None, **options):
                """A request that a `page` makes names the package, and ReplayWeb.page may guess its answer."""
                within = tab.evaluate(FINAL_URL, f"/w/{name}/2000id_/{page}").split("/")[5] + "/" if page else ""
                stamp = at if isinstance(at, str) else time.strftime("%Y%m%d%H%M%S", time.gmtime(at))
                return tab.evaluate(FETCH, [f"/w/{name}/{within}{stamp}{mode}/{url}", options])

            return fetch

        yield open_package
    web.stop()


def test_a_revisit_shows_its_own_original_and_no_later_version(load, tmp_path):
    page, copy = f"{SITE}/page", f"{SITE}/copy"
    first = entry(page, b"first", at=NIGHTS[0])
    again = [entry(url, b"first", revisits=original(first), at=NIGHTS[1]) for url in (page, copy)]
    package, _ = package_of(tmp_path, [first], again, [entry(page, b"second", at=NIGHTS[2])])
    assert load(package)(copy, NIGHTS[1]) == "first"
    fetch = load(package)
    assert [fetch(page, NIGHTS[n]) for n in (1, 2, 0, 1)] == ["first", "second", "first", "first"]


def test_a_revisit_that_was_framed_otherwise_than_its_original_shows_the_payload(load, tmp_path):
    lookalike = b"3\r\nthe text of a chunk"
    framed, plain = chunked(f"{SITE}/a", b"payload"), entry(f"{SITE}/b", lookalike)
    revisits = [
        entry(f"{SITE}/a", b"payload", revisits=original(framed), at=NIGHTS[1]),
        chunked(f"{SITE}/b", lookalike, revisits=original(plain), at=NIGHTS[1]),
    ]
    fetch = load(package_of(tmp_path, [framed, plain], revisits)[0])
    assert [fetch(f"{SITE}/{name}", NIGHTS[1]) for name in "ab"] == ["payload", lookalike.decode()]


def test_what_came_before_a_page_does_not_hide_it(load, tmp_path):
    def head(answer):
        return answer.partition(b"\r\n\r\n")[0] + b"\r\n\r\n"

    zipped = gzip.compress(b"zipped")
    entries = [
        entry(f"{SITE}/a", head=head(moved(f"{SITE}/check")), at=NIGHTS[0]),
        entry(f"{SITE}/check", head=head(moved(f"{SITE}/a")), at=NIGHTS[0] + 1),
        entry(f"{SITE}/a", b"members", at=NIGHTS[0] + 2),
        entry(f"{SITE}/b", head=head(response(status=503)), at=NIGHTS[0]),
        entry(f"{SITE}/b", zipped, head=head(response(zipped, fields=["Content-Encoding: gzip"])), at=NIGHTS[0] + 0.1),
        entry(f"{SITE}/c", b"l", head=head(response("l", 206, ["Content-Range: bytes 1-1/3"])), at=NIGHTS[0]),
        entry(f"{SITE}/c", method="HEAD", at=NIGHTS[0] + 1),
        entry(f"{SITE}/c", b"all", at=NIGHTS[0] + 2),
        entry(f"{SITE}/d", head=head(response(status=503)), at=NIGHTS[0]),
        entry(f"{SITE}/d", b"later", at=NIGHTS[0] + 5),
    ]
    fetch = load(package_of(tmp_path, entries)[0])
    assert [fetch(f"{SITE}/{name}", mode="mp_") for name in "abcd"] == ["members", "zipped", "all", 503]


def test_each_url_is_found_in_an_index_of_many_blocks(load, tmp_path, monkeypatch):
    for module in (browser_index, package_notes):
        monkeypatch.setattr(module, "SHORT_STRETCH", 12)  # which makes blocks of two lines
    wanted = ["/blog/", "/blog/?page=2", "/image?url=%2Fphotos%2F39.jpg", "/?p=1", "/A/%7Eb/", "/x?b=1&a=2", "/x?"]
    wanted += ["/caf%C3%A9//menu", "/y?PHPSESSID=0123456789abcdef0123456789abcdef&z"]
    others = [
        f"{start}{n:02}.jpg" for start in ("/blog/2026/", "/blog/post-", "/image?url=%2Fphotos%2F") for n in range(39)
    ]
    urls = [SITE + path for path in wanted] + ["http://127.0.0.1:81/a", "http://www2.example.test/b", "http://[::1]/c"]
    package, _ = package_of(tmp_path, [entry(url, url.encode()) for url in urls + [SITE + path for path in others]])
    assert [load(package)(url) for url in urls] == urls


@pytest.mark.parametrize("page", [None, f"{SITE}/api"])
def test_each_body_gets_its_own_answer(load, tmp_path, page):
    values = [
        {"q": "", "cursor": ""}, {"q": "", "cursor": "x"}, {"q": "x", "cursor": ""}, [1, 2], [3, 4], "alone",
        {"b": 1, "10": 2, "9": 3}, {"n": [1e21, 1e20, 1e-7, 1e-6, 2.0, -0.0, 2**63 + 1, None, True]},
        {"a": ["", 1, 2], "a.2_": 3}, {"query": '{ a(name: "é & ü #1") }\n'}, {"half": "\ud800"}, {"q": "鳥"},
        {"long": "x" * 5000 + "a"}, {"long": "x" * 5000 + "b"},
    ]  # fmt: skip
    parts = '--b\r\nContent-Disposition: form-data; name="word"\r\n\r\n{}\r\n--b--\r\n'
    sent = [("POST", JSON, json.dumps(value)) for value in values]
    sent += [("POST", FORM, body) for body in ("q=caf%C3%A9+au%20lait&r=a%26b", "q=two%0D%0Alines", "q=é")]
    sent += [("POST", "multipart/form-data; boundary=b", parts.format(word)) for word in ("café", "tea")]
    sent += [("POST", "application/xml", "<a>é</a>"), ("POST", "text/plain", '{"as": "text"}'), ("PUT", JSON, "[1, 2]")]
    entries = exchanges(f"{SITE}/api", [("GET", None, b""), *((*how, body.encode()) for *how, body in sent)])
    fetch = load(package_of(tmp_path, entries)[0])
    post = partial(fetch, f"{SITE}/api", page=page)
    got = [post(method=method, body=body, headers={"content-type": kind}) for method, kind, body in sent]
    assert [fetch(f"{SITE}/api"), *got] == [f"answer {n}" for n in range(len(entries))]


def test_a_page_gets_the_nearest_answer_if_its_body_is_not_quite_the_same(load, tmp_path):
    queries = ["{\n birds }", "{ 鳥 }", "100% of them"]
    sent = [("POST", JSON, json.dumps({"query": query, "now": 1}).encode()) for query in queries]
    fetch = load(package_of(tmp_path, [entry(f"{SITE}/"), *exchanges(f"{SITE}/api", sent)])[0])
    post = partial(fetch, f"{SITE}/api", page=f"{SITE}/", method="POST", headers={"content-type": JSON})
    assert [post(body=json.dumps({"query": query, "now": 2})) for query in queries] == [f"answer {n}" for n in range(3)]


@pytest.mark.parametrize("kept", sorted(STORES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_what_an_earlier_release_wrote_replays_once_it_is_packed(load, kept, tmp_path):
    crawl = QuickCrawl(tmp_path, [])
    with tarfile.open(kept) as packed:
        packed.extractall(crawl.dir)
    crawl.command("wacz", "-o", tmp_path / "old.wacz")
    fetch, captures = load(tmp_path / "old.wacz"), crawl.captures()

    def shown(path):
        dates = [record.fields["WARC-Date"] for record in captures[OLD_SITE + path]]
        return [fetch(OLD_SITE + path, re.sub(r"\D", "", date)) for date in reversed(dates)]

    assert [re.search(r"painted (\d)", text)[1] for text in shown("/news")] == ["2", "1"]
    assert ["High water" in text for text in shown("/tides")] == [True, True]
