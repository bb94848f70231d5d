import pytest
from hypothesis import HealthCheck, settings
from support.crawl import Crawl
from support.harness import Simulation
from support.web import Web

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def serve():
    """Starts a Web, which stops with the test."""
    started = []

    def start(*args, **options):
        started.append(Web(*args, **options))
        return started[-1]

    yield start
    for web in started:
        web.stop()


@pytest.fixture
def new_crawl(tmp_path):
    """Makes a Crawl in a folder of its own. No process of it outlives the test."""
    made = []

    def make(seeds, **settings):
        made.append(Crawl(tmp_path / f"crawl{len(made)}", seeds, **settings))
        return made[-1]

    yield make
    for process in (process for crawl in made for process in crawl.started):
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture
def sim(tmp_path):
    """A simulated web, whose `serve` adds a site and whose `crawl` makes a crawl that runs in this process."""
    return Simulation(tmp_path)
