"""The canonical scan against a full parse by selectolax, and against two regular expressions."""

import time
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser

from benchmarks import harness
from benchmarks.plain import two_regexes
from crawler.parse import urls
from crawler.parse.html.canonical import DEFAULT_WINDOW
from crawler.parse.html.html_scan import canonical_in_html
from crawler.parse.http.charset import page_text

URL = "http://pages.example/folder/page.html"


def by_parser(window: bytes) -> str | None:
    text, codec = page_text(window, None, URL)
    tree = LexborHTMLParser(text)
    base = tree.css_first("base[href]")
    against = (base and urls.from_page(base.attributes["href"] or "", URL, codec)) or URL
    hrefs = (link.attributes["href"] or "" for link in tree.css("link[rel~=canonical i][href]"))
    return next((urls.from_page(href, against, codec) for href in hrefs if href.strip()), None)


def by_regexes(window: bytes) -> str | None:
    href = two_regexes(window)
    return urls.normalize(href, URL) if href else None


def by_scan(window: bytes) -> str | None:
    return canonical_in_html(window, URL)


def microseconds(method: Callable[[bytes], object], windows: list[bytes]) -> float:
    began = time.process_time()
    for window in windows:
        method(window)
    return (time.process_time() - began) / len(windows) * 1e6


def main() -> None:
    windows = [page[:DEFAULT_WINDOW] for page in harness.load_pages(harness.arguments(__doc__).parse_args().pages)]
    methods = {"our scan": by_scan, "two regexes": by_regexes, "selectolax parse": LexborHTMLParser}
    rounds = [{name: microseconds(method, windows) for name, method in methods.items()} for _ in range(7)]
    best = {name: min(each[name] for each in rounds) for name in methods}
    truth = list(map(by_parser, windows))
    print(f"{len(windows)} pages, {sum(map(bool, truth))} with a canonical by selectolax")
    for name, method in methods.items():
        wrong = sum(method(window) != right for window, right in zip(windows, truth, strict=True))
        verdict = "" if method is LexborHTMLParser else f", {wrong} wrong"
        print(f"{name:<17} {best[name]:5.0f} µs a page, {best[name] / best['our scan']:4.1f}× our time{verdict}")


if __name__ == "__main__":
    main()
