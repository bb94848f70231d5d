"""Nightly snapshots of real pages: what the default schedule fetches, and what counts as a change.

No crawl is run. The snapshots are given to the crawler's own content and schedule code, night by night.

FOLDER holds `pages.jsonl`, with one object for each page:
  file     a Zstandard file of the page's distinct snapshots, end to end
  lengths  their sizes
  nights   which of them stood on each night
  edited   the nights on which the page's own text is known to have changed, give or take one
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from benchmarks.freshness import UNCOUNTED, fetched_nights
from crawler.parse.content.content import content_hash
from crawler.parse.html.page import Document
from crawler.parse.http.head import parse_head

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

URL = "https://example.org/page"
HEAD = parse_head(b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n")


def load(folder: Path) -> Iterator[tuple[dict[str, list[int | bytes]], list[int]]]:
    """For each page: what stood on each night, by each way of comparing; and the nights of its edits."""
    for line in (folder / "pages.jsonl").read_text().splitlines():
        page = json.loads(line)
        data = zstd.decompress((folder / page["file"]).read_bytes())
        ends = accumulate(page["lengths"])
        bodies = (data[end - length : end] for end, length in zip(ends, page["lengths"], strict=True))
        contents = [content_hash(Document(URL, HEAD, body)) for body in bodies]
        yield {"bytes": page["nights"], "content": [contents[n] or n for n in page["nights"]]}, page["edited"]


def fetches_of(pages: list[Sequence[object]]) -> list[list[int]]:
    """Return the nights on which each page is fetched, on a host of its own, until the longest wait after the last."""
    states = {f"https://page-{number}.example/": page for number, page in enumerate(pages)}

    def differs(url: str, earlier: int, later: int) -> bool:
        last = len(states[url]) - 1  # after it, the page is taken to stay as it is
        return states[url][min(earlier, last)] != states[url][min(later, last)]

    return list(fetched_nights(states, max(map(len, pages)) + UNCOUNTED, differs, "rates").values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    if not (folder / "pages.jsonl").is_file():
        sys.exit(f"{folder} has no pages.jsonl: see --help")
    pages = list(load(folder))
    pairs = sum(len(ways["bytes"]) - 1 for ways, _ in pages)
    weekly = sum(len(ways["bytes"][::7]) for ways, _ in pages)
    edits = sum(len(edited) for _, edited in pages)
    print(f"{len(pages)} pages, {pairs:,} pairs of nights, {edits} edits. A weekly schedule makes {weekly:,} fetches.")
    print("compared  fetches  of weekly  nights reported  share  edits found  mean days until fetched")
    for way in ("bytes", "content"):
        fetches = reported = found = 0
        delays = []
        for (ways, edited), nights in zip(pages, fetches_of([ways[way] for ways, _ in pages]), strict=True):
            states = ways[way]
            changed = {night for night in range(1, len(states)) if states[night] != states[night - 1]}
            fetches += sum(night < len(states) for night in nights)
            reported += len(changed)
            found += sum(not changed.isdisjoint((night - 1, night, night + 1)) for night in edited)
            delays += [min(night for night in nights if night >= edit) - edit for edit in edited]
        print(
            f"{way:<8} {fetches:8,} {fetches / weekly:10.2f} {reported:16,} {reported / pairs:6.1%} {found:12}"
            f" {sum(delays) / max(len(delays), 1):24.0f}"
        )


if __name__ == "__main__":
    main()
