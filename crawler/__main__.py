"""The `crawler` script: Scrapy's command line with this project's settings, from any folder."""

import os
import signal
import sys


def main() -> None:
    if os.getpid() == 1:  # a container's first process ignores a signal that it has no handler for
        signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))
    from scrapy.cmdline import execute

    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawler.settings")
    execute(["crawler", *sys.argv[1:]])


if __name__ == "__main__":
    main()
