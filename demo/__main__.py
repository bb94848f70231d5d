"""Crawl the demo site into ./demo-data with the real commands, and say what to notice."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from demo.site import MOVED, TEAS, serving

FOLDER = Path("demo-data")
MARK = FOLDER / ".made-by-demo"
SETTINGS = {
    "CRAWL_DIR": FOLDER,
    "SEEDS": FOLDER / "seeds.txt",
    "CRAWL_DEPTH": 1,
    "CONTACT": "demo@example.org",
    "LOG_LEVEL": "WARNING",
    # The site is our own, so there is no one to be polite to.
    "DOWNLOAD_DELAY": 0,
    "AUTOTHROTTLE_ENABLED": False,
    "RETRY_BACKOFF": 0,
}


def crawler(*words: str) -> None:
    """Without the user's own settings and proxies, which may name a real crawl."""
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(("CRAWLER_", "SCRAPY_")) and k[-6:].lower() != "_proxy"
    }
    ours = {f"CRAWLER_{name}": str(value) for name, value in SETTINGS.items()}
    sys.stdout.flush()
    if status := subprocess.run([sys.executable, "-m", "crawler", *words], env=kept | ours).returncode:
        sys.exit(status)


def start_afresh() -> None:
    if MARK.exists():
        for path in set(FOLDER.iterdir()) - {MARK}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    elif FOLDER.exists() and (not FOLDER.is_dir() or any(FOLDER.iterdir())):
        sys.exit(f"error: {FOLDER} was not made by the demo: move it away")
    FOLDER.mkdir(exist_ok=True)
    MARK.touch()


def main() -> None:
    start_afresh()
    with serving() as (origin, visits):
        (FOLDER / "seeds.txt").write_text(f"{origin}/\n{origin}/closed-down\n")
        print(f"Crawling a small tea shop, served at {origin}\n")
        crawler("crawl", "seeds")
        print(f"""
What to notice
  Canonicals      {len(TEAS)} URLs like /tea/assam?from=home name another as canonical. Their content bears that
                  out, so they are duplicates, and the next run leaves them alone.
  Redirect dedup  {", ".join(MOVED)} all redirect to /teas. Requests for /teas: {visits["/teas"]}.
  Best capture    /busy answered 429, then 200. /members bounced through /consent for a cookie.
                  For both, the archive holds the 200.

Crawling again, as if a week had passed
""")
        crawler("crawl", "seeds", "-s", "RECRAWL_INTERVAL=0")
    scrapy = os.path.relpath(Path(sys.executable).with_name("scrapy"))
    print("\nThings to try")
    for words in ("status", f"show {origin}/members", "verify"):
        print(f"  {scrapy} {words} -s CRAWL_DIR={FOLDER}")
    print()
    crawler("report", "-o", str(FOLDER / "report.html"))


if __name__ == "__main__":
    main()
