"""JSON over HTTP, with the waits under "Limits and outages" in spec/pull-requests.md.

Nothing here sleeps or tries again. The caller asks again later, and until then gets `ForgeAway` at once.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from charter.forges.base import ForgeAway, ForgeRefused
from charter.version import __version__

T = TypeVar("T")
Query = Mapping[str, str | int]

CONNECT_SECONDS = 10
REPLY_SECONDS = 60  # a busy Gitea makes a trial merge before it answers
OUTAGE_SECONDS = 2
RATE_LIMIT_SECONDS = 60
MAX_BACKOFF_SECONDS = 900
MAX_PAGES = 100
MAX_REMEMBERED_REPLIES = 1000

_HINTS = {
    401: "The token is wrong, or has expired.",
    403: "The token lacks a permission. docs/pull-requests.md lists those that it needs.",
    404: "Check `kind` and `url` under [forge], and that the token may see this repository.",
}


class _Permission(msgspec.Struct):
    permission: str


class ForgeClient:
    """Paths are below `address`. The token goes to that origin alone, whatever a reply links or redirects to."""

    def __init__(self, address: str, headers: Mapping[str, str], clock: Callable[[], float] = time.time) -> None:
        self._http = httpx2.Client(
            base_url=address,
            headers={"User-Agent": f"charter/{__version__}", **headers},
            timeout=httpx2.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
            follow_redirects=True,  # as for a repository that was renamed
        )
        self._host = self._http.base_url.host
        self._clock = clock
        self._quiet_until = 0.0
        self._why_quiet = ""
        self._failures = 0
        self._remembered: dict[httpx2.URL, httpx2.Response] = {}

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, query: Query | None = None) -> httpx2.Response:
        """Conditional where it can be, since GitHub does not count a 304 against the rate limit."""
        request = self._http.build_request("GET", path, params=query)
        if known := self._remembered.get(request.url):
            request.headers["If-None-Match"] = known.headers["ETag"]
        reply = self._send(request)
        if known and reply.status_code == httpx2.codes.NOT_MODIFIED:
            return known
        if len(self._remembered) >= MAX_REMEMBERED_REPLIES:
            self._remembered.clear()
        if "ETag" in reply.headers:
            self._remembered[request.url] = reply
        return reply

    def post(self, path: str, body: Mapping[str, str]) -> httpx2.Response:
        return self._send(self._http.build_request("POST", path, json=body))

    def permission_of(self, user: str) -> str | None:
        """Both forges answer this alike. None for a user that the forge does not know."""
        try:
            return parse(self.get(f"collaborators/{quote(user, safe='')}/permission"), _Permission).permission
        except ForgeRefused as error:
            if error.status == 404:
                return None
            raise

    def lines(self, path: str) -> Iterator[str]:
        """A text that may be huge, and on another host. Trouble only ends it, and is no outage of the forge."""
        with suppress(httpx2.RequestError), self._http.stream("GET", path) as reply:
            if reply.is_success:
                yield from reply.iter_lines()

    def _send(self, request: httpx2.Request) -> httpx2.Response:
        if self._clock() < self._quiet_until:
            raise self._away()
        try:
            reply = self._http.send(request)
        except httpx2.RequestError as error:
            raise self._back_off(f"cannot be reached ({type(error).__name__})", OUTAGE_SECONDS) from None
        is_limited = reply.status_code == 429 or (reply.status_code == 403 and _tells_of_rate_limit(reply))
        if is_limited:
            raise self._back_off("limits the rate of requests", RATE_LIMIT_SECONDS, self._asked_wait(reply))
        if reply.is_server_error:
            raise self._back_off(f"answers {reply.status_code}", OUTAGE_SECONDS, self._asked_wait(reply))
        self._failures = 0
        if wait := self._asked_wait(reply):
            self._quiet_until, self._why_quiet = self._clock() + wait, "limits the rate of requests"
        if reply.is_client_error:
            status, what = reply.status_code, f"{request.method} {request.url.path}"
            message = f"{self._host} answers {status} to {what}: {_complaint(reply)}"
            raise ForgeRefused(message, _HINTS.get(status, ""), status=status)
        return reply

    def _asked_wait(self, reply: httpx2.Response) -> float | None:
        headers = reply.headers
        with suppress(ValueError, KeyError):
            if after := headers.get("Retry-After"):
                return int(after) if after.isdigit() else parsedate_to_datetime(after).timestamp() - self._clock()
            if headers.get("X-RateLimit-Remaining") == "0":
                return int(headers["X-RateLimit-Reset"]) - self._clock()
        return None

    def _back_off(self, why: str, first_seconds: float, asked_seconds: float | None = None) -> ForgeAway:
        doubled = min(first_seconds * 2 ** min(self._failures, 10), MAX_BACKOFF_SECONDS)
        self._failures += 1
        self._quiet_until = self._clock() + (asked_seconds if asked_seconds and asked_seconds > 0 else doubled)
        self._why_quiet = why
        return self._away()

    def _away(self) -> ForgeAway:
        return ForgeAway(f"{self._host} {self._why_quiet}.", "Pull requests are looked at again later.")


def parse(reply: httpx2.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.content, type=kind)
    except msgspec.DecodeError as error:
        raise ForgeRefused(f"{reply.url} does not answer as a forge does: {error}.", _HINTS[404]) from None


def too_many_pages(path: str) -> ForgeRefused:
    return ForgeRefused(f"The forge's list of {path} is over the limit of {MAX_PAGES} pages.")


def _tells_of_rate_limit(reply: httpx2.Response) -> bool:
    """GitHub's secondary limit may come with neither header, and then only its message tells it from a refusal."""
    is_spent = reply.headers.get("X-RateLimit-Remaining") == "0"
    return is_spent or "Retry-After" in reply.headers or "rate limit" in reply.text.lower()


def _complaint(reply: httpx2.Response) -> str:
    """The messages of a JSON error. A page from a proxy has none."""
    try:
        body = reply.json()
        details = [each["message"] for each in body.get("errors") or () if isinstance(each, dict) and "message" in each]
        return " ".join(". ".join([body["message"], *details]).split())[:300].rstrip(".") + "."
    except (ValueError, KeyError, TypeError, AttributeError):
        return f"{reply.reason_phrase}."
