import random
import subprocess
import sys
from pathlib import Path

import pytest
import surt
from hypothesis import given
from hypothesis import strategies as st
from support.warcs import AGREED, FORM, JSON, PYWB_ONLY, entry, exchanges, write_warc

from crawler.warc import index
from crawler.warc.files import open_path, repair
from crawler.warc.index import line_of_entry, parse_line, sort_lines
from crawler.warc.records import Original

URL = "http://example.test/search?in=all"


def test_more_lines_than_fit_in_memory_are_sorted(tmp_path):
    chance = random.Random(3)
    lines = [f"{chance.random()}\n" for _ in range(35_000)]
    assert list(sort_lines(lines, tmp_path)) == sorted(lines)


def test_requests_with_a_body_are_indexed_as_cdxj_indexer_does(tmp_path):
    path, _ = write_warc(tmp_path, exchanges(URL, AGREED))
    command = [Path(sys.executable).with_name("cdxj-indexer"), "--post-append", "--sort", path]
    assert (tmp_path / "test.cdxj").read_text() == subprocess.run(command, capture_output=True, text=True).stdout


def test_a_repaired_file_gets_the_index_that_its_writer_would_have_made(tmp_path):
    entries = exchanges(URL, AGREED + PYWB_ONLY)
    entries.append(entry(URL, method="HEAD", head=b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"))
    entries.append(entry(URL, bytes(600_000), "POST", b"size=large", FORM))
    entries.append(entry(URL, b"answer 1", "POST", b"q=a&page=1", FORM, revisits=Original(entries[1].id, 1.7e9)))
    path, _ = write_warc(tmp_path, [*entries, entry(URL, b"a GET after a POST")])
    index, length = tmp_path / "test.cdxj", path.stat().st_size
    written = index.read_text()
    index.unlink()
    path.rename(open_path(tmp_path, path.name))
    repair(tmp_path, path.name, length)
    assert index.read_text() == written
    assert written.count("test,example)/search?in=all ") == 2


@given(
    st.sampled_from([FORM, JSON, "text/plain", "multipart/form-data; boundary=b", "multipart/é", None]),
    st.binary() | st.text().map(str.encode) | st.sampled_from([b"[" * 9000, b'{"a": "\\ud800"}', b'{"a": 1e999}']),
    st.sampled_from([URL, "http://example.test:99999/"]),
)
def test_any_body_gives_one_well_formed_line(sent_type, sent, url):
    line = line_of_entry(entry(url, b"", "POST", sent, sent_type), "a.warc.gz", 5, 7)
    assert len(line.splitlines()) == 1
    assert parse_line(line)[:3] == (url, 1.7e9, False)


@pytest.mark.parametrize("line", ["", "a b c", "a 20260101000000 []", "a 20260101000000 {}", b"\xff 1 {}"])
def test_a_damaged_line_is_refused(line):
    with pytest.raises(ValueError):
        parse_line(line)


@given(
    st.sampled_from(["http://a.test", "https://www.a.test:8443", "http://127.0.0.1:81", "https://www2.b.a.test."]),
    st.lists(st.sampled_from(["/", "/", ".", "..", "A", "b", "~", "_-", "0", ".aspx", "?x"]), max_size=8),
)
def test_the_shortcut_gives_the_key_that_the_library_does(origin, parts):
    url = f"{origin}/{''.join(parts)}"
    assert index._sort_key(url) == surt.surt(url)
