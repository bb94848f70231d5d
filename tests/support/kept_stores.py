"""The crawls in tests/stores, one for each format of the store, and the site that they are of.

Before a new format is released, add its crawl from the tests folder:
`PYTHONPATH=.. python -m support.kept_stores FORMAT`. For an older one, name the folder of that release's source too.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

from support.crawl import ROOT, Crawl, wait_for
from support.web import Web, html, linking, moved, response

SITE = "http://old.test"  # it is reached through a proxy, so that no port is stored
STORES = ROOT / "tests/stores"
SETTINGS = {"CRAWL_DEPTH": 2, "RECRAWL_INTERVAL": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 1, "REVISIT_MAX_AGE": 10**10}
TIDES = "High water comes to the harbour twice a day, and the ferry waits for it. " * 20


def pages(edition):
    tagged = html(f"<p>{TIDES}", canonical=f"{SITE}/tides", fields=['ETag: "1"'])
    answers = {
        "/": linking("/tides", "/tides?print", "/news", "/moved", "/missing", "/private"),
        "/robots.txt": response("User-agent: *\nDisallow: /private\n", media="text/plain"),
        "/tides": lambda visit: response(status=304) if "if-none-match" in visit.fields else tagged,
        "/tides?print": html(f"<p>{TIDES}", canonical=f"{SITE}/tides"),
        "/news": html(f"<p>{f'The lighthouse has been painted {edition} times. ' * 20}"),
        "/moved": moved("/news", 301),
    }
    return {SITE + path: answer for path, answer in answers.items()}


def make(number, source=ROOT):
    """Two whole runs, and a third that is killed with a file open and URLs in the queue."""
    web = Web()
    with tempfile.TemporaryDirectory() as scratch:
        crawl = Crawl(Path(scratch), [f"{SITE}/"], **SETTINGS)
        crawl.environment |= {"http_proxy": web.origin, "PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
        crawl.environment["SCRAPY_SETTINGS_MODULE"] = "crawler.settings"
        for edition in (1, 2):
            web.pages = pages(edition)
            crawl.run()
        web.take_paths()
        answers, web.pages = pages(2), {}
        web.default = lambda visit: [60] if len(web.visits) > 3 else _answer(answers, visit)
        process = crawl.start()
        wait_for(lambda: len(web.visits) > 3 and '"run": 3' in crawl.command("status", "--json").stdout)
        crawl.command("export")  # which gives the commit its time
        process.kill()
        process.communicate()
        with tarfile.open(STORES / f"format-{number}.tar.xz", "w:xz") as packed:
            packed.add(crawl.dir, ".")


def _answer(answers, visit):
    answer = answers.get(visit.path, response("not here", 404))
    return answer(visit) if callable(answer) else answer


if __name__ == "__main__":
    make(*sys.argv[1:])
