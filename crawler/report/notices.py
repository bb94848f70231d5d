"""NOTIFY: one short message after a run that found changes, failed, or has something new that needs attention.

It needs Apprise, from the `notify` extra. The store notes what was told, so that the shards of a job tell it once, and
a message that reached nobody is made up for by the next one.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b
from itertools import islice
from typing import Any

from crawler.config import Config
from crawler.errors import BadInput, Busy, CrawlError
from crawler.report import attention
from crawler.report.changes import Differences, counts_text, grouped
from crawler.report.concern import Concern
from crawler.store.database import Database
from crawler.store.db.connect import connect
from crawler.store.reporting import changes
from crawler.store.store import read_meta
from crawler.text import printable, without_credentials

logger = logging.getLogger(__name__)

_PAGES = {"changed": 5, "gone": 3, "new": 3}  # that a message names
_CONCERNS = 4
_LONGEST_LINE = 200
# In a chat, a page's words must not ring everybody or turn into a link with another label.
_MENTION = re.compile(r"(?<!\w)@(?=\w)|(?<=\])(?=\()")
_BRACKETS = str.maketrans("<>", "‹›")


def check(config: Config) -> None:
    """Raise BadInput if NOTIFY is set and cannot be used, so that this is known before the crawl."""
    if config.notify:
        with _silenced():
            _targets(config)


def send(config: Config, ended_runs: Sequence[int], error: CrawlError | None) -> None:
    """Tell of the runs that this start saw end, or of its failure. It never raises."""
    if not config.notify or isinstance(error, Busy):
        return
    try:
        if error:
            _deliver(config, "the crawl failed", [without_credentials(str(error))])
        elif ended_runs:
            with closing(connect(config, writing=True)) as db:
                _tell_news(db, config, ended_runs)
    except Exception as fault:  # The words of a library's fault may hold the URL.
        logger.warning("cannot tell NOTIFY: %s", fault if isinstance(fault, CrawlError) else type(fault).__name__)


def _tell_news(db: Database, config: Config, runs: Sequence[int]) -> None:
    stored = read_meta(db, "told")
    told = stored or {"run": min(runs) - 1, "cases": []}
    first, last = told["run"] + 1, max(runs)
    # A start that failed has told of that itself.
    concerns = [each for each in attention.concerns(db, config) if not each.key.startswith("failed-start")]
    now = {"run": last, "cases": sorted({case for concern in concerns for case in _cases(concern)})}
    if first > last or not changes.swap_told(db, stored, now):
        return
    fresh = [concern for concern in concerns if not _cases(concern).issubset(told["cases"])]
    counts = {kind: count for kind, count in changes.counts(db, first, last).items() if kind in _PAGES}
    if counts or fresh:
        headline = "; ".join(filter(None, [counts_text(counts), "something needs attention" if fresh else ""]))
        lines = [*_concern_lines(fresh), *_change_lines(db, config, first, last, counts)]
        if not _deliver(config, f"run {last}: {headline}", lines):
            changes.swap_told(db, now, told)


def _cases(concern: Concern) -> set[str]:
    return {blake2b(case.encode(errors="replace"), digest_size=6).hexdigest() for case in concern.cases}


def _concern_lines(concerns: list[Concern]) -> Iterator[str]:
    for concern in concerns[:_CONCERNS]:
        yield f"Needs attention: {concern.sentence}"
        yield from (f"  {line}" for line in (*concern.examples[:1], concern.advice) if line)
    if concerns[_CONCERNS:]:
        yield "More needs attention, which `status` lists."


def _change_lines(db: Database, config: Config, first: int, last: int, counts: dict[str, int]) -> Iterator[str]:
    differences, named = Differences(db, config), 0
    for kind, most in _PAGES.items():
        with closing(changes.of_kind(db, first, last, kind)) as found:
            groups = list(islice(grouped(found if kind == "changed" else islice(found, most)), most))
        for group in groups:
            named += group.total
            others = f" and {group.total - 1:,} more with the same difference" if group.total > 1 else ""
            yield f"{kind.capitalize()}: {group.pages[0].url}{others}"
            with suppress(CrawlError):
                yield from (f"  {_around_difference(str(each))}" for each in (differences.shared_by(group) or ())[:2])
    if more := sum(counts.values()) - named:
        yield f"And {more:,} more, which `changes` lists."


def _around_difference(passage: str) -> str:
    """The passage cut to a line's length, with both the old and the new words of its first difference."""
    passage = re.sub(r"(\[-(?:(?!-\]).){60})(?:(?!-\]).){2,}", r"\1…", passage)
    first = re.search(r"\[-|\{\+", passage)
    start = max(first.start() - 80, 0) if first else 0
    return "…" * bool(start) + passage[start : start + _LONGEST_LINE] + "…" * (len(passage) > start + _LONGEST_LINE)


def _deliver(config: Config, headline: str, lines: list[str]) -> bool:
    """Returns whether anybody got the message."""
    body = "\n".join(_MENTION.sub("\\g<0>\u200b", printable(line[:1000])).translate(_BRACKETS) for line in lines)
    with _silenced():
        targets = _targets(config)
        failed = [
            f"URL {number} ({name})"
            for number, (name, target) in enumerate(targets, 1)
            if not target.notify(body, title=f"{config.warc_prefix}, {headline}", body_format="text")
        ]
    if failed:
        logger.warning("cannot tell NOTIFY: the message did not reach its %s", ", ".join(failed))
    return len(failed) < len(targets)


def _targets(config: Config) -> list[tuple[str, Any]]:
    """For each URL, the name of its service and what sends to it."""
    try:
        from apprise import Apprise
        from apprise.utils.parse import parse_urls
    except ImportError:
        raise BadInput("NOTIFY needs Apprise: install warc-crawler with its `notify` extra") from None
    targets = []
    for number, url in enumerate(parse_urls(config.notify) or [config.notify], 1):
        target = Apprise()
        if not target.add(url):
            raise BadInput(
                f"NOTIFY: its URL {number} is none that Apprise can use, like `mailtos://user:key@example.org`"
            )
        targets.append((str(target[0].service_name), target))
    return targets


@contextmanager
def _silenced() -> Iterator[None]:
    """Apprise and the libraries under it log the URLs that they are given."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)
