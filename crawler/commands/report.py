"""`report -o FILE`: the crawl on one HTML page."""

import argparse
import sys
from pathlib import Path

from crawler.cli import BaseCommand, no_arguments, reading
from crawler.config import Config
from crawler.errors import BadInput
from crawler.output import replacing


class Command(BaseCommand):
    def syntax(self) -> str:
        return "[-o FILE] [options]"

    def short_desc(self) -> str:
        return "Write a report on the crawl, as one self-contained HTML page"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("-o", "--output", default="report.html", metavar="FILE", help="- for standard output")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.report.html.report import render

        no_arguments(args)
        config = Config.from_settings(self.settings)
        if opts.output.endswith((".sqlite3", ".warc.gz", ".cdxj")):
            raise BadInput(f"the report is an HTML page, and would replace {opts.output}")
        with reading(config) as db:
            page = render(db, config).encode()
        if opts.output == "-":
            sys.stdout.buffer.write(page)
            return
        with replacing(Path(opts.output)) as file:
            file.write(page)
        print(f"Wrote {opts.output}.")
