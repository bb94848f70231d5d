"""Components as a user might add them."""

import os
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


class Pipeline:
    def process_item(self, item):
        note(f"item {item.status} {item.url} {item.content().decode()}")
        if item.url.endswith("/dropped"):
            raise DropItem("not wanted")
        if item.url.endswith("/breaks-pipeline"):
            raise ValueError("a bug")
        return item
