"""Times, sizes and untrusted text, as they are shown and stored."""

import re
import time
from datetime import UTC, datetime

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_USERINFO = re.compile(r"(?<=//)[^/\s]*@")


def printable(text: str) -> str:
    """Escape what could steer a terminal, start a new line or fail to encode."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def without_credentials(text: str) -> str:
    return _USERINFO.sub("***@", text)


def iso(moment: float) -> str:
    seconds, milliseconds = divmod(round(moment * 1000), 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"


def iso_seconds(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def iso_or_none(moment: float | None) -> str | None:
    return None if moment is None else iso_seconds(moment)


def parse_iso(text: str) -> float:
    """Seconds since the epoch; a time with no zone is UTC. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
