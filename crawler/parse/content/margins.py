"""The site's menus, footers and cookie notices, where the markup only hints at them.

This is a bolder guess than `page_text.py` makes. A wrong one hides nothing: it only makes a change a minor one.
"""

import re
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawler.parse.content.page_text import HEADINGS, Line, PageText, with_ancestors
from crawler.parse.html.page import Page

_MENU_OR_NOTICE = re.compile(
    r"(?:(?:site|page|global|main|header)[-_]{0,2})?(?:navbar|mega-?menu)(?:[-_\d].*)?|w-nav"
    r"|.*cookies?[-_]{0,2}(?:banner|notice|consent|bar|law|popup|modal|settings|dialog).*"
    r"|onetrust-consent-sdk|cybotcookiebotdialog|(?:cky|cmplz|iubenda-cs)-(?:consent-container|modal|banner)"
)
_FOOTER = re.compile(r"(?:(?:site|page|global|main|section)[-_]{0,2})?footer(?:[-_\d].*)?")
_ALERT = re.compile(r"alert|status|emergency|announcement|warning", re.IGNORECASE)
_MENU_ITEM = re.compile(r"\D{0,30}")
_DOCUMENT = re.compile(r"\.(?:pdf|docx?|xlsx?|csv)\b")
_OUTSIDE, _MAIN, _MARGIN, _URGENT = range(4)


def set_margins_aside(page: Page, reading: PageText) -> list[Line]:
    """Take such lines out of the reading, and return them.

    They are those in an element that is named like a footer, a menu or a cookie notice, and the short links and the
    pictures outside the page's main part, if it marks one.
    """
    mains = page.tree.css("main, [role=main]")
    zones = _Zones({node.mem_id for node in mains}, with_ancestors(mains + page.tree.css("h1")))
    placed = [(line, zones.of(line.block)) for line in reading.lines]
    has_main = any(zone == _MAIN and _is_text(line) for line, zone in placed)
    kept, aside = [], []
    for line, zone in placed:
        if zone == _MARGIN or (zone == _OUTSIDE and has_main and (line.is_picture or _is_menu_item(line))):
            aside.append(line)
        else:
            kept.append(line)
    if not any(map(_is_text, kept)):
        return []
    reading.lines = kept
    return aside


def _is_text(line: Line) -> bool:
    return bool(line.text) and not line.is_picture and line.block.tag not in HEADINGS


def _is_menu_item(line: Line) -> bool:
    return line.is_linked and bool(_MENU_ITEM.fullmatch(line.text)) and not _DOCUMENT.search(line.noted)


class _Zones:
    """Which part of the page each element is in."""

    def __init__(self, mains: set[int], spared: set[int]) -> None:
        self._known = dict.fromkeys(mains, _MAIN)
        self._spared = spared

    def of(self, start: LexborNode) -> int:
        way = []
        node: LexborNode | None = start
        while node is not None and node.is_element_node and node.mem_id not in self._known:
            way.append(node)
            node = node.parent
        zone = self._known.get(node.mem_id, _OUTSIDE) if node else _OUTSIDE
        for each in reversed(way):
            if zone != _URGENT and each.mem_id not in self._spared:
                attributes = each.attributes
                zone = _by_name(f"{attributes.get('role')} {attributes.get('id')} {attributes.get('class')}", zone)
            self._known[each.mem_id] = zone
        return zone


@lru_cache(4096)
def _by_name(names: str, outer: int) -> int:
    each = names[:300].lower().split()
    if any(map(_MENU_OR_NOTICE.fullmatch, each)) or (outer != _MAIN and any(map(_FOOTER.fullmatch, each))):
        return _MARGIN
    return _URGENT if outer != _MAIN and _ALERT.search(names) and "alertdialog" not in each else outer
