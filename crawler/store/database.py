"""What the store needs of a database. SQLite and PostgreSQL are dialects of it; SQL is written with `?`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from crawler.config import Shard

T = TypeVar("T")
Values = Sequence[Any]
BYTES_PER_SECOND = 100e6  # of a pass through the store, for estimates


class Database(ABC):
    """One connection, safe to share between threads. Every fault is raised as a CrawlError."""

    name: str  # for messages; no password
    types: dict[str, str]  # for the schema's placeholders
    is_file = False  # and so has one writer at a time, and plans its queries without statistics

    @abstractmethod
    def query(self, sql: str, values: Values = ()) -> list[Any]:
        """Run any statement, and return its rows."""

    @abstractmethod
    def stream(self, sql: str, values: Values = ()) -> Iterator[Any]:
        """Rows in bounded memory. Other reads may be made meanwhile, but no transaction."""

    @abstractmethod
    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Values], conflict: str) -> None:
        """Insert many rows. `conflict` is what follows ON CONFLICT."""

    @abstractmethod
    def transaction(self, work: Callable[[], T]) -> T:
        """Do `work` durably and all or not at all. After an outage it is done again, so it must bear repeating."""

    @abstractmethod
    def define_temporary(self, statements: list[str]) -> None:
        """Create tables and views that only this connection sees, even if it may not write."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def pass_seconds(self) -> float:
        """Roughly how long it takes to go through the whole store."""

    @abstractmethod
    def lock_shard(self, shard: Shard) -> bool:
        """Take the shard, if it is free, until this connection closes or this process dies."""

    @abstractmethod
    def live_shards(self) -> set[Shard]:
        """The shards that some process holds, this one's included."""

    @abstractmethod
    def exclusively(self) -> AbstractContextManager[None]:
        """Keep other processes from starting, joining or ending a run."""

    @abstractmethod
    def close(self) -> None: ...

    def still_mine(self, check: Callable[[], bool]) -> None:  # noqa: B027
        """Where a lock can be lost and taken again, `check` tells whether another process had it meanwhile."""

    def value(self, sql: str, values: Values = ()) -> Any:
        rows = self.query(sql, values)
        return rows[0][0] if rows else None

    def upsert(self, table: str, columns: Sequence[str], rows: Sequence[Values], keys: int = 1) -> None:
        """The first `keys` columns are the primary key."""
        updates = ", ".join(f"{column} = excluded.{column}" for column in columns[keys:])
        self.insert(table, columns, rows, f"({', '.join(columns[:keys])}) DO UPDATE SET {updates}")


def marks(values: Sized) -> str:
    """A placeholder for each."""
    return ",".join("?" * len(values))


def literals(names: Iterable[str]) -> str:
    """For our own constants only: nothing is escaped."""
    return ", ".join(f"'{name}'" for name in names)


def of_shard(shard: Shard) -> str:
    """Returns the condition for a row whose `site` is the shard's."""
    if shard.owners:
        slots = [str(slot) for slot, owner in enumerate(shard.owners) if owner == shard.number]
        return f"site % {len(shard.owners):d} IN ({', '.join(slots) or 'NULL'})"
    return f"site % {shard.of:d} = {shard.number:d}" if shard.of > 1 else "1 = 1"
