"""Dividing the sites among the workers by their expected work, so that the workers finish together.

A site's hash puts it in one of SLOTS slots, and each slot goes to one worker for the length of the command.
"""

import time
from collections import Counter
from contextlib import suppress
from itertools import islice

from crawler.cli import reading
from crawler.config import Config, Shard
from crawler.crawl.seeds.seed_file import read_seeds
from crawler.errors import CrawlError
from crawler.parse import urls
from crawler.parse.seeds.seeds import Seed
from crawler.store.crawling import due

SLOTS = 1024
_SAMPLE = 20_000  # URLs


def shares(config: Config) -> list[Shard]:
    """Returns each worker's share of the command's sites.

    Shards on other machines must know who has a site, so there the hash alone decides.
    """
    shard, workers = config.crawl_shard, config.workers
    if shard.of > 1:
        return [shard.of_worker(number, workers) for number in range(workers)]
    owners = divide(_expected_work(config), workers)
    return [Shard(number, workers, owners) for number in range(workers)]


def divide(work: Counter[int], workers: int) -> tuple[int, ...]:
    """Returns the worker of each slot, given the work of each site. The largest goes to whoever has least so far."""
    by_slot: Counter[int] = Counter()
    for site, amount in work.items():
        by_slot[site % SLOTS] += amount
    owners = [slot % workers for slot in range(SLOTS)]
    loads = [0] * workers
    for slot, amount in sorted(by_slot.items(), key=lambda item: (-item[1], item[0])):
        owners[slot] = loads.index(min(loads))
        loads[owners[slot]] += amount
    return tuple(owners)


def _expected_work(config: Config) -> Counter[int]:
    """Counts a sample of the due URLs by site or, before the first run, the seeds. A worker reports any fault."""
    with suppress(CrawlError), reading(config) as db:
        return due.sample_by_site(db, _SAMPLE, config.recrawl_interval, time.time())
    with suppress(CrawlError):
        seeds = (each for each in read_seeds(config.seeds) if isinstance(each, Seed))
        work = Counter(urls.site_key(seed.url) for seed in islice(seeds, _SAMPLE + 1))
        if work.total() <= _SAMPLE:  # the start of a longer list says little of the rest
            return work
    return Counter()
