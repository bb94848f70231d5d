"""Starts Python processes as forks of one that has Scrapy and the crawler imported, which saves a second each.

A fork has its own arguments, variables, folder, streams, signals and exit status. Use `subprocess` where the start of
the interpreter is the point, or where the process must be a child of the test's.
"""

import atexit
import functools
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# If the tests have imported a service's library, the forks get the crawler's module for it.
_EXTRAS = {"psycopg": "crawler.store.db.postgres", "botocore": "crawler.archive.storage.bucket"}


def clean_environment():
    kept = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy") and not k.startswith("CRAWLER_")}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles the crawler again
    return kept | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}


def start(argv, env, cwd=ROOT, stderr=subprocess.STDOUT, text=True):
    """Starts `python -m MODULE` or `python -c CODE`. Its output goes to a pipe."""
    if _for_python(env) != _for_python(clean_environment()):  # only a new interpreter reads these
        return subprocess.Popen(argv, env=env, cwd=cwd, stdout=subprocess.PIPE, stderr=stderr, text=text)
    return Fork(argv, env, cwd, stderr, text)


def run(argv, env, cwd=ROOT, text=True, timeout=120):
    """Runs such a command to its end, as `subprocess.run` does with `capture_output`."""
    process = start(argv, env, cwd, subprocess.PIPE, text)
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return subprocess.CompletedProcess(argv, process.returncode, output, errors)


def with_file_limit(argv, size):
    """Returns a command like `python -m MODULE`, whose files cannot grow past a size."""
    python, _, module, *words = argv
    limit = f"import resource, runpy; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    return [python, "-c", f"{limit}; runpy.run_module({module!r}, run_name='__main__', alter_sys=True)", *words]


def _for_python(env):
    return {name: value for name, value in env.items() if name.startswith("PYTHON")}


@functools.cache
def _server():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        extras = [module for library, module in _EXTRAS.items() if library in sys.modules]
        argv = [sys.executable, "-P", "-m", "support.fork_server", *extras]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}  # a fork's streams must be of the same kind
        process = subprocess.Popen(argv, env=clean_environment(), stdin=theirs, **pipes)
    assert ours.recv(32), process.communicate()[0].decode()
    atexit.register(process.communicate)  # so that `time` counts the forks
    atexit.register(ours.close)
    return ours


class Fork:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, argv, env, cwd, stderr, text):
        self.args, self.returncode, self._text = [str(word) for word in argv], None, text
        self._news, news = socket.socketpair(type=socket.SOCK_SEQPACKET)
        pipes = [os.pipe() for _ in range(2 if stderr == subprocess.PIPE else 1)]
        order = json.dumps([self.args[1:], {name: str(value) for name, value in env.items()}, str(cwd)])
        with news:
            socket.send_fds(_server(), [order.encode()], [news.fileno(), pipes[0][1], pipes[-1][1]])
        for _, writing in pipes:
            os.close(writing)
        self._read = {os.fdopen(reading, "r" if text else "rb"): bytearray() for reading, _ in pipes}
        self.stdout = next(iter(self._read))
        self.pid = int(self._news.recv(32))

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._news], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._news:
                self.returncode = int(self._news.recv(32))
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def communicate(self, timeout=120):
        deadline = time.monotonic() + timeout
        while pipes := [pipe for pipe in self._read if not pipe.closed]:
            if not (ready := select.select(pipes, [], [], max(0, deadline - time.monotonic()))[0]):
                raise subprocess.TimeoutExpired(self.args, timeout, *map(bytes, self._read.values()))
            for pipe in ready:
                self._read[pipe] += (data := os.read(pipe.fileno(), 65536))
                if not data:
                    pipe.close()
        self.wait(timeout)
        output, *errors = (data.decode() if self._text else bytes(data) for data in self._read.values())
        return output, errors[0] if errors else None

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
