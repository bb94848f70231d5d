"""What a robots.txt allows, as RFC 9309 has it."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate

from crawler.parse import urls
from crawler.parse.http.charset import ascii_compatible

MAX_BYTES = 500 * 1024
MAX_REDIRECTS = 5
MAX_AGE = 86400
PATH = "/robots.txt"
# People leave out the colon, and misspell the fields.
_LINE = re.compile(r"^[ \t]*+(user[ \t]agent|[\w-]++)(?:[ \t]*+:|[ \t])([^#\n]*+)", re.IGNORECASE | re.MULTILINE)
_SPELLINGS = {
    **dict.fromkeys(("useragent", "user agent", "user_agent"), "user-agent"),
    **dict.fromkeys(("dissallow", "dissalow", "disalow", "diasllow", "disallaw"), "disallow"),
    "crawldelay": "crawl-delay",
}
_RULE_FIELDS = ("allow", "disallow")
_NAME = re.compile(r"[\w.!-]++(?: [^\W\d][\w.!-]*+(?![:@]))*")
_BROWSER_WORDS = re.compile(
    r"(?:mozilla|applewebkit|gecko|firefox|(?:headless)?chrom(?:e|ium)|safari|version|mobile|edge?|opr|msie|trident"
    r"|windows|linux)\b(?![.-])",
    re.IGNORECASE,
)
_SECONDS = re.compile(r"\d{1,9}(?:\.\d*)?|\.\d+", re.ASCII)
_ESCAPE = re.compile(rb"%([0-9A-Fa-f]{2})")
_STAY_ESCAPED = b"/?%*$\n"
_ORIGIN = re.compile(rb"https?://[^/]*+(?=/)")
_FEW_RULES = 64
_RULES_PER_KEY = 4
_KEY_BYTES, _OFFSET_BITS = 5, 24


def readable_part(content: bytes) -> bytes:
    """Half a rule at the limit would be another rule."""
    if len(content) <= MAX_BYTES:
        return content
    return content[: max(content.rfind(b"\n", 0, MAX_BYTES + 1), content.rfind(b"\r", 0, MAX_BYTES + 1), 0)]


def agent_name(user_agent: str) -> str:
    """The name that a `User-Agent` gives, also where it stands among a browser's names."""
    first = _leading_name(user_agent)
    if first.lower() not in ("", "mozilla"):
        return first
    compatible = re.findall(r"compatible[;,]([^;)]*)", user_agent, re.IGNORECASE)
    products = re.sub(r"\([^)]*\)", " ", user_agent).split()
    in_comments = re.findall(r"[(;]([^;()/:]*)/\d", user_agent)
    names = map(_leading_name, [*compatible, *(each for each in products if each[0].isalpha()), *in_comments])
    return next((name for name in names if name and not _BROWSER_WORDS.match(name)), first)


def _leading_name(text: str) -> str:
    found = _NAME.match(text.strip())
    return found[0] if found else ""


def is_named(written: str, agent: str) -> bool:
    """Whether a name in a robots.txt or a page means `agent`. A version after it is no part of it."""
    name, ours = _leading_name(written).lower(), _leading_name(agent).lower()
    return bool(name) and (name in (ours, ours.partition(" ")[0]) or name.partition(" ")[0] == ours)


def groups(content: bytes, agent: str) -> list[tuple[str, str]]:
    """The lines that bind `agent`, as (field in lower case, value): those of its own groups, or else those of `*`."""
    return [(field, value.encode("latin-1").decode("utf-8", "replace")) for field, value in _lines(content, agent)]


def _lines(content: bytes, agent: str) -> list[tuple[str, str]]:
    """A value has one character for each of its bytes.

    Only a rule ends a group's list of names. A line among the names, such as `Crawl-delay`, binds those above it.
    """
    text = ascii_compatible(readable_part(content), None)[0].decode("latin-1").replace("\r", "\n")
    by_name: dict[str, list[tuple[str, str]]] = {}
    current: set[str] = set()
    after_rule = False
    for written, value in _LINE.findall(text):
        field, value = _SPELLINGS.get(written.lower(), written.lower()), value.strip(" \t")
        if field == "user-agent":
            if after_rule:
                current, after_rule = set(), False
            if value.split()[:1] == ["*"]:
                current.add("*")
            elif any(is_named(name, agent) for name in value.split(",")):
                current.add("us")
            for name in current:
                by_name.setdefault(name, [])
        else:
            after_rule = after_rule or field in _RULE_FIELDS
            for name in current:
                by_name[name].append((field, value))
    return by_name.get("us", by_name.get("*", []))


class Rules:
    """The rules that bind one agent.

    A file may have 20,000 rules, and a crawl holds many files. So the rules stand in one string, a line each, and
    an array finds the few that can match a URL, by some bytes that each of them needs in it.
    """

    def __init__(self, content: bytes, agent: str, read_at: float) -> None:
        self.expires = read_at + MAX_AGE
        lines = _lines(content, agent)
        delays = (_SECONDS.match(value) for field, value in lines if field == "crawl-delay")
        self.delay = next((float(found[0]) for found in delays if found), 0.0)
        rules = list(dict.fromkeys(_rule(field, value) for field, value in lines if value and field in _RULE_FIELDS))
        self._text = b"\n".join([*rules, b""])
        keys = list(_keys(rules))
        offsets = accumulate((len(rule) + 1 for rule in rules), initial=0)
        self._key_lengths = tuple(set(map(len, keys)))
        self._index = array(
            "Q", sorted(int.from_bytes(key) << _OFFSET_BITS | at for key, at in zip(keys, offsets, strict=False))
        )
        self.size = 500 + len(self._text) + 8 * len(rules)  # roughly, the bytes that it holds

    def allows(self, url: str) -> bool:
        """The longest rule that matches decides, and of two as long, `Allow`."""
        if not self._text or (target := urls.target_of(url)) == PATH:
            return True
        path = _unescaped(target.encode().replace(b"*", b"%2A").replace(b"$", b"%24"))
        matching = (
            (len(rule), rule.startswith(b"+"))
            for form in {path, _with_plain_query(path)}
            for rule in self._candidates(form)
            if _matches(rule[1:], form)
        )
        return max(matching, default=(0, True))[1]

    def _candidates(self, path: bytes) -> Iterable[bytes]:
        if len(self._index) <= _FEW_RULES:
            return self._text.split(b"\n")[:-1]
        pieces = {path[at : at + length] for length in self._key_lengths for at in range(len(path))}
        return (rule for piece in pieces for rule in self._with_key(int.from_bytes(piece)))

    def _with_key(self, key: int) -> Iterator[bytes]:
        at = bisect_left(self._index, key << _OFFSET_BITS)
        while at < len(self._index) and self._index[at] >> _OFFSET_BITS == key:
            start = self._index[at] - (key << _OFFSET_BITS)
            yield self._text[start : self._text.index(b"\n", start)]
            at += 1


def _rule(field: str, value: str) -> bytes:
    """`+` for Allow or `-` for Disallow, and then the pattern."""
    pattern = value.encode("latin-1")
    if not pattern.startswith((b"/", b"*")) and (origin := _ORIGIN.match(pattern)):
        pattern = pattern[origin.end() :]
    if b"$" in pattern:  # it marks the end only at the end
        pattern = pattern[:-1].replace(b"$", b"%24") + pattern[-1:]
    if b"%" in pattern:
        pattern = _with_plain_query(_unescaped(pattern))
    return (b"+" if field == "allow" else b"-") + pattern


def _keys(rules: list[bytes]) -> Iterator[bytes]:
    """For each rule, some bytes that are in every path that it matches, and that few other rules have as their key."""
    uses: dict[bytes, int] = {}
    for rule in rules:
        pieces = rule[1:].rstrip(b"$").split(b"*")
        key = max(pieces, key=len)[-_KEY_BYTES:]
        if uses.get(key, 0) >= _RULES_PER_KEY:
            others = (
                piece[at : at + _KEY_BYTES] for piece in pieces for at in range(max(1, len(piece) - _KEY_BYTES + 1))
            )
            key = next((other for other in others if uses.get(other, 0) < _RULES_PER_KEY), key)
        uses[key] = uses.get(key, 0) + 1
        yield key


def _unescaped(path: bytes) -> bytes:
    """One spelling for a path, however it was escaped."""

    def byte(escape: re.Match[bytes]) -> bytes:
        value = bytes([int(escape[1], 16)])
        return escape[0].upper() if value in _STAY_ESCAPED else value

    return _ESCAPE.sub(byte, path)


def _with_plain_query(path: bytes) -> bytes:
    """In a query, a slash means the same whether it is escaped or not."""
    before, mark, query = path.partition(b"?")
    return before + mark + query.replace(b"%2F", b"/").replace(b"%3F", b"?")


def _matches(pattern: bytes, path: bytes) -> bool:
    """Taking each piece between two `*` at its first place is always right, so nothing is tried twice."""
    if pattern.endswith(b"$"):
        pattern, path = pattern[:-1] + b"\n", path + b"\n"
    first, _, rest = pattern.partition(b"*")
    if not path.startswith(first):
        return False
    at = len(first)
    for piece in rest.split(b"*"):
        if (at := path.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True
