"""What is laid over `settings.py`: where Scrapy finds this project, a settings file, and `CRAWLER_*` variables."""

import os
import runpy
from pathlib import Path
from typing import Any

PREFIX = "CRAWLER_"
FAULT = "SETTINGS_FILE_FAULT"
_PROJECT = {
    "BOT_NAME": "warc-crawler",
    "SPIDER_MODULES": ["crawler.spiders"],
    "COMMANDS_MODULE": "crawler.commands",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
# The settings.py of earlier releases named their inner components, and a user's file may be a copy of one.
_OLD_WIRING = ("SCHEDULER", "DOWNLOADER", "STATS_CLASS", "LOG_FORMATTER")
_OLD_TABLES = ("DOWNLOAD_HANDLERS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES", "EXTENSIONS")
_OLD_STOCK = ("HttpProxyMiddleware", "LogCount", "MemoryUsage", "FeedExporter")


def overrides() -> dict[str, object]:
    """Returns those settings. This runs as they are imported, so a fault is passed on as a value and not raised."""
    found: dict[str, object] = {}
    if name := os.environ.get(PREFIX + "SETTINGS_FILE"):
        path = Path(name)
        # A folder is a mount point, which may be empty.
        file = path / "settings.py" if path.is_dir() else path
        try:
            if file == path or file.exists():
                del os.environ[PREFIX + "SETTINGS_FILE"]  # the file may be a copy of ours, which calls this
                given = runpy.run_path(str(file))
                found = _without_old_wiring({key: given[key] for key in given if key.isupper() and key[0] != "_"})
        except Exception as error:
            found[FAULT] = f"cannot load the settings file {file}: {type(error).__name__}: {error}"
        finally:
            os.environ[PREFIX + "SETTINGS_FILE"] = name
    variables = {key.removeprefix(PREFIX): value for key, value in os.environ.items() if key.startswith(PREFIX)}
    return _PROJECT | found | variables


def _without_old_wiring(given: dict[str, Any]) -> dict[str, Any]:
    """What the user added to a release's tables is kept, among the user's own components."""
    kept = {name: value for name, value in given.items() if not (name in _OLD_WIRING and _is_old(value))}
    for table in _OLD_TABLES:
        base = kept.pop(f"{table}_BASE", {})
        if added := {key: value for key, value in base.items() if not (_is_old(key) or _is_old(value))}:
            kept[table] = added | kept.get(table, {})
    if isinstance(addons := kept.get("ADDONS"), dict):
        kept["ADDONS"] = {key: value for key, value in addons.items() if "StockForOtherSpiders" not in str(key)}
    return kept


def _is_old(name: object) -> bool:
    return isinstance(name, str) and (name.startswith("crawler.") or name.endswith(_OLD_STOCK))
