"""`changes`: the pages and documents that were new, changed or gone."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing

from crawler.cli import BaseCommand, host_argument, no_arguments, reading, time_argument
from crawler.config import Config
from crawler.errors import CrawlError
from crawler.report.changes import Differences, Group, changes_text, record
from crawler.report.feed import atom
from crawler.store.database import Database
from crawler.store.reporting import summaries
from crawler.store.reporting.changes import PageChange, crawl_began, listed
from crawler.text import iso_seconds


class Command(BaseCommand):
    """Lists changes as text, as JSON lines or as a feed."""

    def syntax(self) -> str:
        return "[--since TIME] [--host HOST] [--diff] [--all] [--format text|jsonl|atom] [options]"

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
        add("--all", action="store_true", help="add minor changes: in menus, sidebars, footers and scripts")
        add("--format", choices=["text", "jsonl", "atom"], default="text", help="default: text")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        no_arguments(args)
        config = Config.from_settings(self.settings)
        # The query must end before the store closes, also when the output breaks off.
        with reading(config) as db, closing(listed(db, opts.since, opts.host, opts.all)) as found:
            self._differences = Differences(db, config)
            if opts.format == "atom":
                sys.stdout.buffer.writelines(f"{line}\n".encode() for line in self._feed(db, config, found, opts))
            else:
                lines = self._records(found, opts) if opts.format == "jsonl" else self._text(found, opts)
                sys.stdout.writelines(f"{line}\n" for line in lines)
        return self.exitcode

    def _records(self, found: Iterable[PageChange], opts: argparse.Namespace) -> Iterator[str]:
        for change in found:
            yield json.dumps(record(change) | ({"diff": self._diff(Group([change], 1))} if opts.diff else {}))

    def _text(self, found: Iterable[PageChange], opts: argparse.Namespace) -> Iterator[str]:
        when = "in the latest run" if opts.since is None else f"since {iso_seconds(opts.since)}"
        nothing = f"No page{f' on {opts.host}' if opts.host else ''} was new, changed or gone {when}."
        return changes_text(found, nothing, self._details, opts.diff)

    def _feed(
        self, db: Database, config: Config, found: Iterable[PageChange], opts: argparse.Namespace
    ) -> Iterator[str]:
        updated = max((run.ended_at or run.started_at for run in summaries.latest_runs(db, 1)), default=0)
        identity = f"{crawl_began(db):.3f} {opts.host} {opts.all}"
        name = opts.host or config.warc_prefix
        return atom(name, identity, updated, found, lambda change: self._details(Group([change], 1)))

    def _details(self, group: Group) -> list[str]:
        remark = self._differences.remark(group.pages[0])
        return [remark] if remark else self._diff(group) or []

    def _diff(self, group: Group) -> list[str] | None:
        try:
            passages = self._differences.shared_by(group)
        except CrawlError as error:  # One missing file must not cost the rest of the list.
            self.complain(error)
            self.exitcode = error.status
            return None
        return None if passages is None else list(map(str, passages))
