"""The board on a team's ledger."""

import re

from playwright.sync_api import expect

from tests.doors.browser.gestures import press
from tests.doors.stage import Attempt
from tests.postgres.conftest import server, team, url  # noqa: F401


def test_a_teammates_work_is_answered_and_an_outage_shows_the_mirrors_age(page, serve, team, server):  # noqa: F811
    mine, theirs = team.first, team.join()
    asked, running = theirs.add("Asked"), theirs.add("Running")
    serve(mine)
    page.visit()
    Attempt(theirs.ledger, asked).exit().end("BLOCKED", "Which key?", cause="question")
    page.get_by_role("button", name="Answer").click()
    press(page, *"RS256", "Control+Enter")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert theirs.packet(asked).ready
    Attempt(theirs.ledger, running)
    page.visit(f"packets/{running}")
    expect(page.locator(".evidence")).to_contain_text("The agent runs on another host")
    server.stop()
    try:
        expect(page.get_by_role("note")).to_contain_text(re.compile(r"mirror, which is 0:\d\d:\d\d old"))
        expect(page.locator("#replay .now")).to_have_text("Old mirror")
        expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    finally:
        server.start()
    expect(page.locator("#replay .now")).to_have_text("Live")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
