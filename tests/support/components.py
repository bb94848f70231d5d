"""Components as a user might add them, and some that force a rare order of events."""

import asyncio
import dataclasses
import json
import os
import signal
import time
from pathlib import Path

from scrapy import Request, signals
from scrapy.exceptions import DropItem, IgnoreRequest

from crawler.archive.archive import Archive
from crawler.crawl.job import Job
from crawler.signals import capture_committed, capture_recorded
from crawler.store.crawling import runs


def note(line):
    with Path(os.environ["NOTES"]).open("a") as notes:
        print(line, file=notes)


class Middleware:
    def process_request(self, request):
        request.headers["X-Mine"] = "yes"
        if request.url.endswith("/ignored"):
            raise IgnoreRequest

    def process_response(self, request, response):
        note(f"response {response.status} {response.url} {request.meta['canonical_link']}")
        if request.url.endswith("/breaks-middleware"):
            raise ValueError("a bug")
        return request.copy() if response.status == 418 else response.replace(body=b"changed")


class BusyAtFirst:
    """Makes each turn of the event loop long, from the first request until the first response."""

    busy = None

    def process_request(self, request):
        if self.busy is None:
            self.busy = True
            self.turn()

    def turn(self):
        if self.busy:
            time.sleep(0.3)
            asyncio.get_running_loop().call_soon(self.turn)

    def process_response(self, request, response):
        self.busy = False
        return response


class Pipeline:
    def process_item(self, item):
        note(f"item {item.status} {item.url} {item.content().decode()}")
        if item.url.endswith("/dropped"):
            raise DropItem("not wanted")
        if item.url.endswith("/breaks-pipeline"):
            raise ValueError("a bug")
        return item


class Careless:
    """As a pipeline, a spider middleware and a downloader middleware, it does not pass on what it was given."""

    def process_item(self, item):
        wrong = {"none": None, "copy": dataclasses.replace(item, url="http://elsewhere.test/"), "dict": {"a": 1}}
        return wrong.get(item.url.rpartition("/")[2], item)

    async def process_spider_output(self, response, result):
        async for item in result:
            for _ in range({"swallowed": 0, "twice": 2}.get(response.url.rpartition("/")[2], 1)):
                yield item

    def process_request(self, request):
        return Request(request.url) if request.url.endswith("/lost") else None


class OnlyPages:
    def process_item(self, item):
        if item.content_type != "text/html" or item.redirect_to:
            raise DropItem("no page")
        return item


class AsksAgain:
    def process_response(self, request, response):
        return request.replace(dont_filter=True) if b"slow down" in response.body else response


class DropsErrors:
    def process_item(self, item):
        if item.status >= 400:
            raise DropItem("an error")
        return item


class FailsOnRobots:
    def process_response(self, request, response):
        if request.url.endswith("/robots.txt"):
            raise ValueError("a bug")
        return response


class Listener:
    @classmethod
    def from_crawler(cls, crawler):
        self = cls()
        self.stats = crawler.stats
        crawler.signals.connect(self.recorded, capture_recorded)
        crawler.signals.connect(self.committed, capture_committed)
        crawler.signals.connect(self.stopped, signals.engine_stopped)
        return self

    def recorded(self, capture):
        note(f"recorded {capture.url}")

    def committed(self, capture, warc_file, warc_offset):
        note(f"committed {capture.url} {warc_file} {warc_offset}")

    def stopped(self):
        note(json.dumps(self.stats.get_stats(), default=str))


class DiesWithTheFirstCapture:
    async def process_item(self, item):
        await asyncio.sleep(1.5)  # long enough for a commit
        os._exit(99)


class SlowBetweenRuns:
    """Having finished a resumed run, the shard goes on only when another shard has begun the next."""

    def __init__(self):
        follow_on = Job._follow_on
        Job._follow_on = lambda job: runs.latest(job.archive.db).id > job.runs[-1] and follow_on(job)


class PausesBeforeOpening:
    """The process stops itself just before it opens the store, and goes on at SIGCONT."""

    def __init__(self):
        opening = Archive.opening
        Archive.opening = lambda *parts: signal.raise_signal(signal.SIGSTOP) or opening(*parts)
