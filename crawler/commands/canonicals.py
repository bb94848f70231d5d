"""`canonicals WARC…`: the detector over anyone's WARC files."""

import argparse
import json
from collections.abc import Iterator

from crawler.cli import BaseCommand
from crawler.config import Config
from crawler.errors import BadInput, CrawlError
from crawler.parse.html.canonical import detect


class Command(BaseCommand):
    def syntax(self) -> str:
        return "WARC... [--windows] [options]"

    def short_desc(self) -> str:
        return "Print the canonical of each response in any WARC files"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--windows", action="store_true", help="compare scan windows from 1 to 512 KiB")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        from crawler.report.windows import compare_windows
        from crawler.warc.foreign import Response, read_responses

        if not args:
            raise BadInput("give one or more WARC files, or - for standard input; see --help")
        window, statuses = Config.from_settings(self.settings).canonical_scan_bytes, [0]

        def responses() -> Iterator[Response]:
            for name in args:
                try:
                    yield from read_responses(name)
                except CrawlError as error:  # one bad file must not cost the rest of a long job
                    self.complain(error)
                    statuses.append(error.status)

        if opts.windows:
            print(compare_windows(responses()))
        else:
            for response in responses():
                found = detect(response.url, response.head, response.body, window)
                print(json.dumps({"url": response.url, "canonical": found.url, "source": found.source}))
        return max(statuses)
