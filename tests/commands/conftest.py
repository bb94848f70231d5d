import pytest
from commands.story import tell, three_nights
from support.crawl import QuickCrawl


@pytest.fixture
def new_quick_crawl(new_crawl):
    """As `new_crawl`, but for a QuickCrawl."""

    def make(seeds, **settings):
        crawl = new_crawl(seeds, **settings)
        quick = QuickCrawl(crawl.dir.parent, seeds, **settings)
        quick.started = crawl.started
        return quick

    return make


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    """To be read only."""
    yield from tell(tmp_path_factory.mktemp("story"), QuickCrawl)


@pytest.fixture(scope="session")
def nights(tmp_path_factory):
    """To be read only."""
    yield from three_nights(tmp_path_factory.mktemp("nights"), QuickCrawl)


@pytest.fixture
def copy_of_nights(nights, tmp_path):
    return nights.copy_to(QuickCrawl(tmp_path / "copy", []))


@pytest.fixture
def own_copy(story, tmp_path):
    """Of the story's crawl, to change."""
    return story.copy_to(QuickCrawl(tmp_path / "copy", []))
