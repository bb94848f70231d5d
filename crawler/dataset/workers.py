"""Reading pages and extracting their text in other processes, one for each core."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from crawler.config import Config
from crawler.dataset.documents import Material, Result, extract, read
from crawler.dataset.main_text import Method
from crawler.dataset.reading import Archive, Missing
from crawler.dataset.sources import Source
from crawler.errors import CrawlError
from crawler.store.rows import File

T = TypeVar("T")
R = TypeVar("R")
_BATCH = 32  # pages that a process gets at a time
_READ_AHEAD = 8  # pages that a process reads from a bucket at once, which hides its latency

_extractor: "_Extractor"  # in each worker process


def extracted(
    sources: Iterator[Source], config: Config, files: dict[str, File], processes: int, method: Method
) -> Iterator[Result | Missing]:
    """Give one answer for each source, in their order."""
    batches: Iterator[list[Source]] = iter(lambda: list(islice(sources, _BATCH)), [])
    first = list(islice(batches, 2))
    batches = chain(first, batches)
    if processes == 1 or len(first) < 2:  # Starting another process would only cost time.
        yield from chain.from_iterable(map(_Extractor(config, files, method).extract_batch, batches))
        return
    # A forked process would inherit the state of the bucket client's threads, but not the threads.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start, (config, files, method))
    try:
        for results in _in_order(pool, _extract_batch, batches, 3 * processes):
            yield from results
    except BrokenProcessPool:
        raise CrawlError("a process that extracts text was killed: if memory is short, lower --jobs") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _in_order(pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """As `pool.map`, which would take in all items at once."""
    waiting: deque[Future[R]] = deque()
    for item in items:
        # This may start a worker, which inherits the mask: Ctrl-C is for the main process alone.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            waiting.append(pool.submit(work, item))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        if len(waiting) >= ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class _Extractor:
    def __init__(self, config: Config, files: dict[str, File], method: Method) -> None:
        self._config = config
        self._archive = Archive(config, files)
        self._method = method

    def extract_batch(self, sources: list[Source]) -> list[Result | Missing]:
        read_one = partial(read, self._archive)
        with ThreadPoolExecutor(_READ_AHEAD) as readers:
            remote = self._archive.uses_bucket
            found = _in_order(readers, read_one, sources, _READ_AHEAD) if remote else map(read_one, sources)
            return [extract(each, self._config, self._method) if isinstance(each, Material) else each for each in found]


def _start(config: Config, files: dict[str, File], method: Method) -> None:
    global _extractor
    _extractor = _Extractor(config, files, method)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _extract_batch(sources: list[Source]) -> list[Result | Missing]:
    return _extractor.extract_batch(sources)
