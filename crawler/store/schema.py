"""The store's tables, its format version and the migrations between versions.

A released migration never changes: a new format appends one. `rows.py` says what the columns mean.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from crawler.errors import CrawlError
from crawler.progress import waiting
from crawler.store.database import Database

_VERSION_1 = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE urls (
    key {bytes} PRIMARY KEY, url TEXT NOT NULL, origin BIGINT NOT NULL, site INTEGER NOT NULL,
    epoch INTEGER NOT NULL, kind SMALLINT NOT NULL, via {bytes}, root {bytes}, depth BIGINT NOT NULL, scope TEXT,
    base_interval BIGINT, redirects INTEGER NOT NULL DEFAULT 0, detours SMALLINT NOT NULL DEFAULT 0,
    bare SMALLINT NOT NULL DEFAULT 0, sitemap SMALLINT NOT NULL DEFAULT 0, lastmod DOUBLE PRECISION,
    queued BIGINT, run INTEGER, counted_from DOUBLE PRECISION, stretch DOUBLE PRECISION, wait DOUBLE PRECISION,
    retries INTEGER NOT NULL DEFAULT 0,
    status TEXT NOT NULL DEFAULT 'unfetched', reason TEXT, http_status SMALLINT, content_type TEXT,
    response_ms INTEGER, redirect_to TEXT, bounce SMALLINT NOT NULL DEFAULT 0, truncated TEXT,
    fetched_at DOUBLE PRECISION, capture {bytes},
    original {bytes}, original_at DOUBLE PRECISION, digest {bytes}, size BIGINT, etag {bytes}, last_modified {bytes},
    modified_at DOUBLE PRECISION, parsed SMALLINT NOT NULL DEFAULT 0,
    canonical_source SMALLINT NOT NULL DEFAULT 0, canonical_other TEXT, canonical_conflict SMALLINT NOT NULL DEFAULT 0,
    claim {bytes}, claimed SMALLINT NOT NULL DEFAULT 0, refuted SMALLINT NOT NULL DEFAULT 0, fingerprint {bytes}
) {keyed};
CREATE INDEX urls_queue ON urls (origin, queued, key, site) WHERE queued IS NOT NULL;
CREATE INDEX urls_claim ON urls (claim) WHERE claim IS NOT NULL;
CREATE TABLE links (key {bytes} PRIMARY KEY, packed {bytes} NOT NULL);
CREATE TABLE captures (
    key {bytes}, record {bytes}, run INTEGER NOT NULL, file BIGINT NOT NULL, start BIGINT NOT NULL,
    length BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, http_status SMALLINT NOT NULL, revisit SMALLINT NOT NULL,
    PRIMARY KEY (key, record)
) {keyed};
CREATE TABLE files (
    id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE, run INTEGER NOT NULL, shard INTEGER NOT NULL,
    shards INTEGER NOT NULL, state TEXT NOT NULL, length BIGINT NOT NULL, store TEXT
);
CREATE TABLE origins (
    key BIGINT PRIMARY KEY, name TEXT NOT NULL, served_at DOUBLE PRECISION NOT NULL,
    not_before DOUBLE PRECISION NOT NULL, failures INTEGER NOT NULL, closed_run INTEGER, closed_why TEXT,
    closed_failed SMALLINT NOT NULL, robots {bytes}, robots_run INTEGER, robots_at DOUBLE PRECISION NOT NULL
);
CREATE TABLE rules (
    key {bytes} PRIMARY KEY, site TEXT NOT NULL, path TEXT NOT NULL, parameter TEXT NOT NULL, pairs BIGINT NOT NULL,
    tried TEXT NOT NULL, matched BIGINT NOT NULL, skipped BIGINT NOT NULL, retired_by TEXT
) {keyed};
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, started_at DOUBLE PRECISION NOT NULL, ended_at DOUBLE PRECISION, ending TEXT,
    shards INTEGER NOT NULL, resumed SMALLINT NOT NULL DEFAULT 0
);
CREATE TABLE parts (
    run INTEGER, shard INTEGER, shards INTEGER, token TEXT NOT NULL, state TEXT NOT NULL, tally TEXT NOT NULL,
    PRIMARY KEY (run, shard, shards)
);
CREATE TABLE handovers (id {bytes} PRIMARY KEY, site INTEGER NOT NULL, message TEXT NOT NULL);
CREATE TABLE yields (run INTEGER, root {bytes}, pages BIGINT NOT NULL, PRIMARY KEY (run, root)) {keyed}
"""

# The columns that format 2 adds to `urls`, each with its type and its value in older rows.
_COLUMNS_2 = {
    "method": ("TEXT", "NULL"),
    "for_seed": ("SMALLINT", "0"),
    "hint": ("SMALLINT", "0"),
    "challenge": ("TEXT", "NULL"),
    "original_url": ("TEXT", "NULL"),
    "changed_at": ("DOUBLE PRECISION", "NULL"),
    "content": ("{bytes}", "NULL"),
    "cut": ("TEXT", "NULL"),
    "shell": ("SMALLINT", "0"),
    "rendering": ("{bytes}", "NULL"),
    "rendered": ("{bytes}", "NULL"),
    "refutation": ("TEXT", "NULL"),
}
_TABLES_2 = [
    "changes (run INTEGER, key {bytes}, at DOUBLE PRECISION NOT NULL, change TEXT NOT NULL, PRIMARY KEY (run, key))",
    "payloads (digest {bytes} PRIMARY KEY, record {bytes} NOT NULL, at DOUBLE PRECISION NOT NULL, url TEXT NOT NULL)",
    "renderings (key {bytes}, record {bytes}, run INTEGER NOT NULL, file BIGINT NOT NULL, start BIGINT NOT NULL,"
    " length BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, PRIMARY KEY (key, record))",
    "unlinked (key {bytes}, via {bytes}, PRIMARY KEY (key, via))",
    "shapes (key {bytes} PRIMARY KEY, unindexed INTEGER NOT NULL, indexed INTEGER NOT NULL)",
    "refetches (key {bytes} PRIMARY KEY)",
    "seed_hashes (bucket INTEGER PRIMARY KEY, hashes {bytes} NOT NULL)",
]
_STEPS_2 = [
    "ALTER TABLE captures ADD COLUMN refers_to {bytes}",
    "CREATE INDEX urls_scopes ON urls (site) WHERE scope IS NOT NULL AND (kind <= 2 OR for_seed = 1)",
    # The parsers of this format find links that those of the last did not.
    "UPDATE urls SET parsed = 2 WHERE parsed = 1",
]

_COLUMNS_3 = {
    "lost": ("SMALLINT", "NULL"),
    "unmatched": ("TEXT", "NULL"),
    "shown": ("{bytes}", "NULL"),
    "framed": ("SMALLINT", "NULL"),
    "unfinished": ("TEXT", "NULL"),
    "repeats": ("SMALLINT", "0"),
    "default_order": ("SMALLINT", "0"),
    "owed_since": ("DOUBLE PRECISION", "NULL"),
    "cause": ("TEXT", "NULL"),
    "due_for": ("SMALLINT", "0"),
    "compared_at": ("DOUBLE PRECISION", "NULL"),
    "edits": ("DOUBLE PRECISION", "0"),
    "watched": ("DOUBLE PRECISION", "0"),
}
# Earlier formats kept only the words, which are those of their releases and so never change.
_OLD_CAUSE = """CASE WHEN status <> 'blocked' THEN NULL
    WHEN reason LIKE 'not archived: %' THEN 'component' WHEN reason = 'forbidden by robots.txt' THEN 'robots'
    WHEN reason LIKE '%(SKIP_MACHINERY)' THEN 'machinery' WHEN reason LIKE 'it would log out%' THEN 'logout'
    WHEN reason LIKE '%(WITHHOLD)' THEN 'withheld' WHEN reason LIKE 'a likely trap: %' THEN 'trap'
    WHEN reason LIKE 'excluded by %' THEN 'excluded' WHEN reason LIKE '%ALLOWED_NETWORKS%' THEN 'address'
    ELSE 'component' END"""
_TABLES_3 = [
    "answers (key {bytes}, asked {bytes}, run INTEGER NOT NULL, record {bytes} NOT NULL, signature {bytes} NOT NULL,"
    " whole SMALLINT NOT NULL, PRIMARY KEY (key, asked))",
    "traits (origin BIGINT, slot INTEGER, hashes {bytes} NOT NULL, PRIMARY KEY (origin, slot))",
]
# The columns that format 3 adds to `origins`, with their types. Each starts at 0.
_ORIGIN_COLUMNS_3 = {"watched_urls": "BIGINT"} | dict.fromkeys(
    ("edits", "watched", "burst_at", "dates_right", "dates_wrong"), "DOUBLE PRECISION"
)
_STEPS_3 = [
    "ALTER TABLE rules ADD COLUMN kind TEXT NOT NULL DEFAULT 'canonical'",
    "ALTER TABLE rules ADD COLUMN needed BIGINT NOT NULL DEFAULT 3",
    "INSERT INTO rules SELECT key, '', '', '', unindexed, '', 0, 0, CASE WHEN indexed > 0 THEN 'an indexable page' END,"
    " 'machinery', 3 FROM shapes",
    "DROP TABLE shapes",
    f"UPDATE urls SET cause = {_OLD_CAUSE} WHERE status = 'blocked'",
    # The links that format 2 stored do not say which is a list's next page.
    "UPDATE urls SET parsed = 3 WHERE parsed = 1",
    "ALTER TABLE changes ADD COLUMN difference INTEGER",
    "UPDATE urls SET lost = 1 WHERE status IN ('gone', 'redirect') AND modified_at IS NOT NULL",
    *(f"ALTER TABLE origins ADD COLUMN {name} {kind} DEFAULT 0" for name, kind in _ORIGIN_COLUMNS_3.items()),
]

_ADDITIONS = [(_COLUMNS_2, _TABLES_2, _STEPS_2), (_COLUMNS_3, _TABLES_3, _STEPS_3)]


def _migration(columns: dict[str, tuple[str, str]], tables: list[str], steps: list[str]) -> str:
    added = [f"ALTER TABLE urls ADD COLUMN {name} {kind} DEFAULT {value}" for name, (kind, value) in columns.items()]
    return ";".join([*added, *(f"CREATE TABLE {table} {{keyed}}" for table in tables), *steps])


MIGRATIONS = [_VERSION_1, *(_migration(*additions) for additions in _ADDITIONS)]

# These keep a start, the end of a run and `status` from reading every URL. A reader does without them, and a writer
# makes those that are missing. SQLite answers from an index alone only if it holds every column that a query names.
_FILE_INDEXES = {
    "urls_waiting": "(epoch, status, kind, key, site, queued) WHERE queued IS NOT NULL",
    "urls_failing": "(origin, epoch, kind, status, bare, fetched_at) WHERE status IN ('retry', 'gone')",
    "urls_troubled": "(origin) WHERE challenge IS NOT NULL OR cut IS NOT NULL OR shell = 1 OR truncated IS NOT NULL",
    "urls_unfinished": "(url) WHERE unfinished IS NOT NULL",
    "urls_yielding": "(root, epoch, status, scope) WHERE root IS NOT NULL AND scope IS NOT NULL",
}
_INDEXES = {
    "urls_compared": "(origin, compared_at, key) WHERE compared_at IS NOT NULL AND kind <> 4",  # for bursts
    "urls_watched": "(origin) WHERE lost = 2 OR unmatched IS NOT NULL",
    "urls_resting": "(counted_from, wait, epoch, status, kind, origin, key, run, site, queued) WHERE queued IS NULL",
}
_QUEUE_INDEX = {"urls_queue": "(origin, queued, key, site) WHERE queued IS NOT NULL"}  # as format 1 makes it


def version(db: Database) -> int:
    """0 for a database with no store in it. A newer store is refused."""
    if not db.has_table("meta"):
        return 0
    found = db.value("SELECT value FROM meta WHERE name = 'format'")
    if not (found or "").isdigit():
        raise damaged(db.name, "it has no format version")
    if int(found) > len(MIGRATIONS):
        raise CrawlError(
            f"the state store {db.name} has format {found}, newer than the {len(MIGRATIONS)} that this release reads:"
            " upgrade warc-crawler"
        )
    return int(found)


def migrate(db: Database) -> None:
    def work() -> None:
        for script in MIGRATIONS[version(db) :]:
            for statement in script.format_map(db.types).split(";"):
                db.query(statement)
        db.upsert("meta", ("name", "value"), [("format", str(len(MIGRATIONS)))])
        for name in missing():
            db.query(f"CREATE INDEX {name} ON urls {indexes[name]}")

    def missing() -> list[str]:
        return [name for name in indexes if not db.has_table(name)]

    indexes = _INDEXES | (_FILE_INDEXES if db.is_file else {})
    if version(db) < len(MIGRATIONS) or missing():
        with waiting("upgrading the state store", 4 * db.pass_seconds()):
            db.transaction(work)


def read_as_current(db: Database) -> None:
    """Let a reader see an older store in today's format, through temporary views that leave the store as it is."""
    found = version(db)
    if not (missing := _ADDITIONS[found - 1 :]):
        return
    columns = {name: definition for added, _, _ in missing for name, definition in added.items()}
    if "cause" in columns:
        columns["cause"] = ("TEXT", _OLD_CAUSE)
    values = ", ".join(f"CAST({value} AS {kind}) AS {name}" for name, (kind, value) in columns.items())
    statements = [f"CREATE TEMPORARY VIEW urls AS SELECT *, {values} FROM {{own_schema}}urls"]
    if found == 1:
        statements.append(
            "CREATE TEMPORARY VIEW captures AS SELECT *, CAST(NULL AS {bytes}) AS refers_to FROM {own_schema}captures"
        )
    if found < 3:
        zeros = ", ".join(f"CAST(0 AS {kind}) AS {name}" for name, kind in _ORIGIN_COLUMNS_3.items())
        statements.append(f"CREATE TEMPORARY VIEW origins AS SELECT *, {zeros} FROM {{own_schema}}origins")
        statements.append(
            "CREATE TEMPORARY VIEW rules AS SELECT *, 'canonical' AS kind, 3 AS needed FROM {own_schema}rules"
        )
    statements += [f"CREATE TEMPORARY TABLE {table}" for _, tables, _ in missing for table in tables]
    if found == 1:
        statements.append("ALTER TABLE changes ADD COLUMN difference INTEGER")
    elif found == 2:
        statements.append(
            "CREATE TEMPORARY VIEW changes AS SELECT *, CAST(NULL AS INTEGER) AS difference FROM {own_schema}changes"
        )
    db.define_temporary([statement.format_map(db.types) for statement in statements])


@contextmanager
def without_index(db: Database, name: str) -> Iterator[None]:
    """For changing many rows, after which the index is far cheaper to build. Work that fails must be done again."""
    db.query(f"DROP INDEX IF EXISTS {name}")
    yield
    with waiting("sorting the URLs", db.pass_seconds()):
        db.query(f"CREATE INDEX IF NOT EXISTS {name} ON urls {(_QUEUE_INDEX | _INDEXES)[name]}")


def damaged(name: str, cause: str) -> CrawlError:
    return CrawlError(f"the state store {name} is damaged ({cause}): restore a backup, or move it away to start anew")
