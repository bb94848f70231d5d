"""`copy-state`: move a crawl from SQLite to PostgreSQL."""

import argparse

from crawler.cli import BaseCommand
from crawler.config import Config
from crawler.errors import BadInput
from crawler.text import counted


class Command(BaseCommand):
    def short_desc(self) -> str:
        return "Copy the SQLite state in CRAWL_DIR into the empty PostgreSQL database at STATE_URL"

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.store.db.transfer import copy_to_postgres
        from crawler.warc.files import write_fault

        if args:
            raise BadInput("copy-state takes no arguments: set CRAWL_DIR and STATE_URL")
        config = Config.from_settings(self.settings)
        try:
            counts = copy_to_postgres(config)
        except OSError as error:
            raise write_fault(error, config.crawl_dir) from None
        copied = ", ".join(counted(counts[f"{noun.lower()}s"], noun) for noun in ("URL", "capture", "file", "run"))
        print(f"Copied {copied}. From now on, crawl with STATE_URL set.")
