"""`export`: the state of every known URL."""

import argparse
import json

from crawler.cli import BaseCommand, reading
from crawler.config import Config
from crawler.state.export import records


class Command(BaseCommand):
    def short_desc(self) -> str:
        return "Print the state of every known URL"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--format", choices=["jsonl"], default="jsonl")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        with reading(Config.from_settings(self.settings)) as db:
            for record in records(db):
                print(json.dumps(record))
