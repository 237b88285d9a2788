"""Listening on loopback."""

import os
import secrets
import socket

import uvicorn

import charter
from charter import CharterError, Ledger
from charter.web.app import create_app

HOST = "127.0.0.1"
USUAL_PORT = 8377


class Board:
    """`url` is good as soon as this exists: a request waits until `serve` answers it."""

    def __init__(self, ledger: Ledger, *, port: int | None = None, read_only: bool = False) -> None:
        token = secrets.token_urlsafe(24)
        self.read_only = read_only or not charter.ledger_facts(ledger).writable
        app = create_app(ledger, token, read_only=self.read_only)
        self._socket = listen(port)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}/?token={token}"
        # The access log would hold the token.
        config = uvicorn.Config(
            app, log_level="error", access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        self._server = uvicorn.Server(config)

    def serve(self) -> None:
        """Answer until `stop`, SIGINT or SIGTERM."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise CharterError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}.",
            "Choose another with --port, or leave that out to get a free one.",
            code="port_unusable",
        ) from None
    # Connections inherit this. asyncio sets it only on sockets of its own making, and without it an answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
