"""What `{server}` runs: it joins its standard streams to a loopback socket, where the world is.

It is run as a file, with the standard library alone, so that it starts in a few milliseconds.
"""

import os
import socket
import sys
import threading


def _send(connection: socket.socket) -> None:
    try:
        while data := os.read(0, 65536):
            connection.sendall(data)
    finally:
        os._exit(0)


def main(port: str, token: str) -> None:
    connection = socket.create_connection(("127.0.0.1", int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.sendall(token.encode() + b"\n")
    threading.Thread(target=_send, args=(connection,), daemon=True).start()
    try:
        while data := connection.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
