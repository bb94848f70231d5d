"""A page's main text and its language. It needs the `text` extra."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pycld2
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

from crawler.parse.content.page_text import read, title_of
from crawler.parse.html.page import Document, Page, parse_text, plainly_affordable
from crawler.parse.http.charset import page_text

# WordPress's reply form, and labels that only a screen reader gives.
_SKIPPED = [".comment-respond", ".screen-reader-text", ".sr-only", ".visually-hidden", ".a11y"]
_SHORT = 400  # characters
_SAMPLE = 20_000  # characters from which the language is detected
_LINE_ENDS = re.compile("\r\n?|[\x0b\x0c\u2028\u2029]")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\ufeff\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_RARE = re.compile("[\U0001fffe-\U0010ffff]")  # among them the last two of each plane, which CLD2 refuses
_WITHDRAWN_CODES = {"iw": "he", "jw": "jv", "in": "id", "ji": "yi"}


class MainText(NamedTuple):
    title: str
    text: str
    whole: bool  # False if only the page's start could be read


def main_text(doc: Document) -> MainText:
    """The extractor builds a tree of its own, so ours is built only for the few pages that need it."""
    markup, codec = page_text(doc.content, doc.head.content_type, doc.url)
    if plainly_affordable(markup):
        tree = HTMLTree.parse(markup)
        text = _text_of(tree, lambda: parse_text(markup, doc.url, codec))
        return MainText(clean(" ".join((tree.title or "").split())), text, doc.complete)
    page = parse_text(markup, doc.url, codec)
    text = "\n".join(filter(None, map(_text_of_part, page.parts())))
    return MainText(clean(title_of(page)), text, doc.complete and not page.too_costly)


def _text_of_part(part: Page) -> str:
    """From our tree, whose cost is bounded, and not from the page's own markup."""
    return _text_of(HTMLTree.parse(part.tree.html or ""), lambda: part)


def _text_of(tree: HTMLTree, page: Callable[[], Page]) -> str:
    text = clean(
        extract_plain_text(tree, main_content=True, list_bullets=False, alt_texts=False, skip_elements=_SKIPPED)
    )
    if len(text) >= _SHORT:
        return text
    # The extractor drops lists of links and of short items, and now and then mistakes an article for a menu.
    words = _words_outside_menus(page())
    return words if len(words) > 4 * len(text) else text


def _words_outside_menus(page: Page) -> str:
    """A <noscript> counts if it holds more than a plea to turn scripts on: some forums keep whole threads there."""
    lines = [line for line in read(page, page.url).lines if not line.is_picture]
    substantial = sum(len(line.text) for line in lines if line.is_fallback) >= _SHORT
    return clean("\n".join(line.text for line in lines if substantial or not line.is_fallback))


def clean(text: str) -> str:
    """With one kind of line end, and without control characters and soft hyphens."""
    text = _RARE.sub(lambda found: found[0] if ord(found[0]) & 0xFFFF < 0xFFFE else "", text)
    return _NOT_TEXT.sub("", _LINE_ENDS.sub("\n", text)).strip()


def language_of(text: str) -> str | None:
    """The ISO 639-1 code of most of a clean text. None if that is not clear, or if the language has no such code."""
    reliable, _, ((_, code, *_), *_) = pycld2.detect(text[:_SAMPLE], isPlainText=True)
    code = code.partition("-")[0]
    return _WITHDRAWN_CODES.get(code, code) if reliable and len(code) == 2 and code not in ("un", "xx") else None
