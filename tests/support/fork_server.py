"""The process that `warm.py` forks from. Its standard input is a socket, and it ends with that.

Its arguments name further modules to import.
"""

import functools
import gc
import json
import os
import pkgutil
import runpy
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

# Not `crawler.settings`, which reads the environment as it is imported.
_PACKAGES = ("crawler.commands", "crawler.engine", "scrapy.commands", "scrapy.downloadermiddlewares")
_MODULES = (
    "crawler.middlewares",
    "crawler.pipelines",
    "crawler.spiders.seeds",
    "scrapy.cmdline",
    "scrapy.extensions.feedexport",
    "twisted.internet.asyncioreactor",
)


def import_ahead():
    for package in _PACKAGES:
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    for name in (*_MODULES, *sys.argv[1:]):
        import_module(name)
    cmdline = import_module("scrapy.cmdline")
    cmdline.entry_points = functools.cache(cmdline.entry_points)
    cmdline.entry_points(group="scrapy.commands")
    assert not {"crawler.settings", "twisted.internet.reactor"} & set(sys.modules)
    gc.freeze()


def serve():
    """Forks for each order, and sends the fork's pid and later its exit status. Returns the order in the fork."""
    orders, waiting = socket.socket(fileno=os.dup(0)), {}

    def reap(number, frame):
        while waiting and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            with waiting.pop(ended[0]) as news, suppress(OSError):
                news.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, reap)
    orders.send(b"ready")
    while (received := socket.recv_fds(orders, 2**18, 3))[0]:
        order, (descriptor, *streams) = received[:2]
        news = socket.socket(fileno=descriptor)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if pid := os.fork():
            waiting[pid] = news
            news.send(b"%d" % pid)
        else:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (orders, news, *waiting.values()):
                each.close()
            for number, stream in enumerate(streams, 1):
                os.dup2(stream, number)
        for stream in streams:
            os.close(stream)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        if not pid:
            return json.loads(order)
    for pid in list(waiting):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    sys.exit()


def become(argv, environment, folder):
    """Does what the interpreter would do with these arguments."""
    option, target, *arguments = argv
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, folder)
    sys.argv[:] = [option, *arguments]
    if option == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        exec(target, {"__name__": "__main__"})


if __name__ == "__main__":
    import_ahead()
    become(*serve())
