"""Deciding on work: what a person is shown first, and what the packet's page says of it afterwards."""

from playwright.sync_api import expect

import charter
from tests.doors.browser.gestures import confirm, press
from tests.doors.stage import Attempt, held


def test_an_answer_needs_words_and_an_agent_to_read_them(repo, site, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("BLOCKED", "Which key?", cause="question")
    page.visit()
    confirm(page, "Answer", "Send the answer")
    expect(page.locator("textarea:invalid")).to_be_focused()
    expect(page.get_by_label("Only run the checks again")).to_have_count(0)
    press(page, " ", "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("The answer is empty")
    assert "No agent reads" in site.post("retry", 400, id=packet, note="RS256", checks_only=True)["error"]["message"]
    assert not repo.events("packet.retried")


def test_several_are_approved_at_once_and_only_as_they_were_ticked(repo, page):
    first, edited, last = (held(repo.ledger, name, test_command=f"make {name}") for name in ("a", "b", "c"))
    Attempt(repo.ledger, repo.add()).exit().end("BLOCKED", "Which key?", cause="question")
    page.visit()
    page.get_by_role("button", name="Choose all").click()
    expect(page.get_by_role("button", name="Approve 3 packets")).to_be_visible()
    charter.edit(repo.ledger, edited, test_command="make deploy")
    page.get_by_role("button", name="Approve 2 packets").click()
    expect(page.locator("dialog .commands")).to_have_text(["make a", "make c"])
    press(page, *"read", "Enter")
    expect(page.get_by_role("status")).to_have_text("Approved 2 packets.")
    approved = [(event["packet"], event["reason"]) for event in repo.events("packet.approved")]
    assert approved == [(first, "read"), (last, "read")]


def test_the_page_says_who_decided_what_and_why(repo, page):
    packet = held(repo.ledger, "Deploy", test_command="make deploy")
    charter.approve(repo.ledger, packet, reason="harmless")
    attempt = Attempt(repo.ledger, packet).exit().end("DONE", "green")
    charter.approve(repo.ledger, packet, reason="read it")
    signed_off = repo.ledger.position().seq
    repo.git("config", "user.email", "other@example.com")
    with charter.open(repo.path) as theirs:
        charter.cancel(theirs, packet, reason="too slow")
    attempt.land(revert=True)
    page.visit(f"packets/{packet}")
    expect(page.locator(".decisions p")).to_have_text(
        [
            "test@example.com approved its commands",
            "test@example.com signed it off",
            "other@example.com rejected it",
            f"charter reverted it on main, as {'c' * 12}",
        ]
    )
    expect(page.locator(".decisions blockquote")).to_have_text(["harmless", "read it", "too slow"])
    page.visit(f"packets/{packet}?at={signed_off}")
    expect(page.locator(".decisions li")).to_have_count(2)
