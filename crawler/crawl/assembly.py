"""Builds the parts of a crawl of seeds, in order. The network and the clock are arguments, and Scrapy is not needed."""

from collections.abc import Sequence

from crawler.archive.archive import Archive, Listener
from crawler.archive.stop import Stop
from crawler.clock import SYSTEM, Clock
from crawler.config import Config
from crawler.crawl.job import Job
from crawler.crawl.run import Process, Stage
from crawler.crawl.seeds.inputs import Inputs
from crawler.crawl.shards import RunCoordinator
from crawler.crawl.team import Team
from crawler.fetch.network import Network
from crawler.store.crawling.queue import Places


def open_job(
    config: Config,
    network: Network,
    stop: Stop,
    listener: Listener,
    clock: Clock = SYSTEM,
    stages: Sequence[Stage] = (),
    team: Team | None = None,
) -> Job:
    """Opens the archive, applies the seeds and settings to the store, and begins or joins a run. Raises CrawlError."""
    team = team or Team()
    started_at = clock.time()
    places = Places(started_at)
    with Archive.opening(config, stop, listener, clock) as archive:
        coordinator = RunCoordinator(config, archive.db, started_at, places, clock, team)
        inputs = Inputs(config, archive.db, places, clock)
        inputs.apply(coordinator.alone())
        network.grant(inputs.seeds.granted)
        credentials = inputs.seeds.credentials
        process = Process(config, archive, network, clock, places, credentials, listener.wake, stages, team)
        return Job(process, coordinator, inputs.epoch, started_at)
