"""A settings file may be a copy of any release's settings.py."""

import os

import pytest
from support.old_wiring import RELEASES, copy_of

from crawler.overrides import FAULT, overrides


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(text):
        (tmp_path / "mine.py").write_text(text)
        monkeypatch.setenv("CRAWLER_SETTINGS_FILE", str(tmp_path / "mine.py"))
        return overrides()

    return read


@pytest.mark.parametrize("release", RELEASES)
def test_the_old_wiring_goes_and_the_users_values_stay(read, release):
    found = read(copy_of(release, "CRAWL_DEPTH = 3"))
    assert (found["CRAWL_DEPTH"], found.get(FAULT)) == (3, None)
    assert {name for name, value in found.items() if "crawler." in str(value)} == {"SPIDER_MODULES", "COMMANDS_MODULE"}
    assert [name for name in found if name.endswith("_BASE")] == []
    assert found["DOWNLOADER_MIDDLEWARES"] == found["EXTENSIONS"] == found["ADDONS"] == {}


@pytest.mark.parametrize("release", RELEASES)
def test_what_the_user_added_to_the_wiring_is_kept(read, release):
    edits = """
ITEM_PIPELINES_BASE["mine.Early"] = 100
ITEM_PIPELINES["mine.Late"] = 900
DOWNLOAD_HANDLERS_BASE["ftp"] = "mine.Ftp"
ADDONS["mine.Addon"] = 1
LOG_FORMATTER = "mine.Formatter"
"""
    found = read(copy_of(release, edits))
    assert found["ITEM_PIPELINES"] == {"mine.Early": 100, "mine.Late": 900}
    assert (found["DOWNLOAD_HANDLERS"], found["ADDONS"]) == ({"ftp": "mine.Ftp"}, {"mine.Addon": 1})
    assert found["LOG_FORMATTER"] == "mine.Formatter"


def test_a_variable_beats_the_copy(read, monkeypatch):
    monkeypatch.setenv("CRAWLER_CRAWL_DEPTH", "5")
    assert read(copy_of(RELEASES[0], "CRAWL_DEPTH = 3"))["CRAWL_DEPTH"] == "5"


def test_a_file_that_fails_is_named_and_stays_named_for_child_processes(read, tmp_path):
    assert f"{tmp_path / 'mine.py'}: NameError" in read("CRAWL_DEPTH = three")[FAULT]
    assert os.environ["CRAWLER_SETTINGS_FILE"] == str(tmp_path / "mine.py")
