"""Real site software that the table of machinery does not know, filled with a little content and served on loopback.

Fossil is Debian's `fossil`, and Trac is `trac` from PyPI, with `setuptools<80`.
Their programs must be on the PATH.
"""

import os
import sqlite3
import subprocess
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import PORT

BASE = f"http://127.0.0.1:{PORT}"
_PARAGRAPHS = [" ".join(each.split()) for each in Path("/usr/share/common-licenses/GPL-3").read_text().split("\n\n")]
_TEXTS = [each for each in _PARAGRAPHS if len(each) > 150]


class System(NamedTuple):
    """A site that is ready to be served."""

    server: list[str]
    url: str
    content: list[str]  # texts that an archive of it must hold


def _run(folder: Path, *command: str) -> None:
    environment = os.environ | {"USER": "ann", "FOSSIL_HOME": str(folder)}
    subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL
    )


def _text(label: str, number: int) -> str:
    """A paragraph that starts with its own label."""
    return f"{label} {_TEXTS[number % len(_TEXTS)]}"


def fossil(folder: Path) -> System:
    """A code browser with a timeline, a wiki and tickets: 10 commits of 5 files, 6 wiki pages and 12 tickets."""
    repository, work, labels = str(folder / "site.fossil"), folder / "work", []
    work.mkdir()
    _run(folder, "fossil", "init", repository)
    _run(work, "fossil", "open", repository)
    for n in range(10):
        labels += [f"edit{n}x", f"commit{n}x"]
        path = work / ("README.txt", "src/main.c", "src/logout.php", "src/login.php", "doc/guide.txt")[n % 5]
        path.parent.mkdir(exist_ok=True)
        with path.open("a") as file:
            print(_text(labels[-2], n), file=file)
        _run(work, "fossil", "addremove")
        _run(
            work, "fossil", "commit", "-m", labels[-1], "--date-override", f"2025-03-{n + 10} 12:00:00", "--allow-older"
        )
    for n in range(6):
        labels.append(f"wiki{n}x")
        (folder / "page").write_text(_text(labels[-1], n + 10))
        _run(work, "fossil", "wiki", "create", f"Page {n}", str(folder / "page"))
    for n in range(12):
        labels.append(f"ticket{n}x")
        fields = ("title", f"Fault {n}", "status", "Open", "type", "Code_Defect", "comment", _text(labels[-1], n + 20))
        _run(work, "fossil", "ticket", "add", *fields)
    _run(work, "fossil", "user", "capabilities", "nobody", "ghjorz")  # with "h", a visitor is shown links
    return System(
        ["fossil", "server", "--nojail", "--port", f"127.0.0.1:{PORT}", repository], f"{BASE}/timeline", labels
    )


def trac(folder: Path) -> System:
    """An issue tracker with a wiki, a roadmap and a timeline, whose lists sort by each column: 30 tickets, 6 pages."""
    home, labels = str(folder / "site"), []
    _run(folder, "trac-admin", home, "initenv", "Sample", "sqlite:db/trac.db")
    with closing(sqlite3.connect(f"{home}/db/trac.db")) as db, db:
        db.execute("DELETE FROM wiki")  # its own manual
        pages = {f"Page{n}": _text(f"wiki{n}x", n) for n in range(6)}
        labels += [text.split()[0] for text in pages.values()]
        pages["WikiStart"] = " ".join(f"[wiki:{name}]" for name in pages)
        for name, text in pages.items():
            db.execute("INSERT INTO wiki VALUES (?, 1, ?, 'ann', ?, '', 0)", [name, time.time_ns() // 1000, text])
        for n in range(30):
            labels.append(f"ticket{n}x")
            at = (int(time.time()) - n * 86400) * 10**6
            db.execute(
                "INSERT INTO ticket (type, time, changetime, component, priority, reporter, milestone, status, summary,"
                " description) VALUES ('defect', ?, ?, ?, 'major', 'ann', ?, 'new', ?, ?)",
                [at, at, f"component{n % 2 + 1}", f"milestone{n % 4 + 1}", f"Fault {n}", _text(labels[-1], n + 6)],
            )
    server = ["sh", "-c", f'exec tracd -s -b 127.0.0.1 -p {PORT} "$0" >/dev/null 2>&1', home]
    return System(server, f"{BASE}/", labels)


SYSTEMS: dict[str, Callable[[Path], System]] = {"fossil": fossil, "trac": trac}
