"""The store on PostgreSQL. Locks are advisory locks of the connection that writes, so a lost lock cannot commit."""

import logging
import os
import re
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict

from crawler.config import Shard
from crawler.errors import BadInput, Busy, CrawlError
from crawler.store.database import BYTES_PER_SECOND, Database, T, Values

logger = logging.getLogger(__name__)
logging.getLogger("psycopg").setLevel(logging.ERROR)  # it warns of a pipeline that a fault ends; we report the fault

# Either end notices within about ten seconds that the other has vanished.
_CLIENT_OPTIONS = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
    "application_name": "warc-crawler",
    "client_encoding": "utf8",
}
_WRITER_OPTIONS = (
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;"
    " SET tcp_user_timeout = 10000;"
    " SET client_connection_check_interval = 1000;"  # or a killed shard stays locked until its query ends
    " SET synchronous_commit = on"  # a local copy is deleted on the strength of a commit
)
_READER_OPTIONS = "SET default_transaction_read_only = on"
# libpq gives no code for a refused connection, so these words tell a wrong STATE_URL from an outage.
_REFUSALS = (
    "authentication failed", "does not exist", "no password supplied", "no pg_hba.conf entry", "invalid ",
    "no such database", "no such user", "unsupported startup parameter",
)  # fmt: skip
_NO_ROWS = re.compile(r"\s*(?:INSERT|UPDATE|DELETE)\b(?!.*\bRETURNING\b)", re.IGNORECASE | re.DOTALL)
_MAX_QUEUED_VALUES = 100_000
_RUNS_LOCK = 0
_LIVE = """SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND objid > 0
    AND classid::bigint = ? AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""

# Each is tried once, since the trial takes a second connection from its pool.
_session_poolers: set[str] = set()


class _Text(Dumper):
    """PostgreSQL refuses a NUL in text, and servers send anything."""

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", "\ufffd").encode()


class Postgres(Database):
    def __init__(self, url: str, writing: bool, patience: float, give_up: Callable[[], bool]) -> None:
        self._options: dict[str, Any] = _CLIENT_OPTIONS | _parse(url)
        # A standby takes no writes, and does not show the shards' locks. A reader uses one only if it is named alone.
        if "PGTARGETSESSIONATTRS" not in os.environ and (writing or "," in self._options.get("host", "")):
            self._options.setdefault("target_session_attrs", "read-write" if writing else "primary")
        self.name = f"postgresql://{self._options.get('host', '')}/{self._options.get('dbname', '')}"
        self.types = {"bytes": "BYTEA", "keyed": "", "own_schema": ""}
        self._writing = writing
        self._patience = patience
        self._give_up = give_up
        self._mutex = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        self._nested = self._exclusive = self._ever_connected = self._closed = False
        self._queued: list[tuple[str, list[Values]]] = []  # of the open transaction, not yet sent
        self._queued_values = 0
        self._temporary: list[str] = []
        self._shard: Shard | None = None
        self._still_mine: Callable[[], bool] = lambda: True
        # Crawls in different schemas of one database do not lock each other.
        self._space = zlib.crc32(f"warc-crawler {self.value('SELECT current_schema()')}".encode()) >> 1

    def _attempt(self, work: Callable[[psycopg.Connection[Any]], T]) -> T:
        """Do `work`, and again on a new connection for as long as an outage is waited out."""
        with self._mutex:
            if self._nested and self._connection:
                return work(self._connection)
            began: float | None = None
            while True:
                if self._closed:  # connecting again would take the shard again
                    raise CrawlError(f"the state store {self.name} is closed")
                try:
                    return work(self._connection or self._connect())
                except psycopg.Error as error:
                    cause = self._explain(error)
                    if self._connection and not self._connection.closed and not self._passing(error):
                        raise CrawlError(f"cannot use the state store {self.name}: {cause}") from None
                    self._disconnect()
                    if not self._ever_connected and any(refusal in str(error) for refusal in _REFUSALS):
                        raise BadInput(f"STATE_URL: {cause}") from None
                    first, began = began is None, began or time.monotonic()
                    if self._give_up() or time.monotonic() - began >= self._patience:
                        raise CrawlError(f"cannot reach the state store {self.name}: {cause}") from None
                    if first:
                        logger.warning("waiting up to %g s for the state store: %s", self._patience, cause)
                    time.sleep(0.5)

    def _passing(self, error: psycopg.Error) -> bool:
        """A deadlock, a server that was demoted, or our own lock that it has not yet freed."""
        return error.sqlstate in ("40001", "40P01", "55P03") or (error.sqlstate == "25006" and self._writing)

    def _explain(self, error: psycopg.Error) -> str:
        text = str(error).strip().partition("\n")[0]
        password = self._options.get("password")
        return text.replace(str(password), "***") if password else text

    def _connect(self) -> psycopg.Connection[Any]:
        self._connection = connection = psycopg.connect(autocommit=True, **self._options)
        self._ever_connected = True
        self._nested = True  # a fault in what follows is the outer attempt's
        try:
            if connection.info.server_version < 140000:
                raise BadInput("STATE_URL needs PostgreSQL 14 or later")
            connection.adapters.register_dumper(str, _Text)
            pooled = _server_process(connection) != connection.info.backend_pid
            if pooled:
                _require_session_mode(connection, self._options)
            for statement in self._temporary:
                connection.execute(statement)
            if self._writing:
                connection.execute(_WRITER_OPTIONS)
            elif not pooled:  # a pooler might hand this setting on to its next client
                connection.execute(_READER_OPTIONS)
            if self._exclusive:
                self.query("SELECT pg_advisory_lock(?::int, ?::int)", [self._space, _RUNS_LOCK])
            if self._shard:
                locked = self._lock(self._shard)
                if not self._still_mine():
                    raise Busy(f"another process took shard {self._shard} while the state store was out of reach")
                if not locked:
                    raise psycopg.errors.LockNotAvailable("the shard is still locked")
        except BaseException:
            self._disconnect()  # a connection without its locks must not be used
            raise
        finally:
            self._nested = False
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _send(self, connection: psycopg.Connection[Any], sql: str | None = None, values: Values = ()) -> list[Any]:
        """Send what is queued and then `sql`, in one round trip. Returns the rows of `sql`."""
        queued, self._queued, self._queued_values = self._queued, [], 0
        with connection.pipeline() if queued else nullcontext():
            for statement, rows in queued:
                connection.cursor().executemany(statement, rows)
            cursor = connection.execute(sql, values) if sql else None
        return cursor.fetchall() if cursor and cursor.description else []

    def _write(self, sql: str, rows: list[Values]) -> None:
        """In a transaction, nothing needs to reach the server before the next read or the commit."""

        def work(connection: psycopg.Connection[Any]) -> None:
            self._queued.append((sql, rows))
            self._queued_values += len(rows) * len(rows[0])
            if not self._nested or self._queued_values > _MAX_QUEUED_VALUES:
                self._send(connection)

        self._attempt(work)

    def query(self, sql: str, values: Values = ()) -> list[Any]:
        if _NO_ROWS.match(sql):
            self._write(_marks(sql), [tuple(values)])
            return []
        return self._attempt(lambda connection: self._send(connection, _marks(sql), values))

    def stream(self, sql: str, values: Values = ()) -> Iterator[Any]:
        def declare(connection: psycopg.Connection[Any]) -> psycopg.ServerCursor[Any]:
            self._send(connection)
            return connection.cursor(f"c{uuid.uuid4().hex}", withhold=True).execute(_marks(sql), values)

        cursor = self._attempt(declare)
        try:
            while True:
                with self._mutex:  # a cursor cannot be used amid another thread's pipeline
                    rows = cursor.fetchmany(2000)
                if not rows:
                    return
                yield from rows
        except psycopg.Error as error:
            raise CrawlError(f"cannot read the state store {self.name}: {self._explain(error)}") from None
        finally:
            with self._mutex, suppress(psycopg.Error):
                cursor.close()

    def insert(self, table: str, columns: Sequence[str], rows: Sequence[Values], conflict: str) -> None:
        marks = ",".join(["%s"] * len(columns))
        if rows:
            sql = f"INSERT INTO {table} ({','.join(columns)}) VALUES ({marks}) ON CONFLICT {conflict}"
            self._write(sql, list(map(tuple, rows)))

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Values]) -> int:
        """Fill an empty table, within a transaction. Returns the number of rows."""

        def work(connection: psycopg.Connection[Any]) -> int:
            self._send(connection)
            cursor = connection.cursor()
            with cursor.copy(f"COPY {table} ({','.join(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return cursor.rowcount

        return self._attempt(work)

    def transaction(self, work: Callable[[], T]) -> T:
        def whole(connection: psycopg.Connection[Any]) -> T:
            if self._nested:
                return work()
            self._nested, self._queued = True, [("BEGIN", [()])]
            try:
                result = work()
                self._send(connection, "COMMIT")
                return result
            except BaseException:
                with suppress(psycopg.Error):  # the connection is lost, and the transaction with it
                    connection.rollback()
                raise
            finally:
                self._nested, self._queued, self._queued_values = False, [], 0

        return self._attempt(whole)

    def define_temporary(self, statements: list[str]) -> None:
        if self.value("SELECT pg_is_in_recovery()"):
            raise BadInput(
                f"{self.name} is a standby, where a store of an older format cannot be read: name the primary"
            )
        script = "; ".join(["SET TRANSACTION READ WRITE", *statements])  # a script is one transaction
        self._attempt(lambda connection: connection.execute(script))
        self._temporary.append(script)  # a new connection needs them again

    def has_table(self, name: str) -> bool:
        return self.value("SELECT to_regclass(?)", [name]) is not None

    def pass_seconds(self) -> float:
        size = self.value(
            "SELECT SUM(pg_total_relation_size(to_regclass(name))) FROM unnest('{urls,captures}'::text[]) name"
        )
        return float(size or 0) / BYTES_PER_SECOND

    def _lock(self, shard: Shard) -> bool:
        return bool(
            self.value("SELECT pg_try_advisory_lock(?::int, ?::int)", [self._space, shard.of << 16 | shard.number])
        )

    def lock_shard(self, shard: Shard) -> bool:
        self._shard = shard if self._lock(shard) else None
        return self._shard is not None

    def still_mine(self, check: Callable[[], bool]) -> None:
        self._still_mine = check

    def live_shards(self) -> set[Shard]:
        return {Shard(key & 0xFFFF, key >> 16) for (key,) in self.query(_LIVE, [self._space])}

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        # Polled, because a waiting query would hold up signals and the other threads.
        while not self.value("SELECT pg_try_advisory_lock(?::int, ?::int)", [self._space, _RUNS_LOCK]):
            time.sleep(0.05)
        self._exclusive = True
        try:
            yield
        finally:
            self._exclusive = False
            if self._connection:
                self.query("SELECT pg_advisory_unlock(?::int, ?::int)", [self._space, _RUNS_LOCK])

    def close(self) -> None:
        self._closed = True
        with self._mutex:
            self._disconnect()


def _server_process(connection: psycopg.Connection[Any]) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def _require_session_mode(connection: psycopg.Connection[Any], options: dict[str, Any]) -> None:
    """Locks and cursors belong to a server process. So each client of a pooler must keep one, and have it alone."""
    if (pooler := repr(sorted(options.items()))) in _session_poolers:
        return
    with psycopg.connect(autocommit=True, **options) as other:
        seen = {(each is other, _server_process(each)) for each in [connection, other, other, connection] * 3}
    if len(seen) != 2 or len({process for _, process in seen}) != 2:
        raise BadInput(
            "STATE_URL leads to a pooler in transaction or statement mode, where a crawl cannot hold its lock:"
            " use pool_mode=session for this database, or connect to PostgreSQL itself"
        )
    _session_poolers.add(pooler)


def _parse(url: str) -> dict[str, Any]:
    """A password that is not percent-encoded spills into the parts that messages show, so it is refused."""
    fault = BadInput("STATE_URL is not a valid postgresql:// URL; percent-encode any @, /, ? or % in the password")
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise fault from None  # the cause quotes the URL
    spilled = "@" in f"{options.get('host')}{options.get('dbname')}"
    if spilled or str(options.get("port", "")).strip("0123456789,"):
        raise fault
    return options


def _marks(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")
