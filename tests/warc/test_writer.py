import gzip
import io
import os
import random
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from support.crawl import read_warcs
from support.warcs import FORM, entry, write_warc

from crawler.warc.checks import check_record
from crawler.warc.index import Indexer
from crawler.warc.reader import read_records
from crawler.warc.records import Conversion, Original, new_id, urn
from crawler.warc.writer import RecordWriter

URL = "http://example.test/"
ODD_HEAD = b"HTTP/1.0 200  Fine\nx-odd :caf\xe9\n\tfolded\nSet-Cookie: a\nSet-Cookie: b\n\n"


@pytest.mark.parametrize("size", [0, 100, 70_000, 2_000_000])
def test_blocks_are_the_bytes_that_were_sent_and_received(tmp_path, size):
    body = random.Random(size).randbytes(size)
    first = entry(URL, body, head=ODD_HEAD)
    again = entry(URL, body, head=ODD_HEAD, revisits=Original(first.id, first.capture.started_at))
    path, spans = write_warc(tmp_path, [first, again])
    _, request, response, _, _, revisit, _ = read_warcs([path])
    assert (request.block, response.block, revisit.block) == (first.capture.request, ODD_HEAD + body, ODD_HEAD)
    assert [span.start for span in spans] == [response.offset, revisit.offset]
    assert gzip.decompress(path.read_bytes()[spans[0].start :][: spans[0].length]).endswith(body + b"\r\n\r\n")


def test_other_readers_accept_every_kind_of_record(tmp_path):
    page = entry(URL, b"page")
    headless = entry(URL, method="HEAD", head=b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n")
    shown = Conversion(URL, 1.7e9, page.id, "café \ud800", b"key", 1)
    path, _ = write_warc(tmp_path, [page, shown, entry(URL, b"found", "POST", b"q=a", FORM), headless])
    for tool, *words in (["warcio", "check"], ["fastwarc", "check", "-p"]):
        subprocess.run([Path(sys.executable).with_name(tool), *words, path], check=True, capture_output=True)
    with path.open("rb") as file:
        assert {check_record(record, Indexer()).fault for record in read_records(file)} == {None}
    (words,) = (record for record in read_warcs([path]) if record.type == "conversion")
    assert (words.block.decode(), words.fields["WARC-Refers-To"]) == ("café ?", urn(page.id))
    assert len((tmp_path / "test.cdxj").read_text().splitlines()) == 3


def test_a_large_body_is_never_held_whole(tmp_path):
    large = entry(URL, random.Random(1).randbytes(20 * 2**20))
    with (tmp_path / "a.warc.gz").open("wb") as file:
        tracemalloc.start()
        RecordWriter(file.write, new_id()).write(large)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 4 * 2**20


def test_records_are_copied_byte_for_byte_however_the_source_is_cut(tmp_path):
    chance = random.Random(2)
    bodies = [chance.randbytes(chance.choice([0, 10, 65_000, 200_000])) + bytes(n * 30_000) for n in range(8)]
    data = write_warc(tmp_path, [entry(URL, body) for body in bodies])[0].read_bytes()

    class Uneven(io.BytesIO):
        def read(self, size):
            return super().read(chance.choice([1, 7, 300, size]))

    copy = bytearray()
    for record in read_records(Uneven(data)):
        assert record.offset == len(copy)
        record.copy_to(copy.extend)
    assert copy == data


def test_record_ids_differ_after_a_fork_and_whatever_a_component_seeds():
    ours, theirs = os.pipe()
    if (child := os.fork()) == 0:
        os.write(theirs, new_id())
        os._exit(0)
    os.waitpid(child, 0)
    ids = [os.read(ours, 16)]
    for _ in range(2):
        random.seed(1)
        ids.append(new_id())
    assert len(set(ids)) == 3
