"""`text` against bare loops of FastWARC and an extraction library over the same WARC files, and its memory."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import fmean

import trafilatura
from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding

from benchmarks import harness

UNHURRIED = {"DOWNLOAD_DELAY": 0, "AUTOTHROTTLE_ENABLED": False, "ROBOTSTXT_OBEY": False, "CANONICAL_DEDUP": "off"}


PEERS = {
    "trafilatura": lambda page: trafilatura.extract(page, include_comments=False) or "",
    "resiliparse": lambda page: extract_plain_text(page, main_content=True),
}


def bare_loop(folder: Path, peer: str) -> tuple[float, dict[str, str]]:
    """Processor seconds to extract every response, with no metadata, opt-outs or search for copies; and the texts."""
    began, texts = time.process_time(), {}
    for path in folder.glob("warc/*.warc.gz"):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, record_types=WarcRecordType.response):
                body = record.reader.read()
                texts[record.headers["WARC-Target-URI"]] = PEERS[peer](bytes_to_str(body, detect_encoding(body)))
    return time.process_time() - began, texts


def agreement(texts: dict[str, str], reference: dict[str, str]) -> str:
    """The mean shares of runs of four words that each text has in common with the reference's."""

    def runs(text: str) -> Counter:
        words = re.findall(r"\w+", text)
        return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))

    pairs = [(runs(texts.get(url, "")), runs(text)) for url, text in reference.items() if url in texts]
    shares = [
        [(ours & theirs).total() / max(1, each.total()) for each in (ours, theirs)] for ours, theirs in pairs if theirs
    ]
    return "{:.1%} of its words are trafilatura's, and it has {:.1%} of those".format(
        *map(fmean, zip(*shares, strict=True))
    )


def distinct(pages: list[bytes], count: int) -> list[bytes]:
    """Each round of the pages gets another word in every paragraph, so that its texts are new."""
    return [pages[n % len(pages)].replace(b"</p>", b" %d</p>" % (n // len(pages))) for n in range(count)]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--count", type=int, default=2500, help="pages in the larger crawl")
    options = parser.parse_args()
    harness.isolate()
    pages, cores = harness.load_pages(options.pages), len(os.sched_getaffinity(0))
    for count in (options.count // 5, options.count):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            seeds, data, output = scratch / "seeds.txt", scratch / "data", scratch / "texts.jsonl"
            harness.write_seeds(seeds, count, 50, count)
            with harness.nginx(scratch, distinct(pages, count), gzipped=False):
                subprocess.run(
                    harness.crawl(seeds, data, **UNHURRIED), cwd=harness.ROOT, check=True, capture_output=True
                )
            loops = {peer: bare_loop(data, peer) for peer in PEERS}
            seconds, reference = loops["trafilatura"]
            print(f"{count:,} pages")
            for peer, (spent, texts) in loops.items():
                print(f"  a loop over {peer}: {count / spent:.0f} a processor second; {agreement(texts, reference)}")
            for more in ([f"--jobs={cores}"], [f"--jobs={cores}", "--fast"]):
                words = ["text", "--keep-opted-out", *more, "-o", str(output), "-s", f"CRAWL_DIR={data}"]
                cost = harness.measure([sys.executable, "-m", "scrapy", *words])
                with output.open("rb") as lines:
                    texts = {row["url"]: row["text"] for row in map(json.loads, lines)}
                print(
                    f"  text {' '.join(more)}: {len(texts):,} texts, {count / cost.seconds:.0f} pages/s,"
                    f" {count / cost.cpu:.0f} a processor second ({seconds / cost.cpu:.2f}× trafilatura's),"
                    f" {cost.peak_mib:.0f} MiB in all processes; {agreement(texts, reference)}"
                )


if __name__ == "__main__":
    main()
