import pytest
from commands.story import tell


@pytest.fixture(scope="session")
def story(tmp_path_factory):
    """To be read only."""
    yield from tell(tmp_path_factory.mktemp("story"))


@pytest.fixture
def own_copy(story, new_crawl):
    """Of the story's crawl, to change."""
    return story.copy_to(new_crawl([]))
