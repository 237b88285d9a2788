"""What every request must show, and the headers that every answer carries."""

import re
from hmac import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
