"""The `crawler` script: Scrapy's command line with this project's settings, from any folder."""

import os
import sys

from scrapy.cmdline import execute


def main() -> None:
    os.environ.setdefault("SCRAPY_SETTINGS_MODULE", "crawler.settings")
    execute(["crawler", *sys.argv[1:]])


if __name__ == "__main__":
    main()
