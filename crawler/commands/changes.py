"""`changes`: the pages and documents that were new, changed or gone."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from crawler.archive.storage.storage import Storage
from crawler.cli import BaseCommand, host_argument, no_arguments, reading, time_argument
from crawler.config import Config
from crawler.errors import CrawlError
from crawler.report.changes import changes_text, passages, record
from crawler.store.database import Database
from crawler.store.reporting.changes import PageChange, listed
from crawler.text import iso_seconds


class Command(BaseCommand):
    def syntax(self) -> str:
        return "[--since TIME] [--host HOST] [--diff] [--format text|jsonl] [options]"

    def short_desc(self) -> str:
        return "List the pages that were new, changed or gone"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add(
            "--since", type=time_argument, metavar="TIME", help="from this ISO 8601 date or time; default: the last run"
        )
        add("--host", type=host_argument, help="this host and its subdomains")
        add("--diff", action="store_true", help="add the words that differ in each changed page")
        add("--format", choices=["text", "jsonl"], default="text", help="default: text")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        no_arguments(args)
        config = Config.from_settings(self.settings)
        when = "in the latest run" if opts.since is None else f"since {iso_seconds(opts.since)}"
        nothing = f"No page{f' on {opts.host}' if opts.host else ''} was new, changed or gone {when}."
        # The query must end before the store closes, also when the output breaks off.
        with reading(config) as db, closing(listed(db, opts.since, opts.host)) as found:
            records = self._with_diffs(db, config, found) if opts.diff else map(record, found)
            lines = map(json.dumps, records) if opts.format == "jsonl" else changes_text(records, nothing)
            sys.stdout.writelines(f"{line}\n" for line in lines)
        return self.exitcode

    def _with_diffs(self, db: Database, config: Config, found: Iterable[PageChange]) -> Iterator[dict[str, Any]]:
        storage = Storage(config)
        for change in found:
            try:
                diff = passages(db, config, storage, change)
            except CrawlError as error:  # one missing file must not cost the rest of the list
                self.complain(error)
                self.exitcode, diff = error.status, None
            yield record(change) | {"diff": diff}
