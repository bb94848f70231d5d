"""Growth: ten times the URLs and hosts, and a million seeds."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks import harness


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


def million(scratch: Path, pages: int) -> None:
    seeds, folder = scratch / "million.txt", scratch / "million"
    harness.write_seeds(seeds, 1_000_000, 10_000, pages)
    began = time.time()
    cost = harness.measure(harness.crawl(seeds, folder, DOWNLOAD_DELAY=0, CLOSESPIDER_PAGECOUNT=5000))
    with closing(sqlite3.connect(folder / "state.sqlite3")) as db, db:
        first = db.execute("SELECT MIN(at) FROM captures").fetchone()[0] - began
        # Fetching them all would add nothing but time: every row is made like one that was fetched.
        copied = (
            "status, http_status, content_type, run, counted_from, wait, fetched_at, capture, original, digest, etag"
        )
        db.execute(
            f"UPDATE urls SET queued = NULL, ({copied}) = (SELECT {copied} FROM urls WHERE status = 'fetched' LIMIT 1)"
            " WHERE queued IS NOT NULL"
        )
    print(f"a million seeds: first fetch after {first:.1f} s, {cost.peak_mib:.0f} MiB")
    cost = harness.measure(harness.crawl(seeds, folder))
    print(f"the same list with nothing due: {cost.seconds:.1f} s, {cost.peak_mib:.0f} MiB")


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=["tenfold", "million"])
    options = parser.parse_args()
    harness.isolate()
    pages = harness.load_pages(options.pages)
    with tempfile.TemporaryDirectory() as scratch, harness.nginx(Path(scratch), pages, gzipped=True):
        for part in (tenfold, million):
            if options.only in (None, part.__name__):
                part(Path(scratch), len(pages))


if __name__ == "__main__":
    main()
