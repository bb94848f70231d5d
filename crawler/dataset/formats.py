"""Writing records as JSON lines, CSV or Parquet, to a file or to standard output."""

import argparse
import codecs
import gzip
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, TextIO, cast

from crawler.errors import BadInput
from crawler.output import replacing
from crawler.report.tables import write_csv

Records = Iterable[Mapping[str, Any]]


def add_output_options(parser: argparse.ArgumentParser, formats: list[str]) -> None:
    parser.set_defaults(formats=formats)
    parser.add_argument("--format", choices=formats, help="default: by the ending of FILE, or else jsonl")
    parser.add_argument(
        "-o", "--output", metavar="FILE", default="-", help="in place of standard output; .gz is gzipped"
    )


def missing_extra(extra: str, needed_by: str, error: ImportError) -> BadInput:
    library = (error.name or "a library").partition(".")[0]
    how = f"install warc-crawler with its `{extra}` extra, as in: pip install '.[{extra}]'"
    return BadInput(f"{needed_by} needs {library}: {how}")


class Output:
    """What the options of `add_output_options` ask for. It refuses what cannot work before any work is done."""

    def __init__(self, opts: argparse.Namespace, columns: Mapping[str, Any], escaped: bool) -> None:
        """`columns` gives each key's type. With `escaped`, and on a terminal, JSON is all ASCII."""
        self.path = None if opts.output == "-" else Path(opts.output).expanduser()
        self._gzipped = opts.output.lower().endswith(".gz")
        ending = Path(opts.output.lower().removesuffix(".gz")).suffix[1:]
        terminal = self.path is None and sys.stdout.isatty()
        self._write: Callable[[IO[bytes], Records], None]
        match opts.format or (ending if ending in opts.formats else "jsonl"):
            case "jsonl":
                self._write = partial(_write_json_lines, escaped or terminal)
            case "csv":
                self._write = partial(_write_csv, list(columns))
            case _:
                if terminal or self._gzipped:
                    raise BadInput("Parquet is binary and compressed already: give -o FILE.parquet")
                try:
                    from crawler.dataset.parquet import write_parquet
                except ImportError as error:
                    raise missing_extra("parquet", "Parquet", error) from None
                self._write = partial(write_parquet, columns)

    @contextmanager
    def opened(self) -> Iterator[Callable[[Records], None]]:
        """The function that writes all records. A file appears whole or not at all."""
        with ExitStack() as stack:
            file = stack.enter_context(replacing(self.path)) if self.path else sys.stdout.buffer
            if self._gzipped:
                file = cast("IO[bytes]", stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
            yield partial(self._write, file)


def _write_json_lines(escaped: bool, file: IO[bytes], records: Records) -> None:
    encode = json.JSONEncoder(ensure_ascii=escaped).encode
    file.writelines(f"{encode(record)}\n".encode() for record in records)


def _write_csv(keys: list[str], file: IO[bytes], records: Records) -> None:
    write_csv(cast("TextIO", codecs.getwriter("utf-8")(file)), keys, records)
