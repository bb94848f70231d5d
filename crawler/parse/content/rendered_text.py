"""The text of a conversion record: what a browser showed of a page.

The first line is the title, which may be empty. The content follows, with each picture on a line as
`[address description]`. An empty line comes before each further view, that is, each `#/` route of the page.
"""

import re
from typing import NamedTuple

from crawler.parse.content.content import text_content
from crawler.parse.content.page_text import read, title_of
from crawler.parse.content.rules import Rules
from crawler.parse.content.watched import alerts, steered_lines
from crawler.parse.html.page import Document

_PICTURE = re.compile(r"^\[(?:/|https?://|data:|about:).*\]$\n?", re.MULTILINE)


class Shown(NamedTuple):
    """The content of what a browser showed, as it is compared."""

    fingerprint: bytes  # it starts with the ID of the rules
    lines: list[str]  # less the alerts, which the records of earlier releases lack
    text: str  # all the words, as `text_of` gives them
    unmatched: bool  # CONTENT_SELECTOR found nothing


def text_of(views: list[Document]) -> str:
    """The text of the record. No user's rules bear on it."""
    pages = [view.page for view in views if view.page]
    contents = []
    for page in pages:
        reading = read(page, page.url)
        lines = [*alerts(page, reading), *reading.lines]
        contents.append("\n".join(line.text for line in lines if not line.is_fallback))
    return (title_of(pages[0]) if pages else "") + "\n" + "\n\n".join(contents)


def shown_content(views: list[Document], rules: Rules, text: str) -> Shown:
    """What the rules leave of the views. `text` is their `text_of`."""
    pages = [view.page for view in views if view.page]
    steered = [steered_lines(page, rules) for page in pages]
    matched = [lines for lines, unmatched in steered if not unmatched] or [lines for lines, _ in steered]
    words = "\n".join(line for lines in matched for line in lines)
    content = text_content(words if rules.selector or rules.ignore else text, rules)
    lines = [line.text for line in text_content(words, rules).lines or ()]
    return Shown(rules.id + content.hash, lines, text, bool(steered) and all(unmatched for _, unmatched in steered))


def differs_from(earlier: str, shown: Shown, rules: Rules) -> bool:
    """Whether the content is other than in the text of a record that was made under other rules.

    That text has no markup. So under a selector, words that have merely gone cannot be told from those outside it.
    """
    before = " ".join(line.text for line in text_content(earlier, rules).lines or ())
    if rules.selector or rules.ignore:
        return not all(f" {line} " in f" {before} " for line in shown.lines)
    title = shown.text.partition("\n")[0]
    now = (text_content(text, rules).lines or () for text in (shown.text, "\n".join([title, *shown.lines])))
    return before not in (" ".join(line.text for line in lines) for lines in now)


def title_and_words(text: str) -> tuple[str, str]:
    """The title and the words of a record's text, without the pictures."""
    title, _, content = text.partition("\n")
    return title, _PICTURE.sub("", content).strip()
