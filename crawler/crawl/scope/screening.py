"""Whether a URL whose turn has come is fetched at all. robots.txt and the address guard have their say later."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from crawler.config import Config
from crawler.crawl.scope import reach
from crawler.crawl.scope.machinery import Machinery, logs_out
from crawler.crawl.scope.repeats import Repeats
from crawler.crawl.tasks import Task
from crawler.parse.link import Kind
from crawler.parse.url import scope
from crawler.store.causes import Cause
from crawler.store.rows import Row


class Refusal(NamedTuple):
    """Why a URL is not fetched. With `Cause.BUDGET` it stays in the queue for a later run."""

    cause: Cause
    reason: str


class Screening:
    """Applies the settings that leave URLs out."""

    def __init__(
        self,
        config: Config,
        machinery: Machinery,
        repeats: Repeats,
        has_session: Callable[[str], bool],
        spent: dict[int, int],
    ) -> None:
        """`spent` is how much of its budget each site has used in this run."""
        self._config = config
        self._machinery = machinery
        self._repeats = repeats
        self._has_session = has_session
        self._spent = Counter(spent)

    def refusal(self, task: Task) -> Refusal | None:
        """Why the task's URL is not fetched, if it is not."""
        row, config = task.row, self._config.at(task.row.url)
        if forbidden := self._forbidden(row, config):
            return forbidden
        if is_exempt(task):
            return None
        if trap := scope.trap(row.url, config.urllength_limit, config.segment_repeat_limit):
            return Refusal(Cause.TRAP, f"a likely trap: {trap}")
        if config.skip_machinery and not task.chain and (reason := self._machinery.reason(row)):
            return Refusal(Cause.MACHINERY, f"skipped as machinery: {reason} (SKIP_MACHINERY)")
        if 0 < config.site_budget <= self._spent[row.site]:
            reason = f"carried over: the site had its {config.site_budget:,} URLs in this run (SITE_BUDGET)"
            return Refusal(Cause.BUDGET, reason)
        if config.skip_repeats and not task.chain and (reason := self._repeats.reason(row)):
            return Refusal(Cause.REPEATS, f"skipped as a repeat: {reason} (SKIP_REPEATS)")
        return None

    def passed(self, task: Task) -> None:
        """Charge the task to its site's budget."""
        task.screened = True
        if not is_exempt(task):
            self._spent[task.row.site] += 1

    def _forbidden(self, row: Row, config: Config) -> Refusal | None:
        if config.withholds(row.url):
            return Refusal(Cause.WITHHELD, "withheld (WITHHOLD)")
        if pattern := next((pattern for pattern in config.crawl_exclude if pattern.search(row.url)), None):
            return Refusal(Cause.EXCLUDED, f"excluded by {pattern.pattern} (CRAWL_EXCLUDE)")
        if logs_out(row) and self._has_session(row.url):
            return Refusal(Cause.LOGOUT, "it would log out, and end the session that is in use")
        return None


def is_exempt(task: Task) -> bool:
    """The user asked for it, so it is no trap, no machinery, no repeat and no part of a budget."""
    own = task.row.reach
    return task.extra or reach.stands_for_seed(task.row) or (own.kind == Kind.REDIRECT and own.via == own.root)
