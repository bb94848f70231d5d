"""A temporary database on disk, for a command that must remember more than fits in memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import ClassVar, Self

from crawler.errors import CrawlError


class Scratch:
    tables: ClassVar[str]

    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.executescript(self.tables)
        self._sql = connection.execute
        self._many = connection.executemany

    @classmethod
    @contextmanager
    def open(cls) -> Iterator[Self]:
        """Raises CrawlError if it fails, at any time until it is closed."""
        try:
            with closing(sqlite3.connect("")) as connection:
                yield cls(connection)
        except sqlite3.Error as error:
            raise CrawlError(f"cannot keep notes in the temporary folder (TMPDIR): {error}") from None

    def _has(self, rows: str, *values: object) -> bool:
        return self._sql(f"SELECT 1 FROM {rows} LIMIT 1", values).fetchone() is not None
