"""Telling an empty shell, whose scripts build the page, from a page that is merely short."""

import re
from itertools import islice

from crawler.parse.content.page_text import FEW_CHARACTERS, HEADINGS, read_part
from crawler.parse.html.page import Document, Page

_MOST_PARTS = 30  # paragraphs, links, cells and list items: a shell may come with a menu
_PART = re.compile(rb"</(?:[paPA]|li|td|LI|TD)>")
_SCRIPT = re.compile(rb"<(?:script|SCRIPT)")
_RUNS = re.compile(r"|module|.*(?:java|ecma)script.*|text/babel", re.IGNORECASE)
_LEAVES = re.compile(r"\blocation(?:\.href)?\s*=[^=]|\blocation\.(?:replace|assign)\(|\.submit\(\)")
_WAITING = re.compile(r"\bloading\b|please wait|javascript|\{\{|(?:\.\.\.|…)$", re.IGNORECASE)
# Where the common frameworks put what they build.
_MOUNT = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #q-app, #react-root, #swagger-ui, app-root, [data-app], "
    "[ng-view], [ui-view]"
)


def is_shell(doc: Document) -> bool:
    """Whether this is an HTML page that shows next to nothing until its scripts run."""
    # Most pages are turned away by their bytes, and never parsed.
    if any(islice(_PART.finditer(doc.content), _MOST_PARTS, None)) or not _SCRIPT.search(doc.content):
        return False
    page = doc.page
    body = page.tree.body if page and page.whole and doc.complete else None
    if page is None or body is None or body.tag != "body" or not _has_work_for_scripts(page):
        return False
    reading = read_part(page, doc.url, body, set())
    words = [line for line in reading.shown if not (len(line.text) < 200 and _WAITING.search(line.text))]
    if sum(len(line.text) for line in words) >= FEW_CHARACTERS:
        return False
    holders = {line.block.mem_id for line in words}
    mounts = page.tree.css(_MOUNT)[:5]
    if any(holders.isdisjoint(node.mem_id for node in mount.traverse()) for mount in mounts):
        return True
    if any(line.is_picture and not line.is_fallback for line in reading.lines) or page.tree.css_first("form input"):
        return False
    if not words:
        return not reading.frame or _has_gap(page)
    return all(line.block.tag in HEADINGS for line in words) and _has_gap(page)


def _has_gap(page: Page) -> bool:
    return page.tree.css_first("div[id]:empty, ul[id]:empty, main:empty") is not None


def _has_work_for_scripts(page: Page) -> bool:
    """False without scripts, and for a stub that only sends its reader on."""
    for meta in page.tree.css("meta[http-equiv=refresh i][content*=url i]"):
        if meta.parent is None or meta.parent.tag != "noscript":
            return False
    scripts = [node for node in page.tree.css("script") if _RUNS.fullmatch(node.attributes.get("type") or "")]
    leaves = any(_LEAVES.search(node.text()) for node in scripts)
    return bool(scripts) and (not leaves or page.tree.css_first(_MOUNT) is not None)
