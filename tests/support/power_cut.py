"""Scrapy's command line, with the power cut just before or after one step of writing.

Usage: power_cut.py STEP before|after NTH ARGUMENT...
What was not synced to an open WARC file is replaced with noise, as a disk may leave it.
"""

import os
import sys
import threading
from pathlib import Path

from scrapy.cmdline import execute

from crawler.store.crawling import files as stored_files
from crawler.store.db.sqlite import Sqlite
from crawler.warc import files

STEPS = {
    "create": (files.WarcFile, "__init__"),
    "append": (files.WarcFile, "append"),
    "sync": (files.WarcFile, "sync"),
    "commit": (Sqlite, "transaction"),
    "rename": (Path, "rename"),
    "close": (stored_files, "set_state"),
}
STATUS = 99
synced = {}


def cut():
    folder = next(word.partition("=")[2] for word in sys.argv if word.startswith("CRAWL_DIR="))
    for path in Path(folder).glob("warc/*.warc.gz.open"):
        with path.open("r+b") as file:
            file.seek(synced.get(path.stat().st_ino, 0))
            file.write(os.urandom(path.stat().st_size - file.tell()))
    os._exit(STATUS)


def main(step, when, nth, *arguments):
    owner, name = STEPS[step]
    original, fsync, left = getattr(owner, name), os.fsync, [int(nth)]

    def noting_fsync(descriptor):
        fsync(descriptor)
        synced[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    def failing(*args, **options):
        left[0] -= threading.current_thread() is not threading.main_thread()
        if left[0] == 0 and when == "before":
            cut()
        result = original(*args, **options)
        return cut() if left[0] == 0 else result

    os.fsync = noting_fsync
    setattr(owner, name, failing)
    execute(["scrapy", *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
