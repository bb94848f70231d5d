"""What a URL costs on each database: bytes of store, CPU and memory. Needs nginx and PostgreSQL's programs."""

import os
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg

from benchmarks import harness

sys.path.append(str(harness.ROOT / "tests"))
from support.services import PostgresServer

URLS_PER_HOST = 100


def table_sizes(folder: Path, url: str) -> dict[str, int]:
    """With their indexes, and with the free space that updates leave in them."""
    if not url:
        with closing(sqlite3.connect(folder / "state.sqlite3")) as db:
            return dict(
                db.execute("SELECT tbl_name, SUM(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY 1")
            )
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")  # as autovacuum would before the next run
        return dict(connection.execute("SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"))


def server_cpu(server: PostgresServer) -> float:
    """Of its living processes and those that have ended."""
    children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
    ticks = 0
    for pid in [*children, server.pid]:
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--count", type=int, default=50_000)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    harness.isolate()
    pages, count = harness.load_pages(options.pages), options.count
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(harness.nginx(scratch, pages, gzipped=True))
        server = PostgresServer(stack)
        wanted = harness.write_seeds(scratch / "seeds.txt", count, count // URLS_PER_HOST, len(pages))
        print(f"{count:,} URLs of {sum(map(len, wanted)) / count:.0f} characters")
        for name, url in {"sqlite": "", "postgresql": server.new_database()}.items():
            folder, archived = scratch / name, 0
            for run in (1, 2, 3) if options.only in (None, name) else ():
                before = server_cpu(server)
                settings = {"DOWNLOAD_DELAY": 0, "RECRAWL_INTERVAL": 0, "STATE_URL": url}
                cost = harness.measure(harness.crawl(scratch / "seeds.txt", folder, **settings))
                served = server_cpu(server) - before
                if run == 1:
                    harness.check_stored(folder.glob("warc/*.warc.gz"), wanted)
                sizes, earlier = table_sizes(folder, url), archived
                archived = sum(path.stat().st_size for path in folder.glob("warc/*"))
                print(
                    f"{name}, run {run}: {sizes['urls'] / count:.0f} B a URL, {sizes['captures'] / count / run:.0f} B a"
                    f" capture; a page takes {cost.cpu / count * 1000:.2f} ms of CPU, {served / count * 1000:.2f} ms"
                    f" of the server's and {(archived - earlier) / count:.0f} B of archive; {cost.peak_mib:.0f} MiB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
