"""`gaps` and `status` on a made-up store of a million URLs, against `export`, which reads each URL once.

It has 100 sites. Nine pages in ten are at the last depth, and one URL in 20 is blocked. A page has 50 links: 45 that
its whole site shares, and five to other pages. One page in five also links to a URL that the crawl lacks.
"""

import random
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks import harness
from crawler.parse import urls
from crawler.parse.link import Kind, Link
from crawler.store import schema
from crawler.store.db.sqlite import Sqlite
from crawler.store.store import commit_meta, pack_links

SITES = 100
COLUMNS = ("key", "url", "origin", "site", "epoch", "kind", "depth", "scope", "status", "cause", "original", "parsed")


def add_site(db: Sqlite, host: str, count: int, chance: random.Random) -> None:
    pages = [f"https://{host}/", *(f"https://{host}/articles/{n}/a-title-of-some-length" for n in range(1, count))]
    menu = [Link(Kind.LINK, url) for url in pages[:45]]
    rows, links = [], []
    for n, url in enumerate(pages):
        key, kind = urls.key_of(url), Kind.LINK if n else Kind.SEED
        way = (*urls.origin_keys(f"https://{host}"), 1, kind.value, int(n % 10 == 0), f"host:{host}")
        if n % 20 == 19:
            rows.append((key, url, *way, "blocked", "robots", None, 0))
            continue
        rows.append((key, url, *way, "fetched", None, key, 1))
        targets = chance.choices(pages, k=5) + [f"https://{host}/deeper/{n}"] * (n % 5 == 1)
        links.append((key, pack_links(menu + [Link(Kind.LINK, target) for target in targets])))
    db.insert("urls", COLUMNS, rows, "DO NOTHING")
    db.insert("links", ("key", "packed"), links, "DO NOTHING")


def build(folder: Path, count: int) -> None:
    chance = random.Random(1)
    with closing(Sqlite(folder / "state.sqlite3", writing=True)) as db:
        schema.migrate(db)
        commit_meta(db, epoch=1)
        db.query("PRAGMA cache_size = -1000000")
        db.transaction(lambda: [add_site(db, f"site{n}.example", count // SITES, chance) for n in range(SITES)])


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--urls", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), parser.parse_args().urls)
        settings = ["-s", f"CRAWL_DIR={folder}", "-s", "PAGE_REQUISITES=True"]
        peer = harness.measure([sys.executable, "-m", "scrapy", "export", *settings])
        print(f"export: {peer.cpu:.1f} s of CPU, {peer.peak_mib:.0f} MiB", flush=True)
        for command in ("gaps", "status"):
            cost = harness.measure([sys.executable, "-m", "scrapy", command, *settings])
            print(f"{command}: {cost.cpu:.1f} s of CPU ({cost.cpu / peer.cpu:.2f} of that), {cost.peak_mib:.0f} MiB")


if __name__ == "__main__":
    main()
