from urllib.parse import urlsplit

import pytest

from tests.support import need

# The page waits a second between polls, and so would every test of a live update.
HURRY = "{ const wait = setTimeout; window.setTimeout = (f, ms, ...a) => wait(f, ms === 1000 ? 150 : ms, ...a) }"


@pytest.fixture(scope="package")
def tab():
    """Starting a tab costs more than most tests, so they share one."""
    from playwright.sync_api import expect, sync_playwright

    chromium = need("chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-software-rasterizer"]
        tab = playwright.chromium.launch(executable_path=chromium, args=flags).new_context().new_page()
        tab.add_init_script(HURRY)
        tab.faults = faults = []
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        tab.on("request", lambda request: urlsplit(request.url).hostname == "127.0.0.1" or faults.append(request.url))
        yield tab


@pytest.fixture
def page(tab, site):
    """A tab whose `visit` opens a view. Any script error, policy violation or pop-up fails the test."""
    page = tab
    page.faults.clear()
    page.set_viewport_size({"width": 1280, "height": 720})
    page.emulate_media(color_scheme="light", reduced_motion="reduce")

    def visit(view=""):
        if page.url == f"{site.url}#/{view}":
            page.reload()
        elif page.url.startswith(site.url):
            drawn = """view => new Promise(done => {
                addEventListener('drawn', event => event.detail === location.hash && done());
                location.hash = view;
            })"""  # a refresh of the address before may be drawn first
            page.evaluate(drawn, f"#/{view}")
        else:
            page.goto(f"{site.url}#/{view}")
        page.wait_for_selector(".page")

    page.visit = visit
    yield page
    faults = page.faults.copy()
    if page.url.startswith(site.url):
        page.evaluate("localStorage.clear()")
    page.goto("about:blank")
    page.unroute_all(behavior="ignoreErrors")
    assert not faults
