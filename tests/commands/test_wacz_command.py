import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.crawl import read_warcs


@pytest.mark.parametrize("words", [[], ["--run", 2]], ids=["all", "one run"])
def test_a_package_is_valid_and_stands_alone(story, tmp_path, words):
    package = tmp_path / "crawl.wacz"
    story.crawl.command("wacz", "-o", package, *words)
    subprocess.run([Path(sys.executable).with_name("wacz"), "validate", "-f", package], check=True)
    with zipfile.ZipFile(package) as archive:
        assert {member.compress_type for member in archive.infolist()} == {zipfile.ZIP_STORED}
        assert all(member.extra for member in archive.infolist()), "ReplayWeb.page would misplace the data"
        archive.extractall(tmp_path)

    captures = [each for each in read_warcs(tmp_path.glob("archive/*")) if each.type in ("response", "revisit")]
    wanted = {each.fields["WARC-Refers-To"] for each in captures if each.type == "revisit"}
    originals = {each.fields["WARC-Record-ID"] for each in captures if each.file == "originals.warc.gz"}
    assert wanted and wanted <= {each.fields["WARC-Record-ID"] for each in captures}
    assert originals == (wanted if words else set())
    assert any(b"first edition" in each.block for each in captures) == (not words)

    lines = gzip.decompress((tmp_path / "indexes/index.cdx.gz").read_bytes()).decode().splitlines()
    entries = [json.loads(line.split(" ", 2)[2]) for line in lines]
    assert lines == sorted(lines)
    assert {(e["filename"], int(e["offset"]), e["url"]) for e in entries} == {
        (c.file, c.offset, c.url) for c in captures
    }
    pages = [json.loads(line) for line in (tmp_path / "pages/pages.jsonl").read_text().splitlines()[1:]]
    assert story.site("/") in {page["url"] for page in pages}


def test_an_unknown_run_leaves_an_earlier_file_alone(story, tmp_path):
    package = tmp_path / "crawl.wacz"
    package.write_text("earlier")
    assert "there is no run 9" in story.crawl.command("wacz", "-o", package, "--run", 9, expect=2).stderr
    assert package.read_text() == "earlier"
