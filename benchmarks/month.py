"""A simulated month of nightly runs on one site, against the same crawler made to fetch and store everything.

The crawls are real. Between two of them the site changes, and every time in the store is moved a day back.
"""

import random
import re
import secrets
import sqlite3
import tempfile
import threading
import zlib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from warcio.archiveiterator import ArchiveIterator

from benchmarks import harness

NIGHTS, DAY = 30, 86400
PER_LIST = 20
TEMPLATE = random.Random(0).randbytes(8000).hex(" ", 3)
MODES = {
    "everything, nightly": {"CANONICAL_DEDUP": "off", "RECRAWL_INTERVAL": 0, "REVISIT_MAX_AGE": 0},
    "fixed, verified": {"RECRAWL_MIN_FACTOR": 1, "RECRAWL_MAX_FACTOR": 1},
    "adaptive, verified": {},
    "adaptive, learned": {"CANONICAL_DEDUP": "learned"},
}


class Site(BaseHTTPRequestHandler):
    """Items with three parameter copies each; list pages and posts whose canonicals are wrong.

    Two items and a post appear each day. One item in ten changes daily, and one in ten weekly. Half send an ETag, and
    the others a token that is new on each request.
    """

    protocol_version = "HTTP/1.1"
    wbufsize = -1
    disable_nagle_algorithm = True
    night = requests = 0

    @classmethod
    def items(cls) -> int:
        return 160 + 2 * cls.night

    @classmethod
    def lists(cls) -> int:
        return -(-cls.items() // PER_LIST)

    @classmethod
    def pages(cls) -> set[str]:
        counts = {"item": cls.items(), "list": cls.lists(), "post": 20 + cls.night}
        return {f"{kind}-{n}" for kind, count in counts.items() for n in range(count)}

    def content(self, path: str, n: int) -> tuple[str, str, list[str]]:
        if path == "/item":
            version = self.night if n % 10 == 0 else self.night // 7 if n % 10 == 1 else 0
            return f"[item-{n}] version {version}", f"/item?n={n}", []
        if path == "/list":
            items = range(n * PER_LIST, min(n * PER_LIST + PER_LIST, self.items()))
            extras = ("from=list", "from=related", "from=mail&campaign=")
            return (
                f"[list-{n}]",
                "/list?n=0",
                [f"/item?n={i}&amp;{x}{i * 7 if x[-1] == '=' else ''}" for i in items for x in extras],
            )
        if path == "/post":
            return f"[post-{n}] Two short sentences. That is all.", "/", []
        return (
            "home",
            "/",
            [*(f"/list?n={i}" for i in range(self.lists())), *(f"/post?n={i}" for i in range(20 + self.night))],
        )

    def do_GET(self) -> None:
        Site.requests += 1
        url = urlsplit(self.path)
        n = int(parse_qs(url.query).get("n", ["0"])[0])
        text, canonical, links = self.content(url.path, n)
        token = f'<meta name="csrf-token" content="{secrets.token_hex(16)}">' if n // 10 % 2 else ""
        anchors = "".join(f'<a href="{link}">more</a>' for link in links)
        head = f'<html><head><link rel=canonical href="{canonical}">{token}</head>'
        body = f"{head}<body>{TEMPLATE}<p>{text}</p>{anchors}".encode()
        etag = f'"{zlib.crc32(body)}"'
        status = 404 if url.path == "/robots.txt" else 304 if self.headers["If-None-Match"] == etag else 200
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        if not token:
            self.send_header("ETag", etag)
        if status != 304:
            self.send_header("Content-Length", str(len(body) * (status == 200)))
        self.end_headers()
        self.wfile.write(body * (status == 200))

    def log_message(self, *args: object) -> None:
        pass


def a_day_passes(folder: Path) -> None:
    with closing(sqlite3.connect(folder / "state.sqlite3")) as db, db:
        times = ("counted_from", "fetched_at", "modified_at", "original_at")
        db.execute(f"UPDATE urls SET {', '.join(f'{name} = {name} - {DAY}' for name in times)}")


def archived(folder: Path) -> set[tuple[str, str]]:
    found = set()
    for path in folder.rglob("*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                found |= set(re.findall(r"\[(\w+-\d+)\]( version \d+)?", record.content_stream().read().decode()))
    return found


def month(settings: dict[str, object]) -> tuple[int, int, int, int]:
    with tempfile.TemporaryDirectory() as scratch:
        seeds, folder = Path(scratch, "seeds.txt"), Path(scratch, "data")
        seeds.write_text(f"http://127.0.0.1:{harness.PORT}/\n")
        Site.requests = 0
        settings = {"RECRAWL_INTERVAL": DAY, "CRAWL_DEPTH": 2, "DOWNLOAD_DELAY": 0, **settings}
        for Site.night in range(NIGHTS):
            harness.measure(harness.crawl(seeds, folder, **settings))
            a_day_passes(folder)
        found = archived(folder)
        size = sum(path.stat().st_size for path in folder.rglob("*.warc.gz"))
        return Site.requests, size, len(Site.pages() - {name for name, _ in found}), len(found)


def main() -> None:
    harness.isolate()
    server = ThreadingHTTPServer(("127.0.0.1", harness.PORT), Site)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"{'':<20} fetches  saved  archive MB  saved  pages lost  versions kept")
    peer = None
    for name, settings in MODES.items():
        fetches, size, lost, versions = month(settings)
        peer = peer or (fetches, size)
        saved = 1 - fetches / peer[0], 1 - size / peer[1]
        print(
            f"{name:<20} {fetches:7,} {saved[0]:6.0%} {size / 1e6:11.1f} {saved[1]:6.0%} {lost:11} {versions:14}",
            flush=True,
        )


if __name__ == "__main__":
    main()
