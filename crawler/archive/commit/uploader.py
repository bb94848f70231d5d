"""Moving finished files to WARC_STORE, beside the crawl. A local copy goes only once the store says it is uploaded."""

import fcntl
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress

from crawler.archive.storage.storage import Storage
from crawler.config import Config
from crawler.store.crawling import files
from crawler.store.database import Database
from crawler.store.rows import File
from crawler.warc.index import index_name

logger = logging.getLogger(__name__)


class Uploader:
    """Sends finished files to WARC_STORE, in a thread of its own."""

    def __init__(self, config: Config, db: Database, storage: Storage) -> None:
        self._config = config
        self._db = db
        self._bucket = storage.bucket(config.warc_store)
        self._files: deque[File] = deque()
        self._work = threading.Event()
        self._resting = False  # after a failure
        self.fault: str | None = None  # of the last try, if it failed
        threading.Thread(target=self._run, name="uploader", daemon=True).start()

    @property
    def left(self) -> int:
        """The number of files that are not uploaded yet."""
        return len(self._files)

    def add(self, file: File) -> None:
        """Puts a finished file in line."""
        self._files.append(file)
        self._work.set()

    def wait(self, patience: float, give_up: Callable[[], bool]) -> None:
        """Until all is up, or nothing but failures has come for `patience` seconds. A try is never cut short."""
        self._resting = False
        self._work.set()
        left, since = self.left, time.monotonic()
        while self._files and not give_up() and not (self._resting and time.monotonic() - since >= patience):
            time.sleep(0.02)
            if self.left != left:
                left, since = self.left, time.monotonic()

    def _run(self) -> None:
        pause: float | None = None
        while True:
            self._work.wait(pause)
            self._work.clear()
            self._resting = False
            try:
                while self._files:
                    self._move(self._files[0])
                    self._files.popleft()
                    self.fault = None
                pause = None
            except Exception as error:  # if this thread ended, `wait` never would
                if not self.fault:
                    logger.warning("%s; trying again", error)
                self.fault, pause = str(error), min(2 * (pause or 0.5), 30)
                self._files.rotate(-1)
                self._resting = True

    def _move(self, file: File) -> None:
        paths = [self._config.warc_dir / name for name in (file.name, index_name(file.name))]
        with ExitStack() as stack:
            # A shard on the same disk may be at it, or have been quicker.
            with suppress(FileNotFoundError):
                fcntl.flock(stack.enter_context(paths[0].open("r+b")), fcntl.LOCK_EX)
            if files.state_of(self._db, file) != "uploaded":
                for path in paths:
                    self._bucket.upload(path)
                files.set_state(self._db, file, "uploaded", self._bucket.url)
            for path in paths:
                path.unlink(missing_ok=True)
