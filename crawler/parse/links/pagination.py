"""Which of a page's links lead to the next page of its list.

Three signs are tried, the surest first: `rel="next"`; markup that calls a link the next; and a URL that is the page's
own with one number raised. Neighbouring products and months have such URLs too, so a number counts only with more
evidence: its name, the link's text, or a page that is plainly a list.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.parse import urls
from crawler.parse.html.page import Page

_BY_RELATION = '[rel~="next" i]'
_BY_MARKUP = '[class*="next" i], [id*="next" i], [aria-label*="next" i]'
_MENUS = "nav a, header a, footer a, aside a"
_PAGER = re.compile(r"pagin|pager|paging|page[-_]?(?:nav|numbers|links)|next[-_ ]?page", re.IGNORECASE)
_FORWARD = re.compile(r"\W?(?:(?:next|older)\b.*|[^<«←]*[>»\u203a→⟩▶►]\W?)", re.IGNORECASE)
_PAGE_WORDS = r"page[ds]?|pg|pag|pagina|seite|strona|stranka|sida|sivu|sayfa|oldal|halaman|trang"
_COUNTS_PAGES = re.compile(rf"(?:^|[^a-z]|current)(?:{_PAGE_WORDS})(?:[-_]?(?:no|nr|num|number|index))?[\W_]?$", re.I)
_COUNTS_ITEMS = re.compile(r"(?:start(?:with|at|[-_]?index|[-_]?row)?|offset|\bofs|\bskip)[\W_]?$", re.IGNORECASE)
_CHOOSES = re.compile(
    r"view|mode|diff|sort|order|by|asc|desc|dir|tab|lang|style|format|size|version|rev|cat|(?:.*_)?id", re.IGNORECASE
)
_NUMBER = re.compile(r"(\d{1,9})", re.ASCII)
_DATE = re.compile(r"(?<!\d)(?:19[7-9]|20[0-4])\d(?:\d{4})?(?!\d)|\b(?:year|month|week|day|date)=")
_INDEX_ENDING = re.compile(r"(?:/(?:index\.\w{3,4})?|\.\w{3,4})$")
_ADDED_TO_PATH = re.compile(
    r"([/_,.-]\D{0,12}|(?<!\d))(\d{1,9})(?:/|(?:/index)?\.(?:s?html?|php|aspx?|jsp))?", re.ASCII
)
_MAX_TEXT = 40
_PAGER_LEVELS = 4  # of elements round a link, itself included
_NEIGHBOURS = 3  # a list without numbered links leads to its next page and perhaps its last, but not to many


class _Step(NamedTuple):
    """A link whose URL is its page's, but for one number that is higher."""

    added: int  # other parameters that only the link has
    to: int
    start: int | None  # None if the page's URL lacks the number, as a first page's often does
    name: str  # the parameter, or what comes before the number in the path
    url: str


def next_pages(page: Page, links: Sequence[str]) -> set[str]:
    """Pick the URLs of the next page. `links` are all that the page links to."""
    if named := _by_relation(page):
        return named
    origin, path = urls.origin_of(page.url), urls.target_of(page.url).partition("?")[0]
    stem = origin + _INDEX_ENDING.sub("", _NUMBER.split(path, 1)[0])
    near = [url for url in links if url.startswith(stem) and url != page.url]
    steps = sorted(filter(None, (_step(page.url, url) for url in near)), key=lambda step: step[:2])
    return _by_markup(page) or _by_name(steps) or _by_text(page, steps, near) or _by_number(page, steps)


def _by_relation(page: Page) -> set[str]:
    return {url for node in page.tree.css(_BY_RELATION) if (url := _target(page, node))}


def _by_markup(page: Page) -> set[str]:
    """A carousel and a chain of posts have a "next" too, so it must stand in a pager or lead to the same path."""
    found = set()
    for node in page.tree.css(_BY_MARKUP):
        anchors = [node] if node.tag == "a" else [child for child in node.iter() if child.tag == "a"]
        url = _target(page, anchors[0]) if len(anchors) == 1 else None
        if url and (_is_in_pager(anchors[0]) or _has_same_path(page.url, url)) and not _moves_in_time(page.url, url):
            found.add(url)
    return found


def _by_name(steps: list[_Step]) -> set[str]:
    """Some lists count their pages from 0 and others from 1, so from a page with no number both 1 and 2 are taken."""
    pages = [step for step in steps if _COUNTS_PAGES.search(step.name) and step.to <= _following(step)]
    if pages:
        return {step.url for step in pages if step.added == pages[0].added}
    items = [step.url for step in steps if _COUNTS_ITEMS.search(step.name) and step.to > 1 and not _is_dated(step)]
    return set(items[:1])


def _by_text(page: Page, steps: list[_Step], near: list[str]) -> set[str]:
    """Find a link whose whole text is a page's number or points forward, whatever its URL counts."""
    by_url, indexes = {step.url: step for step in steps}, _item_numbers(steps)
    wanted = {url for url in near if url in by_url or _has_same_path(page.url, url)}
    numbered: set[str] = set()
    forward: str | None = None
    for node in page.tree.css("a[href]") if wanted else ():
        text = node.text(strip=True)[: _MAX_TEXT + 1]
        is_number = text.strip("[]").isdecimal()
        if len(text) > _MAX_TEXT or not (is_number or _FORWARD.fullmatch(text)):
            continue
        url = _target(page, node)
        if url is None or url not in wanted or _moves_in_time(page.url, url):
            continue
        if not is_number:
            forward = forward or url
            if _is_in_pager(node):
                return {url}
        if is_number and url in by_url and (_is_in_pager(node) or by_url[url].name not in indexes):
            numbered.add(url)
    if forward and _is_list(page):
        return {forward}
    return set([step.url for step in steps if step.url in numbered and (step.start is not None or step.to > 1)][:1])


def _by_number(page: Page, steps: list[_Step]) -> set[str]:
    """With no other sign, a number that goes up by one counts on a list, unless its name says what else it is."""
    names, indexes = Counter(step.name for step in steps), _item_numbers(steps)
    for step in steps:
        plain = step.to == _following(step) and not step.added and names[step.name] <= _NEIGHBOURS
        counts_pages = step.name not in indexes and not _CHOOSES.fullmatch(step.name)
        if plain and counts_pages and not _moves_in_time(page.url, step.url):
            return {step.url} if _is_list(page) else set()
    return set()


def _following(step: _Step) -> int:
    return 2 if step.start is None else step.start + 1


def _item_numbers(steps: list[_Step]) -> set[str]:
    """The names of the numbers that count items and not pages: page one does not link to a 1, and it has a 2."""
    first = [step for step in steps if step.start is None]
    in_path = {step.name for step in first if step.name.startswith("/")}
    return {step.name for step in first if step.to == 1} | (in_path - {step.name for step in first if step.to == 2})


def _step(own: str, other: str) -> _Step | None:
    own_path, _, own_query = own.partition("?")
    path, _, query = other.partition("?")
    if path == own_path:
        return _step_in_query(_parameters(own_query), _parameters(query), other)
    if query != own_query:
        return None
    own_parts, parts = _NUMBER.split(own_path), _NUMBER.split(path)
    if len(own_parts) == len(parts):
        at, *others = (at for at, part in enumerate(parts) if part != own_parts[at])
        raised = at % 2 and not others and int(parts[at]) > int(own_parts[at])
        return _Step(0, int(parts[at]), int(own_parts[at]), parts[at - 1], other) if raised else None
    base = _INDEX_ENDING.sub("", own_path)
    added = _ADDED_TO_PATH.fullmatch(path, len(base)) if path.startswith(base) else None
    return _Step(0, int(added[2]), None, f"/{added[1]}", other) if added else None


def _step_in_query(own: dict[str, str], other: dict[str, str], url: str) -> _Step | None:
    added = [name for name in other if name not in own]
    changed = [name for name in own if other.get(name) != own[name]]
    named = [name for name in added if _COUNTS_PAGES.search(name) or _COUNTS_ITEMS.search(name)]
    names = changed or named or added
    if len(names) != 1 or not _NUMBER.fullmatch(other.get(name := names[0], "")):
        return None
    if not changed:
        return _Step(len(added) - 1, int(other[name]), None, name, url)
    raised = _NUMBER.fullmatch(own[name]) and int(other[name]) > int(own[name])
    return _Step(len(added), int(other[name]), int(own[name]), name, url) if raised else None


def _parameters(query: str) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in query.replace(";", "&").split("&") if pair)


def _target(page: Page, node: LexborNode) -> str | None:
    url = page.resolve(node.attributes.get("href") or "#") if node.tag in ("a", "link", "area") else None
    return None if url == page.url else url


def _has_same_path(own: str, other: str) -> bool:
    return own.partition("?")[0] == other.partition("?")[0]


def _is_dated(step: _Step) -> bool:
    """A `start` that is this large is a date or a time, and no count of items."""
    return step.to >= 19_700_101


def _moves_in_time(own: str, other: str) -> bool:
    """Whether the link leads to another date, as a calendar's do without end."""
    before, after = (set(re.split("[?&;]", urls.target_of(url))) for url in (own, other))
    return any(_DATE.search(part) and not re.search(_PAGE_WORDS, part) for part in after - before)


def _is_in_pager(node: LexborNode) -> bool:
    labels = (each.attributes.get(name) or "" for each in _ancestry(node) for name in ("class", "id", "aria-label"))
    return any(map(_PAGER.search, labels))


def _ancestry(node: LexborNode | None) -> Iterator[LexborNode]:
    for _ in range(_PAGER_LEVELS):
        if node is None or node.tag in ("body", "html"):
            return
        yield node
        node = node.parent


def _is_list(page: Page) -> bool:
    """Whether, outside its menus, it links to several pages of one kind other than its own."""
    in_menus = {node.mem_id for node in page.tree.css(_MENUS)}
    targets = {_target(page, node) for node in page.tree.css("a[href]") if node.mem_id not in in_menus}
    own = _NUMBER.sub("0", page.url)
    kinds = Counter(_kind(url) for url in targets if url and _NUMBER.sub("0", url) != own)
    # Plain names at the top of a site, like /about and /contact, are more often a menu than a list.
    return any(count >= (3 if kind else 8) for kind, count in kinds.items())


def _kind(url: str) -> str:
    """What the items of one list have in common: their folder, a number in their name, and their parameters."""
    path, _, query = _NUMBER.sub("0", urls.target_of(url)).partition("?")
    folder, _, name = path.rstrip("/").rpartition("/")
    return folder + "0" * ("0" in name) + "&".join(_parameters(query))
