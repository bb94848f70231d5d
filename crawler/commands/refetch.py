"""`refetch`: make URLs due, whatever their schedule says."""

import argparse
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice

from crawler.archive.commit.requeue import holding_crawl
from crawler.cli import BaseCommand, host_argument, note, reading, statuses_argument
from crawler.config import Config
from crawler.errors import BadInput, Busy, CrawlError
from crawler.parse.link import Kind
from crawler.report.url.url_details import find
from crawler.store import refetches, schema
from crawler.store.database import Database
from crawler.store.db.connect import connect
from crawler.store.rows import Row, Status
from crawler.store.store import read_meta
from crawler.text import counted

_PAGE = 5000  # keys in one transaction, for which a running crawl has to wait


class Command(BaseCommand):
    def syntax(self) -> str:
        return "URL... | [--host HOST] [--status STATUS] [options]"

    def short_desc(self) -> str:
        return "Have the next run fetch URLs that are not due"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--host", type=host_argument, help="every URL of this host and its subdomains")
        add("--status", type=statuses_argument, action="extend", default=[], help="every URL with one of these")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        if bool(args) == bool(opts.host or opts.status):
            raise BadInput("give either URLs, or --host, --status or both; see --help")
        config = Config.from_settings(self.settings)
        _migrate(config)
        with reading(config) as db:
            keys = self._named(db, config, args) if args else _matching(db, config, opts.status, opts.host)
            count, running = _ask_for(config, keys), db.live_shards()
        if count:
            next_run = "the next run, not the one that is running" if running else "the next run"
            print(f"Made {counted(count, 'URL')} due for {next_run}.")
        elif not args:
            raise CrawlError("no URL in the crawl that may be fetched matches")
        return self.exitcode

    def _named(self, db: Database, config: Config, texts: list[str]) -> Iterator[bytes]:
        epoch = read_meta(db, "epoch", 0)
        for url, row in dict(find(db, text) for text in texts).items():
            if refusal := _refusal(config, row, epoch):
                self.complain(CrawlError(f"{url} {refusal}"))
                self.exitcode = CrawlError.status
            elif row:
                if row.status == Status.BLOCKED:
                    note(f"{url} is fetched only if this no longer holds: {row.reason}")
                yield row.key


def _refusal(config: Config, row: Row | None, epoch: int) -> str | None:
    if row is None:
        return "is not known to this crawl: add it to the seed list, or ask `show` why"
    if config.withholds(row.url):
        return "is withheld (WITHHOLD)"
    if row.reach.kind == Kind.REQUESTED:
        return "was requested by another project's spider, which alone decides what it fetches"
    if row.reach.kind == Kind.ROBOTS:
        return "is fetched in every run that visits its host"
    if row.reach.epoch < epoch:
        return "is no longer in the crawl: add it to the seed list"
    return "is only requested by a page's scripts: refetch that page" if row.method else None


def _matching(db: Database, config: Config, statuses: list[str], host: str | None) -> Iterator[bytes]:
    withheld = 0
    for key, url in refetches.matching(db, statuses, host):
        if config.withholds(url):
            withheld += 1
        else:
            yield key
    if withheld:
        note(f"left out {counted(withheld, 'withheld URL')} (WITHHOLD)")


def _ask_for(config: Config, keys: Iterator[bytes]) -> int:
    count, pages = 0, iter(lambda: list(islice(keys, _PAGE)), [])
    if first := next(pages, None):
        with closing(connect(config, writing=True)) as db:
            for page in chain([first], pages):
                refetches.ask_for(db, page)
                count += len(page)
    return count


def _migrate(config: Config) -> None:
    """A store of an older format has no place for the request."""
    with reading(config) as db:
        if schema.version(db) == len(schema.MIGRATIONS):
            return
    try:
        with holding_crawl(config) as db:
            schema.migrate(db)
    except Busy:
        raise Busy("the state store has an older format, and a crawl is running on it: wait for its end") from None
    note("the state store is now in this release's format, which earlier releases cannot read")
