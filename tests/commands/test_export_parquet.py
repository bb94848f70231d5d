import gzip
import io
import sqlite3
import sys
from contextlib import closing
from datetime import datetime

import pyarrow.parquet as pq
import pytest

from crawler.dataset import parquet
from crawler.parse.link import Kind
from crawler.report.export import COLUMNS
from crawler.text import iso_seconds


def test_parquet_has_the_values_of_the_json_lines_in_typed_columns(story, tmp_path):
    story.crawl.command("export", "-o", tmp_path / "state.parquet")
    table = pq.read_table(tmp_path / "state.parquet")
    rows = [
        {key: iso_seconds(value.timestamp()) if isinstance(value, datetime) else value for key, value in row.items()}
        for row in table.to_pylist()
    ]
    assert rows == list(story.crawl.state().values())
    types = [str(table.schema.field(name).type) for name in ("url", "http_status", "fetched_at")]
    assert types == ["string", "int64", "timestamp[ms, tz=UTC]"]
    piped = story.crawl.command("export", "--format=parquet", "--host=nowhere.example", text=False).stdout
    empty = pq.read_table(io.BytesIO(piped))
    assert (empty.num_rows, empty.schema) == (0, table.schema)


def test_many_rows_are_written_a_group_at_a_time(monkeypatch):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 4000)
    parquet.write_parquet({"n": int}, file := io.BytesIO(), ({"n": n} for n in range(2000)))
    assert pq.ParquetFile(file).num_row_groups == 4
    assert pq.read_table(file)["n"].to_pylist() == list(range(2000))


@pytest.mark.parametrize(("name", "kind"), [("a.csv", "csv"), ("a.txt", "jsonl"), ("a.CSV.gz", "csv")])
def test_a_file_gets_what_standard_output_would(story, tmp_path, name, kind):
    assert story.crawl.command("export", "-o", tmp_path / name).stdout == ""
    written = (tmp_path / name).read_bytes()
    printed = story.crawl.command("export", "--format", kind, text=False).stdout
    assert (gzip.decompress(written) if name.endswith(".gz") else written) == printed


def test_a_revisit_leads_to_its_payload(story):
    records = {(record.file, record.offset): record for record in story.crawl.records()}
    row = story.crawl.state()[story.site("/tagged")]
    assert list(row) == list(COLUMNS)
    assert records[row["warc_file"], row["warc_offset"]].type == "revisit"
    data = (story.crawl.dir / "warc" / row["payload_file"]).read_bytes()
    assert b"tagged page" in gzip.decompress(data[row["payload_offset"] :][: row["payload_length"]])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("cut = 'too long to search'", {"reason": "too long to search", "method": "GET"}),
        ("epoch = 0", {"reason": "nothing in the crawl links to it any more", "next_fetch_at": None}),
        (
            f"epoch = 0, kind = {Kind.REQUESTED.value}, method = 'POST'",
            {"reason": None, "next_fetch_at": None, "interval": None, "method": "POST"},
        ),
    ],
)
def test_what_is_said_of_a_row(story, own_copy, change, expected):
    with closing(sqlite3.connect(own_copy.dir / "state.sqlite3")) as db, db:
        db.execute(f"UPDATE urls SET {change} WHERE url = ?", [story.site("/tagged")])
    row = own_copy.state()[story.site("/tagged")]
    assert {key: row[key] for key in expected} == expected


def test_without_the_extra_one_line_says_what_to_install(story, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, parquet.__name__)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    (line,) = story.crawl.command("export", "-o", tmp_path / "a.parquet", expect=2).stderr.splitlines()
    assert "needs pyarrow" in line and "[parquet]" in line
    assert not list(tmp_path.iterdir())
