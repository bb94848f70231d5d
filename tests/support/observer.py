"""A spider that makes the requests in `cases.json`, and reports all that Scrapy lets it see of each."""

import json
import logging
import re
from collections import defaultdict
from hashlib import sha1
from pathlib import Path

import scrapy
from scrapy import signals
from scrapy.exceptions import StopDownload


class Observer(scrapy.Spider):
    """A case's `stop` names a signal and whether to fail. Its `then` is a request that follows in the same jar."""

    name = "observer"

    async def start(self):
        self.heads, self.received, self.warnings = defaultdict(list), defaultdict(int), []
        self.crawler.signals.connect(self.head_came, signals.headers_received)
        self.crawler.signals.connect(self.bytes_came, signals.bytes_received)
        listener = logging.Handler(logging.WARNING)
        listener.emit = lambda record: self.warnings.append(record.getMessage())
        logging.getLogger().addHandler(listener)
        for name, options in json.loads(Path("cases.json").read_text()).items():
            yield self.request(name, **options)

    def request(self, name, url, meta=None, **options):
        meta = {"cookiejar": name, **(meta or {}), "case": name}
        if isinstance(meta.get("bindaddress"), list):
            meta["bindaddress"] = tuple(meta["bindaddress"])
        return scrapy.Request(url, meta=meta, errback=self.failed, dont_filter=True, **options)

    def head_came(self, headers, body_length, request, spider):
        self.heads[request.meta["case"]].append([fields_of(headers), body_length, spider.name])
        stop_at("head", request)

    def bytes_came(self, data, request):
        self.received[request.meta["case"]] += len(data)
        stop_at("bytes", request)

    def parse(self, response):
        if url := response.meta.get("then"):
            return self.request(response.meta["case"], url)
        return self.seen(response.request) | described(response)

    def failed(self, failure):
        response = getattr(failure.value, "response", None)
        return self.seen(failure.request) | {"error": failure.type.__name__} | (described(response) if response else {})

    def seen(self, request):
        name = request.meta["case"]
        whole_url = re.compile(re.escape(request.url) + r"[\s>]")  # one case's URL may be the start of another's
        about_it = [text for text in self.warnings if whole_url.search(text + " ")]
        sizes = [kind for kind in ("warn size", "max size") for text in about_it if kind in text]
        return {
            "case": name,
            "heads": self.heads[name],
            "received": self.received[name],
            "warned": sizes,
            "has latency": "download_latency" in request.meta,
            "retries": request.meta.get("retry_times"),
        }


def stop_at(moment, request):
    when, fail = request.meta.get("stop", (None, None))
    if when == moment:
        raise StopDownload(fail=fail)


def fields_of(headers):
    return {name.decode(): [value.decode("latin-1") for value in values] for name, values in headers.items()}


def described(response):
    return {
        "class": type(response).__name__,
        "url": response.url,
        "status": response.status,
        "fields": fields_of(response.headers),
        "body": response.body[:1000].decode("latin-1"),
        "digest": sha1(response.body).hexdigest(),
        "flags": response.flags,
        "protocol": response.protocol,
        "address": response.ip_address and str(response.ip_address),
        "certificate": response.certificate and response.certificate.digest().decode(),
    }
