"""The processes that a test has started, and theirs. Any of them, or a thread of it, may end while it is looked at."""

from contextlib import suppress
from pathlib import Path


def children(pid):
    """Oldest first for each thread."""
    return [int(word) for task in _listed(f"/proc/{pid}/task") for word in _read(task / "children").split()]


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def running(words, under):
    """The descendants with these words in their command. Libraries start programs too, such as `uname`."""
    return [pid for pid in descendants(under) if words in _read(f"/proc/{pid}/cmdline")]


def alive(pid):
    return _state(pid) not in ("", "Z")


def paused(pid):
    return _state(pid) == "T"


def open_files(pid):
    """Paths, and names such as `socket:[12]`."""
    names = set()
    for path in _listed(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            names.add(str(path.readlink()))
    return names


def _state(pid):
    return _read(f"/proc/{pid}/stat").rpartition(") ")[2][:1]


def _listed(folder):
    try:
        return list(Path(folder).iterdir())
    except (FileNotFoundError, ProcessLookupError):
        return []


def _read(path):
    try:
        return Path(path).read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""
