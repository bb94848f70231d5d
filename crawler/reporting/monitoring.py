"""What a crawl leaves for monitors when it exits."""

import json
from typing import Any

from crawler.config import Config


def publish(config: Config, summaries: list[dict[str, Any]], status: int, error: str | None) -> None:
    """Never raises: monitoring must not fail a crawl."""
    for summary in summaries:
        folder = config.crawl_dir / "runs"
        try:
            folder.mkdir(exist_ok=True)
            (folder / f"run-{summary['run']:05}.json").write_text(
                json.dumps(summary | {"exit_status": status, "error": error})
            )
        except OSError:
            pass
