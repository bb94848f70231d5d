"""Reading pages and extracting their text in other processes, one for each core."""

import json
import multiprocessing
import os
import signal
import threading
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from hashlib import sha256
from itertools import islice
from typing import NamedTuple, TypeVar

from crawler.config import Config
from crawler.dataset.main_text import clean, language_of, main_text
from crawler.dataset.opt_outs import opt_outs
from crawler.dataset.sources import Archive, Missing, Source
from crawler.errors import CrawlError
from crawler.parse.content.rendered_text import title_and_words
from crawler.parse.html.page import Document
from crawler.parse.http.charset import is_html
from crawler.parse.http.head import Fields
from crawler.store.rows import File
from crawler.store.scratch.texts import PageWithText
from crawler.text import iso_seconds

T = TypeVar("T")
R = TypeVar("R")
_BATCH = 32  # pages that a process gets at a time
_READ_AHEAD = 8  # pages that a process reads from a bucket at once, which hides its latency

_archive: Archive  # in each worker process


class Result(NamedTuple):
    page: PageWithText | None  # None if it has no words
    whole: bool = True  # False if only its start could be read


class _Material(NamedTuple):
    source: Source
    document: Document
    fields: Fields
    rendered: str  # the text of its conversion record, if it has one


def extracted(
    sources: Iterator[Source], config: Config, files: dict[str, File], processes: int
) -> Iterator[Result | Missing | None]:
    """One answer for each source, in their order. It is None for one that proves not to be HTML."""
    batches = iter(lambda: list(islice(sources, _BATCH)), [])
    # A forked process would inherit the state of the bucket client's threads, but not the threads.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start, (config, files))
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


def _start(config: Config, files: dict[str, File]) -> None:
    global _archive
    _archive = Archive(config, files)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _extract_batch(sources: list[Source]) -> list[Result | Missing | None]:
    with ThreadPoolExecutor(_READ_AHEAD) as readers:
        read = _in_order(readers, _read, sources, _READ_AHEAD) if _archive.uses_bucket else map(_read, sources)
        return [_extract(each) if isinstance(each, _Material) else each for each in read]


def _read(source: Source) -> _Material | Missing | None:
    try:
        document = _archive.document(source.url, source.payload, source.identical)
        if not is_html(document.head.media_type, document.content):
            return None
        # As in a cache, the fields that a 304 has replace those of the stored response, and the others stay.
        fields = document.head.fields | (_archive.fields_of_304(source.not_modified) if source.not_modified else {})
        return _Material(
            source, document, fields, _archive.rendered_words(source.rendering) if source.rendering else ""
        )
    except Missing as fault:
        return fault


def _extract(material: _Material) -> Result | Missing:
    source, document, fields, rendered = material
    try:
        served = main_text(document)
        title, text = map(clean, title_and_words(rendered))
        title, text = title or served.title, text or served.text
        language = language_of(text)
    except Exception as error:  # Otherwise one page would cost the whole dataset.
        return Missing(f"the text of {source.url} cannot be extracted: {error!r}")
    if not text:
        return Result(None)
    details = {
        "url": source.url,
        "title": title or None,
        "text": text,
        "language": language,
        "fetched_at": iso_seconds(source.fetched_at),
        **dict(zip(("warc_file", "warc_offset", "warc_length"), source.payload, strict=True)),
    }
    found = PageWithText(
        key=source.key,
        url=source.url,
        text_id=sha256(" ".join(text.split()).encode()).hexdigest()[:32],
        duplicate_of=source.duplicate_of,
        canonical=source.canonical,
        claimed=source.claimed,
        live=source.live,
        withheld=source.withheld,
        opt_outs=" ".join(opt_outs(source.site, fields, document, source.agent)),
        details=zlib.compress(json.dumps(details, ensure_ascii=False).encode(), 1),
    )
    return Result(found, served.whole)
