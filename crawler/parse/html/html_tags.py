"""The `link` and `base` tags before `<body`, found in bytes as the HTML5 tokenizer would find them.

One pattern runs over everything of no interest. It never backtracks into what it has passed, and stops
at whatever is left open, so the cost is linear.
"""

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5

_SPACE = rb"[\t\n\f\r ]"
_NAME_END = rb"(?=[\t\n\f\r />])"
_NAME = rb"[^\t\n\f\r />][^\t\n\f\r />=]*"
_VALUE = rb"""(?:"[^"]*"|'[^']*'|(?!["'])[^\t\n\f\r >]*)"""
# Atomic groups, not possessive quantifiers: those go wrong on groups before Python 3.11.5.
_ANY_ATTRIBUTE = rb"(?>[\t\n\f\r /]*%b)(?>%b*=(?>%b*)%b|(?!%b*=))" % (_NAME, _SPACE, _SPACE, _VALUE, _SPACE)
_TIDY_ATTRIBUTE = rb""" [a-z:-]++=(?:"[^"]*+"|'[^']*+')"""
_ATTRIBUTES = rb"(?>(?:%b|(?!>| ?/>)%b)*)" % (_TIDY_ATTRIBUTE, _ANY_ATTRIBUTE)
_USUAL_META = rb'meta [a-z-]++="[^"]*+" content="[^"]*+"[ /]*+>'
_TAG_END = rb"[\t\n\f\r /]*+>"
_COMMENT = rb"!--(?:-?>|(?>[^-]*+(?:-(?!-!?>)[^-]*+)*)--!?>)"
_RAW_TEXT = (b"script", b"style", b"title", b"textarea", b"xmp", b"iframe", b"noembed", b"noframes")
_STRUCTURAL = (b"body", b"plaintext", b"template", b"svg", b"math")

_TAG = rb"<(/?[A-Za-z][^\t\n\f\r />]*+)(%b)(%b)" % (_ATTRIBUTES, _TAG_END)
_ATTRIBUTE = re.compile(rb"(%b)(?:%b*=%b*(%b))?" % (_NAME, _SPACE, _SPACE, _VALUE))
_END_TAG = {name: re.compile(rb"</(?i:%b)%b" % (name, _NAME_END)) for name in (*_RAW_TEXT, b"svg", b"math")}
_IN_SCRIPT = re.compile(rb"<(?:!(?=--)|/(?i:script)%b)" % _NAME_END)
_IN_SCRIPT_COMMENT = re.compile(rb"-->|</?(?i:script)%b" % _NAME_END)
_REFERENCE = re.compile(r"&(?:#0*([0-9]+)|#[xX]0*([0-9A-Fa-f]+)|([A-Za-z][A-Za-z0-9]*))(;?)")


def skipper(*wanted: bytes, unless: bytes = rb"(?!)") -> re.Pattern[bytes]:
    """A pattern that runs to the end of the next tag that is wanted, or that changes how the rest is read.

    A wanted tag is passed all the same if `unless` matches its name and some whole attributes.
    """
    stops = rb"(?i:%b|/template)%b" % (b"|".join((*wanted, *_RAW_TEXT, *_STRUCTURAL)), _NAME_END)
    rest_of_tag = rb"(?:>| />|%b%b)" % (_ATTRIBUTES, _TAG_END)
    # Shortcuts for the usual spelling of what fills a head. Each passes only what the general rules would.
    usual = [
        _USUAL_META,
        rb"meta(?= )" + rest_of_tag,
        unless + rest_of_tag,
        rb"/(?:script|style|a|li|div|span)>",
        *(
            # A longer text is left to `bytes.find`, which is far faster.
            rb"%b(?:>|(?= )%b>)[^<]{0,1500}+</%b>" % (name, _ATTRIBUTES, name)
            for name in (b"script", b"style", b"title")
        ),
    ]
    tag = rb"(?!%b)/?[A-Za-z][^\t\n\f\r />]*+%b" % (stops, rest_of_tag)
    bogus = rb"(?:!(?!--)|\?|/(?![A-Za-z]))[^>]*+>"
    markup = b"|".join((*usual, _COMMENT, tag, bogus, rb"(?![A-Za-z!?/])"))
    return re.compile(rb"[^<]*+(?>(?:<(?>%b)[^<]*+)*)(?:%b)?" % (markup, _TAG))


def tags(page: bytes, skip: re.Pattern[bytes], xml: bool = False) -> Iterator[tuple[bytes, bytes]]:
    """The name and attribute text of each tag that `skip` stops for and that is part of the document.

    If the page goes on past its head, the last is an empty `body`.
    """
    at = templates = 0
    while (tag := skip.match(page, at)) and tag[1]:
        at = tag.end()
        name = tag[1].lower()
        if name in _END_TAG:
            if not ((xml or name in (b"svg", b"math")) and tag[3].endswith(b"/>")):
                at = _script_end(page, at) if name == b"script" else _element_end(page, at, name)
        elif name == b"template":
            templates += 1
        elif name == b"/template":
            templates = max(0, templates - 1)
        elif name == b"plaintext" or (name == b"body" and not templates):
            yield b"body", b""
            return
        elif not templates:
            yield name, tag[2]


def _element_end(page: bytes, at: int, name: bytes) -> int:
    found = _END_TAG[name].search(page, max(at, page.find(b"<", at)))
    return found.start() if found else len(page)


def _script_end(page: bytes, at: int) -> int:
    """Between `<!--` and `-->`, a `<script` claims the next `</script` for itself."""
    pattern, nested, at = _IN_SCRIPT, False, max(at, page.find(b"<", at))
    while found := pattern.search(page, at):
        at = found.end()
        if found[0] == b"<!":
            pattern = _IN_SCRIPT_COMMENT
        elif found[0] == b"-->":
            pattern, nested = _IN_SCRIPT, False
        elif found[0].startswith(b"</") and not nested:
            return found.start()
        else:
            nested = not found[0].startswith(b"</")
    return len(page)


def attributes(text: bytes) -> dict[bytes, bytes]:
    """Raw values by lower-case name. Of a repeated name the first counts."""
    return {
        name.lower(): value[1:-1] if value.startswith((b'"', b"'")) else value
        for name, value in reversed(_ATTRIBUTE.findall(text))
    }


def resolve_references(value: str) -> str:
    """Character references by the rules for attribute values, under which `&copy=1` is none."""
    return _REFERENCE.sub(_character, value) if "&" in value else value


def _character(found: re.Match[str]) -> str:
    decimal, hexadecimal, name, semicolon = found.groups()
    if name:
        if not semicolon and found.string.startswith("=", found.end()):
            return found[0]
        return html5.get(name + semicolon, found[0])
    code = int(decimal[:9]) if decimal else int(hexadecimal[:8], 16)
    # html.unescape drops control characters, which the standard keeps.
    return unescape(f"&#{code};") or chr(code)
