"""A little shop, with the habits that make an archive larger and worse than it need be."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEAS = ("assam", "darjeeling", "oolong", "sencha")
MOVED = ("/catalogue", "/shop", "/products")
LINKED = (
    *(f"/tea/{tea}{query}" for tea in TEAS for query in ("", "?from=home")),
    *MOVED,
    "/prices.txt",
    "/busy",
    "/members",
    "/private/orders",
)


@dataclass
class Answer:
    status: int
    body: str = ""
    fields: dict[str, str] = field(default_factory=dict)


def page(title: str, links: tuple[str, ...] = (), canonical: str | None = None) -> Answer:
    head = f'<link rel="canonical" href="{canonical}">' if canonical else ""
    items = "".join(f'<li><a href="{link}">{link}</a>' for link in links)
    body = f"<!doctype html><html><head><title>{title}</title>{head}</head><body><h1>{title}</h1><ul>{items}</ul>\n"
    return Answer(200, body, {"ETag": f'"{sha256(body.encode()).hexdigest()[:12]}"'})


def answer(target: str, visit: int, cookies: str) -> Answer:
    path = target.partition("?")[0]
    folder, _, tea = path.rpartition("/")
    if path == "/robots.txt":
        return Answer(200, "User-agent: *\nDisallow: /private/\n", {"Content-Type": "text/plain"})
    if path == "/":
        return page("The tea shop", LINKED, canonical="/")

    # Canonicals: each tea has a second URL, and the price list declares its own in a header.
    if folder == "/tea" and tea in TEAS:
        return page(tea.title(), canonical=path)
    if path == "/prices.txt":
        prices = "".join(f"{tea} 4.50\n" for tea in TEAS)
        return Answer(200, prices, {"Content-Type": "text/plain", "Link": '</prices.txt>; rel="canonical"'})

    # Redirect dedup: three old addresses lead to one page.
    if path in MOVED:
        return Answer(301, fields={"Location": "/teas"})
    if path == "/teas":
        return page("All teas", tuple(f"/tea/{tea}" for tea in TEAS), canonical=path)

    # Best capture: the first answer is not the page.
    if path == "/busy":
        return Answer(429, "Slow down.\n") if visit == 1 else page("Today's offers")
    if path == "/members":
        return page("Members' corner") if "consent=yes" in cookies else Answer(302, fields={"Location": "/consent"})
    if path == "/consent":
        return Answer(302, fields={"Location": "/members", "Set-Cookie": "consent=yes; Path=/"})
    return Answer(404, "There is no such page.\n")


@contextmanager
def serving() -> Iterator[tuple[str, Counter[str]]]:
    """The site's origin, and how often each URL was asked for."""
    visits: Counter[str] = Counter()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # the crawler drops idle connections
                super().handle()

        def do_GET(self) -> None:
            visits[self.path] += 1
            reply = answer(self.path, visits[self.path], self.headers.get("Cookie", ""))
            unchanged = self.headers.get("If-None-Match", "") == reply.fields.get("ETag")
            body = b"" if unchanged else reply.body.encode()
            content = {} if unchanged else {"Content-Type": "text/html", "Content-Length": str(len(body))}
            self.send_response(304 if unchanged else reply.status)
            for name, value in (content | reply.fields).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The crawler's summary tells the story."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", visits
        finally:
            server.shutdown()
