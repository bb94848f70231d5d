"""The `#/` routes that seeds name. A URL's identity has no fragment, so they are read from the seed list itself."""

from collections.abc import Iterator
from pathlib import Path

from crawler.crawl.seeds.seed_file import read_seeds
from crawler.parse.seeds.seeds import Seed

_LAYOUT_LINES = 1000  # more than the parser looks at to tell a list's layout


def seeds_routes(path: Path) -> dict[str, list[str]]:
    """The routes of each URL that has any."""
    routes: dict[str, list[str]] = {}
    for seed in read_seeds(path, _with_fragments):
        if isinstance(seed, Seed) and seed.route:
            routes.setdefault(seed.url, []).append(seed.route)
            if seed.bare:
                routes["http" + seed.url.removeprefix("https")] = routes[seed.url]
    return routes


def _with_fragments(lines: Iterator[str]) -> Iterator[str]:
    """Spare the parser the lines that cannot name one. A quoted cell may span lines."""
    given, quoted = 0, False
    for line in lines:
        given += line != ""
        quoted = quoted or '"' in line
        yield line if given <= _LAYOUT_LINES or quoted or "#" in line else ""
