"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from crawler.errors import BadInput, CrawlError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write under another name, and rename at the end. Raises CrawlError."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"cannot write {path}: it is not a regular file")
        target = path.resolve()  # a symbolic link stays one
        draft = target.with_name(f".{secrets.token_hex(6)}.tmp")
        file = draft.open("xb")
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise CrawlError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
