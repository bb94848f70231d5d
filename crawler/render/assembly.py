"""Builds the stage that renders pages. Only this module and those that it imports need Playwright."""

from importlib.util import find_spec

from crawler.config import Config
from crawler.errors import BadInput
from crawler.render import memory
from crawler.render.renderer import Renderer

if find_spec("playwright") is None:
    raise BadInput("RENDER needs Playwright: pip install '.[browser]'")

from crawler.render.browser import Tabs
from crawler.render.chromium import find_chromium, try_chromium


def open_renderer(config: Config) -> Renderer:
    """Raises BadInput if Chromium cannot run, or does not take a selector."""
    program = find_chromium(config.render_browser)
    try_chromium(program, config.render_sandbox, _selectors(config))
    room = memory.room_within(memory.memory_limit() // config.workers)
    return Renderer(config, Tabs(program, config.render_sandbox, room), room)


def _selectors(config: Config) -> list[tuple[str, str]]:
    """Each with the name of its setting."""
    places = (vars(config), *config.sites.entries.values())
    names = ("render_wait_for", "render_click")
    return sorted({(name.upper(), values[name]) for values in places for name in names if values.get(name)})
