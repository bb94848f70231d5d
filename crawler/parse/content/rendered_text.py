"""The text of a conversion record: what a browser showed of a page.

The first line is the title, which may be empty. The content follows, with each picture on a line as
`[address description]`. An empty line comes before each further view, that is, each `#/` route of the page.
"""

import re

from crawler.parse.content.page_text import read, title_of
from crawler.parse.html.page import Document

_PICTURE = re.compile(r"^\[(?:/|https?://|data:|about:).*\]$\n?", re.MULTILINE)


def text_of(views: list[Document]) -> str:
    pages = [(view.page, view.url) for view in views if view.page]
    contents = ("\n".join(line.text for line in read(*each).lines if not line.is_fallback) for each in pages)
    return (title_of(pages[0][0]) if pages else "") + "\n" + "\n\n".join(contents)


def title_and_words(text: str) -> tuple[str, str]:
    """Without the pictures."""
    title, _, content = text.partition("\n")
    return title, _PICTURE.sub("", content).strip()
