"""What canonicals on 60% of pages add to the store: a fifth of them name another URL, half of those on another site."""

import tempfile
from pathlib import Path

from benchmarks import harness

COUNT, HOSTS = 10_000, 50


def page(number: int, with_canonicals: bool) -> bytes:
    earlier = number - 9
    href = {
        0: f"https://www.example.org/articles/2020/a-story-that-is-told-elsewhere-{number}",
        9: f"/{earlier}/{earlier}.html",
    }
    target = href.get(number % 10 if number % 50 < 30 else -1, f"/{number}/{number}.html")
    link = f'<link rel="canonical" href="{target}">' if with_canonicals and number % 50 < 30 else ""
    return f"<!doctype html><title>{number}</title>{link}<body>Page {number}".encode()


def main() -> None:
    harness.isolate()
    sizes = []
    for with_canonicals in (False, True):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            wanted = harness.write_seeds(scratch / "seeds.txt", COUNT, HOSTS, COUNT)
            with harness.nginx(scratch, [page(number, with_canonicals) for number in range(COUNT)], gzipped=False):
                harness.measure(harness.crawl(scratch / "seeds.txt", scratch / "data", DOWNLOAD_DELAY=0))
            harness.check_stored(scratch.rglob("*.warc.gz"), wanted)
            sizes.append(sum(path.stat().st_size for path in scratch.glob("data/state.sqlite3*")))
    print(
        f"{sizes[0] // COUNT} bytes a URL without canonicals, {sizes[1] // COUNT} with: {sizes[1] / sizes[0] - 1:+.1%}"
    )


if __name__ == "__main__":
    main()
