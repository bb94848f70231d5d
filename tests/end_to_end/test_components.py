"""Users' components in `crawl seeds`: they see an ordinary Scrapy crawl, and cannot hang it or make it rude."""

import json
import sys

import pytest
from support import warm
from support.web import html, moved, response, sequence

RULES = response("User-agent: *\nDisallow: /private\n", media="text/plain")


def mine(name, priority=300):
    return json.dumps({f"support.components.{name}": priority})


def test_a_capture_is_archived_as_fetched_whatever_a_component_passes_on(serve, new_crawl):
    paths = ["/none", "/copy", "/dict", "/swallowed", "/twice"]
    web = serve(dict.fromkeys(paths, html()))
    crawl = new_crawl(map(web, [*paths, "/lost"]))
    crawl.run(
        ITEM_PIPELINES=mine("Careless"), SPIDER_MIDDLEWARES=mine("Careless"), DOWNLOADER_MIDDLEWARES=mine("Careless")
    )
    assert {url: len(records) for url, records in crawl.captures().items()} == dict.fromkeys(
        map(web, ["/robots.txt", *paths]), 1
    )
    assert "lost its request" in crawl.state()[web("/lost")]["reason"]


@pytest.mark.parametrize(
    "middlewares", [mine("FailsOnRobots", 999), '{"crawler.middlewares.RedirectDedupMiddleware": null}']
)
def test_manners_come_before_users_code(serve, new_crawl, middlewares):
    pages = {"/robots.txt": moved("/rules"), "/rules": RULES, "/moved": moved("/page"), "/page": html()}
    web = serve(pages | {"/busy": sequence(response("", 429, ["Retry-After: 1"]), html())})
    crawl = new_crawl(map(web, ["/busy", "/moved", "/private"]), DOWNLOADER_MIDDLEWARES=middlewares)
    process = crawl.start(ITEM_PIPELINES=mine("OnlyPages" if "Robots" in middlewares else "DropsErrors"))
    process.communicate(timeout=60)
    assert (process.returncode, web.count("/private"), crawl.statuses(web("/busy"))) == (0, 0, [200])
    refused = next(visit.at for visit in web.visits if visit.path == "/busy")
    assert [visit.path for visit in web.visits if 0 < visit.at - refused < 0.95] == []
    assert "Robots" in middlewares or crawl.statuses(web("/page")) == [200]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DOWNLOAD_HANDLERS", '{"http": "scrapy.core.downloader.handlers.http11.HTTP11DownloadHandler"}'),
        ("ITEM_PIPELINES", '{"crawler.pipelines.WarcPipeline": null}'),
    ],
)
def test_a_crawl_that_would_archive_nothing_is_refused(new_crawl, name, value):
    (line,) = new_crawl(["http://127.0.0.1:1/"]).run(expect=2, **{name: value}).stderr.splitlines()
    assert name in line


def test_feeds_stats_and_signals(serve, new_crawl, tmp_path):
    web = serve({"/to": html(canonical="/c")}, default=moved("/to"))
    crawl = new_crawl([web(f"/{n}") for n in range(5)], ROBOTSTXT_OBEY=False, CANONICAL_DEDUP="off")
    crawl.environment["NOTES"] = str(tmp_path / "notes")
    feed = crawl.command("crawl", "seeds", "-o", "-:jsonl", EXTENSIONS=mine("Listener")).stdout
    items = {item["url"]: item for item in map(json.loads, feed.splitlines())}
    assert (len(items), items[web("/to")]["canonical"], items[web("/0")]["redirect_to"]) == (6, web("/c"), web("/to"))
    *notes, stats = (tmp_path / "notes").read_text().splitlines()
    (record,) = crawl.captures()[web("/to")]
    wanted = [f"recorded {web('/to')}", f"committed {web('/to')} {record.file} {record.offset}"]
    assert [note for note in notes if web("/to") in note] == wanted
    counts = {"item_scraped_count": 6, "downloader/response_status_count/302": 5, "redirect_dedup/lru_hits": 4}
    assert {name: json.loads(stats)[name] for name in counts} == counts


def test_a_script_is_told_of_a_failed_write(serve, new_crawl):
    web = serve(default=response(bytes(range(256)) * 1000, media="image/png"))
    crawl = new_crawl([web(f"/{n}") for n in range(9)])
    script = (
        "from scrapy.crawler import AsyncCrawlerProcess; from scrapy.utils.project import get_project_settings;"
        "process = AsyncCrawlerProcess(get_project_settings()); process.crawl('seeds'); process.start()"
    )
    environment = crawl.environment | {f"CRAWLER_{name}": str(value) for name, value in crawl.settings.items()}
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000));"
    log = warm.run([sys.executable, "-c", limit + script], environment).stderr
    assert "ERROR cannot write" in log
    assert "'finish_reason': 'archive_failed'" in log


def test_the_answer_that_a_middleware_rejects_loses_and_a_dropped_redirect_is_followed(serve, new_crawl):
    page = html("the page", fields=['ETag: "1"'])
    web = serve({"/": moved("/page"), "/page": sequence(html("slow down"), page, response("", 304, media=None))})
    crawl = new_crawl([web("/")], DOWNLOADER_MIDDLEWARES=mine("AsksAgain"), ITEM_PIPELINES=mine("OnlyPages"))
    crawl.run()
    crawl.run(RECRAWL_INTERVAL=0)
    assert [record.block for record in crawl.captures()[web("/page")]] == [page, b""]
