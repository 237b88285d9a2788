"""The board's server, on loopback. Each route takes one typed value, calls one function, and answers in JSON."""

import os
import re
import secrets
import socket
from collections.abc import Callable
from hmac import compare_digest
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import charter
from charter import BadInput, CharterError, Ledger, LedgerDamaged
from charter.presentation import is_seq, parse_time, typed
from charter.web import actions, lists, packet_page, reports, specs
from charter.web.cards import ViewQuery
from charter.web.reports import Charts

HOST = "127.0.0.1"
USUAL_PORT = 8377
STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 1 << 20

READS: dict[str, Callable[[Ledger, Any], object]] = {
    "review": lists.review,
    "board": lists.board,
    "finished": lists.finished,
    "moments": lists.moments,
    "graph": lists.graph,
    "packet": packet_page.packet_page,
    "specs": specs.specs,
    "schema": reports.schema,
}
WRITES: dict[str, Callable[[Ledger, Any], object]] = {
    "approve": actions.approve,
    "retry": actions.retry,
    "cancel": actions.cancel,
    "revise": actions.revise,
    "plan_landing": actions.plan,
    "land": actions.land,
}
# An open ledger keeps the charter.toml that it first read, and a board can be up for days.
NEED_SETTINGS = {"specs", *WRITES}

# Any port passes, so that the board works through `ssh -L`. A name that only resolves to loopback does not.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)

HEADERS = {
    # With no trusted type allowed, the browser itself refuses to parse any string as HTML or script.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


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


def create_app(ledger: Ledger, token: str, *, read_only: bool) -> ASGIApp:
    page = (STATIC / "index.html").read_text(encoding="utf-8").replace("{static}", f"/static/{token}")

    def route(name: str, function: Callable[[Ledger, Any], object], method: str) -> Route:
        kind = get_type_hints(function)["asked"]

        def call(asked: object) -> object:
            if name not in NEED_SETTINGS:
                return function(ledger, asked)
            with Ledger(ledger.location, ledger.actor) as fresh:
                return function(fresh, asked)

        async def endpoint(request: Request) -> Response:
            if read_only and name in WRITES:
                raise CharterError("This board is read-only.", "Start it without --read-only.", code="read_only")
            given = await _body(request) if method == "POST" else _query(request)
            asked = typed(given, kind, "The request")
            return _json(_with_clock(await run_in_threadpool(call, asked), asked))

        return Route(f"/api/{name}", endpoint, methods=[method])

    def status(request: Request) -> Response:
        latest = lists.status(ledger)
        old_mirror = charter.ledger_facts(ledger).old_mirror
        facts = {"project": ledger.root.name, "read_only": read_only, "old_mirror": old_mirror}
        return _json({**latest, **facts, "trains": lists.trains(ledger)})

    def blob(request: Request) -> Response:
        name = request.path_params["name"]
        if not (path := charter.blob_path(ledger, name)):
            raise BadInput("There is no such blob.", "It may have been redacted.", code="unknown_id")
        return FileResponse(path, media_type="text/plain", filename=f"{name[:12]}.txt")

    routes = [
        Route("/", lambda request: HTMLResponse(page)),
        Mount(f"/static/{token}", StaticFiles(directory=STATIC)),
        Route("/api/status", status),
        Route("/api/blobs/{name}", blob),
        route("charts", Charts().answer, "GET"),
        route("sql", reports.sql, "POST"),
        *(route(name, function, "GET") for name, function in READS.items()),
        *(route(name, function, "POST") for name, function in WRITES.items()),
    ]
    return Guard(Starlette(routes=routes, exception_handlers={CharterError: _refusal}), token)


def _with_clock(answer: object, asked: object) -> object:
    """Ages count from `ts`. As under `--at`, that is the time that was typed, and for a seq the time of its event."""
    if isinstance(answer, dict) and isinstance(asked, ViewQuery) and asked.at and not is_seq(asked.at):
        return {**answer, "ts": parse_time(asked.at)}
    return answer


def _query(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.query_params.items() if value and name != "token"}


async def _body(request: Request) -> object:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise BadInput(f"The request is larger than the limit of {MAX_BODY_BYTES >> 20} MB.", "Shorten it.")
    try:
        return msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"The request is not JSON: {error}.") from None


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value, enc_hook=str), status, media_type="application/json")


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, CharterError)
    usual = 400 if isinstance(error, BadInput) else 500 if isinstance(error, LedgerDamaged) else 409
    status = {"unknown_id": 404, "read_only": 403}.get(error.code, usual)
    return _json({"error": {"code": error.code, "message": error.message, "hint": error.hint}}, status)


class Guard:
    """There is no cookie, since a browser would send it to every other server on this machine's loopback."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> PlainTextResponse | None:
        host = request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("The board answers only to 127.0.0.1 and localhost.\n", 403)
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The board does not answer other sites.\n", 403)
        if not compare_digest(_token_of(request).encode(errors="replace"), self._token.encode()):
            message = "Open the whole link that `charter board` printed. Its token changes at each start.\n"
            return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _token_of(request: Request) -> str:
    """A module's imports can carry the token only in their path."""
    path: str = request.scope["path"]
    if path.startswith("/static/"):
        return path.split("/")[2]
    return request.query_params.get("token") or request.headers.get("authorization", "").removeprefix("Bearer ")
