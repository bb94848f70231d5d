"""`export`: the state of every known URL."""

import argparse
from contextlib import closing

from crawler.cli import BaseCommand, host_argument, no_arguments, reading, time_argument
from crawler.config import Config
from crawler.dataset.formats import Output, add_output_options
from crawler.progress import track
from crawler.report.export import COLUMNS, matching
from crawler.store.reporting.listing import Selection, count_selected
from crawler.store.rows import Status


class Command(BaseCommand):
    def syntax(self) -> str:
        return "[--format jsonl|csv|parquet] [-o FILE] [filters] [options]"

    def short_desc(self) -> str:
        return "Print the state of every known URL"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_output_options(parser, ["jsonl", "csv", "parquet"])
        add = parser.add_argument
        add("--status", type=_statuses, action="extend", default=[], help=f"any of {', '.join(Status)}, with commas")
        add("--host", type=host_argument, help="this host and its subdomains")
        add("--since", type=time_argument, metavar="TIME", help="last fetched at or after this ISO 8601 date or time")
        add("--until", type=time_argument, metavar="TIME", help="last fetched before it; UTC unless a zone is given")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        no_arguments(args)
        selection = Selection(opts.status, opts.host, opts.since, opts.until)
        output = Output(opts, COLUMNS, escaped=True)
        # The query must end before the store closes, also when the output breaks off.
        with (
            reading(Config.from_settings(self.settings)) as db,
            closing(matching(db, selection)) as records,
            output.opened() as write,
        ):
            write(track(records, count_selected(db, selection), "URL") if output.path else records)


def _statuses(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in list(Status)]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(Status)}")
    return names
