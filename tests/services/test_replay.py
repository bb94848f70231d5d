"""Replay in real pywb, which .ci/install-replay installs."""

import gzip
import re
import shutil
import subprocess
import time
import zipfile
from http.client import HTTPConnection

import pytest
from commands.story import ZIPPED, tell
from support.crawl import ROOT, clean_environment, wait_for
from support.warcs import AGREED, FORM, PYWB_ONLY, chunked, entry, exchanges, original, package_of, write_warc
from support.web import accepts, free_port

from crawler.warc.records import Conversion, Original

PYWB = ROOT / ".venv-pywb/bin"
SITE = "http://example.test"
REQUESTS = AGREED + PYWB_ONLY


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    # Replay goes by whole seconds, so the runs must not share one.
    yield from tell(tmp_path_factory.mktemp("story"), between=lambda: time.sleep(1))


def _written(folder):
    """A file with what a crawl of seeds does not make by default."""
    first, taken_down = entry(f"{SITE}/a.txt", b"one payload"), entry(f"{SITE}/taken/down", b"a secret")
    copy = entry(f"{SITE}/b.txt", b"one payload", revisits=Original(first.id, 1.7e9, first.capture.url), at=1.8e9)
    headless = entry(f"{SITE}/a.txt", method="HEAD", head=first.capture.head.raw, at=1.8e9)
    empty = entry(f"{SITE}/ping", b"pong", "POST", b"", FORM)
    shell = entry(f"{SITE}/app", b"<script></script>", head=b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n")
    words = Conversion(shell.capture.url, shell.capture.started_at, shell.id, "the words", b"key", 1)
    entries = [first, copy, headless, empty, taken_down, shell, words]
    return write_warc(folder, [*exchanges(f"{SITE}/search", REQUESTS), *entries])[0]


@pytest.fixture(scope="module")
def port(story, tmp_path_factory):
    """Of a pywb in which `all` has the crawl's files, and `run2` those in the second run's WACZ.

    `theirs` and `ours` have the written file, with pywb's index of it and with the writer's. `packed` has a whole
    package, with its standard index.
    """
    assert PYWB.exists(), "pywb is missing: run .ci/install-replay"
    folder, number = tmp_path_factory.mktemp("pywb"), free_port()
    options = {"cwd": folder, "env": clean_environment() | {"PYTHONPATH": ""}}
    story.crawl.command("wacz", "-o", folder / "run2.wacz", "--run", 2)
    with zipfile.ZipFile(folder / "run2.wacz") as package:
        package.extractall(folder / "unpacked")
    written = _written(folder)
    collections = {"all": story.crawl.files(), "run2": list(folder.glob("unpacked/archive/*")), "theirs": [written]}
    for name, files in collections.items():
        for part in ("archive", "indexes", "acl"):  # as `wb-manager init` does, but at once
            (folder / "collections" / name / part).mkdir(parents=True)
        subprocess.run([PYWB / "wb-manager", "add", name, *files], check=True, **options)
    framed = chunked(f"{SITE}/framed/?b=1&a=%2F", b"in chunks at first")
    plain = entry(framed.capture.url, b"in chunks at first", revisits=original(framed), at=1.8e9)
    package, _ = package_of(folder / "crawl", [framed, *exchanges(f"{SITE}/search", REQUESTS)], [plain])
    for part in ("archive", "indexes"):
        (folder / "collections/packed" / part).mkdir(parents=True)
    subprocess.run([PYWB / "wb-manager", "add", "--unpack-wacz", "packed", package], check=True, **options)
    block = ["acl", "add", "theirs", f"{SITE}/taken/down", "block", "--exact-match"]
    subprocess.run([PYWB / "wb-manager", *block], check=True, **options)
    shutil.copytree(folder / "collections/theirs", folder / "collections/ours")
    shutil.copy(folder / "test.cdxj", folder / "collections/ours/indexes/index.cdxj")

    def listening():
        assert server.poll() is None, "pywb has ended"
        return accepts(number)

    with subprocess.Popen([PYWB / "wayback", "-b", "127.0.0.1", "-p", str(number)], **options) as server:
        try:
            wait_for(listening, 60)
            yield number
        finally:
            server.kill()


@pytest.fixture(params=["all", "run2"])
def replay(request, story, port):
    """The status, the Location and the body of a path's capture, which must be of the given type."""
    captures = story.crawl.captures()

    def get(path, kind, run=2, mode="id_"):
        record = captures[story.site(path)][run - 1]
        assert record.fields.get("WARC-Profile", record.type).endswith(kind)
        moment = re.sub(r"\D", "", record.fields["WARC-Date"])[:14]
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", f"/{request.param}/{moment}{mode}/{record.url}", headers={"Accept-Encoding": "gzip"})
        with connection.getresponse() as answer:
            body = gzip.decompress(answer.read()) if answer.getheader("Content-Encoding") == "gzip" else answer.read()
        connection.close()
        return answer.status, answer.getheader("Location"), body.decode()

    return get


def test_a_response(replay):
    status, _, body = replay("/changing", "response")
    assert status == 200 and "second edition" in body


def test_a_redirect_stays_in_the_archive(story, replay):
    status, location, _ = replay("/old", "response", mode="mp_")
    assert status == 301 and re.search(rf"/\d{{14}}mp_/{re.escape(story.site('/older'))}$", location)


def test_the_cookie_bounce_ends_on_the_page(story, replay):
    status, location, _ = replay("/consent", "response", run=1, mode="mp_")
    assert status == 302 and location.endswith(story.site("/members"))
    status, _, body = replay("/members", "response", run=1)
    assert status == 200 and "members only" in body


def test_an_identical_payload(replay):
    assert replay("/zipped", "identical-payload-digest") == (200, None, ZIPPED)


def test_a_page_that_was_not_modified(replay):
    status, _, body = replay("/tagged", "server-not-modified")
    assert status == 200 and "tagged page" in body


@pytest.fixture(params=["theirs", "ours"])
def ask(request, port):
    """The status and the body that pywb answers with."""

    def send(path, method="GET", sent_type=None, sent=b""):
        connection = HTTPConnection("127.0.0.1", port, timeout=30)
        fields = {"Content-Type": sent_type} if sent_type else {}
        connection.request(method, f"/{request.param}/2030id_/{SITE}{path}", sent or None, fields)
        with connection.getresponse() as answer:
            answered = answer.status, answer.read()
        connection.close()
        return answered

    return send


def test_each_method_and_body_gets_its_own_answer(ask):
    assert [ask("/search", *each) for each in REQUESTS] == [(200, b"answer %d" % n) for n in range(len(REQUESTS))]
    assert ask("/ping", "POST", FORM) == (200, b"pong")


@pytest.mark.parametrize("ask", ["packed"], indirect=True)
def test_a_package_replays_with_its_own_index(ask):
    assert [ask("/search", *each) for each in REQUESTS] == [(200, b"answer %d" % n) for n in range(len(REQUESTS))]
    assert ask("/framed/?b=1&a=%2F") == (200, b"in chunks at first")


def test_a_head_does_not_hide_the_page(ask):
    assert ask("/a.txt") == (200, b"one payload")


def test_a_revisit_of_another_url(ask):
    assert ask("/b.txt") == (200, b"one payload")


def test_rendered_words_do_not_hide_the_page(ask):
    assert ask("/app") == (200, b"<script></script>")


def test_a_blocked_url_is_not_served(ask):
    status, body = ask("/taken/down")
    assert status == 451 and b"a secret" not in body
