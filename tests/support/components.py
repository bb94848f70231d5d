"""Components as a user might add them."""

import asyncio
import os
import time
from pathlib import Path

from scrapy.exceptions import DropItem, IgnoreRequest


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
