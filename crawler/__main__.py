"""The `crawler` script: Scrapy's command line with this project's settings and help, from any folder."""

import os
import signal
import sys
from importlib import import_module

from crawler import SOFTWARE

COMMANDS = {
    "Crawl": ("check-seeds", "crawl", "refetch"),
    "See how it went": ("status", "changes", "show", "report", "gaps", "canonicals", "verify"),
    "Take the results": ("wacz", "text", "export", "copy-state"),
}


def main() -> None:
    if os.getpid() == 1:  # a container's first process ignores a signal that it has no handler for
        signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))
    from scrapy.cmdline import execute

    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawler.settings")
    if sys.argv[1:] in ([], ["-h"], ["--help"], ["help"]):
        print(overview())
    else:
        execute(["crawler", *sys.argv[1:]])


def overview() -> str:
    """Returns the list of this product's commands, in the order of their use."""
    lines = [f"{SOFTWARE}: archives web pages in WARC files, and tells what changed", ""]
    lines.append("Usage: crawler COMMAND [options] [-s SETTING=VALUE]")
    for heading, names in COMMANDS.items():
        lines += ["", f"{heading}:"]
        lines += [f"  {name:<13} {import_module(f'crawler.commands.{name}').Command().short_desc()}" for name in names]
    lines += ["", "`crawler COMMAND --help` tells more. Scrapy's own commands, such as `shell`, work too."]
    return "\n".join(lines)


if __name__ == "__main__":
    main()
