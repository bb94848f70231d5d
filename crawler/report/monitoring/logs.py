"""The log: plain or JSON lines, free of control characters and passwords, above a status line on a terminal."""

import json
import logging
import shutil
import sys
from typing import TextIO

from crawler.config import Config
from crawler.errors import BadInput
from crawler.text import iso, printable, without_credentials


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable, without_credentials(super().format(record)).split("\n")))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": iso(record.created), "level": record.levelname, "logger": record.name}
        entry["message"] = without_credentials(record.getMessage())
        if record.exc_info:
            entry["exception"] = without_credentials(self.formatException(record.exc_info))
        return json.dumps(entry | getattr(record, "data", {}))


class _Terminal(logging.StreamHandler[TextIO]):
    def emit(self, record: logging.LogRecord) -> None:
        self.show("")
        super().emit(record)

    def show(self, status: str) -> None:
        self.stream.write(f"\r{status[: shutil.get_terminal_size().columns - 1]}\x1b[K")
        self.flush()


def install(config: Config, enabled: bool, file: str | None, append: bool, form: str, date_form: str) -> None:
    level = int(config.log_level) if config.log_level.isdigit() else logging.getLevelName(config.log_level.upper())
    handler: logging.Handler = logging.NullHandler()
    if file:
        try:
            handler = logging.FileHandler(file, "a" if append else "w", encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write LOG_FILE {file}: {error.strerror}") from None
    elif enabled:
        live = sys.stderr.isatty() and not config.log_json and level <= logging.INFO
        handler = _Terminal(sys.stderr) if live else logging.StreamHandler(sys.stderr)
    try:
        handler.setFormatter(_Json() if config.log_json else _Plain(form, date_form))
    except ValueError as error:
        raise BadInput(f"LOG_FORMAT: {error}") from None
    if level > logging.DEBUG:
        handler.addFilter(lambda record: record.levelno >= logging.WARNING or not record.name.startswith("scrapy"))
    # Scrapy's list of settings would show AWS_SECRET_ACCESS_KEY.
    handler.addFilter(lambda record: not str(record.msg).startswith("Overridden settings:"))
    handler.setLevel(level)
    logging.root.addHandler(handler)
    logging.root.setLevel(level)


def show_status(status: str) -> bool:
    """False if the log is no terminal."""
    terminals = [handler for handler in logging.root.handlers if isinstance(handler, _Terminal)]
    for terminal in terminals:
        terminal.show(status)
    return bool(terminals)
