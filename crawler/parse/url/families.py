"""Families of URLs: those that share a path's pattern and a set of parameter names, and so are one kind of page."""

import re
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote

from crawler.parse import urls

# Most pages ignore these parameters, and a few are chosen by them. So one page says nothing of the next.
SELECTS = re.compile(r"p|pg|page\w*|start|offset|id|q|s|query|search|lang\w*|locale|hl", re.IGNORECASE)

# The value of such a parameter says what kind of page it is.
_ACTIONS = frozenset({"action", "act", "do", "mode", "op", "cmd", "task", "view", "format", "feed", "tab", "type"})
_VERBS = frozenset(
    {"edit", "new", "delete", "reply", "quote", "report", "history", "revisions", "diff", "print", "share", "embed"}
    | {"feed", "login", "register", "search", "download"}
)
_WORD = re.compile(r"[A-Za-z_-]{1,30}")
_SCRIPT = re.compile(r"[^/]*\.(?:php|aspx?|jsp|cgi|pl|cfm|do)")
_NUMBER = re.compile(r"\d+")
_PAGING = re.compile(r"(?:p|pg|page\w*|start|offset)[-_=:,/]\d*/?", re.IGNORECASE)
_AND_OTHERS = "&…"
_CHOICE = re.compile(r"[A-Za-z]{1,30}[-_=:,/][^/.]+/")
_SORTED = re.compile(r"/\*\*.*/(?:sort|order|by)", re.IGNORECASE)
_SEPARATOR = re.compile("[&;]")

YEAR = r"(?:19|20|21)\d\d"
_MONTH = r"(?:0?[1-9]|1[0-2]|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})"
_DATE = re.compile(
    rf"(?<![^\W_])(?:{YEAR}(?:[-/._]{_MONTH}(?:[-/._]\d\d?)?|(?:0[1-9]|1[0-2])(?:[0-3]\d)?|[-/]?w\d\d?)"
    rf"|(?:\d\d?[-/._])?\d\d?[-/._]{YEAR}"
    rf"|(?:y|yr|year|jahr|annee|anno|ano|jaar|rok)[=/]{YEAR}"
    r"|(?:date|day|time|week|month)=\d{9,10})(?![^\W_])",
    re.IGNORECASE,
)
_DAY = re.compile(r"\d{8}|\d+[-/._]\w+[-/._]\d+")
_PART_OF_DATE = re.compile(r"(?<![^\W_])(m|d|w|mo|month|day|week|monat|tag|mois|jour|mes|dia)([=/])\w{1,9}", re.I)


class Relation(Enum):
    """How a URL stands to the page that links to it."""

    RETURN = auto()  # it holds that page's address, as `/login?next=/item/5` does
    DATED = auto()  # it names a day, a week or a month
    VIEW = auto()  # it is that page's address with another query, or with more segments
    OTHER = auto()


class Family(NamedTuple):
    """One kind of page on a host."""

    pattern: str  # such as `a.example/pub/**?C&O`
    relation: Relation

    @property
    def is_narrowed(self) -> bool:
        """Whether its URLs add one more choice to a query that had some, as a second filter does."""
        return self.pattern.endswith(_AND_OTHERS)


def shape(url: str) -> str:
    """What the URLs of one kind of page on a host have in common, such as `a.example/wiki/*?action=edit&id`."""
    path, _, query = urls.target_of(url).partition("?")
    segments = path.split("/")[1:]
    # `/login` is a page of its own, but `/about?print=1` is one of many.
    is_slug = bool(query) and not any(segments[1:])
    kept = [_segment(segment, may_be_word=at == 0 and not is_slug) for at, segment in enumerate(segments)]
    return "/".join([_host(url), *kept]) + _names(query)


def family_of(url: str, found_on: str) -> Family:
    """The family of a link's target. It is as wide as the link's relation to its page makes safe."""
    path, _, query = urls.target_of(url).partition("?")
    source, _, source_query = urls.target_of(found_on).partition("?")
    host, names = _host(url), _names(query)
    if return_address(url, found_on):
        own = path if query else path.removesuffix(source) + "/**"
        return Family(host + _NUMBER.sub("*", own) + names, Relation.RETURN)
    if is_dated(url):
        return Family(host + _NUMBER.sub("*", without_dates(path)) + names, Relation.DATED)
    if not query and (choice := _changed_choice(path, source)):
        return Family(f"{host}/{path.split('/')[1]}/**/{choice}{_AND_OTHERS}", Relation.VIEW)
    folder = source.rstrip("/")
    if path != source and not (folder and path.startswith(folder + "/")):
        return Family(host + _NUMBER.sub("*", path) + names if query else shape(url), Relation.OTHER)
    if path == source and source_query:
        names = _changed_names(query, source_query)
    if any(map(SELECTS.fullmatch, names[1:].split("&"))) or _SCRIPT.search(path) or folder.count("/") < 1:
        return Family(host + _NUMBER.sub("*", path) + names, Relation.VIEW)
    section = folder.split("/")[1]
    added = _NUMBER.sub("*", path.removeprefix(folder).rstrip("/"))
    return Family(f"{host}/{section}/**{added}{names}", Relation.VIEW)


def return_address(url: str, found_on: str) -> str | None:
    """The part of a URL that leads back to the page that links to it, or to where that page itself leads back."""
    path, _, query = urls.target_of(url).partition("?")
    source = urls.target_of(found_on)
    if not query:
        return source if len(source) > 1 and path != source and path.endswith(source) else None
    source = unquote(source)
    for pair in query.split("&"):
        value = unquote(unquote(pair.partition("=")[2]))
        if value.startswith(("/", "http:", "https:")):
            target = urls.target_of(value) if value.count("/") > 2 and value[0] != "/" else value
            if target in (source, source.partition("?")[0]) or source.endswith("=" + value):
                return value
    return None


def is_other_page(url: str, first: str) -> bool:
    """Whether the URL is the other one with a page's number added, or with other numbers."""
    stem, _, query = url.partition("?")
    added = set(_NUMBER.sub("0", query).split("&")) - set(_NUMBER.sub("0", first.partition("?")[2]).split("&"))
    is_numbered = all(pair.endswith("=0") and SELECTS.fullmatch(pair[:-2]) for pair in added)
    return is_numbered and _NUMBER.sub("0", stem) == _NUMBER.sub("0", first.partition("?")[0])


def rearranges(url: str, found_on: str, family: Family) -> bool:
    """Whether the URL may be its page's list, sorted or filtered."""
    is_same_path = url.partition("?")[0] == found_on.partition("?")[0]
    return is_same_path or family.is_narrowed or bool(_SORTED.search(family.pattern))


def is_dated(url: str) -> bool:
    """Whether the URL names a day, a week or a month."""
    return bool(_DATE.search(unquote(url)))


def without_dates(text: str) -> str:
    """A URL, or a part of one, with `{day}` or `{date}` in place of each date."""
    masked = _DATE.sub(lambda date: "{day}" if _DAY.fullmatch(date[0]) else "{date}", unquote(text))
    return _PART_OF_DATE.sub(r"\1\2*", masked)


def _host(url: str) -> str:
    return urls.origin_of(url).partition("://")[2]


def _names(query: str) -> str:
    names = sorted({_parameter(each) for each in _SEPARATOR.split(query) if each})
    return "?" + "&".join(names) if names else ""


def _changed_names(query: str, before: str) -> str:
    """The parameters that a link changes, such as `?colour&…`. Eight filters would otherwise make 256 families."""
    pairs, earlier = _SEPARATOR.split(query), set(_SEPARATOR.split(before))
    kept = [pair for pair in pairs if pair in earlier and not _PAGING.fullmatch(pair)]
    changed = [pair for pair in pairs if pair not in earlier]
    if not (kept and changed):
        return _names(query)
    # A link to another filter or order also leads back to the first page.
    chosen = [pair for pair in changed if not _PAGING.fullmatch(pair)] or changed
    return _names("&".join(chosen + [pair for pair in kept if "=" in _parameter(pair)])) + _AND_OTHERS


def _changed_choice(path: str, before: str) -> str | None:
    """For filters in a path, the name of the one that a link adds or changes: `size` of `/size/5` or `/size-5`."""
    (section, *segments), (same_section, *earlier) = path.strip("/").split("/"), before.strip("/").split("/")
    if section != same_section or not len(earlier) <= len(segments) <= len(earlier) + 4:
        return None
    own, others = _CHOICE.findall("/".join(segments) + "/"), _CHOICE.findall("/".join(earlier) + "/")
    if "".join(own) != "/".join(segments) + "/":
        return None
    kept = [each for each in own if each in others and not _PAGING.fullmatch(each)]
    changed = [each for each in own if each not in others]
    chosen = [each for each in changed if not _PAGING.fullmatch(each)] or changed
    if not kept or len(chosen) != 1:
        return None
    name, value = re.split("[-_=:,/]", chosen[0], maxsplit=1)
    return f"{name}/0" if value[0].isdigit() else name  # `/reviews/7` is another kind of page than `/reviews/add`


def _segment(segment: str, may_be_word: bool) -> str:
    if not segment or _SCRIPT.fullmatch(segment) or segment.lower() in _VERBS:
        return segment
    if may_be_word and _WORD.fullmatch(segment):
        return segment
    namespace, colon, _ = segment.partition(":")
    return namespace + ":*" if colon and _WORD.fullmatch(namespace) else "*"


def _parameter(text: str) -> str:
    name, _, value = text.partition("=")
    return text if name.lower() in _ACTIONS and _WORD.fullmatch(value) else _NUMBER.sub("0", name)
