"""What a user has said that a site's content is: CONTENT_SELECTOR, CONTENT_IGNORE and CONTENT_IGNORE_TEXT."""

import re
from functools import lru_cache
from hashlib import blake2b
from importlib.util import find_spec
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

# Raise this with any change to what counts as content. Stored fingerprints are then made again from the archive.
_EDITION = 1


class Rules(NamedTuple):
    """The settings that decide what the content of one page is."""

    selector: str = ""
    ignore: str = ""
    ignore_text: tuple[re.Pattern[str], ...] = ()

    @property
    def id(self) -> bytes:
        """Four bytes that differ whenever the same capture might be read differently."""
        return _id_of(self)

    def without_ignored(self, line: str) -> str:
        """The line without what CONTENT_IGNORE_TEXT matches."""
        for pattern in self.ignore_text:
            line = " ".join(pattern.sub("", line).split())
        return line


DEFAULT = Rules()


@lru_cache(256)
def _id_of(rules: Rules) -> bytes:
    patterns = [(pattern.pattern, pattern.flags) for pattern in rules.ignore_text]
    reads_pdfs = find_spec("pypdfium2") is not None
    return blake2b(
        ascii((_EDITION, reads_pdfs, rules.selector, rules.ignore, patterns)).encode(), digest_size=4
    ).digest()


def checked_selector(value: Any) -> str:
    """One CSS selector from a setting, which may list several. Raises ValueError."""
    selector = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value or "").strip()
    try:
        if selector:
            LexborHTMLParser("<p>").css(selector)
    except (SelectolaxError, UnicodeError):
        raise ValueError("must be a CSS selector, like `main, #prices`") from None
    return selector
