"""The manual's own snippets load a dataset that was made from PostgreSQL and S3."""

import json
import re

from support.crawl import ROOT
from support.web import html, response, sequence

ENGLISH = "The ferry across the river will run more often in spring, and the bridge will open early."
GERMAN = "Die Fähre über den Fluss fährt im Frühling wieder öfter, und die Brücke wird früher geöffnet."


def run_snippet(library):
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs/datasets.md").read_text(), re.DOTALL)
    (snippet,) = [each for each in snippets if library in each.splitlines()[0]]
    exec(snippet, names := {})
    return names


def test_duckdb_and_pandas(new_crawl, serve, state_url, s3, bucket, tmp_path, monkeypatch):
    late = sequence(html("Not for you.", fields=['ETag: "1"']), response(status=304, fields=["X-Robots-Tag: noai"]))
    site = serve({"/en": html(ENGLISH), "/en/copy": html(ENGLISH), "/de": html(GERMAN), "/late": late})
    variables = s3.variables()
    variables["AWS_REGION_NAME"] = variables.pop("AWS_REGION")
    seeds = [*map(site, site.pages), site("/missing")]
    crawl = new_crawl(seeds, STATE_URL=state_url, WARC_STORE=bucket.url, RECRAWL_INTERVAL=0, **variables)
    crawl.run()
    crawl.run()
    assert not crawl.files()
    for command, name in (("text", "texts.parquet"), ("text", "texts.jsonl"), ("export", "urls.parquet")):
        crawl.command(command, "-o", tmp_path / name)
    monkeypatch.chdir(tmp_path)

    found = run_snippet("duckdb")
    assert found["languages"] == [("de", 1), ("en", 1)]
    assert sorted(url for url, _, _ in found["slowest"]) == [site("/de"), site("/en")]

    found = run_snippet("pandas")
    texts, same, urls = found["texts"], found["same_texts"], found["urls"]
    assert list(texts.text) == [GERMAN, ENGLISH]
    assert all(list(texts[key]) == list(same[key]) for key in ("id", "text", "fetched_at", "warc_offset"))
    assert (str(urls.payload_offset.dtype), urls.payload_offset.isna().sum()) == ("int64[pyarrow]", 1)


def test_an_earlier_robots_txt_is_kept_and_read_in_postgresql(new_crawl, serve, state_url):
    rules = [response(f"User-agent: *\n{line}", media="text/plain") for line in ("Content-Usage: train-ai=n", "", "#")]
    site = serve({"/robots.txt": sequence(*rules), "/0": html(ENGLISH), "/1": html(GERMAN), "/2": html(GERMAN)})
    crawl = new_crawl([], STATE_URL=state_url, STATE_HISTORY_RUNS=1)
    for night in range(3):
        crawl.set_seeds([site(f"/{night}")])
        crawl.run()
    assert [json.loads(line)["text"] for line in crawl.command("text").stdout.splitlines()] == [GERMAN]
