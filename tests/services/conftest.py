"""PostgreSQL and S3, started when a test first asks for one."""

from contextlib import ExitStack, closing

import pytest
from support.job import Job
from support.relay import Relay
from support.services import PostgresServer, Prefix, S3Server


@pytest.fixture(scope="session")
def postgres():
    with ExitStack() as stack:
        yield PostgresServer(stack)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with ExitStack() as stack:
        yield S3Server(stack, tmp_path_factory.mktemp("s3"))


@pytest.fixture
def state_url(postgres):
    url = postgres.new_database()
    yield url
    postgres.start()  # if the test has crashed it
    postgres.drop_database(url)


@pytest.fixture
def bucket(s3, tmp_path_factory):
    return Prefix(s3, tmp_path_factory.mktemp("bucket"))


@pytest.fixture
def relay():
    with ExitStack() as stack:
        yield lambda port: stack.enter_context(closing(Relay(port)))


@pytest.fixture
def new_job(new_crawl, serve, state_url):
    return lambda answers, seeds=None, **settings: Job(
        new_crawl(seeds or answers, **{"STATE_URL": state_url} | settings), serve(answers)
    )
