import subprocess
import sys

from support.crawl import clean_environment

from demo.__main__ import start_afresh


def demo(folder):
    environment = clean_environment() | {"CRAWLER_CRAWL_EXCLUDE": "."}  # the user's settings are not the demo's
    return subprocess.run([sys.executable, "-m", "demo"], cwd=folder, env=environment, capture_output=True, text=True)


def test_the_demo_shows_the_three_ideas_and_starts_afresh(tmp_path):
    (tmp_path / "demo-data/warc").mkdir(parents=True)
    left = [tmp_path / "demo-data" / name for name in (".made-by-demo", "report.old", "warc/earlier.warc.gz")]
    for path in left:
        path.write_text("from an earlier demo")
    done = demo(tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert [path.exists() for path in left] == [True, False, False]
    for words in ("Run 1 ", "verified duplicates 4", "Requests for /teas: 1.", "1×200 + 1×429: 1", "1×200 + 1×302"):
        assert words in done.stdout
    assert done.stdout.endswith("Wrote demo-data/report.html.\n")
    assert "Run 2 finished" in (tmp_path / "demo-data/report.html").read_text("utf-8")


def test_it_marks_the_folder_that_it_makes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start_afresh()
    (tmp_path / "demo-data/seeds.txt").touch()
    start_afresh()
    assert [path.name for path in (tmp_path / "demo-data").iterdir()] == [".made-by-demo"]


def test_it_removes_no_folder_of_another(tmp_path):
    (tmp_path / "demo-data").mkdir()
    (tmp_path / "demo-data/mine").touch()
    assert "move it away" in demo(tmp_path).stderr
    assert (tmp_path / "demo-data/mine").exists()
