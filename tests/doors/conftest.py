import json
import secrets
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlencode, urlsplit

import pytest
import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.responses import Response

import charter
from charter.web.server import create_app, listen

TOKEN = secrets.token_urlsafe(24)


class Site:
    """A board that this process serves."""

    def __init__(self, url):
        self.url = url
        self.port, self.token = urlsplit(url).port, urlsplit(url).query.removeprefix("token=")

    def send(self, method, path, body=None, **headers):
        """The response, with its `body` read. Nothing is added to `headers` but Host."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def get(self, name, expect=200, **params):
        return self._json("GET", f"/api/{name}?{urlencode(params)}", None, expect)

    def post(self, name, expect=200, **body):
        return self._json("POST", f"/api/{name}", json.dumps(body), expect)

    def _json(self, method, path, body, expect):
        response = self.send(method, path, body, Authorization=f"Bearer {self.token}")
        assert response.status == expect, response.body
        return json.loads(response.body)


class SharedServer:
    """One board for all tests, each of which puts its own app behind it. A browser may cache its static files."""

    def __init__(self, port):
        self.url, self.app, self.answering = f"http://127.0.0.1:{port}/?token={TOKEN}", None, 0

    async def __call__(self, scope, receive, send):
        async def send_cacheable(message):
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Cache-Control"] = "max-age=3600"
            await send(message)

        self.answering += 1
        try:
            app = self.app or Response(status_code=503)
            is_static = self.app and scope["path"].startswith("/static/")
            await app(scope, receive, send_cacheable if is_static else send)
        finally:
            self.answering -= 1

    def release(self):
        """Wait until no request uses the test's ledger."""
        self.app = None
        while self.answering:
            time.sleep(0.005)


@pytest.fixture(scope="session")
def board_server():
    with listen(0) as listener:
        shared = SharedServer(listener.getsockname()[1])
        server = uvicorn.Server(uvicorn.Config(shared, log_level="error", lifespan="off", ws="none"))
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        yield shared
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve(repo, board_server):
    """Each call takes the place of the board before."""
    with ExitStack() as stack:

        def serve(host=repo, *, read_only=False):
            ledger = stack.enter_context(charter.open(host.path))
            stack.callback(board_server.release)
            board_server.app = create_app(ledger, TOKEN, read_only=read_only)
            return Site(board_server.url)

        yield serve


@pytest.fixture
def site(serve):
    return serve()
