"""Whether a URL whose turn has come is fetched at all. robots.txt and the address guard have their say later."""

from collections import Counter
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from crawler.config import Config
from crawler.crawl.scope import reach
from crawler.crawl.scope.machinery import Machinery, logs_out
from crawler.crawl.tasks import Task
from crawler.parse.link import Kind
from crawler.parse.url import scope
from crawler.store.rows import Row


class Verdict(Enum):
    FORBIDDEN = auto()
    MACHINERY = auto()
    LATER = auto()


class Refusal(NamedTuple):
    verdict: Verdict
    reason: str


class Screening:
    def __init__(
        self, config: Config, machinery: Machinery, logged_in: Callable[[str], bool], spent: dict[int, int]
    ) -> None:
        """`spent` is how much of its budget each site has used in this run."""
        self._config = config
        self._machinery = machinery
        self._logged_in = logged_in
        self._spent = Counter(spent)

    def refusal(self, task: Task) -> Refusal | None:
        row, config = task.row, self._config.at(task.row.url)
        if reason := self._forbidden(row, config):
            return Refusal(Verdict.FORBIDDEN, reason)
        if is_exempt(task):
            return None
        if trap := scope.trap(row.url, config.urllength_limit, config.segment_repeat_limit):
            return Refusal(Verdict.FORBIDDEN, f"a likely trap: {trap}")
        if config.skip_machinery and not task.chain and (reason := self._machinery.reason(row)):
            return Refusal(Verdict.MACHINERY, f"skipped as machinery: {reason} (SKIP_MACHINERY)")
        if 0 < config.site_budget <= self._spent[row.site]:
            reason = f"carried over: the site had its {config.site_budget:,} URLs in this run (SITE_BUDGET)"
            return Refusal(Verdict.LATER, reason)
        return None

    def passed(self, task: Task) -> None:
        task.screened = True
        if not is_exempt(task):
            self._spent[task.row.site] += 1

    def _forbidden(self, row: Row, config: Config) -> str | None:
        if config.withholds(row.url):
            return "withheld (WITHHOLD)"
        if pattern := next((pattern for pattern in config.crawl_exclude if pattern.search(row.url)), None):
            return f"excluded by {pattern.pattern} (CRAWL_EXCLUDE)"
        if config.cookies_file and logs_out(row) and self._logged_in(row.url):
            return "it would log out, and end the session of COOKIES_FILE"
        return None


def is_exempt(task: Task) -> bool:
    """The user asked for it, so it is no trap, no machinery and no part of a budget."""
    own = task.row.reach
    return task.extra or reach.stands_for_seed(task.row) or (own.kind == Kind.REDIRECT and own.via == own.root)
