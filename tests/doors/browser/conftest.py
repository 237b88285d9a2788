from urllib.parse import urlsplit

import pytest

from tests.support import need

# The page waits a second between polls, and so would every test of a live update.
HURRY = "{ const wait = setTimeout; window.setTimeout = (f, ms, ...a) => wait(f, ms === 1000 ? 150 : ms, ...a) }"


@pytest.fixture(scope="package")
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
            drawn = """view => new Promise(done => {
                addEventListener('drawn', event => event.detail === location.hash && done());
                location.hash = view;
            })"""  # a refresh of the address before may be drawn first
            page.evaluate(drawn, f"#/{view}")
        else:
            page.goto(f"{at.url}#/{view}")
            page.wait_for_selector(".page")

    page.visit = visit
    yield page
    page.close()
    assert not faults
