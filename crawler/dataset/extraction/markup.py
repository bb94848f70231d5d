"""Changing a page's tree so that it holds what a reader can get to see, and no more."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.dataset.extraction.places import HEADINGS, PANEL

_NO_WORDS = (
    "script, style, link, template, svg, canvas, iframe, noframes, noembed, object, video, audio, img, source, input,"
    " select, textarea, datalist, rt, rp"
)
_RARE = 'template, math, [hidden][id*="S:"], script[type^="math/"]'
_MENUS = "nav, footer, aside, [role=navigation], ul:is([class*=menu], [class*=nav])"
# Reply forms, labels that only a screen reader gives, and the handles that software puts on headings and code.
_CONTROLS = (
    ".comment-respond, #respond, .screen-reader-text, .sr-only, .visually-hidden, .a11y, .headerlink, .header-anchor,"
    " .hash-link, .mw-editsection, .linenos, .lineno, pre button, .material-icons, .material-symbols-outlined"
)
_HIDDEN = '[hidden], [style*="display:none" i], [style*="display: none" i]'
_PANELS = "[role=tabpanel], [role=region][aria-labelledby], [hidden=until-found], details"
_PANEL_NAME = re.compile(r"accordion|collaps|answer|faq|tab-?pane|spoiler|toggle|\bmore\b", re.IGNORECASE)
_SIGN = re.compile(r"[^\w\s\x00-\xff][^\w\s]{0,10}")  # as the `alt` of an emoji or a tick has
_FORMULA_WRAPPERS = ".katex, .mwe-math-element, mjx-container"
_FORMULA_SHAPES = {
    "msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mfrac": "{}/{}", "mroot": "{}^(1/{})",
    "munder": "{}_{}", "munderover": "{}_{}^{}",
}  # fmt: skip
_FORMULA_JOINTS = {"mtable": "; ", "mtr": ", "}
_DEEPEST_FORMULA = 40
_LONGEST_STAND_IN = 100  # nodes
_NOTICE = 30  # characters
_SUBSTANTIAL = 400


def reveal(tree: LexborHTMLParser) -> None:
    """Put streamed and closed parts in view, spell out formulas, and remove what has no words for a reader."""
    if tree.css_first(_RARE):
        _place_streamed_parts(tree)
        _open_shadow_roots(tree)
        _spell_out_formulas(tree)
    for node in tree.css(_NO_WORDS):
        if node.tag == "img" and _SIGN.fullmatch(alt := node.attrs.get("alt") or ""):
            node.insert_before(alt)
        node.decompose(recursive=False)
    size = _size(tree.body) if tree.body else 0
    for node in tree.css("noscript"):  # Some forums keep whole threads there.
        if _holds_the_page(node, size):
            node.unwrap()
        else:
            node.decompose(recursive=False)
    _open_panels(tree)
    for node in tree.css(f"{_CONTROLS}, {_HIDDEN}"):
        if not _holds_the_page(node, size):
            node.decompose(recursive=False)


def _place_streamed_parts(tree: LexborHTMLParser) -> None:
    """React sends late parts in hidden elements `S:n`, and a script moves each to the placeholder `B:n` or `P:n`."""
    places = {node.id: node for node in tree.css('template[id*="B:"], template[id*="P:"]')}
    for part in tree.css('[hidden][id*="S:"], table[hidden] [id*="S:"]'):
        prefix, _, number = (part.id or "").rpartition("S:")
        if boundary := places.pop(f"{prefix}B:{number}", None):
            _remove_stand_in(boundary)
        place = boundary or places.pop(f"{prefix}P:{number}", None)
        if place is None or _is_within(place, part):
            if "hidden" in part.attrs:
                del part.attrs["hidden"]
            continue
        for child in list(part.iter(include_text=True)):
            place.insert_before(child, move=True)


def outermost_of(nodes: list[LexborNode]) -> list[LexborNode]:
    """Leave out, from elements in the page's order, those within another."""
    found: list[LexborNode] = []
    for node in nodes:
        if not found or not _is_within(node, found[-1]):
            found.append(node)
    return found


def _is_within(node: LexborNode | None, outer: LexborNode) -> bool:
    while node is not None and node.mem_id != outer.mem_id:
        node = node.parent
    return node is not None


def _remove_stand_in(boundary: LexborNode) -> None:
    """What says "Loading" stands between the placeholder and the comment `/$`, which a minifier may drop."""
    stand_in: list[LexborNode] = []
    depth = 1
    node = boundary.next
    while node is not None and depth and len(stand_in) < _LONGEST_STAND_IN:
        if node.is_comment_node:
            comment = node.comment_content or ""
            depth += comment.startswith("$") - (comment == "/$")
        stand_in.append(node)
        node = node.next
    if depth == 0 or sum(map(_size, stand_in)) < _NOTICE:
        for each in stand_in:
            each.decompose(recursive=False)


def _open_shadow_roots(tree: LexborHTMLParser) -> None:
    for template in tree.css("template[shadowrootmode]"):
        holder = tree.create_node("span")
        holder.inner_html = (template.html or "").partition(">")[2].removesuffix("</template>")
        template.insert_before(holder, move=True)


def _spell_out_formulas(tree: LexborHTMLParser) -> None:
    """A wrapper holds one formula twice: as MathML, and drawn."""
    for node in tree.css(_FORMULA_WRAPPERS) + tree.css("math"):
        if formula := node.css_first("math"):
            source = formula.css_first('annotation[encoding="application/x-tex"]')
            tex = (source.text() if source else formula.attrs.get("alttext") or "").strip()
            node.replace_with(f"${tex}$" if tex else _linear(formula, 0))
    for script in tree.css('script[type^="math/tex"]'):
        script.replace_with(f"${script.text().strip()}$")


def _linear(node: LexborNode, depth: int) -> str:
    """Write MathML on one line, such as `(a+b)/2`."""
    tag = node.tag or ""
    children = [child for child in node.iter() if child.is_element_node]
    if not children or depth > _DEEPEST_FORMULA:
        return node.text().strip()
    parts = [_linear(child, depth + 1) for child in children if not (child.tag or "").startswith("annotation")]
    shape = _FORMULA_SHAPES.get(tag, "")
    if shape and shape.count("{}") == len(parts):
        return shape.format(*(part if len(part) == 1 or part.isdecimal() else f"({part})" for part in parts))
    if tag == "mfenced":
        return f"({', '.join(parts)})"
    joined = _FORMULA_JOINTS.get(tag, "").join(parts)
    return f"√({joined})" if tag == "msqrt" else joined


def drop_menus(tree: LexborHTMLParser) -> None:
    """Remove the menus, so that no time goes into them. They stay if little else is there: a tag may be unclosed."""
    menus = [node for node in tree.css(_MENUS) if node.css_first("a") and not node.css_first("h1, main")]
    outermost = outermost_of(menus)
    if tree.body and _size(tree.body) - sum(map(_size, outermost)) >= 2 * _SUBSTANTIAL:
        for node in outermost:
            node.decompose(recursive=False)


def _open_panels(tree: LexborHTMLParser) -> None:
    """Open answers and tabs, and mark them as such."""
    controlled = {name for node in tree.css("[aria-controls]") for name in (node.attrs["aria-controls"] or "").split()}
    closed = [node for node in tree.css(f"{_HIDDEN}, [aria-hidden=true], .collapse") if _is_panel(node, controlled)]
    for node in closed + tree.css(_PANELS):
        attributes = node.attrs
        for name in ("hidden", "style", "aria-hidden"):
            if name in attributes:
                del attributes[name]
        attributes[PANEL] = ""


def _is_panel(node: LexborNode, controlled: set[str]) -> bool:
    attributes = node.attributes
    if attributes.get("role") in ("dialog", "menu", "tooltip", "alert") or node.tag in ("nav", "form", "i"):
        return False
    if attributes.get("id") in controlled or attributes.get("role") == "region" or node.tag == "tbody":
        return True
    if _PANEL_NAME.search(f"{attributes.get('id')} {attributes.get('class')}"):
        return len(node.text().split(None, 3)) > 3
    before = node.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    if before is None or node.tag == "span":
        return False
    if before.tag in ("button", "dt") or "aria-expanded" in before.attrs:
        return True
    asks = before.text().rstrip().endswith(("?", "\uff1f"))
    return asks or (before.tag in HEADINGS and before.css_first("button") is not None)


def _holds_the_page(node: LexborNode, page_size: int) -> bool:
    """Some pages hide everything until a script has run."""
    return node.tag in ("html", "body") or _size(node) >= max(_SUBSTANTIAL, page_size / 2)


def _size(node: LexborNode) -> int:
    return len(node.text(strip=True))
