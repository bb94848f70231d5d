"""Rows, captures and a store for testing the crawl's rules without a crawl."""

from contextlib import closing

import pytest

from crawler.config import Shard
from crawler.crawl.tasks import RunContext
from crawler.fetch.body import Body
from crawler.fetch.capture import Capture
from crawler.parse.http.head import parse_head, redirect_target
from crawler.parse.link import Kind
from crawler.parse.url.scope import scope_of
from crawler.store import schema
from crawler.store.db.sqlite import Sqlite
from crawler.store.rows import Reach, Row
from crawler.store.store import Store

SHARE = RunContext(run=1, epoch=1, shard=Shard(0, 1), process_start=1000.0)


@pytest.fixture
def store(tmp_path):
    with closing(Sqlite(tmp_path / "state.sqlite3", writing=True)) as db:
        schema.migrate(db)
        yield Store(db)


def seed(url, depth=3, scope="host", store=None):
    row = store.create(url) if store else Row.new(url)
    row.reach = Reach(1, Kind.SEED.value, depth=depth, scope=scope_of(scope, url))
    if store:
        store.put(row)
    return row


def capture_of(answer, url="http://a.test/", at=1000.0, **fields):
    raw, _, body = answer.partition(b"\r\n\r\n")
    head = parse_head(raw + b"\r\n\r\n")
    capture = Capture(url, at, b"GET / HTTP/1.1\r\n\r\n", head, Body(data=body), **fields)
    capture.redirect_to = redirect_target(url, head.status, head.first(b"location"))
    return capture
