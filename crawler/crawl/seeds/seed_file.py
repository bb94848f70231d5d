"""Opening a seed list, whatever its compression and encoding. `parse/seeds/seeds.py` reads its lines."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, cast

import charset_normalizer

from crawler.errors import BadInput
from crawler.parse.http.codings import GZIP_MAGIC
from crawler.parse.seeds.seeds import MAX_LINE, Remark, Seed, parse_seeds

_BLOCK = 65536
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"%PDF", b"{\\rtf")


def read_seeds(path: Path, sieve: Callable[[Iterator[str]], Iterator[str]] = iter) -> Iterator[Seed | Remark]:
    """Yields the list's seeds and remarks, or raises BadInput. The lines pass `sieve`, which may blank some."""
    try:
        with path.open("rb") as raw:
            file = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if raw.peek().startswith(GZIP_MAGIC) else raw
            with io.TextIOWrapper(file, _encoding(path, file), "replace") as text:
                yield from parse_seeds(sieve(_lines(text)), named_csv=".csv" in path.name.lower())
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: Exception) -> BadInput:
    """Returns the error for a seed list that cannot be read."""
    return BadInput(f"cannot read the seed list {path}: {getattr(error, 'strerror', None) or error}")


def _encoding(path: Path, file: IO[bytes]) -> str:
    """A long list may have its first accent near the end, so the sample is the first block that is not plain ASCII."""
    sample = file.read(_BLOCK)
    if sample.startswith(_NOT_TEXT):
        raise BadInput(f"the seed list {path} is a workbook, document or archive: save it as text or CSV")
    while sample and sample.isascii() and not _is_wide(sample):
        sample = file.read(_BLOCK)
    while not sample[-2:].isascii() and len(sample) < 2 * _BLOCK and (rest := file.read(2)):
        sample += rest  # to end on a whole character
    file.seek(0)
    encodings = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] if _is_wide(sample) else ["utf_8", "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=encodings, threshold=10)
    # The library ranks by how much like prose a text is, which says little of URLs. Valid UTF-8 is no accident.
    found = next((each for each in matches if each.encoding == "utf_8"), matches.best())
    if found is None:
        raise BadInput(f"the seed list {path} is not text in UTF-8, UTF-16 or windows-1252: save it as UTF-8")
    return found.encoding


def _is_wide(sample: bytes) -> bool:
    return sample.count(0) * 20 > len(sample)


def _lines(text: IO[str]) -> Iterator[str]:
    """A line that is longer than MAX_LINE is cut just past that length."""
    for line in iter(partial(text.readline, MAX_LINE + 1), ""):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE)
        yield line.rstrip("\n").replace("\ufeff", "")  # lists that were pasted together have several marks
