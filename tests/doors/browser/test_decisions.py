"""Deciding on work: what a person is shown first, and what the packet's page says of it afterwards."""

import pytest
from playwright.sync_api import expect

import charter
from charter.events.packets import SecondOpinion
from tests.doors.browser.gestures import confirm, press
from tests.doors.stage import Attempt, disagreed, held, part


def test_a_question_is_told_from_work_to_review_and_from_other_holds(repo, page):
    states = {
        "question": "Has a question",
        **dict.fromkeys(("protected", "proof", "approvals", "secret"), "Ready for review"),
        "environment": "Could not be checked",
        "unrecordable": "Could not be recorded",
    }
    for cause in states:
        Attempt(repo.ledger, repo.add(cause)).exit().end("BLOCKED", "why", cause=cause)
    page.visit()
    expect(page.locator(".item .pill")).to_have_text(list(states.values()))
    expect(page.get_by_role("button", name="Approve", exact=True)).to_have_count(4)
    page.get_by_role("button", name="Retry").last.click()
    expect(page.get_by_label("Only run the checks again")).to_be_checked()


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


def test_held_work_shows_all_that_its_approval_covers_and_why_tests_changed(repo, page):
    packet, tests = repo.add(), tuple(f"test_{number}" for number in range(14))
    files, why = ("tests/test_sum.py", "tests/__snapshots__/test_sum.ambr"), "The flag is gone."
    attempt = Attempt(repo.ledger, packet).exit(diff=part("app.py") + "".join(map(part, files)))
    attempt.end("BLOCKED", "it alters tests", cause="protected", held_files=files, held_tests=tests, changed_tests=why)
    page.visit(f"packets/{packet}")
    expect(page.locator(".evidence blockquote")).to_have_text(why)
    expect(page.locator(".file .pill")).to_have_text(["Held", "Held"])
    press(page, "a")
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("and 2 more").click()
    expect(dialog.locator(".names code:visible")).to_have_text([*tests, *files])
    expect(dialog.locator("blockquote")).to_have_text(why)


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


def test_a_disagreement_is_one_screen_and_can_be_answered(repo, page):
    packet = disagreed(repo.ledger, repo.add()).packet
    for view in ("review", f"packets/{packet}"):
        page.visit(view)
        expect(page.locator(".disagreement")).to_contain_text("The first solution: 2 != 3")
        expect(page.get_by_text("Halves round to even.")).to_have_count(1)
        expect(page.locator("main button")).to_have_text(["Take the first", "Take the second", "Answer", "Cancel"])
    press(page, "r", *"Up", "Control+Enter")
    expect(page.locator(".decisions li")).to_contain_text(["test@example.com answered"])
    assert (repo.events("packet.retried")[0]["note"], repo.events()[-1]["keep"]) == ("Up", True)


@pytest.mark.parametrize(("button", "is_second"), [("Take the first", False), ("Take the second", True)])
def test_either_side_of_a_disagreement_can_be_taken(repo, page, monkeypatch, button, is_second):
    packet, calls = disagreed(repo.ledger, repo.add()).packet, []
    monkeypatch.setattr(charter, "approve", lambda ledger, ids, **options: calls.append((ids, options)) or [])
    page.visit()
    confirm(page, button)
    expect(page.get_by_role("alert")).to_be_visible()  # it is still held, since nothing was approved
    assert calls == [([packet], {"reason": "", "second": is_second, "seen": repo.ledger.position().seq})]


def test_what_weakens_or_strengthens_a_verdict_stands_beside_it(repo, page):
    weak, strong = repo.add(), repo.add()
    none = SecondOpinion(outcome="none", reason="it wrote no test")
    caveats = {"exit_code_only": ("make test",), "uncovered_files": ("ui.tsx",), "same_behaviour": True}
    Attempt(repo.ledger, weak).exit().end("DONE", "green", verified=True, second_opinion=none, **caveats)
    agreed = {"proof": "independent_test", "second_opinion": SecondOpinion(outcome="agreed", tests=("test_half",))}
    Attempt(repo.ledger, strong).exit().end("DONE", "green", verified=True, **agreed)
    page.visit(f"packets/{weak}")
    shown = page.locator(".shown > li")
    expect(shown).to_contain_text(["No second opinion. It wrote no test.", "make test", "ui.tsx", "the agent's word"])
    page.visit(f"packets/{strong}")
    expect(shown).to_contain_text(["Verified", "Proven by a second agent's test", "test_half"])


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
