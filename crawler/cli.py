"""What the commands share. It is outside `commands/`, where Scrapy takes every class for a command."""

import argparse
import os
import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager

from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

from crawler.config import Config
from crawler.errors import BadInput, CrawlError
from crawler.state import schema
from crawler.state.database import Database, connect
from crawler.text import printable, without_credentials


class BaseCommand(ScrapyCommand):
    """A CrawlError ends it with one line and that error's status."""

    requires_project = True
    requires_crawler_process = False
    settings: Settings

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            if unknown := [arg for arg in args if arg.startswith("-") and arg != "-"]:
                raise BadInput(f"unknown option {unknown[0]}; see --help")
            self.exitcode = self.execute(args, opts) or 0
            sys.stdout.flush()
        except CrawlError as error:
            self.complain(error)
            self.exitcode = error.status
        except BrokenPipeError:  # as with `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except KeyboardInterrupt:
            self.exitcode = 130

    @abstractmethod
    def execute(self, args: list[str], opts: argparse.Namespace) -> int | None: ...

    def complain(self, error: CrawlError) -> None:
        print(f"error: {printable(without_credentials(str(error)))}", file=sys.stderr)


@contextmanager
def reading(config: Config) -> Iterator[Database]:
    """The store, for a command that changes nothing and may run beside a crawl."""
    if not config.state_url and not (config.crawl_dir / "state.sqlite3").exists():
        raise BadInput(f"there is no crawl in {config.crawl_dir}: run `crawl seeds` first, or set CRAWL_DIR")
    with closing(connect(config, writing=False)) as db:
        if schema.version(db) == 0:
            if config.state_url:
                raise BadInput(f"there is no crawl in {db.name}: run `crawl seeds` first")
            raise schema.damaged(db.name, "it has no tables")
        yield db
