import json
import re

from prometheus_client.parser import text_string_to_metric_families
from support.crawl import ROOT, config_of
from support.web import free_port, html, moved, response

from crawler.report.monitoring.monitoring import publish


def samples(path):
    families = text_string_to_metric_families(path.read_text())
    return {(each.name, frozenset(each.labels.items())): each.value for family in families for each in family.samples}


def sample(name, shard=0, **more):
    return f"warc_crawler_{name}", frozenset({"crawl": "crawl", "shard": str(shard), **more}.items())


def configured(folder, **values):
    return config_of(CRAWL_DIR=folder, **values)


def test_a_run_and_then_a_failure(serve, new_crawl, tmp_path):
    web, metrics = serve({"/": html()}), tmp_path / "crawl.prom"
    crawl = new_crawl([web("/")], METRICS_FILE=metrics)
    crawl.run()
    summary, good = json.loads((crawl.dir / "runs/run-00001.json").read_text()), samples(metrics)
    assert (summary["exit_status"], summary["ending"], summary["outcomes"]) == (0, "finished", {"fetched": 1})
    assert (good[sample("exit_status")], good[sample("run_urls", outcome="fetched")]) == (0, 1)
    assert [good[sample("run_changes", change=change)] for change in ("new", "changed", "gone")] == [1, 0, 0]

    names = {name for name, _ in good}
    assert names == set(re.findall(r"warc_crawler_\w+", (ROOT / "docs/monitoring.md").read_text()))
    assert names >= set(re.findall(r"warc_crawler_\w+", (ROOT / "deploy/prometheus-alerts.yml").read_text()))
    assert [key for key in summary if f"`{key}`" not in (ROOT / "docs/formats.md").read_text()] == []

    crawl.set_seeds([])
    crawl.run(expect=2)
    (failure,) = crawl.dir.glob("runs/failed-*.json")
    assert failure.read_text() == (crawl.dir / "runs/latest.json").read_text()
    assert "no usable seeds" in json.loads(failure.read_text())["error"]
    assert "no usable seeds" in crawl.command("status").stdout.partition("Latest runs")[0]
    bad = samples(metrics)
    assert bad == good | {sample("exit_status"): 2, (key := sample("exit_timestamp_seconds")): bad[key]}


def test_shards_report_their_own_share(serve, new_crawl, tmp_path):
    webs = [serve({"/": html()}, host=host) for host in ("127.0.0.1", "localhost")]
    crawl = new_crawl([web("/") for web in webs], METRICS_FILE=tmp_path / "crawl.prom")
    assert [process.wait() for process in [crawl.start(CRAWL_SHARD=f"{n}/2") for n in (0, 1)]] == [0, 0]
    assert (
        sum(samples(tmp_path / f"crawl-shard-{n}.prom")[sample("run_urls", n, outcome="fetched")] for n in (0, 1)) == 2
    )
    assert (crawl.dir / "runs/run-00001-shard-1.json").exists()


def test_a_refused_process_leaves_nothing(serve, tmp_path):
    gateway = serve()
    publish(configured(tmp_path, METRICS_FILE=tmp_path / "m.prom", METRICS_PUSH_URL=gateway.origin), [], 75, "busy")
    assert not list(tmp_path.iterdir()) and not gateway.visits


def test_the_push_is_grouped_by_shard(serve, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "*")
    gateway = serve(default=response())
    url = gateway.origin.replace("//", "//ann:s%40fe@")
    publish(configured(tmp_path, METRICS_PUSH_URL=url, CRAWL_SHARD="1/3"), [], 0, None)
    visit = gateway.visits[0]
    assert visit.raw.startswith(b"POST /metrics/job/warc-crawler/crawl/crawl/shard/1 ")
    assert visit.fields["authorization"] == "Basic YW5uOnNAZmU=" and not caplog.text


def test_failures_are_only_warnings(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "*")
    url = f"http://ann:secret@127.0.0.1:{free_port()}"
    publish(configured(tmp_path, METRICS_FILE=tmp_path / "no/m.prom", METRICS_PUSH_URL=url), [], 0, None)
    assert "METRICS_FILE" in caplog.text and "METRICS_PUSH_URL" in caplog.text and "secret" not in caplog.text
    assert json.loads((tmp_path / "runs/latest.json").read_text())["run"] is None


def test_a_redirected_push_is_no_success(serve, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "*")
    gateway = serve({"/login": html()}, default=moved("/login"))
    publish(configured(tmp_path, METRICS_PUSH_URL=gateway.origin), [], 0, None)
    assert "it redirects to" in caplog.text


def test_earlier_values_are_kept_and_junk_is_not(tmp_path):
    path, name = tmp_path / "m.prom", "warc_crawler_success_timestamp_seconds"
    earlier = f'# HELP {name} When.\n# TYPE {name} gauge\n{name}{{crawl="crawl",shard="0"}} 1798214301\nother 1\n'
    for text, kept in [(earlier, {sample("success_timestamp_seconds"): 1798214301}), ("not {metrics\0", {})]:
        path.write_text(text)
        publish(configured(tmp_path, METRICS_FILE=path), [], 1, "no disk")
        found = samples(path)
        del found[sample("exit_timestamp_seconds")]
        assert found == kept | {sample("exit_status"): 1}
