import json
from contextlib import ExitStack
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlencode, urlsplit

import pytest

import charter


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


@pytest.fixture
def serve(repo):
    from charter.web.server import Board

    with ExitStack() as stack:

        def serve(host=repo, **options):
            board = Board(stack.enter_context(charter.open(host.path)), port=0, **options)
            thread = Thread(target=board.serve)
            thread.start()
            stack.callback(thread.join)
            stack.callback(board.stop)
            return Site(board.url)

        yield serve


@pytest.fixture
def site(serve):
    return serve()
