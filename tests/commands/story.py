"""A crawl of two runs in which a little of everything happens. The services' tests use it too."""

import gzip
import shutil
from dataclasses import dataclass

from support.crawl import Crawl
from support.web import Web, free_port, html, linking, moved, response, sequence, with_cookie

ZIPPED = "<p>packed for the journey: café</p>" * 200
MARKUP = "<img/src=x/onerror=document.title=1>"
FORMULA = "=1+1"


def _tagged(visit):
    unchanged = visit.fields.get("if-none-match") == '"v1"'
    return response(status=304, fields=['ETag: "v1"']) if unchanged else html("tagged page", fields=['ETag: "v1"'])


def _pages():
    return {
        "/same": html("the same every time", canonical="/same"),
        "/tagged": _tagged,
        "/changing": sequence(html("first edition"), html("second edition")),
        "/zipped": response(gzip.compress(ZIPPED.encode()), fields=["Content-Encoding: gzip"]),
        "/old": moved("/older", 301),
        "/older": moved("/same", 301),
        "/busy": sequence(response("slow down", 429), html("at last")),
        "/members": with_cookie("ok=1", html("members only"), moved("/consent")),
        "/consent": moved("/members", cookie="ok=1"),
        "/copy": html("the same every time", canonical="/same"),
        "/liar": html("something else", canonical="/same"),
        "/torn": html("torn", canonical="/torn", fields=['Link: </same>; rel="canonical"']),
        "/far": html("far", canonical="/old"),
        "/ping": html("ping", canonical="/pong"),
        "/pong": html("pong", canonical="/ping"),
        "/orphan": html("orphan", canonical="/nowhere"),
        "/abroad": html("abroad", canonical="http://127.0.0.9:9/original"),
        "/edge": linking("/too-deep"),
        "/formula": response("x", media=FORMULA),
        "/private/page": html(),
        **{f"/item?ref={n}": html("an item", canonical="/item") for n in range(4)},
    }


@dataclass
class Story:
    crawl: Crawl
    site: Web
    fading: Web  # loses most of its pages before the second run
    dead: str

    def copy_to(self, crawl):
        shutil.copytree(self.crawl.dir, crawl.dir)
        shutil.copy(self.crawl.seeds, crawl.seeds)
        crawl.settings |= {name: value for name, value in self.crawl.settings.items() if name not in crawl.settings}
        return crawl


def tell(folder, kind=Crawl, between=lambda: None, **settings):
    """A generator for a fixture."""
    site = Web(_pages())
    site.pages["/"] = linking(*site.pages, "http://127.0.0.9:9/elsewhere")
    site.pages["/item"] = html("an item")
    site.pages["/robots.txt"] = response("User-agent: *\nDisallow: /private/\n", media="text/plain")
    site.pages["/to-nowhere"] = moved("/nowhere")
    site.pages["/loop"] = moved("/loop")
    site.pages["/garbled"] = f"{MARKUP}\x1b[2J\r\n\r\n".encode()
    fading = Web({"/": linking(*(f"/{n}" for n in range(8)))}, host="localhost", default=html())
    dead = f"http://127.0.0.1:{free_port()}/"
    seeds = [site("/"), site("/to-nowhere"), site("/loop"), site("/garbled"), fading("/"), dead, f"ftp://{MARKUP}"]
    seeds.append(f"localhost:{fading.port}/bare")
    crawl = kind(folder, seeds, CRAWL_DEPTH=1, CANONICAL_DEDUP="learned", RETRY_TIMES=1, **settings)
    try:
        crawl.run()
        between()
        fading.pages |= {f"/{n}": response("gone", 410) for n in range(6)}
        crawl.run(RECRAWL_INTERVAL=0)
        yield Story(crawl, site, fading, dead)
    finally:
        site.stop()
        fading.stop()
