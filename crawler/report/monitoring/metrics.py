"""An exit in Prometheus's text format. A metric that an exit has no value for keeps its earlier one."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from crawler.report.summary import SAVINGS
from crawler.store.rows import Status

_PREFIX = "warc_crawler_"
# By name: the key in a run's summary, and the help.
_PLAIN = {
    "responses": ("responses", "HTTP responses"),
    "failed_requests": ("failed_requests", "Requests that got no response"),
    "retries": ("retries", "Requests that were repeated"),
    "captures": ("records", "Responses and revisits archived"),
    "received_bytes": ("bytes_received", "Bytes received"),
    "written_bytes": ("bytes_written", "Bytes of WARC files written"),
    "failed_hosts": ("hosts_failed", "Hosts that were given up"),
    "challenged": ("challenged", "URLs that answered with a bot challenge"),
    "cut": ("cut", "Pages of which a limit kept us from a part"),
}
# The same, with a label and all its values, so that a series drops to 0 and does not vanish.
_LABELLED = {
    "urls": ("outcomes", "URLs by outcome", "outcome", (*Status, "left")),
    "changes": ("changes", "Pages and documents by change", "change", ("new", "changed", "gone")),
    "canonicals": ("canonicals", "Canonicals found", "source", ("header", "html")),
    "revisits": ("revisits", "Revisit records", "mechanism", ("not_modified", "identical")),
    "saved_fetches": (
        "fetches_saved",
        "Fetches saved",
        "mechanism",
        ("redirects", "duplicates", "rules", "machinery", "repeats"),
    ),
    "saved_bytes": ("bytes_saved", "Bytes not fetched or not stored", "mechanism", tuple(SAVINGS)),
}


class Metrics(dict[str, Metric]):
    """By name. prometheus_client takes anything with a `collect` for a registry."""

    def collect(self) -> Iterable[Metric]:
        return self.values()


def exposition(labels: dict[str, str], shard: str, summary: dict[str, Any] | None, status: int, earlier: str) -> bytes:
    metrics = Metrics()
    with suppress(ValueError):  # a file that is not ours, or is damaged, has nothing to keep
        metrics.update((m.name, m) for m in text_string_to_metric_families(earlier) if m.name.startswith(_PREFIX))

    def gauge(name: str, text: str, *samples: tuple[dict[str, str], float]) -> None:
        metric = metrics[_PREFIX + name] = Metric(_PREFIX + name, f"{text}.", "gauge")
        for more, value in samples:
            metric.add_sample(metric.name, labels | more, value)

    now = round(time.time())
    gauge("exit_status", "Exit status of the latest process", ({}, status))
    gauge("exit_timestamp_seconds", "When the latest process exited", ({}, now))
    if status == 0:
        gauge("success_timestamp_seconds", "When a process last exited with 0", ({}, now))
    if summary:
        own = summary["by_shard"].get(shard, summary)
        gauge("run_number", "Number of the latest run", ({}, summary["run"]))
        if summary["seconds"] is not None:
            gauge("run_duration_seconds", "From the start to the end of the latest run", ({}, summary["seconds"]))
        for name, (key, text) in _PLAIN.items():
            gauge(f"run_{name}", f"{text} in the latest run", ({}, own[key]))
        for name, (key, text, label, values) in _LABELLED.items():
            gauge(f"run_{name}", f"{text} in the latest run", *(({label: f"{v}"}, own[key].get(v, 0)) for v in values))
    return generate_latest(metrics)
