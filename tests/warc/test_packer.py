import gzip
import os
import random
import re
import signal

import pytest
from support.crawl import wait_for
from support.processes import children
from support.warcs import entry

from crawler.fetch.body import Body
from crawler.warc.packer import Packer, PackingBatch, pack
from crawler.warc.records import Conversion, Original, new_id


def of_every_kind():
    chunked = entry("http://example.test/chunked", b"ab", head=b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    chunked.capture.chunked, chunked.capture.framed = True, Body(data=b"2\r\nab\r\n0\r\n\r\n")
    chunked.capture.canonical, chunked.capture.truncated = "http://example.test/", "time"
    yield chunked
    yield entry("http://example.test/empty")
    yield entry("http://example.test/large", random.Random(1).randbytes(500_000))
    yield entry("http://example.test/form", b"sent", "POST", b"a=1", lost=[503])
    yield entry("http://example.test/again", b"same", revisits=Original(new_id(), 1.6e9))
    yield Conversion("http://example.test/app", 1.7e9, new_id(), "words", b"key", 1)
    # These are more than one system call can send.
    yield from (entry(f"http://example.test/{n}", b"page %d" % n) for n in range(1100))


JOB = PackingBatch(list(of_every_kind()), "test.warc.gz", new_id(), 0, 10**9)


def without_ids(packed):
    return re.sub(rb"<urn:uuid:.*>", b"", gzip.decompress(packed.data))


@pytest.mark.parametrize("has_core", [True, False])
def test_a_process_needs_a_core_and_the_records_are_the_same_with_it_and_after_its_death(has_core, monkeypatch):
    packed_here = []
    monkeypatch.setattr("crawler.warc.packer.pack", lambda job: packed_here.append(job) or pack(job))
    before, packer = set(children(os.getpid())), Packer(has_core)

    def packed_where_it_should_be():
        packed_here.clear()
        packed = packer.pack(JOB)
        return bool(packed_here) != has_core and packed

    first = wait_for(packed_where_it_should_be)
    started = set(children(os.getpid())) - before
    assert len(started) == has_core
    for pid in started:
        os.kill(pid, signal.SIGKILL)
    assert without_ids(first) == without_ids(packer.pack(JOB)) == without_ids(pack(JOB))
    assert set(children(os.getpid())) <= before
