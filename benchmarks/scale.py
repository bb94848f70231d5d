"""Growth: ten times the URLs and hosts, one seed more, many runs, and a store of millions of URLs."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import harness
from crawler.store import schema
from crawler.store.db.sqlite import Sqlite

URLS_PER_HOST = 100
PARTS = ("tenfold", "added", "history", "queued", "resting", "due")


def tenfold(scratch: Path, pages: int) -> None:
    costs = []
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            wanted = harness.write_seeds(scratch / "seeds.txt", count, count // 10, pages)
            costs.append(cost := harness.measure(harness.crawl(scratch / "seeds.txt", Path(folder), DOWNLOAD_DELAY=0)))
            harness.check_stored(Path(folder).rglob("*.warc.gz"), wanted)
        print(f"{count:,} URLs on {count // 10:,} hosts: {cost.seconds:.1f} s, {cost.peak_mib:.0f} MiB", flush=True)
    print(
        f"{costs[1].seconds / costs[0].seconds:.1f}× the time, {costs[1].peak_mib / costs[0].peak_mib:.2f}× the memory"
    )


def added(scratch: Path, pages: int) -> None:
    for depth in (0, 1):
        folder = scratch / f"added-{depth}"
        seeds = _imported(folder, 200_000, pages, CRAWL_DEPTH=depth)
        _as_if_fetched(folder, time.time())
        for change, line in [("a seed", f"http://127.2.0.1:{harness.PORT}/none"), ("a comment", "# a comment")]:
            with seeds.open("a") as file:
                print(line, file=file)
            cost = harness.measure(harness.crawl(seeds, folder, DOWNLOAD_DELAY=0, CRAWL_DEPTH=depth))
            print(f"{change} added to 200,000 URLs at depth {depth}: {cost.cpu:.1f} s of CPU", flush=True)


def history(scratch: Path, pages: int) -> None:
    count, seeds = 2000, scratch / "history.txt"
    harness.write_seeds(seeds, count, 20, pages)
    for kept in (0, 2):
        folder, sizes = scratch / f"history-{kept}", []
        for _ in range(8):
            harness.measure(harness.crawl(seeds, folder, DOWNLOAD_DELAY=0, RECRAWL_INTERVAL=0, STATE_HISTORY_RUNS=kept))
            sizes.append((folder / "state.sqlite3").stat().st_size // count)
        print(f"STATE_HISTORY_RUNS={kept}: bytes a URL after each run: {sizes}", flush=True)


def large(folder: Path, count: int, pages: int, state: str) -> None:
    """All URLs are `queued` after their import, `resting` after their fetch, and `due` a week later."""
    seeds = _imported(folder, count, pages)
    if state != "queued":
        _as_if_fetched(folder, time.time() - (7 * 86400 if state == "due" else 0))
    began = time.time()
    cost = harness.measure(harness.crawl(seeds, folder, DOWNLOAD_DELAY=0, CLOSESPIDER_PAGECOUNT=10))
    with closing(Sqlite(folder / "state.sqlite3", writing=False)) as db:
        first = db.value("SELECT MIN(at) FROM captures WHERE at > ?", [began])
    start = f"first fetch after {first - began:.1f} s" if first else "nothing is due"
    status = harness.measure([sys.executable, "-m", "scrapy", "status", "-s", f"CRAWL_DIR={folder}"])
    print(
        f"{count:,} URLs, {state}: {start}; {cost.seconds:.1f} s in all, {cost.cpu:.1f} s of CPU,"
        f" {cost.peak_mib:.0f} MiB; status takes {status.seconds:.1f} s, {status.cpu:.1f} s of CPU",
        flush=True,
    )


def _imported(folder: Path, count: int, pages: int, **settings: object) -> Path:
    """Returns the seed list. A folder that has one is used as it is."""
    seeds = folder / "seeds.txt"
    if not seeds.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with seeds.open("w") as file:
            for host, first in enumerate(range(0, count, URLS_PER_HOST)):
                origin = f"http://127.{3 + host // 62500}.{host // 250 % 250}.{host % 250 + 1}:{harness.PORT}"
                file.writelines(f"{origin}/{n}/{n % pages}.html\n" for n in range(first, first + URLS_PER_HOST))
        cost = harness.measure(harness.crawl(seeds, folder, DOWNLOAD_DELAY=0, CLOSESPIDER_PAGECOUNT=10, **settings))
        print(f"importing {count:,} seeds: {cost.cpu:.0f} s of CPU, {cost.peak_mib:.0f} MiB", flush=True)
    return seeds


def _as_if_fetched(folder: Path, at: float) -> None:
    """Fetching every URL would add nothing but time: each row is made like one that was fetched."""
    copied = "status, http_status, content_type, run, wait, fetched_at, capture, original, digest, etag"
    with closing(Sqlite(folder / "state.sqlite3", writing=True)) as db:
        if db.query("SELECT 1 FROM urls WHERE queued IS NOT NULL LIMIT 1") or at < time.time() - 86400:
            model = db.query(f"SELECT {copied} FROM urls WHERE status = 'fetched' LIMIT 1")[0]
            db.query("PRAGMA journal_mode = DELETE")
            for index in ("urls_resting", "urls_waiting", "urls_queue"):
                db.query(f"DROP INDEX {index}")
            with schema.without_index(db, "urls_queue"):
                assigned = f"({copied}) = ({', '.join('?' * len(model))})"
                db.query(f"UPDATE urls SET queued = NULL, counted_from = ?, {assigned} WHERE epoch > 0", [at, *model])
            schema.migrate(db)
            db.query("PRAGMA journal_mode = WAL")


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--urls", type=int, default=1_000_000, help="in the large store")
    parser.add_argument("--keep", type=Path, help="a folder for the large store, which is made only if it is not there")
    options = parser.parse_args()
    harness.isolate()
    pages = harness.load_pages(options.pages)
    with tempfile.TemporaryDirectory() as name, harness.nginx(Path(name), pages, gzipped=True):
        for part in [options.only] if options.only else PARTS:
            if small := {"tenfold": tenfold, "added": added, "history": history}.get(part):
                small(Path(name), len(pages))
            else:
                large(options.keep or Path(name) / "large", options.urls, len(pages), part)


if __name__ == "__main__":
    main()
