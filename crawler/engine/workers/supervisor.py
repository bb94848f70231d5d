"""Starting the workers, passing on what they log, replacing one that dies, and stopping them all."""

import ctypes
import logging
import multiprocessing
import os
import signal
from collections import Counter
from collections.abc import Callable
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from cachetools import LRUCache

from crawler.archive.stop import Stop
from crawler.config import Config, Shard
from crawler.engine.workers.division import shares
from crawler.engine.workers.shared import AddressLocks, Figures
from crawler.engine.workers.worker import Worker
from crawler.errors import CrawlError
from crawler.report.ending import Ending
from crawler.report.monitoring.run_progress import RunProgress

logger = logging.getLogger(__name__)

_RESTARTS = 3  # for each worker
_POLL = 0.2
_PR_SET_PDEATHSIG = 1


class _Child(NamedTuple):
    number: int
    process: BaseProcess


class Supervisor:
    """Runs the crawl in WORKERS processes, and gives one ending for them all."""

    def __init__(self, config: Config, stop: Stop, crawl: Callable[[Worker, Shard], Ending]) -> None:
        """`crawl` is called in each worker's own process."""
        self._config = config
        self._stop = stop
        self._crawl = crawl
        self._shares = shares(config)
        self._figures, self._locks = Figures(config.workers), AddressLocks()
        self._children: dict[Connection, _Child] = {}
        self._endings: dict[int, Ending] = {}
        self._restarts: Counter[int] = Counter()
        self._said: LRUCache[str, int] = LRUCache(1000)

    def run(self) -> Ending:
        """Returns when all the workers have ended."""
        for number in range(self._config.workers):
            self._start(number)
        progress, told_to_stop = RunProgress(self._config.logstats_interval), False
        while self._children:
            for pipe in wait(list(self._children), _POLL):
                assert isinstance(pipe, Connection)
                self._hear(pipe)
            if self._stop.reason and not told_to_stop:
                told_to_stop = True
                for child in self._children.values():
                    child.process.terminate()
            if self._figures.total("urls/queued"):
                progress.show(self._figures.totals())
        progress.clear()
        endings = self._endings.values()
        return Ending(
            runs=sorted({run for ending in endings for run in ending.runs}),
            next_due=min((ending.next_due for ending in endings if ending.next_due), default=None),
            error=self._stop.error,
            saved=bool(endings) and all(ending.saved for ending in endings),
            budget=max((ending.budget for ending in endings if ending.budget is not None), default=None),
        )

    def _start(self, number: int) -> None:
        # A fork spares each worker the imports. This process has no threads and no reactor.
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=self._work, args=(number, theirs, os.getpid()))
        process.start()
        theirs.close()
        self._children[ours] = _Child(number, process)

    def _work(self, number: int, pipe: Connection, parent: int) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() == parent:  # or it died before that
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us all, and the supervisor passes it on
            handler = _LogToPipe(pipe)
            own = self._shares[number]
            ending = self._crawl(Worker(self._config, number, self._restarts[number], self._figures, self._locks), own)
            with handler.lock:  # type: ignore[union-attr]
                pipe.send(ending)

    def _hear(self, pipe: Connection) -> None:
        number, process = self._children[pipe]
        try:
            message = pipe.recv()
        except (EOFError, OSError):
            del self._children[pipe]
            pipe.close()
            process.join()
            if (number not in self._endings or self._endings[number].signalled) and not self._stop.reason:
                self._endings.pop(number, None)
                self._replace(number, process.exitcode or 0)
            else:
                self._figures.set(number, "ended", 1)
            return
        if isinstance(message, Ending):
            self._endings[number] = message
            if message.error:
                self._stop.request("halt", message.error)
        else:
            self._log(number, message)

    def _replace(self, number: int, status: int) -> None:
        how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "ended early"
        self._restarts[number] += 1
        if self._restarts[number] > _RESTARTS:
            self._stop.request("halt", CrawlError(f"worker {number} {how}, after {_RESTARTS} restarts"))
        else:
            logger.warning("worker %d %s: starting it again", number, how)
            self._start(number)

    def _log(self, number: int, record: logging.LogRecord) -> None:
        """A warning that each worker gives, such as for a bad line of the seed list, is passed on once."""
        if record.levelno < logging.WARNING:
            record.msg = f"worker {number}: {record.msg}"
        elif self._said.setdefault(record.msg, number) != number:
            return
        logging.root.handle(record)


class _LogToPipe(QueueHandler):
    """Takes the place of the log's handler, with its filters."""

    def __init__(self, pipe: Connection) -> None:
        queue: Any = pipe
        super().__init__(queue)
        self._pipe = pipe
        for handler in logging.root.handlers:
            self.level, self.filters = handler.level, handler.filters
        logging.root.handlers = [self]

    def enqueue(self, record: logging.LogRecord) -> None:
        kept = ("name", "levelno", "levelname", "msg", "created", "msecs")  # Scrapy adds objects that cannot be sent
        self._pipe.send(logging.makeLogRecord({name: getattr(record, name) for name in kept}))


def own_share(summary: dict[str, Any], shard: Shard) -> dict[str, Any]:
    """The summary, with the sum of this shard's workers under the shard's own name, as its metrics need."""
    own = [figures for name, figures in summary["by_shard"].items() if shard.owns(int(name.partition("/")[0]))]
    return summary | {"by_shard": summary["by_shard"] | {str(shard): _sum(own)}} if own and shard.of > 1 else summary


def _sum(figures: list[Any]) -> Any:
    if not isinstance(figures[0], dict):
        return sum(figures)
    names = dict.fromkeys(name for each in figures for name in each)
    return {name: _sum([each[name] for each in figures if name in each]) for name in names}
