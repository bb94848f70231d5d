"""Telling apart the requests of another project's spider that share a method, URL and body, and their answers.

Such requests may differ in `Range`, a cookie or a language, and then get different answers. To replay one, we look for
the archived request that is most like it. It is seldom the same to the byte: which page led to it is a matter of
timing, and a user agent may be drawn by lot. So what was asked is three hashes, from the weightiest part to the least.
"""

from collections.abc import Collection, Iterable
from hashlib import blake2b

from crawler.archive.recorder import payload_digest
from crawler.fetch.capture import Capture
from crawler.store.rows import Answer

_PART = 8
_INCIDENTAL = frozenset((b"referer", b"user-agent", b"accept-encoding"))
_SURE = 2  # so many equal parts, and only incidental fields differ


def asked_with(target: str, jar: object, fields: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Returns what a request asks for. `jar` names its cookie jar, since each jar may be given a session of its own."""
    main: list[object] = [target, jar if isinstance(jar, str | int | tuple) else None]
    cookies: list[bytes] = []
    incidental: list[object] = []
    for name, value in sorted((name.lower(), value) for name, value in fields):
        if name == b"cookie":
            cookies += value.split(b"; ")
        elif name in _INCIDENTAL:
            incidental.append((name, value))
        elif name != b"proxy-authorization":
            main.append((name, value))
    return _hash(main) + _hash(sorted(cookies)) + _hash(incidental)


def signature_of(capture: Capture) -> bytes:
    """Returns a hash of all in an answer that would lead a spider another way."""
    fields = [capture.head.fields.get(name) for name in (b"location", b"set-cookie", b"content-range")]
    return _hash([capture.status, payload_digest(capture), capture.truncated, fields])


def nearest(answers: Collection[Answer], asked: bytes) -> Answer | None:
    """Returns the answer to the request that is most like this one, or None if all differ in a weighty field.

    A later run counts for more than an incidental field.
    """

    def merit(answer: Answer) -> tuple[int, ...]:
        alike = _equal_parts(answer.asked, asked)
        return min(alike, _SURE), answer.run, alike, answer.whole

    return max((answer for answer in answers if _equal_parts(answer.asked, asked)), key=merit, default=None)


def is_sure(answer: Answer | None, asked: bytes) -> bool:
    """Tells whether the answer was to this request, but for incidental fields."""
    return answer is not None and _equal_parts(answer.asked, asked) >= _SURE


def _equal_parts(one: bytes, other: bytes) -> int:
    return sum(one[:end] == other[:end] for end in range(_PART, len(one) + 1, _PART))


def _hash(values: object) -> bytes:
    return blake2b(repr(values).encode(errors="replace"), digest_size=_PART).digest()
