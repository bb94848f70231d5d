"""What the benchmarks share: a private network, nginx, pages to serve, and a stopwatch for processes."""

import argparse
import fcntl
import gzip
import os
import re
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

ROOT = Path(__file__).resolve().parents[1]
PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
PORT = 8080
_ISOLATED = "BENCHMARK_ISOLATED"
_NGINX = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr; worker_rlimit_nofile 8192;
events {{ worker_connections 4096; }}
http {{
    access_log off; sendfile on; keepalive_requests 100000; default_type text/html;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen {port} backlog=4096; gzip_static {gzip};
        location ~ ^/[0-9]+/([0-9]+[.]html)$ {{ alias {folder}/$1; }}
        location / {{ return 404; }}
    }}
}}
"""


def isolate() -> None:
    """Start again in a network namespace with only loopback: thousands of addresses are served, and none outside."""
    if _ISOLATED in os.environ:
        with socket.socket() as control:
            fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
        return
    unwanted = re.compile("^CRAWLER_|(?i:_proxy)$|^PYTHONDONTWRITEBYTECODE$")
    environment = {name: value for name, value in os.environ.items() if not unwanted.search(name)}
    os.execvpe(
        "unshare", ["unshare", "-n" if os.geteuid() == 0 else "-rn", *sys.orig_argv], environment | {_ISOLATED: "1"}
    )


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pages", type=Path, default=PYTHON_DOCS, help="a folder of HTML files, or a WARC file")
    return parser


def load_pages(source: Path) -> list[bytes]:
    pages = []
    if source.is_dir():
        pages = [path.read_bytes() for path in sorted(source.rglob("*.htm*")) if path.suffix in (".html", ".htm")]
    for path in sorted(source.rglob("*.warc.gz")) if source.is_dir() else [source] if source.exists() else []:
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response" and record.http_headers.get_statuscode() == "200":
                    pages.append(record.content_stream().read())
    return pages or sys.exit(f"no pages in {source}: name a folder of HTML files or a WARC file")


def host(number: int) -> str:
    return f"127.1.{number // 250}.{number % 250 + 1}"


def write_seeds(path: Path, count: int, hosts: int, pages: int, scheme: str = "http") -> set[str]:
    """A host's URLs stand together, which suits wget: it keeps one connection."""
    urls = [f"{scheme}://{host(n * hosts // count)}:{PORT}/{n}/{n % pages}.html" for n in range(count)]
    path.write_text("\n".join(urls) + "\n")
    return set(urls)


@contextmanager
def nginx(scratch: Path, pages: list[bytes], gzipped: bool) -> Iterator[None]:
    folder = scratch / "pages"
    if not folder.exists():
        folder.mkdir()
        for number, page in enumerate(pages):
            (folder / f"{number}.html").write_bytes(page)
            (folder / f"{number}.html.gz").write_bytes(gzip.compress(page, 6))
    (scratch / "nginx.conf").write_text(_NGINX.format(port=PORT, gzip="on" if gzipped else "off", folder=folder))
    with listening(["nginx", "-e", "stderr", "-p", str(scratch), "-c", "nginx.conf"]):
        yield


@contextmanager
def listening(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(command, cwd=ROOT, env=os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin"}) as server:
        try:
            for _ in range(500):
                with suppress(OSError), socket.create_connection(("127.0.0.1", PORT)):
                    break
                time.sleep(0.02)
            yield
        finally:
            server.terminate()


@dataclass
class Cost:
    seconds: float
    cpu: float
    peak_mib: float


def _peak_kib(pid: int | str) -> int:
    """With that of its children."""
    try:
        own = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    return sum(map(int, own)) + sum(map(_peak_kib, children.split()))


def measure(command: list[str], allowed: tuple[int, ...] = (0,)) -> Cost:
    began, peak = time.monotonic(), 0
    process = subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        # The figure from wait4 would include what this process held when it forked.
        peak = max(peak, _peak_kib(process.pid))
        time.sleep(0.05)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode not in allowed:
        sys.exit(f"exit status {process.returncode}: {' '.join(command)}")
    return Cost(time.monotonic() - began, ended[2].ru_utime + ended[2].ru_stime, peak / 1024)


def crawl(seeds: Path, folder: Path, **settings: object) -> list[str]:
    settings = {"SEEDS": seeds, "CRAWL_DIR": folder, "LOG_LEVEL": "ERROR", **settings}
    flags = [word for name, value in settings.items() for word in ("-s", f"{name}={value}")]
    return [sys.executable, "-m", "scrapy", "crawl", "seeds", *flags]


def stored(files: Iterable[Path]) -> set[str]:
    """The URLs that have a 200 record."""
    found = set()
    for path in files:
        with path.open("rb") as file:
            for record in ArchiveIterator(file):
                if record.rec_type == "response" and record.http_headers.get_statuscode() == "200":
                    found.add(record.rec_headers["WARC-Target-URI"].strip("<>"))
    return found


def check_stored(files: Iterable[Path], wanted: set[str]) -> int:
    """Exits unless every URL has a 200 record. Returns the size of the files."""
    files = list(files)
    if missing := wanted - stored(files):
        sys.exit(f"{len(missing)} of {len(wanted)} pages were not stored, such as {min(missing)}")
    return sum(path.stat().st_size for path in files)
