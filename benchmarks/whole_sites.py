"""Whole sites against `wget -r -p`, one a core, and a second night on which every page has other bytes."""

import argparse
import shlex
import shutil
import statistics
import tempfile
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks import harness
from benchmarks.throughput import CORES

DEPTH = 5
_NGINX = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr crit;
events {{ worker_connections 1024; }}
http {{
    access_log off; sendfile on; keepalive_requests 100000; etag off; if_modified_since off;
    types {{ text/html html; text/css css; text/javascript js; image/png png; image/svg+xml svg; }}
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen {port}; root {site}; }}
}}
"""


def copy_site(source: Path, target: Path, night: int) -> None:
    """Each page gets a token of that night's, as a server's nonce or cache stamp would give it."""
    shutil.copytree(source, target, ignore_dangling_symlinks=True, dirs_exist_ok=True)
    for page in target.rglob("*.html"):
        token = f'<meta name="csrf-token" content="{hash((night, page)) % 2**60:016x}"></head>'
        page.write_bytes(page.read_bytes().replace(b"</head>", token.encode(), 1))


def serving(scratch: Path, site: Path) -> AbstractContextManager[None]:
    (scratch / "nginx.conf").write_text(_NGINX.format(port=harness.PORT, site=site))
    return harness.listening(["nginx", "-e", "stderr", "-p", str(scratch), "-c", "nginx.conf"])


def wgets(seeds: list[str], folder: Path, memory: Path) -> list[str]:
    """Each gets an equal number of sites, and keeps its scratch files in memory."""
    commands = []
    for n in range(CORES):
        files = [f"--warc-file={folder}/wget{n}", f"--warc-tempdir={memory}", f"--directory-prefix={memory}/{n}"]
        options = ["--quiet", "-r", f"--level={DEPTH}", "-p", "--delete-after", "--no-warc-keep-log"]
        commands.append(shlex.join(["wget", *files, *options, *seeds[n::CORES]]))
    return ["sh", "-c", f"{' & '.join(commands)} & wait"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, default=harness.PYTHON_DOCS, help="a folder with an index.html")
    parser.add_argument("--hosts", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of so many")
    options = parser.parse_args()
    harness.isolate()
    seeds = [f"http://{harness.host(n)}:{harness.PORT}/index.html" for n in range(options.hosts)]
    costs, count = defaultdict(list), 0
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        scratch = Path(name)
        (scratch / "seeds.txt").write_text("\n".join(seeds))
        for night in (1, 2):
            copy_site(options.site, scratch / f"night{night}", night)
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory(dir=scratch) as theirs, tempfile.TemporaryDirectory(dir=scratch) as ours:
                settings = {"CRAWL_DEPTH": DEPTH, "PAGE_REQUISITES": True, "DOWNLOAD_DELAY": 0, "WORKERS": CORES}
                # With machinery, since both must store the same URLs.
                crawl = harness.crawl(scratch / "seeds.txt", Path(ours), SKIP_MACHINERY=False, **settings)
                with serving(scratch, scratch / "night1"):
                    costs["wgets"].append(harness.measure(wgets(seeds, Path(theirs), Path(memory))))
                    costs["first night"].append(harness.measure(crawl))
                if not count:
                    count = len(wanted := harness.stored(Path(theirs).glob("*.warc.gz")))
                    harness.check_stored(Path(ours).rglob("*.warc.gz"), wanted)
                with serving(scratch, scratch / "night2"):
                    costs["second night"].append(harness.measure([*crawl, "-s", "RECRAWL_INTERVAL=0"]))
    print(f"{count:,} URLs on {options.hosts} hosts; {CORES} cores")
    print(f"{'':<14} seconds  CPU ms/URL  peak MiB  speed over the wgets'")
    for name, own in costs.items():
        seconds, cpu, peak = (statistics.median(vars(cost)[field] for cost in own) for field in vars(own[0]))
        ratios = sorted(peer.seconds / cost.seconds for cost, peer in zip(own, costs["wgets"], strict=True))
        speed = f"{statistics.median(ratios):.2f}× ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"{name:<14} {seconds:7.1f} {cpu / count * 1000:11.1f} {peak:9.0f}  {speed}")


if __name__ == "__main__":
    main()
