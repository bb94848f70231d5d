"""Replay in real pywb, which .ci/install-replay installs."""

import gzip
import re
import subprocess
import time
import zipfile
from http.client import HTTPConnection

import pytest
from commands.story import ZIPPED, tell
from support.crawl import ROOT, clean_environment, wait_for
from support.web import accepts, free_port

PYWB = ROOT / ".venv-pywb/bin"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    # Replay goes by whole seconds, so the runs must not share one.
    yield from tell(tmp_path_factory.mktemp("story"), between=lambda: time.sleep(1))


@pytest.fixture(scope="module")
def port(story, tmp_path_factory):
    """Of a pywb with two collections: `all` has the crawl's files, and `run2` those in the second run's WACZ."""
    assert PYWB.exists(), "pywb is missing: run .ci/install-replay"
    folder, number = tmp_path_factory.mktemp("pywb"), free_port()
    options = {"cwd": folder, "env": clean_environment() | {"PYTHONPATH": ""}}
    story.crawl.command("wacz", "-o", folder / "run2.wacz", "--run", 2)
    with zipfile.ZipFile(folder / "run2.wacz") as package:
        package.extractall(folder / "unpacked")
    for name, files in (("all", story.crawl.files()), ("run2", list(folder.glob("unpacked/archive/*")))):
        subprocess.run([PYWB / "wb-manager", "init", name], check=True, **options)
        subprocess.run([PYWB / "wb-manager", "add", name, *files], check=True, **options)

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
