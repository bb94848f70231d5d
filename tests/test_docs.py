"""The manual stays true to the code."""

import re

from support.crawl import ROOT

from crawler import __main__, items, settings
from crawler.config import sites
from crawler.engine import configured
from crawler.engine.refusals import REPLACED

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *DOCS.glob("*.md")]


def shown(value):
    if value in ("", [], {}):
        return "none"
    return f"`{value:.0f}`" if isinstance(value, float) and value.is_integer() else f"`{value}`"


def table(page, header):
    """The rows of the table that starts so, each as its cells."""
    text = (DOCS / page).read_text()
    return [line.split("|")[1:-1] for line in text[text.index(header) :].partition("\n\n")[0].splitlines()[2:]]


def names_in(rows, column):
    return sorted(name for row in rows for name in re.findall(r"`([\w-]+)[` ]", row[column]))


def test_the_settings_page_lists_every_setting_with_its_default():
    page = (DOCS / "settings.md").read_text()
    for_users = (ROOT / "crawler/settings.py").read_text().partition("# Your own components")[0]
    names = re.findall(r"^([A-Z_]+)\b", for_users, re.MULTILINE)
    listed = re.findall(r"^\| `([A-Z_]+)` \| (.*?) \|", page, re.MULTILINE)
    assert listed == [(name, shown(getattr(settings, name))) for name in names]
    assert re.findall(r"`(\w+)`", page.partition("what to use:")[2]) == list(REPLACED)


def test_the_settings_that_vary_by_site_are_listed():
    assert names_in(table("collections.md", "| Of | Settings |"), 1) == sorted(map(str.upper, sites.VARYING))


def test_the_settings_that_the_add_on_reads_are_listed():
    assert names_in(table("scrapy.md", "| For | Settings |"), 1) == sorted(configured._FOR_GUESTS)


def test_the_fields_of_a_feed_are_listed():
    assert names_in(table("scrapy.md", "| `Capture` |"), 0) == sorted(items.FIELDS)


def test_every_command_is_listed():
    commands = sorted(path.stem for path in ROOT.glob("crawler/commands/[a-z]*.py"))
    assert names_in(table("commands.md", "| Command |"), 0) == commands
    assert sorted(name for names in __main__.COMMANDS.values() for name in names) == commands


def test_the_architecture_page_names_every_layer_and_only_real_files():
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", (DOCS / "architecture.md").read_text()))
    assert [path for path in paths if not ((ROOT / "crawler" / path).exists() or (ROOT / path).exists())] == []
    assert {f"{path.parent.name}/" for path in ROOT.glob("crawler/*/__init__.py")} - paths == set()


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in DOCS.glob("*.md")}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor and path.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not path.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert broken == []
