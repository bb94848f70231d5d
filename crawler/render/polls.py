"""Telling a page that polls, and would never be quiet, from one that asks many different questions at one path.

A poll is not refused, which a page might show as an error. It gets its last answer again, without a fetch.
"""

import re
import time
from dataclasses import dataclass

from crawler.render.messages import Reply, Request

_SAME_QUESTION = 5
_SAME_ANSWER = 50  # to different questions, such as those of a poll that counts its turns
# What a script adds only to get past caches: a parameter named for that, a random fraction, or the time.
_CACHE_BUSTER = re.compile(
    rb"\b(?:_|cb|rnd|rand\w*|nocache|cachebust\w*)=[^&]*|\b0\.\d{12,}|\b(?P<time>\d{10})(?:\d{3})?\b", re.IGNORECASE
)
_NOW = 60  # seconds; any other time may say which data is wanted


@dataclass(slots=True)
class Repeat:
    """How often something was asked since the page last changed."""

    times: int = 0
    answer: int = 0  # a hash of the last one
    reply: Reply | None = None  # kept only once it is a poll


class Polls:
    """What one page has asked since it last changed."""

    def __init__(self) -> None:
        self._questions: dict[int, Repeat] = {}
        self._paths: dict[str, Repeat] = {}

    def forget(self) -> None:
        self._questions.clear()
        self._paths.clear()

    def known(self, request: Request) -> Repeat | None:
        """None unless the request is a poll."""
        if (repeat := self._questions.get(_question(request))) and repeat.times >= _SAME_QUESTION:
            return repeat
        repeat = self._paths.get(_path(request))
        return repeat if repeat and repeat.times >= _SAME_ANSWER else None

    def note(self, request: Request, reply: Reply | None) -> None:
        """Count a request that was answered or refused."""
        question = self._questions.setdefault(_question(request), Repeat())
        path = self._paths.setdefault(_path(request), Repeat())
        answer = hash(reply and reply.body)
        if answer != path.answer:
            path.times = 0
        for repeat, most in ((question, _SAME_QUESTION), (path, _SAME_ANSWER)):
            repeat.times += 1
            repeat.answer = answer
            repeat.reply = reply if repeat.times >= most else None


def _question(request: Request) -> int:
    query = request.url.partition("?")[2].encode()
    part = request.fields.get("range")
    return hash((request.method, _path(request), _CACHE_BUSTER.sub(_unless_telling, query + b" " + request.body), part))


def _unless_telling(found: re.Match[bytes]) -> bytes:
    return found[0] if found["time"] and abs(int(found["time"]) - time.time()) > _NOW else b""


def _path(request: Request) -> str:
    return request.url.partition("?")[0]
