import json
from contextlib import ExitStack
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlencode, urlsplit

import pytest

import charter
from tests.support import need

# The page waits a second between polls, and so would every test of a live update.
HURRY = "{ const wait = setTimeout; window.setTimeout = (f, ms, ...a) => wait(f, ms === 1000 ? 150 : ms, ...a) }"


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

        def serve(**options):
            board = Board(stack.enter_context(charter.open(repo.path)), port=0, **options)
            thread = Thread(target=board.serve)
            thread.start()
            stack.callback(thread.join)
            stack.callback(board.stop)
            return Site(board.url)

        yield serve


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = need("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-software-rasterizer"]
        )


@pytest.fixture
def page(browser, site):
    """A tab whose `visit` opens a view. Any script error, policy violation or pop-up fails the test."""
    faults = []
    page = browser.new_page(reduced_motion="reduce")
    page.add_init_script(HURRY)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on("request", lambda request: urlsplit(request.url).hostname == "127.0.0.1" or faults.append(request.url))

    def visit(view="", at=site):
        if page.url.startswith(at.url):
            drawn = "view => new Promise(done => { addEventListener('drawn', () => done()); location.hash = view })"
            page.evaluate(drawn, f"#/{view}")
        else:
            page.goto(f"{at.url}#/{view}")
            page.wait_for_selector(".page")

    page.visit = visit
    yield page
    page.close()
    assert not faults
