"""A web server on loopback that sends exactly the bytes it is given."""

import contextlib
import socket
import threading
import time
from dataclasses import dataclass

CLOSE = object()  # among the parts of an answer: hang up here


@dataclass
class Visit:
    path: str
    fields: dict
    raw: bytes
    at: float
    connection: int

    @classmethod
    def of(cls, raw, at, connection=0):
        first, *lines = raw.partition(b"\r\n\r\n")[0].decode("latin-1").split("\r\n")
        fields = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        return cls(first.split(" ")[1], fields, raw, at, connection)

    @property
    def body(self):
        return self.raw.partition(b"\r\n\r\n")[2]


def response(body=b"", status=200, fields=(), media="text/html"):
    body = body.encode() if isinstance(body, str) else body
    head = [f"HTTP/1.1 {status} Status", *fields]
    head += [f"Content-Type: {media}"] if media else []
    head += [f"Content-Length: {len(body)}"] if status != 304 else []
    return "\r\n".join([*head, "", ""]).encode("latin-1") + body


def moved(location, status=302, cookie=None):
    return response("", status, [f"Location: {location}", *([f"Set-Cookie: {cookie}; Path=/"] if cookie else [])])


def html(body="text", head="", canonical=None, **options):
    head += f'<link rel="canonical" href="{canonical}">' if canonical else ""
    return response(f"<!doctype html><html><head><title>t</title>{head}</head><body>{body}</body></html>", **options)


def linking(*paths, **options):
    return html("".join(f'<a href="{path}">link</a>' for path in paths), **options)


def sequence(*answers):
    """One answer a visit; the last one stays."""
    answers = list(answers)
    return lambda visit: answers.pop(0) if answers[1:] else answers[0]


def with_cookie(cookie, answer, otherwise):
    return lambda visit: answer if cookie in visit.fields.get("cookie", "") else otherwise


class Pages:
    """An answer is bytes, parts (bytes, seconds to wait, CLOSE), or a function of the Visit that returns either."""

    def __init__(self, pages, default):
        self.pages = dict(pages or {})
        self.default = default or response("not here", 404)
        self.visits = []
        self.busy = self.most_busy = 0

    def __call__(self, path):
        return self.origin + path

    def count(self, path):
        return sum(visit.path == path for visit in self.visits)

    @property
    def page_visits(self):
        return [visit for visit in self.visits if visit.path != "/robots.txt"]

    def take_paths(self):
        """The pages asked for since the last call, sorted."""
        paths = sorted(visit.path for visit in self.page_visits)
        self.visits.clear()
        return paths

    def answer(self, visit):
        """Notes the visit, and returns the parts of its answer."""
        self.visits.append(visit)
        answer = self.pages.get(visit.path, self.default)
        answer = answer(visit) if callable(answer) else answer
        return [answer] if isinstance(answer, bytes) else answer


class Web(Pages):
    """Serves its pages on a socket."""

    def __init__(self, pages=None, host="127.0.0.1", default=None, tls=None, port=0):
        super().__init__(pages, default)
        self._tls = tls
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._open = []
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family, backlog=512)
        self.host, self.port = host, self._listener.getsockname()[1]
        self.origin = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self):
        self._stopped.set()
        for each in [self._listener, *self._open]:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                self._open.append(self._listener.accept()[0])
                threading.Thread(target=self._serve, args=(self._open[-1], len(self._open)), daemon=True).start()

    def _serve(self, peer, number):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            stack.enter_context(peer)
            if self._tls:
                peer = stack.enter_context(self._tls.wrap_socket(peer, server_side=True))
            while (visit := self._read(peer, number)) and self._answer(peer, visit):
                pass

    def _read(self, peer, number):
        raw = b""
        while b"\r\n\r\n" not in raw:
            data = peer.recv(65536)
            raw += data
            if not data or not raw[:1].isalpha():
                return None
        fields = Visit.of(raw, 0).fields
        while len(raw.partition(b"\r\n\r\n")[2]) < int(fields.get("content-length", 0)) and (data := peer.recv(65536)):
            raw += data
        return Visit.of(raw, time.monotonic(), number)

    def _answer(self, peer, visit):
        for part in self.answer(visit):
            if part is CLOSE:
                return False
            if isinstance(part, bytes):
                peer.sendall(part)
            elif self._pause(part):
                return False
        return True

    def _pause(self, seconds):
        with self._lock:
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        stopped = self._stopped.wait(seconds)
        with self._lock:
            self.busy -= 1
        return stopped


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
