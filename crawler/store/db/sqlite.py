"""The store in one SQLite file. Locks are files beside it, which the kernel frees when a process dies."""

import fcntl
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from crawler.config import Shard
from crawler.errors import CrawlError
from crawler.progress import waiting
from crawler.store import schema
from crawler.store.database import BYTES_PER_SECOND, Database, T, Values, marks
from crawler.store.db.checkup import Checkup

_LEAST_VERSION = (3, 32)  # the first that takes more than 999 values in a statement
_VALUES_PER_STATEMENT = 4000
_MAX_LOG = 16_000_000  # bytes; SQLite cuts its log back to this when it starts it anew

# These two adapters change no value. Without them sqlite3 searches in vain for one at each None and each blob, which
# nearly doubles the cost of passing it a row.
sqlite3.register_adapter(type(None), dict[None, None]().get)
sqlite3.register_adapter(bytes, bytes)


class Sqlite(Database):
    """A connection to the store's file, which several processes may write in turn."""

    is_file = True

    def __init__(self, path: Path, writing: bool) -> None:
        if sqlite3.sqlite_version_info < _LEAST_VERSION:
            raise CrawlError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and {'.'.join(map(str, _LEAST_VERSION))} or later is"
                " needed: upgrade the system's SQLite, or set STATE_URL"
            )
        self.name = str(path)
        self.types = {"bytes": "BLOB", "keyed": "WITHOUT ROWID", "own_schema": "main."}
        self._path, self._writing = path, writing
        self._log = Path(f"{path.resolve()}-wal")
        self._locks = path.parent / "locks"
        self._checkup = Checkup(path, self._locks / "checked")
        self._held: IO[bytes] | None = None
        self._mutex = threading.RLock()
        with self._faults():
            if writing:
                self._locks.mkdir(parents=True, exist_ok=True)
                if not path.exists():
                    with self.exclusively():
                        self._create(path)
                self._vet(path)
            self._connection = _open(path, writing)
            if writing:
                self._checkup.opened()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with self._mutex:
                yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                if self._writing:
                    self._checkup.failed()
                raise schema.damaged(self.name, str(error)) from None
            doing = "write" if self._writing else "read"
            raise CrawlError(f"cannot {doing} the state store {self.name}: {error}") from None

    def _create(self, path: Path) -> None:
        """Under another name, so that a store without its tables is always a damaged one."""
        if path.exists():  # another shard was first
            return
        draft = path.with_name(path.name + ".new")
        for leftover in (draft, Path(f"{draft}-journal"), Path(f"{path}-wal"), Path(f"{path}-shm")):
            leftover.unlink(missing_ok=True)
        self._connection = sqlite3.connect(draft, isolation_level=None)
        with closing(self._connection):
            schema.migrate(self)
            self._connection.execute("PRAGMA journal_mode = WAL")
        draft.rename(path)

    def _vet(self, path: Path) -> None:
        """Through a connection that cannot write: a store that is refused stays as it is."""
        if path.stat().st_size == 0:
            raise schema.damaged(self.name, "the file is empty")
        wanted = self._checkup.is_due()  # before a connection makes side files
        self._connection = _open(path, writing=False)
        with closing(self._connection):
            if schema.version(self) == 0:
                raise schema.damaged(self.name, "it is not this crawler's")
            if wanted:
                self._checkup.failed()  # unless it passes
                with waiting("checking the state store", self.pass_seconds()):
                    verdict = self.value("PRAGMA quick_check(1)")
                if verdict != "ok":
                    raise schema.damaged(self.name, verdict.splitlines()[-1])
                self._checkup.passed()

    def pass_seconds(self) -> float:
        return self._path.stat().st_size / BYTES_PER_SECOND if self._path.exists() else 0

    def query(self, sql: str, values: Values = ()) -> list[Any]:
        with self._faults():
            return self._connection.execute(sql, values).fetchall()

    def stream(self, sql: str, values: Values = ()) -> Iterator[Any]:
        with self._faults():
            for row in self._connection.execute(sql, values):  # noqa: UP028 (that would close the cursor too late)
                yield row

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Values], conflict: str) -> None:
        # Many rows a statement: each statement has to win the interpreter back from the other thread.
        row = f"({marks(columns)})"
        at, count = 0, 1 << (_VALUES_PER_STATEMENT // len(columns)).bit_length() - 1
        while at < len(rows):
            while count > len(rows) - at:  # powers of two, so that compiled statements are used again
                count //= 2
            sql = f"INSERT INTO {table} ({','.join(columns)}) VALUES {','.join([row] * count)} ON CONFLICT {conflict}"
            self.query(sql, list(chain.from_iterable(rows[at : at + count])))
            at += count

    def transaction(self, work: Callable[[], T]) -> T:
        with self._faults():
            if self._log_size() > _MAX_LOG:
                self._checkpoint()
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                return work()

    def _log_size(self) -> int:
        try:
            return self._log.stat().st_size
        except FileNotFoundError:
            return 0

    def _checkpoint(self) -> None:
        """Move the log into the file, while holding SQLite's lock for writers.

        SQLite's own checkpoints run without that lock. Up to 3.51.2, if another process starts the log anew just as
        one begins, later commits can be lost (sqlite.org/wal.html#walresetbug). So those are turned off. The one on
        closing is safe, since it runs only when no other connection is left.
        """
        # A connection cannot checkpoint within its own transaction.
        with closing(_open(self._path, writing=True)) as other, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def define_temporary(self, statements: list[str]) -> None:
        before = self.value("PRAGMA query_only")
        for statement in ("PRAGMA query_only = OFF", *statements, f"PRAGMA query_only = {before}"):
            self.query(statement)

    def has_table(self, name: str) -> bool:
        return bool(self.query("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def lock_shard(self, shard: Shard) -> bool:
        file = (self._locks / f"{shard.number}-of-{shard.of}").open("ab")
        if _try_lock(file, fcntl.LOCK_EX):
            self._held = file
        else:
            file.close()
        return self._held is not None

    def live_shards(self) -> set[Shard]:
        live = set()
        for path in self._locks.glob("*-of-*"):
            with path.open("rb") as file:
                if not _try_lock(file, fcntl.LOCK_SH):
                    number, count = map(int, path.name.split("-of-"))
                    live.add(Shard(number, count))
        return live

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with (self._locks / "runs").open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def close(self) -> None:
        with self._faults():
            self._connection.close()
        if self._writing:
            self._checkup.closed()
        if self._held:
            self._held.close()


def _open(path: Path, writing: bool) -> sqlite3.Connection:
    mode = "mode=rw"  # a reader too, as only then does SQLite clear away its side files
    if not writing and Path(f"{path}-wal").exists():
        mode = "mode=ro"
    elif not writing and not (os.access(path.parent, os.W_OK) and os.access(path, os.W_OK)):
        mode = "immutable=1"
    uri = f"{path.resolve().as_uri()}?{mode}"
    connection = sqlite3.connect(uri, uri=True, timeout=600, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA synchronous = FULL" if writing else "PRAGMA query_only = ON")
    connection.execute("PRAGMA cache_size = -8000")
    if writing:
        connection.execute(f"PRAGMA journal_size_limit = {_MAX_LOG}")
        connection.execute("PRAGMA wal_autocheckpoint = 0")
    return connection


def _try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
