"""Telling that one text nearly repeats another, by MinHash.

A text is the set of its runs of four words. Its signature has the same value as another's in about the share of
places that the two sets have in common. Texts that agree in a whole band of places are compared, and no others.
"""

import re
from array import array
from hashlib import blake2b
from operator import eq

from rensa import RMinHash

_BANDS = 20
_BAND_SIZE = 6  # Two texts at the threshold share a band with a chance of 99.8%.
_THRESHOLD = 0.8
_RUN = 4
_MOST_WORDS = 100_000
# In scripts that put no space between words, each character counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def signature_of(text: str) -> bytes:
    """Make the signature of a text, which is the same in every process."""
    words = _WORD.findall(text.lower()) if _HAS_UNSPACED.search(text) else text.lower().split()
    sketch = RMinHash(_BANDS * _BAND_SIZE, 1)
    for start in range(0, len(words), _MOST_WORDS):
        part = words[start : start + _MOST_WORDS + _RUN - 1]
        runs = list(map(" ".join, zip(*(part[skipped:] for skipped in range(_RUN)), strict=False)))
        sketch.update(runs or [" ".join(part)])
    return array("I", sketch.digest()).tobytes()


def bands_of(signature: bytes) -> list[int]:
    """Give a number for each band of a signature."""
    step = len(signature) // _BANDS
    digests = (blake2b(signature[at : at + step], digest_size=7).digest() for at in range(0, len(signature), step))
    return list(map(int.from_bytes, digests))


def are_near(one: bytes, other: bytes) -> bool:
    """Say whether the texts with these signatures are near copies."""
    return bool(sum(map(eq, array("I", one), array("I", other))) >= _THRESHOLD * _BANDS * _BAND_SIZE)
