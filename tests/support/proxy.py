"""A forward proxy on loopback. Whatever host is asked for, it connects to that port of 127.0.0.1."""

import contextlib
import re
import socket
import threading

from support.web import Web


class Proxy(Web):
    def _answer(self, peer, visit):
        self.visits.append(visit)
        port = int(re.search(r":(\d+)", visit.path)[1])
        with socket.create_connection(("127.0.0.1", port)) as server:
            if visit.raw.startswith(b"CONNECT"):
                peer.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                server.sendall(visit.raw)
            threading.Thread(target=_relay, args=(server, peer), daemon=True).start()
            _relay(peer, server)
        return False


def _relay(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
