"""A list that has only gained seeds is not imported again, and comes out as if it had been."""

import time
from contextlib import closing

import pytest
from support.crawl import config_of

from crawler.crawl.seeds.inputs import Inputs
from crawler.parse.link import Kind, Link
from crawler.store.crawling.queue import Places
from crawler.store.db.connect import connect
from crawler.store.store import Store, pack_links, read_meta

A, B = "http://a.test/", "http://www.b.test/"


def applied(folder, lines):
    """The epoch, and the URLs in the crawl with their reach. The first seed links to a page on B."""
    config = config_of(CRAWL_DIR=folder, SEEDS=folder / "seeds.txt", CRAWL_DEPTH=1)
    folder.mkdir(exist_ok=True)
    config.seeds.write_text("".join(f"{line}\n" for line in lines))
    with closing(connect(config, True)) as db:
        inputs, store = Inputs(config, db, Places(time.time())), Store(db)
        inputs.apply(alone=True)
        row = store.get(A)
        row.status, row.last.fetched_at, row.page.parsed, row.page.original = "fetched", 1.0, 1, b"record"
        store.put(row)
        store.put_links(row.key, pack_links([Link(Kind.LINK, f"{B}page")]))
        store.flush(db)
        sql = "SELECT url, kind, depth, scope, base_interval FROM urls WHERE epoch = ? ORDER BY url"
        return inputs.epoch, db.query(sql, [inputs.epoch])


@pytest.mark.parametrize(
    ("lines", "quick"),
    [
        ([A, f"{A}2", f"{A}new"], True),
        ([B, A, f"{A}2"], True),
        (["# a comment", f"{A}2", A], True),
        ([A, f"{A}2", A], True),
        ([A, f"{A}2", f"{A}2\tdepth=3"], True),
        ([f"{A}2\tinterval=60", A, f"{A}2"], False),
        ([A], False),
        ([A, f"{A}2\tdepth=0"], False),
    ],
)
def test_against_a_whole_import(tmp_path, lines, quick):
    applied(tmp_path / "grown", [A, f"{A}2"])
    epoch, grown = applied(tmp_path / "grown", lines)
    applied(tmp_path / "whole", [A, f"{A}removed"])
    assert grown == applied(tmp_path / "whole", lines)[1]
    assert (epoch == 1) == quick
    assert (f"{B}page" in [url for url, *_ in grown]) == (B in lines)


def test_a_seed_that_was_added_can_be_removed(tmp_path):
    for lines in ([A], [A, f"{A}2"], [A]):
        assert [url for url, *_ in applied(tmp_path, lines)[1]] == lines


def test_a_long_list_whose_known_lines_are_not_parsed(tmp_path, caplog):
    lines = [A, *(f"{A}{n}" for n in range(1100)), "http://127.0.0.1:81/"]
    applied(tmp_path, lines)
    epoch, rows = applied(tmp_path, [*lines, "ftp://a.test/", "http://127.0.0.1:82/"])
    assert (epoch, len(rows)) == (1, 1103) and "seeds.txt:1103: only http" in caplog.text
    with closing(connect(config_of(CRAWL_DIR=tmp_path), False)) as db:
        assert read_meta(db, "granted") == [["127.0.0.1", 81], ["127.0.0.1", 82]]
    epoch, rows = applied(tmp_path, lines[:1050] + lines[1051:] + ["http://127.0.0.1:82/"])
    assert (epoch, len(rows)) == (2, 1102)
