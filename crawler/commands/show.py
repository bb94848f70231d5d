"""`show URL`: all that is known of one URL."""

import argparse
import json
import sys
from typing import Any

from crawler.archive.storage.storage import Storage
from crawler.cli import BaseCommand, note, one_argument, reading, time_until_argument
from crawler.config import Config
from crawler.errors import BadInput, CrawlError
from crawler.report.history import History
from crawler.report.url.absence import explain
from crawler.report.url.terminal import comparison_text, for_terminal, url_text
from crawler.report.url.url_details import details_of, find


class Command(BaseCommand):
    def syntax(self) -> str:
        return "URL [--json | --body [--at TIME] | --diff [--from TIME] [--at TIME]] [options]"

    def short_desc(self) -> str:
        return "Tell what is known of a URL, or why it is not in the archive"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        form = parser.add_mutually_exclusive_group()
        form.add_argument("--json", action="store_true", help="print one JSON object")
        form.add_argument("--body", action="store_true", help="print the archived payload, decoded")
        form.add_argument("--diff", action="store_true", help="print the words that differ between two captures")
        time: dict[str, Any] = {"type": time_until_argument, "metavar": "TIME"}
        parser.add_argument("--at", help="the last capture up to this ISO 8601 time; default: the latest", **time)
        parser.add_argument("--from", dest="since", help="the one to compare; default: the last that differed", **time)

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        text, config = one_argument(args, "URL"), Config.from_settings(self.settings)
        _check_times(opts)
        with reading(config) as db:
            url, row = find(db, text)
            if not (opts.body or opts.diff):
                facts = details_of(db, config, row) if row else explain(db, config, url)
                print(json.dumps(facts) if opts.json else url_text(facts))
                return 0 if row else 1
            if row is None:
                raise CrawlError(f"{url} is not known to this crawl: `show` with no option may tell why")
            history = History(db, config, Storage(config), row)
            if row.method:
                note(f"this is the answer to the latest {row.method} request")
            if opts.diff:
                print(comparison_text(history.compare(opts.since, opts.at)))
            else:
                pieces = history.payload(opts.at, note)
                sys.stdout.buffer.writelines(for_terminal(pieces) if sys.stdout.isatty() else pieces)
            return 0


def _check_times(opts: argparse.Namespace) -> None:
    if opts.since is not None and not opts.diff:
        raise BadInput("--from needs --diff")
    if opts.at is not None and not (opts.body or opts.diff):
        raise BadInput("--at needs --body or --diff")
    if opts.since is not None and opts.at is not None and opts.since > opts.at:
        raise BadInput("--from must not be later than --at")
