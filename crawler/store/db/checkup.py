"""When an SQLite store is checked whole before it is written to.

The check reads every page. So a large store is spared it if it passed one lately and only crawls have written to it
since, which a note beside it tells. A note that is missing, torn or out of date costs no more than a check.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

ALWAYS_BELOW = 20_000_000  # bytes
_VALID_FOR = 30 * 86400  # a disk can decay without a trace in the file's date


class Checkup:
    def __init__(self, store: Path, note: Path) -> None:
        self._store = store
        self._note = note
        self._log = Path(f"{store}-wal")

    def is_due(self) -> bool:
        note = self._read()
        if self._store.stat().st_size < ALWAYS_BELOW or not 0 <= time.time() - note.get("passed_at", 0) < _VALID_FOR:
            return True
        # SQLite's log exists while a crawl runs, and after one was killed.
        return note["left_as"] != self._looks() if note.get("left_as") else not self._log.exists()

    def passed(self) -> None:
        self._write({"passed_at": time.time()})

    def failed(self) -> None:
        with suppress(OSError):
            self._note.unlink()

    def opened(self) -> None:
        self._write(self._read() | {"left_as": None})

    def closed(self) -> None:
        with suppress(OSError):
            if not self._log.exists():  # or another process still has the store open
                self._write(self._read() | {"left_as": self._looks()})

    def _looks(self) -> list[int]:
        found = self._store.stat()
        return [found.st_size, found.st_mtime_ns]

    def _read(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._note.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, note: dict[str, Any]) -> None:
        draft = self._note.with_suffix(f".{os.getpid()}")  # shards start at the same moment
        with suppress(OSError):
            draft.write_text(json.dumps(note))
            draft.replace(self._note)
