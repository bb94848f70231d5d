"""NOTIFY, through Apprise itself, to a hook on loopback."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.crawl import config_of
from support.web import html, response

from crawler.errors import BadInput, Busy, CrawlError
from crawler.report import notices


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.told += [f"{message['title']}\n{message['message']}"] * (self.server.status == 200)
        self.wfile.write(b"HTTP/1.0 %d \r\n\r\n" % self.server.status)


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.told, server.status = [], 200
        server.url = f"json://user:sesame@127.0.0.1:{server.server_port}/sesame"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_each_piece_of_news_is_told_once(sim, hook, caplog):
    def night(pages, times=1):
        site.pages.update(pages)
        hook.told.clear()
        run = crawl.run(days=1)["run"]
        for _ in range(times):  # as each shard of a job does
            notices.send(config_of(**crawl.settings), [run], None)
        return hook.told

    caplog.set_level(logging.DEBUG)
    site = sim.serve({"/fees": html("The fee is 40 euros"), "/b": html()})
    crawl = sim.crawl([site("/fees"), site("/b")], RECRAWL_INTERVAL=0, NOTIFY=hook.url)
    assert "new 2" in night({})[0]
    assert night({}) == []
    [told] = night({"/fees": html("The fee is 45 euros @everyone &lt;!channel&gt;")}, times=2)
    assert "/fees" in told and "[-40-]{+45+}" in told and "@everyone" not in told and "<!" not in told

    hook.status = 500
    assert night({"/b": response(b"no", 404)}) == []
    assert "cannot tell NOTIFY" in caplog.text and "sesame" not in caplog.text
    hook.status = 200
    [told] = night({})
    assert f"Gone: {site('/b')}" in told and "Needs attention" in told
    assert night({}) == []
    assert not any(b"sesame" in record.block for record in crawl.records())


def test_a_failed_start_is_told_but_not_a_busy_one(hook):
    config = config_of(NOTIFY=hook.url)
    notices.send(config, [], Busy("another process holds this crawl"))
    notices.send(config, [], CrawlError("the disk is full"))
    assert [told.partition(", ")[2] for told in hook.told] == ["the crawl failed\nthe disk is full"]


@pytest.mark.parametrize("value", ["sesame", "nonsense://sesame", "json://127.0.0.1/a, nonsense://sesame"])
def test_a_url_that_cannot_be_used_is_refused_and_not_shown(value):
    with pytest.raises(BadInput, match="NOTIFY") as refusal:
        notices.check(config_of(NOTIFY=value))
    assert "sesame" not in str(refusal.value)
