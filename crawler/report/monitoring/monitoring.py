"""What a crawl leaves for monitors when it exits: JSON summaries, and metrics in a file or a Pushgateway."""

import json
import logging
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from crawler.config import Config
from crawler.errors import Busy
from crawler.output import replacing
from crawler.text import iso_seconds, without_credentials

logger = logging.getLogger(__name__)

_PUSH_TIMEOUT = 3.0  # it must fit in what is left of a stop's deadline


def publish(config: Config, summaries: list[dict[str, Any]], status: int, error: str | None) -> None:
    """Never raises: monitoring must not fail a crawl."""
    if status == Busy.status:  # the files and metrics are those of the process that holds the crawl
        return
    with _warning("write the run's summary"):
        _write_summaries(config, summaries, status, error, time.time())
    labels = {"crawl": config.warc_prefix, "shard": str(config.crawl_shard.number)}

    def metrics(earlier: str = "") -> bytes:
        from crawler.report.monitoring.metrics import exposition

        return exposition(labels, str(config.crawl_shard), summaries[-1] if summaries else None, status, earlier)

    if config.metrics_file:
        with _warning("write METRICS_FILE"):
            path = _own(config, Path(config.metrics_file).expanduser())
            with replacing(path) as file:
                file.write(metrics(path.read_text("utf-8", "replace") if path.exists() else ""))
    if config.metrics_push_url:
        with _warning("push to METRICS_PUSH_URL"):
            _push(config.metrics_push_url, labels, metrics())


def failed_exits(config: Config, runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of the shards whose latest process, on this disk, ended with an error since the newest of `runs` began."""
    found, since = [], runs[0]["started_at"] if runs else ""
    for path in sorted(config.crawl_dir.glob("runs/latest*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            facts = json.loads(path.read_bytes())
            if facts["error"] and facts["exited_at"] >= since:
                found.append({key: facts[key] for key in ("shard", "exited_at", "exit_status", "error")})
    return found


@contextmanager
def _warning(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.warning("cannot %s: %s", doing, error)


def _own(config: Config, path: Path) -> Path:
    """Shards may share a folder."""
    shard = config.crawl_shard
    return path if shard.of == 1 else path.with_stem(f"{path.stem}-shard-{shard.number}")


def _write_summaries(
    config: Config, summaries: list[dict[str, Any]], status: int, error: str | None, now: float
) -> None:
    if not config.crawl_dir.is_dir():  # a start that was refused creates no crawl
        return
    exit_facts = {
        "shard": str(config.crawl_shard),
        "exited_at": iso_seconds(now),
        "exit_status": status,
        "error": error and without_credentials(error),
    }
    files = {f"run-{summary['run']:05}": summary for summary in summaries}
    files["latest"] = summaries[-1] if summaries else {"run": None}
    if error and not summaries:
        files[f"failed-{time.strftime('%Y%m%d%H%M%S', time.gmtime(now))}"] = files["latest"]
    folder = config.crawl_dir / "runs"
    folder.mkdir(exist_ok=True)
    for name, summary in files.items():
        with replacing(_own(config, folder / f"{name}.json")) as file:
            file.write(f"{json.dumps(summary | exit_facts, indent=2)}\n".encode())


def _push(url: str, labels: dict[str, str], text: bytes) -> None:
    """prometheus_client's own push follows a redirect without the metrics, and calls that a success."""
    from urllib.request import Request, urlopen

    parts = urlsplit(url)
    userinfo, _, host = parts.netloc.rpartition("@")
    path = parts.path.rstrip("/")
    if "/metrics/job" not in path:
        path = f"{path.removesuffix('/metrics')}/metrics/job/warc-crawler"
    path += "".join(f"/{name}/{value}" for name, value in labels.items())
    # POST replaces only the metrics that are sent, so the time of the last success outlives a failure.
    request = Request(parts._replace(netloc=host, path=path).geturl(), text, method="POST")
    request.add_header("Content-Type", "text/plain; version=0.0.4")
    if userinfo:
        request.add_unredirected_header("Authorization", f"Basic {b64encode(unquote_to_bytes(userinfo)).decode()}")
    with urlopen(request, timeout=_PUSH_TIMEOUT) as answer:
        if answer.url != request.full_url:
            raise OSError(f"it redirects to {answer.url}")
