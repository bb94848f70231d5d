"""Every capture is an item, whatever the settings file, and the `crawler` script tells of this product."""

import pkgutil
import re
import sys
from collections import Counter

import pytest
from support import warm
from support.old_wiring import RELEASES, copy_of
from support.web import CLOSE, html, linking, moved, response, sequence, with_cookie

from crawler import commands

# As if the user had edited the pipeline. It adds no component, so the crawl is a default one.
EDITED = """
from crawler.pipelines import WarcPipeline
from scrapy.cmdline import execute
from support.components import note

async def process_item(self, item, unedited=WarcPipeline.process_item):
    note(item.url)
    return await unedited(self, item)

WarcPipeline.process_item = process_item
execute()
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_each_capture_of_a_default_crawl_reaches_the_pipeline(serve, new_crawl, tmp_path, workers):
    pages = {
        "/page": html(),
        "/moved": moved("/page"),
        "/also-moved": moved("/page"),
        "/busy": sequence(response("", 503), html()),
        "/bounce": with_cookie("a=1", html(), moved("/bounce", cookie="a=1")),
        "/cut": [html()[:-9], CLOSE],
        "/large": response(bytes(2**21), media="video/mp4"),
        "/missing": response("", 404),
    }
    web = serve(pages | {"/": linking(*pages), "/robots.txt": moved("/rules")})
    crawl = new_crawl([web("/")], CRAWL_DEPTH=1, WORKERS=workers)
    argv = [sys.executable, "-c", EDITED, *crawl.argv("crawl", "seeds")[3:]]
    done = warm.run(argv, crawl.environment | {"NOTES": str(tmp_path / "notes")})
    assert done.returncode == 0, done.stderr
    items = Counter((tmp_path / "notes").read_text().split())
    assert items == Counter(web(visit.path) for visit in web.visits)
    assert set(items) == set(crawl.captures()) == {*map(web, web.pages), web("/rules")}


@pytest.mark.parametrize("release", RELEASES)
def test_a_copy_of_an_earlier_releases_settings_works(serve, new_crawl, tmp_path, release):
    edits = "CRAWL_DEPTH = 1\nITEM_PIPELINES_BASE['support.components.Pipeline'] = 300"
    (tmp_path / "mine.py").write_text(copy_of(release, edits))
    web = serve({"/": linking("/moved"), "/moved": moved("/page"), "/page": response("the page")})
    crawl = new_crawl([web("/")])
    crawl.environment |= {"CRAWLER_SETTINGS_FILE": str(tmp_path / "mine.py"), "NOTES": str(tmp_path / "notes")}
    assert "WARNING" not in crawl.run().stderr
    assert [crawl.statuses(web(path)) for path in web.pages] == [[200], [302], [200]]
    assert f"item 200 {web('/page')} the page" in (tmp_path / "notes").read_text()


def script(folder, *words):
    done = warm.run([sys.executable, "-m", "crawler", *words], warm.clean_environment(), cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_help_lists_each_command_of_this_product_in_the_order_of_use(tmp_path):
    text = script(tmp_path, "--help")
    listed = re.findall(r"^  (\S+) +\S", text, re.MULTILINE)
    assert text.startswith("warc-crawler")
    assert sorted(listed) == sorted(module.name for module in pkgutil.iter_modules(commands.__path__))
    assert listed.index("check-seeds") < listed.index("crawl") < listed.index("status") < listed.index("wacz")
    assert script(tmp_path) == text


def test_the_script_has_help_for_a_command_and_scrapys_commands_too(tmp_path):
    assert "crawl seeds [-a seeds=FILE]" in script(tmp_path, "crawl", "--help")
    assert script(tmp_path, "settings", "--get", "CRAWL_DEPTH") == "0\n"
    assert script(tmp_path, "list") == "seeds\n"
