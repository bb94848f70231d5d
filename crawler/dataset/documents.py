"""One page, PDF or text file: from its records to its text and its opt-outs."""

import gc
import json
import zlib
from hashlib import sha256
from typing import NamedTuple

from crawler.config import Config
from crawler.dataset.causes import Cause
from crawler.dataset.main_text import MainText, Method, clean, language_of, of_pages, of_pdf, of_plain_text
from crawler.dataset.near_copies import signature_of
from crawler.dataset.opt_outs import licences_of, opt_outs
from crawler.dataset.reading import LARGEST_PDF, Archive, Missing
from crawler.dataset.sources import PLAIN_TYPES, Source
from crawler.parse.content.rendered_text import title_and_words
from crawler.parse.html.page import Document, Page, parse_text
from crawler.parse.http.charset import ascii_compatible, codec_of, decode
from crawler.parse.http.head import Fields
from crawler.parse.pdf import Fault, is_pdf, pdf_text
from crawler.store.scratch.texts import PageWithText
from crawler.text import iso_seconds

_PDF_CAUSES = {None: Cause.SCAN, Fault.ENCRYPTED: Cause.ENCRYPTED, Fault.TOO_COSTLY: Cause.TOO_COSTLY}


class Material(NamedTuple):
    """What the archive holds of a source."""

    source: Source
    document: Document
    fields: Fields
    shown: str  # the words that a browser showed, if it was rendered
    views: list[tuple[str, str]]  # the URL and markup of each view in the browser


class Result(NamedTuple):
    """A source's text. With a cause, it has none or only a part."""

    url: str
    page: PageWithText | None
    cause: Cause | None


def read(archive: Archive, source: Source) -> Material | Missing:
    """Read a source's records."""
    try:
        document = archive.document(source.url, source.payload, source.identical)
        # As in a cache, the fields that a 304 has replace those of the stored response, and the others stay.
        fields = document.head.fields | (archive.fields_of_304(source.not_modified) if source.not_modified else {})
        shown, views = archive.rendering(source.rendering) if source.rendering else ("", [])
    except Missing as fault:
        return fault
    return Material(source, document, fields, shown, views)


def extract(material: Material, config: Config, method: Method) -> Result | Missing:
    """Extract a source's text, under the settings that hold for its URL."""
    own = config.at(material.source.url)
    method = method._replace(
        selector=own.content_selector, ignore=own.content_ignore, ignore_text=own.content_ignore_text
    )
    gc.disable()  # A page makes many objects that all live until its end, and one collection then is enough.
    try:
        return _extract(material, method)
    except Exception as error:  # Otherwise one page would cost the whole dataset.
        return Missing(f"the text of {material.source.url} cannot be extracted: {error!r}")
    finally:
        gc.enable()


def _extract(material: Material, method: Method) -> Result:
    source, document, fields, shown, markups = material
    served = None if is_pdf(document.head.media_type, document.content) else document.page
    views = [parse_text(markup, url, "utf-8") for url, markup in markups]
    pages = [served, *views] if served else []
    # These come first, since extraction uses up the trees.
    refusals = opt_outs(source.site, fields, document, pages, source.agent)
    licences = licences_of(source.site, fields, source.url, pages)
    found, cause = _of_page(document, served, views, shown, method) if served else _of_file(document, method)
    if not found.text:
        return Result(source.url, None, cause or Cause.EMPTY)
    text, comments = found.marked_up or (found.text, found.comments)
    details = {
        "url": source.url,
        "title": found.title or None,
        "text": text,
        "language": language_of(found.text),
        "fetched_at": iso_seconds(source.fetched_at),
        "comments": comments or None,
        "author": " ".join(clean(found.byline.author or "").split()) or None,
        "published": found.byline.published,
        **dict(zip(("warc_file", "warc_offset", "warc_length"), source.payload, strict=True)),
    }
    page = PageWithText(
        key=source.key,
        url=source.url,
        text_id=sha256(" ".join(found.text.split()).encode()).hexdigest()[:32],
        duplicate_of=source.duplicate_of,
        canonical=source.canonical,
        claimed=source.claimed,
        live=source.live,
        withheld=source.withheld,
        opt_outs=" ".join(refusals),
        licences=" ".join(sorted(licences)),
        fetched_at=source.fetched_at,
        changed_at=source.changed_at,
        signature=signature_of(found.text),
        details=zlib.compress(json.dumps(details, ensure_ascii=False).encode(), 1),
    )
    return Result(source.url, page, cause)


def _of_page(
    document: Document, served: Page, views: list[Page], shown: str, method: Method
) -> tuple[MainText, Cause | None]:
    """Prefer what a browser showed. Of an older rendering, only the words were kept."""
    if views and (found := of_pages(views, method)).text:
        return found, Cause.PAGE_CUT if any(view.too_costly for view in views) else None
    found = of_pages([served], method)
    title, words = title_and_words(shown)
    if words and not views:
        return of_plain_text(words, method)._replace(title=clean(title) or found.title, byline=found.byline), None
    return found, Cause.PAGE_CUT if served.too_costly or not document.complete else None


def _of_file(document: Document, method: Method) -> tuple[MainText, Cause | None]:
    media_type, content = document.head.media_type, document.content
    if is_pdf(media_type, content) or media_type == "application/pdf":
        if len(content) >= LARGEST_PDF:
            return MainText(""), Cause.TOO_COSTLY
        pdf = pdf_text(content)
        if (found := of_pdf(pdf, method)).text:
            return found, Cause.PDF_CUT if pdf.fault else None
        return found, _PDF_CAUSES.get(pdf.fault, Cause.BROKEN)
    if media_type in PLAIN_TYPES and "\0" not in (text := _decoded(document))[:4096]:  # Servers call any file text.
        return of_plain_text(text, method), None if document.complete else Cause.PAGE_CUT
    return MainText(""), Cause.OTHER_TYPE


def _decoded(document: Document) -> str:
    """A text file may quote a <meta charset>, which says nothing of its own encoding."""
    content, codec = ascii_compatible(document.content, document.head.content_type)
    return decode(content, codec or codec_of(content.replace(b"<", b" "), None, document.url))
