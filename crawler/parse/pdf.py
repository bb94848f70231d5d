"""A PDF's text, at a bounded cost. It needs pypdfium2, from the `pdf` extra.

PDFium is native code, and a small file can make it run for hours, fill the memory or crash. So it runs in a child
process with limits of its own, which serves one PDF after another and is replaced when one of them ends it.
This file is also that child's program, and therefore imports nothing of the package.
"""

import atexit
import json
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

CPU_SECONDS = 20.0
MAX_CHARACTERS = 10_000_000
_MEMORY = 2**30  # bytes of address space
_PATIENCE = 6  # The caller waits this many times the processor time, since the machine may be busy.
_WORN_OUT = 2**28  # A child that has held this many bytes is replaced, so that the next PDF has the whole allowance.
_ABOUT = ("Title", "Author", "CreationDate")
_BROKEN_WORD = re.compile(r"(?<!\w)(\w*+)\ufffe(?=(\w*+))")  # PDFium's mark for a hyphen at a line's end
_COMPOUND = re.compile(r"(?<!\w)(\w++)-(?=(\w++))")


class Fault(StrEnum):
    """Why a PDF's text is missing or incomplete."""

    NO_LIBRARY = "no library"
    ENCRYPTED = "encrypted"
    BROKEN = "broken"
    TOO_COSTLY = "too costly"


class PdfText(NamedTuple):
    """What was read of a PDF. A scan has no text and no fault. With a fault, `text` holds the pages that were read."""

    text: str = ""  # An empty line stands between two pages.
    title: str = ""
    author: str = ""
    created: str = ""  # as the PDF writes it, such as D:20260101020000Z
    fault: Fault | None = None


def is_pdf(media_type: str | None, content: bytes) -> bool:
    """Tell a PDF by its signature, since servers often give it a wrong type. Bytes may precede a declared one's."""
    return content.startswith(b"%PDF-") or (media_type == "application/pdf" and b"%PDF-" in content[:1024])


@cache
def can_read_pdfs() -> bool:
    """Say whether the library is installed, without importing it."""
    return find_spec("pypdfium2") is not None


def pdf_text(content: bytes, cpu_seconds: float = CPU_SECONDS) -> PdfText:
    """Read a PDF's text. No content makes it raise. It blocks, so call it from a thread and not the event loop."""
    if not can_read_pdfs():
        return PdfText(fault=Fault.NO_LIBRARY)
    return _child.read(content, cpu_seconds)


class _Child:
    """The process that runs PDFium. It starts with the first PDF, and threads take turns at it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)

    def read(self, content: bytes, cpu_seconds: float) -> PdfText:
        pages: list[str] = []
        facts: dict[str, str] = {}
        with self._lock:
            try:
                for message in self._ask(content, cpu_seconds):
                    pages.append(message.pop("page", ""))
                    facts.update(message)
            finally:
                if facts.get("end") != "ready":
                    self._stop()
        # Without a last message, a limit has ended the child. Running out of memory looks like any other crash.
        fault = facts.get("fault") if "end" in facts else Fault.TOO_COSTLY
        text = _without_line_hyphens("\n\n".join(filter(None, pages)))
        title, author, created = (facts.get(name, "") for name in _ABOUT)
        return PdfText(text, title, author, created, Fault(fault) if fault else None)

    def _ask(self, content: bytes, cpu_seconds: float) -> Iterator[dict[str, str]]:
        channel = self._channel()
        deadline = time.monotonic() + 10 + _PATIENCE * cpu_seconds
        with suppress(OSError), channel.makefile("rb") as answers:
            channel.settimeout(deadline - time.monotonic())
            channel.sendall(f"{len(content)} {cpu_seconds}\n".encode())
            channel.sendall(content)
            while (line := answers.readline()).endswith(b"\n"):
                message = json.loads(line)
                yield message
                if "end" in message:
                    return
                channel.settimeout(max(0.001, deadline - time.monotonic()))

    def _channel(self) -> socket.socket:
        if self._running and self._running[0].poll() is not None:
            self._stop()
        if self._running is None:
            ours, theirs = socket.socketpair()
            with theirs:
                # -P keeps this folder, with its `html` and `http`, off the path. A session of its own spares it Ctrl-C.
                command = [sys.executable, "-P", __file__]
                end = theirs.fileno()
                process = subprocess.Popen(
                    command, stdin=end, stdout=end, stderr=subprocess.DEVNULL, start_new_session=True
                )
            self._running = process, ours
        return self._running[1]

    def _stop(self) -> None:
        if self._running:
            process, channel = self._running
            self._running = None
            process.kill()
            process.wait()
            channel.close()


def _without_line_hyphens(text: str) -> str:
    """Join the words that were split at a line's end. The hyphen stays where the text shows it to be the word's own."""
    if "\ufffe" not in text:
        return text
    compounds = set(_COMPOUND.findall(text.lower()))

    def join(found: re.Match[str]) -> str:
        before, after = found.groups()
        starts_anew = not after[:1].islower() and not (before + after).isupper()
        keeps = starts_anew or not (before + after).isalpha() or (before.lower(), after.lower()) in compounds
        return f"{before}-" if keeps else before

    return _BROKEN_WORD.sub(join, text)


def _serve() -> None:
    """Be the child: answer each PDF on standard input with lines of JSON, until the input ends."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower limit holds already, or the system has none of this kind.
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    while request := sys.stdin.buffer.readline():
        length, cpu_seconds = request.split()
        signal.setitimer(signal.ITIMER_PROF, float(cpu_seconds))  # Its signal ends the process, even in native code.
        for message in _messages(sys.stdin.buffer.read(int(length))):
            print(json.dumps(message), flush=True)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(json.dumps({"end": "ready" if peak < _WORN_OUT else "worn out"}), flush=True)


def _messages(content: bytes) -> Iterator[dict[str, str]]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        yield {"fault": Fault.ENCRYPTED if locked else Fault.BROKEN}
        return
    for name in _ABOUT:
        with suppress(UnicodeError):
            yield {name: document.get_metadata_value(name)[:2000].strip()}
    room = MAX_CHARACTERS
    for number in range(len(document)):
        try:
            page = document[number]
            text = page.get_textpage().get_text_range()
            page.close()
        except pypdfium2.PdfiumError:
            yield {"fault": Fault.BROKEN}
            continue
        yield {"page": text[:room].replace("\r\n", "\n").strip()}
        room -= len(text)
        if room < 0:
            yield {"fault": Fault.TOO_COSTLY}
            break
    document.close()


if __name__ == "__main__":
    _serve()
else:
    _child = _Child()
