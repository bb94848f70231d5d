"""Us against one wget a core, back to back against nginx, on pages served gzipped and then uncompressed."""

import os
import shlex
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import harness

CORES = len(os.sched_getaffinity(0))
COLUMNS = "pages/s  CPU ms/page  peak MiB  archive MB  speed over the wgets'"


def wgets(seeds: Path, folder: Path) -> list[str]:
    """Each gets an equal part of the list, and keeps its scratch files in memory."""
    urls, commands = seeds.read_text().splitlines(keepends=True), []
    for n in range(CORES):
        (folder / f"{n}.txt").write_text("".join(urls[n * len(urls) // CORES : (n + 1) * len(urls) // CORES]))
        files = [f"--input-file={folder}/{n}.txt", f"--warc-file={folder}/wget{n}", "--warc-tempdir=/dev/shm"]
        options = ["--quiet", "--output-document=/dev/null", "--no-warc-keep-log", "--header=Accept-Encoding: gzip"]
        commands.append(shlex.join(["wget", *files, *options]))
    return ["sh", "-c", f"{' & '.join(commands)} & wait"]


def command(name: str, seeds: Path, folder: Path, release: str, hosts: int) -> list[str]:
    one = harness.crawl(seeds, folder, DOWNLOAD_DELAY=0)
    return {
        "wgets": lambda: wgets(seeds, folder),
        "workers": lambda: harness.crawl(seeds, folder, DOWNLOAD_DELAY=0, WORKERS=CORES),
        "one": lambda: one,
        "release": lambda: ["env", "-C", str(folder), release, "-I", "-m", "crawler", *one[3:]],
        "plain": lambda: [sys.executable, "-m", "benchmarks.plain", str(seeds), str(folder), str(hosts)],
    }[name]()


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--urls", type=int, default=10_000)
    parser.add_argument("--hosts", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of so many")
    parser.add_argument("--served", nargs="+", choices=["gzipped", "uncompressed"], default=["gzipped", "uncompressed"])
    parser.add_argument("--release", metavar="PYTHON", help="also run the warc-crawler that this Python has installed")
    parser.add_argument("--plain", action="store_true", help="also run stock Scrapy with warcio")
    options = parser.parse_args()
    harness.isolate()
    pages, count, hosts = harness.load_pages(options.pages), options.urls, options.hosts
    names = ["wgets", "workers", "one", *(name for name in ("release", "plain") if getattr(options, name))]
    average = sum(map(len, pages)) // len(pages)
    print(f"{count:,} URLs on {hosts} hosts; {len(pages)} pages, {average:,} bytes on average; {CORES} cores")
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Path(scratch, "seeds.txt")
        wanted = harness.write_seeds(seeds, count, hosts, len(pages))
        for served in options.served:
            costs, sizes = defaultdict(list), {}
            with harness.nginx(Path(scratch), pages, served == "gzipped"):
                for name in names * options.rounds:
                    with tempfile.TemporaryDirectory(dir=scratch) as folder:
                        costs[name].append(harness.measure(command(name, seeds, Path(folder), options.release, hosts)))
                        if name not in sizes:
                            sizes[name] = harness.check_stored(Path(folder).rglob("*.warc.gz"), wanted)
            print(f"\n{served.capitalize():<14} {COLUMNS}")
            for name in names:
                print(f"{name:<14} {row(costs[name], costs['wgets'], count, sizes[name])}", flush=True)


def row(costs: list[harness.Cost], peers: list[harness.Cost], count: int, size: int) -> str:
    """A ratio is taken within a round."""
    seconds, cpu, peak = (statistics.median(vars(cost)[name] for cost in costs) for name in vars(costs[0]))
    ratios = sorted(peer.seconds / cost.seconds for cost, peer in zip(costs, peers, strict=True))
    speed = f"{statistics.median(ratios):.2f}× ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return f"{count / seconds:7.0f} {cpu / count * 1000:12.2f} {peak:9.0f} {size / 1e6:11.1f}  {speed}"


if __name__ == "__main__":
    main()
