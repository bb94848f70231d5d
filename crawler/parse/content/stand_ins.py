"""Pages that answer with a 200 in the place of a lost one: "not found", a parked domain, nothing, or a login form.

Their looks alone prove little, since an article may be about such pages. So `fingerprint.py` believes them only of a
page that did not look so before, and whose words have gone.
"""

import re
from enum import IntEnum

from crawler.parse.content.page_text import HEADINGS, PageText, title_of
from crawler.parse.content.shell import is_shell
from crawler.parse.html.page import Document, Page


class StandIn(IntEnum):
    """What a page looks like. The numbers are stored in fingerprints."""

    NONE = 0
    NOT_FOUND = 1
    PARKED = 2
    EMPTY = 3
    LOGIN = 4
    REFRESH = 5


_PAGE = (
    r"(?:page|article|post|topic|document|content|file|url|resource|product|seite|artikel|p[aá]gina|pagina|sida[n]?|siden?"
    r"|sivua?|stron[ay]|str[aá]nka|oldal|sayfa|страниц[аыу]|сторінк[аиу]|σελίδα|halaman|trang)"
)
_MISSING = (
    r"(?:not (?:be )?found|(?:can(?:no|['’])t|could(?: no|n['’])t) be found|does(?: no|n['’])t exist"
    r"|no longer (?:exists|available)"
    r"|(?:has been|was) (?:removed|deleted|withdrawn)|nicht (?:mehr )?(?:gefunden|vorhanden|verfügbar)|existiert nicht"
    r"|introuvable|non trouvée?|n['’]existe (?:pas|plus)|no (?:se ha )?encontrad[ao]|no existe"
    r"|não (?:foi )?encontrad[ao]"
    r"|não existe|non (?:è stata )?trovat[ao]|non esiste|niet gevonden|bestaat niet|hittades inte|kunde inte hittas"
    r"|ikke (?:fundet|funnet)|finnes ikke|findes ikke|ei löy(?:dy|tynyt)|nie (?:została )?znalezion[ao]|nie istnieje"
    r"|nenalezena|nebyla nalezena|nem található|bulunamadı|nu a fost găsită|не найден[аоы]?|не существует|не знайдено"
    r"|δεν βρέθηκε|tidak ditemukan|không tìm thấy)"
)
_NOT_FOUND = (
    rf"(?i)\b{_PAGE}\b[^.!?]{{0,60}}\b{_MISSING}"
    rf"|(?:\b{_MISSING}|(?:not|n['’]t|unable to) find (?:the|that|this)) {_PAGE}\b"
    r"|\b(?:error|fehler|erreur|errore?|fout|ошибка|http)\W{1,3}4(?:04|10)\b|\b404\W{1,3}(?:error|not found|page)"
    r"|ページ[がは].{0,12}(?:見つかりません|存在しません)|[页頁]面.{0,4}(?:不存在|未找到|找不到)"
    r"|找不到.{0,6}[页頁]|페이지를 찾을 수 없"
    r"|الصفحة غير موجودة|הדף לא נמצא"
)
_BARE_HEADING = rf"(?i)(?:^|[|:·–—-] )(?:404|410 gone|(?:404\W{{1,3}})?{_MISSING})[.!]?(?:$| [|:·–—-])"
_PARKED = (
    r"(?i)\bdomain\b.{0,80}\b(?:for sale|parked|(?:has|is) expired|kaufen|zum verkauf)"
    r"|\bbuy this domain|\bpage is parked"
    r"|\b[\w-]+\.[a-z]{2,10} (?:is|may be) for sale|\baccount (?:has been )?suspended|domaine est (?:à vendre|en vente)"
    r"|dominio (?:está en venta|in vendita)"
)
_PARKING_SCRIPT = re.compile(rb"sedoparking\.com|parkingcrew\.net|window\.park\b|/parking-lander/|adsense/domains/caf")
_MOST_CHARACTERS = 3000  # A stand-in may come with suggestions, and with menus that nothing marks as such.
_FEW_CHARACTERS = 400  # In so short a page, any line speaks for the whole.
_FORM_CHARACTERS = 1500
_LONGEST_HEADING = 120


def stand_in(doc: Document, page: Page, reading: PageText) -> StandIn:
    """What the page looks like, given what was read of it."""
    size = reading.characters
    if size > _MOST_CHARACTERS:
        return StandIn.NONE
    headings = [title_of(page), *[line.text for line in reading.shown if line.block.tag in HEADINGS][:3]]
    headings = [text for text in headings if len(text) <= _LONGEST_HEADING]
    said = "\n".join(headings + ([line.text for line in reading.shown] if size <= _FEW_CHARACTERS else []))
    if re.search(_NOT_FOUND, said) or any(re.search(_BARE_HEADING, text) for text in headings):
        return StandIn.NOT_FOUND
    if re.search(_PARKED, said) or (size <= _FEW_CHARACTERS and _PARKING_SCRIPT.search(doc.content)):
        return StandIn.PARKED
    if size <= _FORM_CHARACTERS and page.tree.css_first("input[type=password i]"):
        framed = {node.mem_id for part in reading.frame for node in part.css("input")}
        if any(node.mem_id not in framed for node in page.tree.css("input[type=password i]")):
            return StandIn.LOGIN
    if size <= _FEW_CHARACTERS and page.tree.css_first("head > meta[http-equiv=refresh i][content*=url i]"):
        return StandIn.REFRESH
    return StandIn.EMPTY if _shows_nothing(page, reading) and not is_shell(doc) else StandIn.NONE


def _shows_nothing(page: Page, reading: PageText) -> bool:
    """True also of a site's template round an empty main part."""
    if not any(line.text for line in reading.lines):
        return True
    main = page.tree.css_first("main, [role=main]")
    return main is not None and main.css_first("main *, [role=main] *") is None and not main.text().strip()
