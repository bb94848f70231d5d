"""An HTTPS server on every loopback address that takes 100 ms for each answer. Usage: slow_tls.py PAGES LOG"""

import asyncio
import gzip
import socket
import ssl
import sys
import time
from contextlib import suppress
from pathlib import Path

import trustme

from benchmarks import harness


def arrival(connection: socket.socket) -> float:
    """When the kernel got the last data. This process reads it late while it is busy with handshakes."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 56)
    return time.time() - int.from_bytes(info[52:], sys.byteorder) / 1000  # tcpi_last_data_recv


async def main() -> None:
    pages = [gzip.compress(page, 6) for page in harness.load_pages(Path(sys.argv[1]))[:100]]
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("localhost").configure_cert(context)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n"

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError):
            while path := (await reader.readuntil(b"\r\n\r\n")).split()[1].decode():
                log.write(f"{arrival(writer.get_extra_info('socket'))} {writer.get_extra_info('sockname')[0]}\n")
                await asyncio.sleep(0.1)
                if (number := path.split("/")[1]).isdigit():
                    page = pages[int(number) % len(pages)]
                    writer.write(head % len(page) + page)
                else:
                    writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    with Path(sys.argv[2]).open("w", buffering=1) as log:
        server = await asyncio.start_server(serve, "0.0.0.0", harness.PORT, ssl=context, backlog=4096)
        await server.serve_forever()


if __name__ == "__main__":
    harness.isolate()
    asyncio.run(main())
