"""`wacz -o FILE`: the archive, or a part of it, as one package for ReplayWeb.page."""

import argparse
import sys
from math import inf
from pathlib import Path

from crawler.archive.storage.storage import Storage
from crawler.cli import BaseCommand, host_argument, no_arguments, reading, time_argument
from crawler.config import Config
from crawler.errors import BadInput
from crawler.output import replacing
from crawler.text import counted, size


class Command(BaseCommand):
    def syntax(self) -> str:
        return "-o FILE.wacz [--run NUMBER] [--host HOST] [--since TIME] [--until TIME] [options]"

    def short_desc(self) -> str:
        return "Package the crawl, or a part of it, as a WACZ file"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("-o", "--output", type=Path, required=True, metavar="FILE.wacz", help="the file to write")
        add("--run", type=int, metavar="NUMBER", help="only this run")
        add("--host", type=host_argument, help="only this host and its subdomains, with their pages' requisites")
        add("--since", type=time_argument, default=-inf, metavar="TIME", help="only captures from this time on")
        add("--until", type=time_argument, default=inf, metavar="TIME", help="only captures before this time")
        add("--title", help="the name that a replay tool shows")
        add("--description", metavar="TEXT", help="what the package is, in Markdown")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.archive.wacz.selection import Selection
        from crawler.archive.wacz.wacz import Packaging
        from crawler.progress import track
        from crawler.store.scratch.package_notes import PackageNotes

        no_arguments(args)
        if opts.output.suffix != ".wacz":
            raise BadInput(f"the name must end in .wacz, or replay tools will not open it: {opts.output}")
        if opts.since >= opts.until:
            raise BadInput("--until must be later than --since; a date alone is the start of that day, in UTC")
        config = Config.from_settings(self.settings)
        selection = Selection(
            opts.run, opts.host, opts.since, opts.until, config.withholds if config.withhold else None
        )
        title = opts.title or (opts.host or config.warc_prefix) + (f" run {opts.run}" if opts.run else "")
        with reading(config) as db, PackageNotes.open() as notes, replacing(opts.output) as out:
            packed = Packaging(db, notes, Storage(config), selection).write(out, title, opts.description, track)
        if packed.orphans:
            print(f"warning: {counted(packed.orphans, 'revisit')} cannot replay: a file was lost", file=sys.stderr)
        for path in packed.crowded:
            advice = "it opens them as pages, but may miss one that a page loads. Pack a shorter time"
            print(f"warning: ReplayWeb.page cannot search all URLs of {path} with a query: {advice}", file=sys.stderr)
        others = f" and {counted(packed.others, 'other record')} that they need" if packed.others else ""
        print(
            f"Wrote {opts.output}: {counted(packed.captures, 'capture')}{others}, {size(opts.output.stat().st_size)}."
        )
        if packed.withheld:
            print(f"Left out {counted(packed.withheld, 'capture')} of withheld URLs.")
        if packed.copies:
            print(f"Left out {counted(packed.copies, 'revisit')} of other URLs, whose originals are withheld.")
