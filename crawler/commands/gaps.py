"""`gaps`: what the archive lacks, and why."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from crawler.cli import BaseCommand, host_argument, no_arguments, note, reading
from crawler.config import Config
from crawler.parse.url.hosts import on_host
from crawler.report.gaps.finder import all_gaps
from crawler.report.gaps.listing import grouped_text, record, seed_test
from crawler.report.gaps.obstacles import CAUSES, OBSTACLES
from crawler.store.reporting.gaps import Gap
from crawler.store.reporting.url_details import any_links
from crawler.store.scratch.gap_notes import GapNotes


class Command(BaseCommand):
    """Lists the URLs that the crawl knows of and has not archived."""

    def syntax(self) -> str:
        return "[--host HOST] [--cause CAUSE] [--format text|jsonl|urls] [options]"

    def short_desc(self) -> str:
        return "List what the archive lacks, and what would fetch it"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--host", type=host_argument, help="URLs on this host and its subdomains")
        add("--cause", type=_causes_argument, action="extend", help=f"one or more of {','.join(CAUSES)}")
        add("--format", choices=["text", "jsonl", "urls"], default="text", help="default: text")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        no_arguments(args)
        config = Config.from_settings(self.settings)
        # The queries must end before the store closes, also when the output breaks off.
        with reading(config) as db, GapNotes.open() as notes, closing(all_gaps(db, config, notes)) as found:
            gaps = (gap for gap in found if _is_wanted(gap, opts.host, opts.cause))
            if opts.format == "jsonl":
                sys.stdout.writelines(f"{json.dumps(record(gap))}\n" for gap in gaps)
            elif opts.format == "urls":
                _write_seeds(gaps, config.seeds, seed_test(db, config))
            else:
                _write_text(grouped_text(gaps, notes), filtered=bool(opts.host or opts.cause))
                if not any_links(db):
                    note("this crawl has read no links, so it knows only of its seeds")


def _causes_argument(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in CAUSES]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(CAUSES)}")
    return names


def _is_wanted(gap: Gap, host: str | None, causes: list[str] | None) -> bool:
    return (not causes or OBSTACLES[gap.obstacle].cause in causes) and (not host or on_host(gap.url, host))


def _write_text(lines: Iterator[str], filtered: bool) -> None:
    print(next(lines, "No such gaps." if filtered else "No gaps."))
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _write_seeds(gaps: Iterator[Gap], seeds: Path, may_be_seed: Callable[[Gap], bool]) -> None:
    if _appends_to_open_line(seeds):
        print()
    left_out = 0
    for gap in gaps:
        if may_be_seed(gap):
            sys.stdout.write(f"{gap.url}\n")
        else:
            left_out += 1
    if left_out:
        note(f"left out {left_out:,} that may log out or are not public; `--format jsonl` lists them")


def _appends_to_open_line(seeds: Path) -> bool:
    """Whether the output goes to the seed list, and its last line has no end."""
    with suppress(OSError, ValueError):
        if os.path.samestat(os.fstat(sys.stdout.fileno()), seeds.stat()):
            with seeds.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                return file.read(1) != b"\n"
    return False
