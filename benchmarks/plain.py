"""The peer: this design built from stock parts. Usage: plain.py SEEDS FOLDER CONCURRENCY"""

import io
import re
import sqlite3
import sys
from collections.abc import AsyncIterator
from pathlib import Path

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

LINK = re.compile(rb"""<link[^>]+rel=["']?canonical["']?[^>]*>""", re.IGNORECASE)
HREF = re.compile(rb"""href=["']?([^"'\s>]+)""", re.IGNORECASE)


def two_regexes(window: bytes) -> str | None:
    href = HREF.search(tag[0]) if (tag := LINK.search(window)) else None
    return href[1].decode("utf-8", "replace") if href else None


class Plain(scrapy.Spider):
    name = "plain"

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for url in Path(sys.argv[1]).read_text().split():
            yield scrapy.Request(url)

    def parse(self, response: Response) -> dict[str, object]:
        return {"response": response, "canonical": two_regexes(response.body[:65536])}


class Archive:
    def open_spider(self) -> None:
        self.file = Path(sys.argv[2], "plain.warc.gz").open("wb")  # noqa: SIM115
        self.writer = WARCWriter(self.file, gzip=True)
        self.db = sqlite3.connect(Path(sys.argv[2], "state.sqlite3"))
        self.db.execute("CREATE TABLE urls (url TEXT PRIMARY KEY, status INTEGER, canonical TEXT)")

    def process_item(self, item: dict) -> dict:
        response, create = item["response"], self.writer.create_warc_record
        asked = StatusAndHeaders("GET / HTTP/1.1", response.request.headers.to_tuple_list(), is_http_request=True)
        head = StatusAndHeaders(f"{response.status} OK", response.headers.to_tuple_list(), "HTTP/1.1")
        self.writer.write_request_response_pair(
            create(response.url, "request", http_headers=asked),
            create(response.url, "response", io.BytesIO(response.body), len(response.body), http_headers=head),
        )
        self.db.execute(
            "INSERT OR REPLACE INTO urls VALUES (?, ?, ?)", (response.url, response.status, item["canonical"])
        )
        return item

    def close_spider(self) -> None:
        self.db.commit()
        self.file.close()


if __name__ == "__main__":
    process = CrawlerProcess(
        {
            "ITEM_PIPELINES": {Archive: 1},
            "CONCURRENT_REQUESTS": int(sys.argv[3]),
            "ROBOTSTXT_OBEY": True,
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
            "REMOTE_CONTROL_ENABLED": False,
        }
    )
    process.crawl(Plain)
    process.start()
