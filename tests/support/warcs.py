"""WARC files written straight from values, with no crawl."""

import json
from contextlib import closing

from crawler.archive.storage.storage import Storage
from crawler.archive.wacz.selection import Selection
from crawler.archive.wacz.wacz import Packaging
from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import parse_head
from crawler.store.crawling import files
from crawler.store.db.sqlite import Sqlite
from crawler.store.rows import File
from crawler.store.scratch.package_notes import PackageNotes
from crawler.warc.files import WarcFile
from crawler.warc.packer import Packer
from crawler.warc.records import Entry, Original, digest_of
from support.crawl import config_of

FORM, JSON = "application/x-www-form-urlencoded", "application/json"
_PARTS = (
    '--b\r\nContent-Disposition: form-data; name="word"\r\n\r\ncafé au lait\r\n'
    '--b\r\nContent-Disposition: form-data; name="upload"; filename="a.txt"\r\n\r\nline\r\nline\r\n--b--\r\n'
)
# The method, content type and body of requests that cdxj-indexer and pywb index alike,
AGREED = [
    ("GET", None, b""),
    ("POST", FORM, b"q=a&page=1"),
    ("POST", FORM, b"q=a&page=2"),
    ("POST", f"{FORM}; charset=UTF-8", b"q=caf%C3%A9+au+lait&note=two%0D%0Alines&sum=1%2B1"),
    ("POST", FORM, b"q=\xe9"),
    ("POST", FORM, b"long=" + b"x" * 5000),
    ("POST", JSON, json.dumps({"query": {"ids": [1, 2.5, "é"], "id": "a b"}, "id": 4}).encode()),
    ("POST", JSON, b"{broken"),
    ("POST", "text/plain", b'{"sent": "as text"}'),
    ("POST", "text/plain", b"just words"),
    ("POST", "multipart/form-data; boundary=b", _PARTS.encode()),
    ("POST", "multipart/form-data", b"no boundary"),
    ("POST", "application/octet-stream", bytes(range(256)) * 20),
    ("PUT", JSON, b'{"id": 4}'),
]
# and of those that only pywb's index lets pywb find.
PYWB_ONLY = [
    ("POST", JSON, b'{"yes": true, "no": false, "none": null, "whole": 2.0}'),
    ("DELETE", None, b""),
    ("PATCH", JSON, b'{"id": 4}'),
]


def entry(url, body=b"", method="GET", sent=b"", sent_type=None, head=None, at=1.7e9, **more):
    fields = f"Content-Type: {sent_type}\r\n" if sent_type else ""
    fields += f"Content-Length: {len(sent)}\r\n" if method != "GET" else ""
    request = f"{method} / HTTP/1.1\r\nHost: example.test\r\n{fields}\r\n".encode() + sent
    head = head or b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n" % len(body)
    held = Body()
    held.append(body)
    return Entry(Capture(url, at, request, parse_head(head), held, method=method), b"key", 1, digest_of([body]), **more)


def exchanges(url, requests):
    """Each is answered with its own number."""
    return [
        entry(url, b"answer %d" % number, method, sent, sent_type)
        for number, (method, sent_type, sent) in enumerate(requests)
    ]


def write_warc(folder, entries, name="test.warc.gz"):
    """Returns the finished file, and the span of each entry."""
    file, spans, packer = WarcFile(folder, name, [("software", "a test")]), [], Packer(has_core=True)
    while rest := entries[len(spans) :]:
        spans += file.append(rest, packer, 10**9)
    packer.close()
    file.finish()
    return folder / name, spans


def package_of(folder, *runs):
    """The WACZ file of a crawl that wrote these entries, one list for each run."""
    config, path = config_of(CRAWL_DIR=folder), folder / "test.wacz"
    config.warc_dir.mkdir(parents=True)
    with closing(Sqlite(config.state_file, writing=True)) as db, PackageNotes.open() as notes, path.open("wb") as out:
        for run, entries in enumerate(runs, 1):
            warc, _ = write_warc(config.warc_dir, entries, f"{run}.warc.gz")
            files.add(db, File(run, warc.name, run, 0, 1, "closed", warc.stat().st_size, None))
        packaging = Packaging(db, notes, Storage(config), Selection())
        return path, packaging.write(out, "A test", None, lambda steps, total, unit: iter(steps))


def chunked(url, body, **more):
    """An entry whose chunk framing is kept."""
    kept = entry(url, body, head=b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", **more)
    kept.capture.chunked, kept.capture.framed = True, Body(data=b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body))
    return kept


def original(entry):
    return Original(entry.id, entry.capture.started_at, entry.capture.url)
