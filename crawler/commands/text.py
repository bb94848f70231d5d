"""`text`: each distinct main text once, as a dataset."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from crawler.cli import BaseCommand, host_argument, no_arguments, reading, time_argument
from crawler.config import Config
from crawler.dataset.formats import Output, add_output_options, missing_extra
from crawler.errors import CrawlError
from crawler.store.scratch.texts import scratch


class Command(BaseCommand):
    """Write the texts of a crawl's pages, PDFs and text files."""

    def syntax(self) -> str:
        return "[--format jsonl|parquet] [-o FILE] [--keep-opted-out] [--markdown] [--changed-since TIME] [options]"

    def short_desc(self) -> str:
        return "Print each distinct main text once, with its title, language and source"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_output_options(parser, ["jsonl", "parquet"])
        add = parser.add_argument
        add("--keep-opted-out", action="store_true", help="keep pages that opted out; `opt_outs` says how they did")
        add("--markdown", action="store_true", help="keep headings, lists, tables and links, as Markdown")
        add("--fast", action="store_true", help="take less time, and tell articles from their surroundings less well")
        add("--changed-since", type=time_argument, metavar="TIME", help="only texts that are new since this time")
        add("--host", type=host_argument, help="this host and its subdomains")
        add("--since", type=time_argument, metavar="TIME", help="last fetched whole at or after this ISO 8601 time")
        add("--jobs", type=_jobs, default=_cores(), metavar="N", help="processes that extract; default: one a core")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        no_arguments(args)
        try:
            from crawler.dataset.main_text import Method
            from crawler.dataset.texts import COLUMNS, Dataset

            for name in ("pypdfium2", "trafilatura"):  # These are imported only when a document needs them.
                if find_spec(name) is None:
                    raise ImportError(name=name)
        except ImportError as error:
            raise missing_extra("text", "`text`", error) from None
        config, output = Config.from_settings(self.settings), Output(opts, COLUMNS, escaped=False)
        with _tidy_on_sigterm(), scratch() as texts, output.opened() as write:
            dataset = Dataset(config, texts)
            with reading(config) as db:
                dataset.list_pages(db, opts.host, opts.since)
            dataset.extract(opts.jobs, Method(opts.markdown, opts.fast))
            with reading(config) as db:
                dataset.read_licences(db)
            write(dataset.records(opts.keep_opted_out, opts.changed_since))
        sys.stdout.flush()
        print(*dataset.summary(), sep="\n", file=sys.stderr)
        if dataset.fault:
            raise CrawlError(dataset.fault)


@contextmanager
def _tidy_on_sigterm() -> Iterator[None]:
    """So that the unfinished output is removed, and the other processes are stopped."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _jobs(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 1024")
    return int(text)
