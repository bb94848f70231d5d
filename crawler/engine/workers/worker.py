"""What makes a crawl one of several workers."""

import math

from scrapy.statscollectors import StatsCollector

from crawler.archive.stop import Stop
from crawler.config import Config
from crawler.crawl.job import Job
from crawler.crawl.team import Team
from crawler.engine.workers.shared import PROGRESS, AddressLocks, Figures

# Each budget's figure, with its stat and its setting.
_BUDGETS = {
    "pages": ("pages", "closespider_pagecount"),
    "items": ("captures", "closespider_itemcount"),
    "errors": ("spider_exceptions/count", "closespider_errorcount"),
}


class Worker(Team):
    """Tells the others how far it is, and keeps to the budgets and the caps of the whole command."""

    def __init__(self, config: Config, number: int, restarts: int, figures: Figures, caps: AddressLocks) -> None:
        """`config` is the command's, whose shard is not divided yet."""
        self.number = number
        self.name = f"{number}-{restarts}" if restarts else str(number)  # so that no feed is overwritten
        self._caps = caps
        self._config = config
        self._figures = figures
        self._before = {name: figures.get(number, name) for name in _BUDGETS}  # if it replaces one that died

    def claim_pages(self, count: int) -> int:
        self._figures.set(self.number, "claimed", self._before["pages"] + count)
        return self._figures.total("claimed")

    def take_address(self, address: str, limit: int) -> bool:
        return self._caps.take(address, limit)

    def release_address(self, address: str) -> None:
        self._caps.give_back(address)

    def expects(self, shard: int) -> bool:
        worker, command = divmod(shard, self._config.crawl_shard.of)
        return command == self._config.crawl_shard.number and not self._figures.get(worker, "ended")

    def served_before(self, place: float = math.inf) -> float:
        figures = self._figures
        figures.set(self.number, "served", int(min(place, 2**62)))
        at_work = (each for each in range(self._config.workers) if not figures.get(each, "ended"))
        return min(figures.get(each, "served") for each in at_work)

    def report(self, job: Job, stats: StatsCollector) -> str | None:
        """Tells the others of this worker's progress. If a budget is spent, returns its setting as far as is known."""
        figures = self._figures
        if job.run:
            for name in PROGRESS:
                figures.set(self.number, name, job.run.counters[name])
        for name, (stat, _) in _BUDGETS.items():
            figures.set(self.number, name, self._before[name] + stats.get_value(stat, 0))
        self.leave(job.archive.stop)
        for name, (_, setting) in _BUDGETS.items():
            if 0 < getattr(self._config, setting) <= figures.total(name):
                return setting
        return "" if figures.total("spent") else None

    def leave(self, stop: Stop) -> None:
        """Ends the run for all, if this worker ends because a budget is spent."""
        if stop.reason == "budget":
            self._figures.set(self.number, "spent", 1)
