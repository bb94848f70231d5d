"""Another project's spider, with the add-on and from its archive."""

import gzip
import json
import signal
import sys

import pytest
from support import warm
from support.crawl import wait_for
from support.web import CLOSE, html, linking, moved, response, sequence

SPIDER = """
import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Shop(CrawlSpider):
    name = "shop"
    rules = [Rule(LinkExtractor(), "page", follow=True)]
    custom_settings = {"SITES": ["a name of its own"], "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}}

    async def start(self):
        for path in ("/", "/old", "/older"):
            yield scrapy.Request(self.site + path, dont_filter=True)
        for word in self.words.split():
            yield scrapy.Request(self.site + "/search", self.page, method="POST", body=word)

    def parse_start_url(self, response):
        return self.page(response)

    def page(self, response):
        files = [response.urljoin(each) for each in response.css("img::attr(src)").getall()]
        text = response.css("body::text").get("")[:20]
        yield {"url": response.url, "size": len(response.body), "text": text, "file_urls": files}
"""
ADDON = {"ADDONS": '{"crawler.addons.WarcArchive": 0}'}
STOCK = {
    "ROBOTSTXT_OBEY": True,
    "COOKIES_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
ZIPPED = response(gzip.compress("<body>Zoë<img src=/a.pdf>".encode()), fields=["Content-Encoding: gzip", "x-ODD: 1"])


class Project:
    """A folder with a spider in it, and none of this project's settings."""

    def __init__(self, crawl, web):
        self.crawl, self.web, self.folder = crawl, web, crawl.dir.parent
        (self.folder / "shop.py").write_text(SPIDER)

    def start(self, words="a b", file_limit=None, **settings):
        settings = {"CRAWL_DIR": self.crawl.dir, "FILES_STORE": "files", "FILES_EXPIRES": -1, **STOCK, **settings}
        flags = [word for name, value in settings.items() for word in ("-s", f"{name}={value}")]
        spider = ["shop.py", "-a", f"site={self.web.origin}", "-a", f"words={words}", "-O", "items.jsonl"]
        argv = [sys.executable, "-m", "scrapy", "runspider", *spider, *flags]
        argv = warm.with_file_limit(argv, file_limit) if file_limit else argv
        self.crawl.started.append(warm.start(argv, self.crawl.environment, cwd=self.folder))
        return self.crawl.started[-1]

    def items(self, **options):
        self.log = self.start(**options).communicate(timeout=120)[0]
        return sorted((self.folder / "items.jsonl").read_text().splitlines())


def shop():
    return {
        "/": linking("/zipped", "/busy", "/big", "/cut", "/missing"),
        "/zipped": ZIPPED,
        "/a.pdf": response("%PDF", media="application/pdf"),
        "/busy": sequence(response("", 503), html("at last", canonical="/c")),
        "/big": html("x" * 5_000_000),
        "/cut": [html("y" * 100)[:-9], CLOSE],
        "/old": moved("/new", 301),
        "/older": moved("/new", 301),
        "/new": html("new"),
        "/search": lambda visit: html(f"found {visit.body.decode()}"),
    }


@pytest.fixture
def project(serve, new_crawl):
    return Project(new_crawl([]), serve(shop()))


def test_a_spider_sees_what_it_saw_before_and_again_from_its_archive(project):
    web, crawl, stock = project.web, project.crawl, project.items()
    assert len(stock) == 8
    web.pages, web.visits = shop(), []
    assert project.items(**ADDON) == stock
    assert (web.count("/new"), "'redirect_dedup/lru_hits': 1" in project.log) == (1, True)
    assert {visit.fields["accept-encoding"] for visit in web.visits} == {"gzip, deflate"}
    captures = crawl.captures()
    wanted = {
        "/robots.txt": [404],
        "/busy": [200],
        "/old": [301],
        "/a.pdf": [200],
        "/search": [200, 200],
        "/cut": [200],
    }
    assert {path: [record.status for record in captures[web(path)]] for path in wanted} == wanted
    assert [record.block for record in captures[web("/zipped")]] == [ZIPPED]
    posts = {record.block for record in crawl.records() if record.block.startswith(b"POST")}
    assert posts == {visit.raw for visit in web.visits if visit.path == "/search"}
    assert crawl.state()[web("/busy")]["canonical"] == web("/c")

    assert project.items(**ADDON) == stock
    assert [record.type for record in crawl.captures()[web("/big")]] == ["response", "revisit"]
    assert not any("if-none-match" in visit.fields for visit in web.visits)
    crawl.command("verify")
    crawl.command("wacz", "-o", project.folder / "shop.wacz")

    web.visits.clear()
    assert project.items(**ADDON, WARC_REPLAY=True, words="a b c") == stock
    assert f"POST {web('/search')} with this body is not in the archive" in project.log
    assert web.visits == []


def test_a_killed_spider_keeps_what_it_had(project):
    web, crawl = project.web, project.crawl
    web.pages["/new"] = [100]
    process = project.start(**ADDON)
    wait_for(lambda: web.count("/a.pdf"))
    wait_for(lambda: crawl.state().get(web("/a.pdf"), {}).get("digest"))
    process.send_signal(signal.SIGKILL)
    process.wait()
    web.pages = {"/": html("now")}
    project.items(**ADDON)
    assert [crawl.statuses(web(path)) for path in ("/a.pdf", "/old", "/")] == [[200], [301, 404], [200, 200]]
    assert [run["ended_at"] is not None for run in json.loads(crawl.command("status", "--json").stdout)["runs"]] == [
        True
    ] * 2
    crawl.command("verify")


def test_a_failed_write_ends_the_spider_and_says_so(project):
    log = project.start(file_limit=1_000_000, **ADDON).communicate(timeout=120)[0]
    assert "ERROR: cannot write" in log
    assert "'finish_reason': 'archive_failed'" in log
