"""What the commands share. It is outside `commands/`, where Scrapy takes every class for a command."""

import argparse
import io
import os
import re
import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NoReturn

from scrapy.commands import ScrapyCommand
from scrapy.settings import Settings

from crawler.config import Config
from crawler.errors import BadInput, CrawlError
from crawler.parse import urls
from crawler.store import schema
from crawler.store.database import Database
from crawler.store.db.connect import connect
from crawler.store.rows import Status
from crawler.text import parse_iso, printable, without_credentials


class BaseCommand(ScrapyCommand):
    """A CrawlError ends it with one line and that error's status."""

    requires_project = True
    requires_crawler_process = False
    settings: Settings

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.error = self._refuse  # type: ignore[method-assign]

    def _refuse(self, message: str) -> NoReturn:
        """In place of argparse's usage text."""
        self.complain(BadInput(f"{message}; see --help"))
        sys.exit(BadInput.status)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            if unknown := [arg for arg in args if arg.startswith("-") and arg != "-"]:
                raise BadInput(f"unknown option {unknown[0]}; see --help")
            self.exitcode = self.execute(args, opts) or 0
            sys.stdout.flush()
        except CrawlError as error:
            self.complain(error)
            self.exitcode = error.status
        except BrokenPipeError:  # as with `| head`
            _drop_output()
        except OSError as error:  # as with `> /dev/full`
            self.complain(CrawlError(f"{error.filename or 'cannot write'}: {error.strerror or error}"))
            self.exitcode = CrawlError.status
            _drop_output()
        except KeyboardInterrupt:
            self.exitcode = 130

    @abstractmethod
    def execute(self, args: list[str], opts: argparse.Namespace) -> int | None: ...

    def complain(self, error: CrawlError) -> None:
        print(f"error: {printable(without_credentials(str(error)))}", file=sys.stderr)


def _drop_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(text: str) -> None:
    """A remark beside a command's output."""
    print(f"note: {printable(text)}", file=sys.stderr)


def no_arguments(args: list[str]) -> None:
    if args:
        raise BadInput(f"unexpected argument {args[0]}; see --help")


def one_argument(args: list[str], what: str) -> str:
    if len(args) != 1:
        raise BadInput(f"give one {what}; see --help")
    return args[0]


def host_argument(text: str) -> str:
    """An argparse type: a host's name, or any URL on that host."""
    url = urls.normalize(text if "://" in text else f"http://{text}")
    if url is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a host name")
    return urls.host_of(url)


def time_argument(text: str) -> float:
    """An argparse type: an ISO 8601 date or time, which is UTC unless it names a zone."""
    try:
        return parse_iso(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 2026-01-31 or 2026-01-31T18:00Z") from None


def time_until_argument(text: str) -> float:
    """An argparse type: the last instant of the day, minute or second that is named, as times are shown cut short."""
    moment = time_argument(text)
    clock = re.search(r"\d[Tt ]([\d:.,]+)", text)
    digits = len(re.sub(r"\D", "", clock[1])) if clock else 0
    return moment + {0: 86400, 2: 3600, 4: 60, 6: 1}.get(digits, 0.001) - 1e-6


def statuses_argument(text: str) -> list[str]:
    """An argparse type: statuses, with commas between them."""
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in list(Status)]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(Status)}")
    return names


@contextmanager
def reading(config: Config) -> Iterator[Database]:
    """The store, for a command that changes nothing and may run beside a crawl."""
    if not config.state_url and not config.state_file.exists():
        raise BadInput(f"there is no crawl in {config.crawl_dir}: run `crawl seeds` first, or set CRAWL_DIR")
    with closing(connect(config, writing=False)) as db:
        if schema.version(db) == 0:
            if config.state_url:
                raise BadInput(f"there is no crawl in {db.name}: run `crawl seeds` first")
            raise schema.damaged(db.name, "it has no tables")
        schema.read_as_current(db)
        yield db
