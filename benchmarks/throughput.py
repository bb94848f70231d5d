"""Us, wget and the plain build, back to back against nginx, on pages served gzipped and then uncompressed."""

import sys
import tempfile
from pathlib import Path

from benchmarks import harness

HOSTS = 50
COLUMNS = "pages/s  CPU ms/page  peak MiB  archive MB  our speed  our size"


def commands(seeds: Path, folder: Path) -> dict[str, list[str]]:
    return {
        "warc-crawler": harness.crawl(seeds, folder, DOWNLOAD_DELAY=0),
        "wget": [
            *("wget", "--quiet", f"--input-file={seeds}", "--output-document=/dev/null"),
            *(f"--warc-file={folder}/wget", f"--warc-tempdir={folder}", "--no-warc-keep-log"),
            "--header=Accept-Encoding: gzip",
        ],
        "plain build": [sys.executable, "-m", "benchmarks.plain", str(seeds), str(folder), str(HOSTS)],
    }


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--urls", type=int, default=10_000)
    parser.add_argument("--only", nargs="+", default=["warc-crawler", "wget", "plain build"], metavar="CRAWLER")
    options = parser.parse_args()
    harness.isolate()
    pages, count = harness.load_pages(options.pages), options.urls
    print(
        f"{count:,} URLs on {HOSTS} hosts; {len(pages)} pages, {sum(map(len, pages)) // len(pages):,} bytes on average"
    )
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Path(scratch, "seeds.txt")
        wanted = harness.write_seeds(seeds, count, HOSTS, len(pages))
        for gzipped in (True, False):
            print(f"\n{'Gzipped' if gzipped else 'Uncompressed':<14} {COLUMNS}")
            ours = None
            with harness.nginx(Path(scratch), pages, gzipped):
                for name in options.only:
                    with tempfile.TemporaryDirectory(dir=scratch) as folder:
                        cost = harness.measure(commands(seeds, Path(folder))[name])
                        size = harness.check_stored(Path(folder).rglob("*.warc.gz"), wanted)
                    ours = ours or (cost.seconds, size)
                    print(
                        f"{name:<14} {count / cost.seconds:7.0f} {cost.cpu / count * 1000:12.2f} {cost.peak_mib:9.0f}"
                        f" {size / 1e6:11.1f} {cost.seconds / ours[0]:9.2f}× {ours[1] / size:8.3f}×",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
