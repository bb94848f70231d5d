"""It stays a Scrapy project: settings, users' components, and our middlewares in someone else's project."""

import json
import os
import pty
import subprocess
import sys

import pytest
from support import warm
from support.crawl import ROOT, clean_environment
from support.web import html, moved, response, sequence, with_cookie

USERS_COMPONENTS = {
    "DOWNLOADER_MIDDLEWARES": '{"support.components.Middleware": 543}',
    "ITEM_PIPELINES": '{"support.components.Pipeline": 300}',
}
STOCK = """
import json, sys, scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.downloadermiddlewares import cookies

class Stock(scrapy.Spider):
    name = "stock"
    start_urls = sys.argv[2:]

    async def start(self):
        for url in self.start_urls:
            yield scrapy.Request(url, dont_filter=sys.argv[1] == "unfiltered")

    def parse(self, response):
        print(json.dumps([response.url, response.meta["canonical_link"]]))

ours = {"crawler.middlewares.CanonicalLinkMiddleware": 585, "crawler.middlewares.RedirectDedupMiddleware": 650}
closed = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
cookies._split_domain.suffix_list_urls = ()  # it would download the list
process = AsyncCrawlerProcess({"DOWNLOADER_MIDDLEWARES": ours, "CONCURRENT_REQUESTS": 1, **closed})
process.crawl(Stock)
process.start()
"""


@pytest.mark.parametrize("filtering", ["filtered", "unfiltered"])
def test_both_middlewares_work_in_a_stock_project(serve, filtering):
    pages = {
        "/one": moved("/target"),
        "/two": moved("/target"),
        "/bounce": with_cookie("a=1", html(fields=["Link: </b>; rel=canonical"]), moved("/consent")),
        "/loop": moved("/loop"),
    }
    target = sequence(response("", 503), html(canonical="/c"))
    web = serve(pages | {"/target": target, "/consent": moved("/bounce", cookie="a=1")})
    command = [sys.executable, "-c", STOCK, filtering, *map(web, [*pages, "/target"])]
    done = warm.run(command, clean_environment())
    assert sorted(map(json.loads, done.stdout.splitlines())) == [
        [web("/bounce"), web("/b")],
        [web("/target"), web("/c")],
    ]
    assert (web.count("/target"), web.count("/loop")) == (2, 1)


def test_a_users_components_see_every_page_and_cannot_alter_a_record(serve, new_crawl, tmp_path):
    page = response("as sent", fields=["Link: </page>; rel=canonical"])
    web = serve(
        {"/moved": moved("/page"), "/page": page, "/again": sequence(response("", 418), page)}, default=response("x")
    )
    crawl = new_crawl(map(web, ["/moved", "/again", "/ignored", "/dropped"]))
    crawl.environment["NOTES"] = str(tmp_path / "notes")
    crawl.run(**USERS_COMPONENTS)
    notes = (tmp_path / "notes").read_text().splitlines()
    wanted = [f"response 302 {web('/moved')} None", f"response 200 {web('/page')} {web('/page')}"]
    assert {*wanted, f"item 200 {web('/page')} as sent"} <= set(notes)
    captures, state = crawl.captures(), crawl.state()
    assert [[record.block for record in captures[web(path)]] for path in ("/page", "/again")] == [[page], [page]]
    assert {visit.fields["x-mine"] for visit in web.visits} == {"yes"}
    assert [state[web(path)]["status"] for path in ("/ignored", "/dropped")] == ["blocked"] * 2


def test_a_bug_in_a_users_component_loses_no_capture(serve, new_crawl, tmp_path):
    web = serve(dict.fromkeys(["/breaks-middleware", "/breaks-pipeline"], response("kept")))
    crawl = new_crawl(map(web, web.pages), **USERS_COMPONENTS)
    crawl.environment["NOTES"] = str(tmp_path / "notes")
    process = crawl.start()
    assert (process.communicate()[0].count("ValueError: a bug"), process.returncode) == (2, 0)
    assert [crawl.statuses(web(path)) for path in web.pages] == [[200], [200]]


def test_scrapys_own_commands_still_work(serve, new_crawl):
    web = serve({"/": response("the page")})
    assert new_crawl([]).command("fetch", web("/"), COOKIES_ENABLED=False).stdout == "the page\n"


def test_it_runs_from_a_script(serve, new_crawl):
    web = serve(default=html())
    crawl = new_crawl([web("/")])
    script = (
        "from scrapy.crawler import AsyncCrawlerProcess; from scrapy.utils.project import get_project_settings;"
        "process = AsyncCrawlerProcess(get_project_settings()); process.crawl('seeds'); process.start()"
    )
    environment = crawl.environment | {f"CRAWLER_{name}": str(value) for name, value in crawl.settings.items()}
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True, timeout=60)
    assert crawl.statuses(web("/")) == [200]


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("CRAWL_DEPTH", "two", "whole number"),
        ("CRAWL_EXCLUDE", "(", "regular expressions"),
        ("JOBDIR", "job", "CRAWL_DIR"),
        ("DEPTH_LIMIT", "2", "CRAWL_DEPTH"),
        ("LOG_LEVEL", "LOUD", "DEBUG"),
    ],
)
def test_a_bad_setting_gets_one_line(new_crawl, name, value, advice):
    crawl = new_crawl(["http://127.0.0.1:1/"])
    (line,) = crawl.run(expect=2, **{name: value}).stderr.splitlines()
    assert name in line
    assert advice in line
    assert not crawl.dir.exists()


def test_a_component_that_cannot_be_loaded_is_a_bad_setting(serve, new_crawl):
    done = new_crawl([serve()("/")]).run(expect=2, ITEM_PIPELINES='{"no.such.Pipeline": 1}')
    assert "No module named 'no'" in done.stderr


def test_the_command_line_beats_the_environment_which_beats_the_file(serve, new_crawl, tmp_path):
    web = serve(default=html())
    crawl = new_crawl([web("/")], CONTACT=None)
    (tmp_path / "settings.py").write_text("USER_AGENT = 'file'\nCONTACT = 'file'\nWARC_PREFIX = 'file'")
    crawl.environment |= {
        "CRAWLER_SETTINGS_FILE": str(tmp_path),
        "CRAWLER_USER_AGENT": "variable",
        "CRAWLER_CONTACT": "variable",
    }
    log = crawl.run(CONTACT="flag", CRAWL_DEPHT=1).stderr
    assert web.visits[0].fields["user-agent"] == "variable (+flag)"
    assert crawl.files()[0].name.startswith("file-")
    assert "did you mean CRAWL_DEPTH?" in log


def test_bad_lines_are_named_on_every_run_and_the_rest_is_crawled(serve, new_crawl):
    web = serve(default=html())
    crawl = new_crawl([web("/a"), "ftp://example.org/", web("/b")])
    for _ in range(2):
        assert f"{crawl.seeds}:2: only http and https" in crawl.run().stderr
    assert web.take_paths() == ["/a", "/b"]
    crawl.set_seeds(["# nothing left"])
    assert "no usable seeds" in crawl.run(expect=2).stderr


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(serve, new_crawl):
    web = serve(default=[0.2, html()])
    seeds = [web(f"/{n}") for n in range(5)]
    log = new_crawl(seeds, LOGSTATS_INTERVAL=0.2).run().stderr
    assert " of 5 URLs" in log
    assert "\r" not in log
    assert "Scrapy" not in log
    crawl, (ours, theirs) = new_crawl(seeds), pty.openpty()
    subprocess.run(crawl.argv("crawl", "seeds"), cwd=ROOT, env=crawl.environment, stderr=theirs, check=True, timeout=60)
    assert b"\r[####" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
