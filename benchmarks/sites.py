"""Requests to one running site, against wget's: a first run, and a second one eight days later.

Both follow links to the same depth and fetch what pages need to display, with no delay and on that host alone. So
give it only a site of your own, or the name of one in `systems.py`, which it sets up. It needs wget and faketime.

For one of those it also crawls with SKIP_REPEATS off, and counts how many of the site's texts each archive holds.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from benchmarks import harness
from benchmarks.systems import SYSTEMS
from crawler.parse import urls

LATER = ["env", "FAKETIME_DONT_FAKE_MONOTONIC=1", "faketime", "-f", "+8d"]


def count(files: Iterable[Path], texts: list[str]) -> Counter[str]:
    """The records by their type, the 200s by their kind of media, and as "texts" how many of those the 200s hold."""
    counts: Counter[str] = Counter()
    missing = {text.encode() for text in texts}
    for path in files:
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                counts[record.rec_type] += 1
                if record.rec_type == "response" and record.http_headers.get_statuscode() == "200":
                    counts[(record.http_headers.get_header("Content-Type") or "").partition("/")[0]] += 1
                    payload = record.content_stream().read() if missing else b""
                    missing = {text for text in missing if text not in payload}
    counts["texts"] = len(texts) - len(missing)
    return counts


def wget(url: str, depth: int, scratch: Path) -> Path:
    """Returns its WARC file."""
    command = ["wget", "-q", "-r", f"-l{depth}", "-p", "-P", f"{scratch}/wget", f"--warc-file={scratch}/wget", url]
    harness.measure(command, allowed=(0, 3, 4, 6, 8))  # It ends with these if any one URL failed.
    return scratch / "wget.warc.gz"


def compare(url: str, depth: int, edit: str | None, texts: list[str], scratch: Path) -> None:
    """Print the table."""
    seeds, folder = scratch / "seeds.txt", scratch / "data"
    seeds.write_text(f"{url}\n")
    runs = {"wget": count([wget(url, depth, scratch)], texts)}
    settings = {
        "CRAWL_DEPTH": depth,
        "PAGE_REQUISITES": True,
        "CRAWL_EXCLUDE": f"^(?!{re.escape(urls.origin_of(url))}/)",
        "DOWNLOAD_DELAY": 0,
        "AUTOTHROTTLE_ENABLED": False,
        "RETRY_BACKOFF": 0,
    }
    if texts:
        harness.measure(harness.crawl(seeds, scratch / "all", SKIP_REPEATS=False, **settings))
        runs["with repeats"] = count((scratch / "all").rglob("*.warc.gz"), texts)
    crawl = harness.crawl(seeds, folder, **settings)
    harness.measure(crawl)
    first = set(folder.rglob("*.warc.gz"))
    runs["first run"] = count(first, texts)
    if edit:
        subprocess.run(edit, shell=True, check=True, stdout=subprocess.DEVNULL)
    harness.measure([*LATER, *crawl])
    runs["8 days later"] = count(set(folder.rglob("*.warc.gz")) - first, texts)
    print(f"{'':<12} requests  of wget's  pictures stored" + (f"  texts stored, of {len(texts)}" if texts else ""))
    for label, counts in runs.items():
        share = counts["request"] / runs["wget"]["request"]
        stored = f"{counts['texts']:21}" if texts and label != "8 days later" else ""
        print(f"{label:<12} {counts['request']:8,} {share:10.2f} {counts['image']:16}{stored}")
    print("\nWhat `changes` lists after the second run:", flush=True)
    subprocess.run([*LATER, sys.executable, "-m", "scrapy", "changes", "-s", f"CRAWL_DIR={folder}"], cwd=harness.ROOT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", help=f"a URL, or one of {', '.join(SYSTEMS)}")
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--edit", metavar="COMMAND", help="a shell command that edits the site between the two runs")
    given = parser.parse_args()
    if given.site in SYSTEMS:
        harness.isolate()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        if given.site in SYSTEMS:
            server, url, texts = SYSTEMS[given.site](Path(name))
            stack.enter_context(harness.listening(server))
        else:
            url, texts = urls.normalize(given.site) or sys.exit(f"not an http or https URL: {given.site}"), []
        compare(url, given.depth, given.edit, texts, Path(name))


if __name__ == "__main__":
    main()
