"""How many tabs fit in the memory that this process may use, and what one of Chromium's processes has taken."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MIB = 2**20
_MOST_TABS = 4
_WITHOUT_TABS = 450 * MIB  # the crawler, Playwright's driver and Chromium's own processes
_LEAST_SHARE, _FAIR_SHARE, _MOST_SHARE = 256 * MIB, 400 * MIB, 1024 * MIB


class Room(NamedTuple):
    """How many tabs may be open, and how many bytes each may take."""

    tabs: int = _MOST_TABS
    share: int = _MOST_SHARE


def room_within(limit: int) -> Room:
    """Divide the memory of one process of the crawl. There is always one tab."""
    free = limit - _WITHOUT_TABS
    tabs = max(1, min(free // _FAIR_SHARE, _MOST_TABS))
    return Room(tabs, max(_LEAST_SHARE, min(free // tabs, _MOST_SHARE)))


def memory_limit(root: Path = Path("/")) -> int:
    """The least of the machine's memory, and the limits of this process's control group and those above it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        # A container may be told its group's path on the host, and have that group mounted as the root.
        for folder in (Path(group), *Path(group).parents):
            value = _read(root / "sys/fs/cgroup" / mount / folder.relative_to("/") / name).strip()
            if value.isdigit():
                limits.append(int(value))
    return min(limits)


def taken_by(pid: int) -> int:
    """The bytes that a process has filled, without the files that it shares with others. 0 if it has ended."""
    lines = _read(Path(f"/proc/{pid}/status")).splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(("RssAnon", "RssShmem", "VmSwap")))


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
