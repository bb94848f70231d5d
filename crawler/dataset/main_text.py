"""The main text of a page, a PDF or a text file, and its language. It needs the `text` extra."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

import pycld2

from crawler.dataset.extraction.bylines import Byline, byline_of, stated_byline_of
from crawler.dataset.extraction.choice import Choice, Genre, choose
from crawler.dataset.extraction.finders import by_density, by_library
from crawler.dataset.extraction.layout import written
from crawler.dataset.extraction.lines import Line, lines_of, squeezed
from crawler.dataset.extraction.markup import drop_menus, outermost_of, reveal
from crawler.parse import urls
from crawler.parse.html.page import Page, parse_text
from crawler.parse.pdf import PdfText

_SAMPLE = 20_000  # characters from which the language is detected
_LINE_ENDS = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\ufeff\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_RARE = re.compile("[\U0001fffe-\U0010ffff]")  # among them the last two of each plane, which CLD2 refuses
_WITHDRAWN_CODES = {"iw": "he", "jw": "jv", "in": "id", "ji": "yi"}
_FRONT_PAGE = re.compile(r"/(?:[a-z]{2}(?:-[a-z]{2})?/)?(?:index\.\w+)?", re.IGNORECASE)
_THREAD = re.compile(r'"@type"\s*:[^:]{0,200}"(?:DiscussionForumPosting|QAPage)"')
_ARTICLE = re.compile(r'"@type"\s*+:\s*+"(?:\w*Article|BlogPosting)"')
_ARTICLE_BODY = re.compile(r'"articleBody"\s*+:\s*+("(?:[^"\\]++|\\.)*+")')
_PARAGRAPH = 200  # characters
_PDF_DATE = re.compile(r"(?:D:)?(\d{8})")


class Method(NamedTuple):
    """How a page is read."""

    markdown: bool = False
    fast: bool = False
    selector: str = ""  # CONTENT_SELECTOR
    ignore: str = ""  # CONTENT_IGNORE
    ignore_text: Sequence[re.Pattern[str]] = ()  # CONTENT_IGNORE_TEXT


class MainText(NamedTuple):
    """What a document says. Whatever it does not say is empty."""

    text: str
    title: str = ""
    comments: str = ""
    byline: Byline = Byline()
    marked_up: tuple[str, str] | None = None  # the text and the comments as Markdown, if that was asked for


def of_pages(views: Sequence[Page], method: Method) -> MainText:
    """Read a page, or the views of a rendered one as one text. It uses up their trees."""
    first = views[0]
    title = first.tree.css_first("title:not(svg *)")
    heading = squeezed(title.text()) if title else ""
    byline = stated_byline_of(first.tree) if method.fast else byline_of(first.tree, first.url)
    plain, marked_up = [], []
    for part in (part for view in views for part in view.parts()):
        choice = _choice(part, method)
        plain.append([written(lines) for lines in choice])
        if method.markdown:
            marked_up.append([written(lines, part.resolve) for lines in choice])
    text, comments = _joined(plain, method)
    return MainText(text, clean(heading), comments, byline, _joined(marked_up, method) if marked_up else None)


def _choice(page: Page, method: Method) -> Choice:
    tree = page.tree
    data = " ".join(script.text() for script in tree.css('script[type="application/ld+json"]'))
    genre = _genre(page, data)
    for node in tree.css(method.ignore) if method.ignore else ():
        if node.tag != "html":
            node.decompose(recursive=False)
    reveal(tree)
    if method.selector and (selected := tree.css(method.selector)):
        return Choice([line for node in outermost_of(selected) for line in lines_of(node)], [])
    drop_menus(tree)
    lines = lines_of(tree.body) if tree.body else []
    choice = choose(tree, lines, by_density if method.fast else by_library, genre)
    if not (method.ignore or any(line.own >= _PARAGRAPH for line in choice.text)):
        return choice._replace(text=_article_in_data(page, data) or choice.text)
    return choice


def _genre(page: Page, data: str) -> Genre:
    if _THREAD.search(data) or page.tree.css_first("[itemtype$=DiscussionForumPosting], [itemtype$=QAPage]"):
        return Genre.THREAD
    if page.tree.css_first('meta[property="og:type"][content=article]'):
        return Genre.ARTICLE
    if _FRONT_PAGE.fullmatch(urls.target_of(page.url)):
        return Genre.FRONT_PAGE
    return Genre.ARTICLE if len(_ARTICLE.findall(data)) == 1 else Genre.UNKNOWN


def _article_in_data(page: Page, data: str) -> list[Line]:
    """Some pages hold their article only as JSON-LD, from which a script shows it."""
    with suppress(ValueError):
        if (found := _ARTICLE_BODY.search(data)) and len(
            article := json.loads(found[1], strict=False)
        ) > 2 * _PARAGRAPH:
            tree = parse_text(clean(article).replace("\n", "<p>"), page.url, page.codec).tree
            reveal(tree)
            return lines_of(tree.body) if tree.body else []
    return []


def _joined(parts: list[list[str]], method: Method) -> tuple[str, str]:
    text, comments = ("\n\n".join(filter(None, column)) for column in zip(*parts, strict=True))
    return _heeded(text, method), _heeded(comments, method)


def _heeded(text: str, method: Method) -> str:
    """Clean a text, and take from each line what CONTENT_IGNORE_TEXT matches."""
    text = clean(text)
    for pattern in method.ignore_text:
        text = "\n".join(pattern.sub("", line) for line in text.split("\n"))
    return clean(text) if method.ignore_text else text


def of_pdf(pdf: PdfText, method: Method) -> MainText:
    """Give a PDF's words, with what its document information says of it."""
    created = None
    with suppress(ValueError):
        if found := _PDF_DATE.match(pdf.created):
            created = date.fromisoformat(found[1]).isoformat()
    return MainText(_heeded(pdf.text, method), squeezed(clean(pdf.title)), byline=Byline(pdf.author, created))


def of_plain_text(text: str, method: Method) -> MainText:
    """Give a text file's words as they stand."""
    return MainText(_heeded(text, method))


def clean(text: str) -> str:
    """Give the text one kind of line end, and drop control characters and soft hyphens."""
    text = _RARE.sub(lambda found: found[0] if ord(found[0]) & 0xFFFF < 0xFFFE else "", text)
    return _NOT_TEXT.sub("", _LINE_ENDS.sub("\n", text)).rstrip().lstrip(" \n")


def language_of(text: str) -> str | None:
    """Give the ISO 639-1 code of most of a clean text. None if that is unclear, or the language has no such code."""
    start = max(0, (len(text) - _SAMPLE) // 2)  # A long text may start with a table of contents.
    reliable, _, ((_, code, *_), *_) = pycld2.detect(text[start : start + _SAMPLE], isPlainText=True)
    code = code.partition("-")[0]
    return _WITHDRAWN_CODES.get(code, code) if reliable and len(code) == 2 and code not in ("un", "xx") else None
