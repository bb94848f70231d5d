"""A seed list as the crawler reads it, line by line."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from cachetools import LRUCache

from crawler.config import Config
from crawler.crawl.seeds.seed_file import read_seeds
from crawler.parse import urls
from crawler.parse.seeds.seeds import Seed
from crawler.text import printable

_REMEMBERED = 100_000


def check(path: Path, config: Config, out: TextIO) -> Counter[str]:
    """Write `FILE:LINE`, a verdict, and the URL or the cause, with tabs between. Returns the verdicts' counts."""
    counts: Counter[str] = Counter()
    lines: LRUCache[bytes, int] = LRUCache(_REMEMBERED)
    for entry in read_seeds(path):
        if not isinstance(entry, Seed):
            cells = ["bad" if entry.bad else "warning" if entry.warn else "note", entry.text]
        elif first := lines.get(key := urls.key_of(entry.url)):
            cells = ["repeat", entry.url, f"as on line {first}"]
        else:
            lines[key] = entry.line
            cells = ["seed", entry.url, "; ".join(_notes(entry, config))]
        counts[cells[0]] += 1
        print(printable(f"{path}:{entry.line}"), *map(printable, filter(None, cells)), sep="\t", file=out)
    return counts


def _notes(seed: Seed, config: Config) -> Iterator[str]:
    if seed.bare:
        yield "then http, if https gives no answer"
    if seed.credentials:
        yield "with a user name and password"
    for name in ("depth", "scope", "interval"):
        if (value := getattr(seed, name)) is not None:
            yield f"{name}={value}"
    for pattern in config.crawl_exclude:
        if pattern.search(seed.url):
            yield f"never fetched: excluded by {pattern.pattern} (CRAWL_EXCLUDE)"
