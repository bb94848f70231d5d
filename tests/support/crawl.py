"""Runs the crawler as a user does, and reads what it wrote with warcio, not with the crawler's own reader."""

import functools
import io
import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from copy import copy
from dataclasses import dataclass

import pytest
from scrapy import cmdline
from scrapy.settings import BaseSettings, Settings
from warcio.archiveiterator import ArchiveIterator

from crawler.config import Config
from support import warm
from support.warm import ROOT, clean_environment

UNHURRIED = {"DOWNLOAD_DELAY": 0, "AUTOTHROTTLE_ENABLED": False, "RETRY_BACKOFF": 0, "CONTACT": "ops@example.org"}


# Scrapy reads the metadata of every installed package for each command, which takes longer than most commands do.
cmdline.entry_points = functools.cache(cmdline.entry_points)


@functools.cache
def _default_settings():
    settings = Settings()
    settings.setmodule("crawler.settings")
    return settings.attributes


def config_of(**values):
    settings = BaseSettings()
    settings.attributes = {name: copy(each) if name in values else each for name, each in _default_settings().items()}
    settings.update(values, "cmdline")
    return Config.from_settings(settings)


@dataclass
class Stored:
    file: str
    offset: int
    fields: dict
    block: bytes

    @property
    def type(self):
        return self.fields["WARC-Type"]

    @property
    def url(self):
        return self.fields.get("WARC-Target-URI")

    @property
    def status(self):
        return int(self.block.split()[1]) if self.block else 304


def read_warcs(paths):
    found = []
    for path in sorted(paths):
        with path.open("rb") as file:
            records = ArchiveIterator(file, no_record_parse=True)
            for record in records:
                block = record.raw_stream.read()
                found.append(Stored(path.name, records.get_record_offset(), dict(record.rec_headers.headers), block))
    return found


def wait_for(condition, seconds=30):
    """Returns what the condition gave, since asking again may give something else."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found


class Crawl:
    """One crawl folder and its seed list. A setting of None keeps its default."""

    def __init__(self, folder, seeds, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.dir, self.seeds = folder / "data", folder / "seeds.txt"
        self.settings = {**UNHURRIED, "CRAWL_DIR": self.dir, "SEEDS": self.seeds, **settings}
        self.environment = clean_environment()
        self.started = []
        self.set_seeds(seeds)

    def set_seeds(self, lines):
        self.seeds.write_text("".join(f"{line}\n" for line in lines))

    def argv(self, *words, **settings):
        pairs = (self.settings | settings).items()
        flags = [word for name, value in pairs if value is not None for word in ("-s", f"{name}={value}")]
        return [sys.executable, "-m", "scrapy", *map(str, words), *flags]

    def command(self, *words, expect=0, text=True, **settings):
        """Any command, to its end. `expect` is its exit status, or None for any."""
        argv = self.argv(*words, **settings)
        done = warm.run(argv, self.environment, text=text)
        assert expect in (None, done.returncode), (done.returncode, done.stderr)
        assert "Traceback" not in str(done.stderr), done.stderr
        return done

    def run(self, expect=0, **settings):
        return self.command("crawl", "seeds", expect=expect, **settings)

    def start(self, **settings):
        self.started.append(warm.start(self.argv("crawl", "seeds", **settings), self.environment))
        return self.started[-1]

    def state(self):
        return {row["url"]: row for row in map(json.loads, self.command("export").stdout.splitlines())}

    def files(self):
        return sorted(self.dir.glob("warc/*.warc.gz"))

    def records(self):
        return read_warcs(self.files())

    def captures(self):
        """Response and revisit records by URL, oldest first."""
        found = defaultdict(list)
        for record in self.records():
            if record.type in ("response", "revisit"):
                found[record.url].append(record)
        return found

    def statuses(self, url):
        return [record.status for record in self.captures()[url]]


class QuickCrawl(Crawl):
    """Runs all but `crawl` in this process: starting Python would be most of these tests' time."""

    def command(self, *words, expect=0, text=True, **settings):
        if words[0] == "crawl":
            return super().command(*words, expect=expect, text=text, **settings)
        argv = self.argv(*words, STATE_URL="", WARC_STORE="", **settings)[2:]
        out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
        with redirect_stdout(out), redirect_stderr(errors), pytest.MonkeyPatch.context() as patch:
            patch.chdir(ROOT)
            patch.setenv("SCRAPY_SETTINGS_MODULE", "crawler.settings")
            with pytest.raises(SystemExit) as ended:
                cmdline.execute(argv)
        assert expect in (None, ended.value.code), errors.getvalue()
        data = out.detach().getvalue()
        return subprocess.CompletedProcess(argv, ended.value.code, data.decode() if text else data, errors.getvalue())
