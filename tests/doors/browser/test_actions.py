"""The buttons: they act only on what the person saw, say what they do, and report what came of it."""

from playwright.sync_api import expect

import charter
from tests.doors.browser.gestures import confirm, press
from tests.doors.stage import Attempt, held

WEAKEN = "echo 'exit 0' > tests/test_a.sh"


def test_a_cancel_is_refused_once_the_work_has_finished_behind_the_dialog(repo, page):
    packet = repo.add()
    attempt = Attempt(repo.ledger, packet)
    page.visit(f"packets/{packet}")
    page.get_by_role("button", name="Cancel").click()
    attempt.exit().end("DONE", "its checks passed", verified=True)
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Cancel packet").click()
    expect(dialog.get_by_role("alert")).to_contain_text("changed")
    expect(dialog).to_contain_text("It is now Done, verified")
    expect(dialog.get_by_role("button", name="Cancel packet")).to_have_count(0)
    assert repo.packet(packet).phase == "DONE"


def test_an_answer_never_goes_to_a_newer_question_and_is_not_lost(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("BLOCKED", "Keep the table?", cause="question")
    page.visit()
    page.get_by_role("button", name="Answer").click()
    page.get_by_label("Note for the agent").fill("Yes")
    charter.retry(repo.ledger, packet, note="No")
    Attempt(repo.ledger, packet).exit().end("BLOCKED", "Drop the backups too?", cause="question")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".outcome")).to_contain_text("Drop the backups too?")
    assert [event["note"] for event in repo.events("packet.retried")] == ["No"]
    page.keyboard.press("Escape")
    expect(page.locator(".item")).to_contain_text("Drop the backups too?")
    page.get_by_role("button", name="Answer").click()
    expect(page.get_by_label("Note for the agent")).to_have_value("Yes")


def test_a_long_question_is_whole_and_its_answer_stays_on_the_page(repo, page):
    question = "Which of these?\n" + "- One of the many ways to do it.\n" * 100 + "And why?"
    packet = repo.add()
    charter.claim(repo.ledger, packet)
    charter.report(repo.ledger, request=repo.packet(packet).requests[0], status="blocked", message=question)
    page.visit()
    assert page.locator(".item .reason").text_content() == question
    page.get_by_role("button", name="Answer").click()
    assert page.locator("dialog blockquote").text_content() == question
    expect(page.get_by_label("Go on from its edits")).to_have_count(0)  # it has made none
    page.keyboard.type("The second")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    page.visit(f"packets/{packet}")
    expect(page.locator(".decisions")).to_contain_text("The second")


def test_a_retry_of_work_done_in_place_does_not_promise_a_start_from_scratch(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("FAILED", "red")  # it has no worktree, as with --in-place
    assert repo.packet(packet).edits_in_checkout
    page.visit()
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("dialog")).not_to_contain_text("scratch")
    expect(page.get_by_label("with its edits still in your checkout")).to_be_checked()
    expect(page.get_by_role("dialog")).to_contain_text(f"charter show {packet} --diff | git apply -R")


def test_an_approval_whose_checks_then_fail_says_so(repo, page, tmp_path):
    luck = tmp_path / "luck"
    luck.touch()
    repo.commit({"tests/test_a.sh": "exit 1\n"})
    packet = repo.add(test_command=f"sh tests/test_a.sh && ls {luck}")
    charter.run(repo.ledger, agent_command=WEAKEN, worktree=True)
    luck.unlink()
    page.visit()
    confirm(page, "Approve")
    expect(page.get_by_role("alert")).to_have_text(f"Approved {packet}, but it did not get through.")
    expect(page.locator(".outcome")).to_contain_text("It is now Failed")
    expect(page.locator(".outcome .terminal")).to_contain_text("No such file")
    expect(page.get_by_role("status")).to_be_empty()


def test_a_sign_off_is_recorded_once(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True)
    page.visit(f"packets/{packet}")
    page.get_by_role("button", name="Sign off").click()
    charter.approve(repo.ledger, packet)  # as from a second tab
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text(f"Signed off {packet}")
    expect(page.get_by_role("button", name="Sign off")).to_have_count(0)
    assert len(repo.events("packet.approved")) == 1


def test_the_review_can_be_worked_through_with_the_keyboard_alone(repo, page):
    commands = held(repo.ledger, "Deploy", test_command="make deploy")
    asked, failed = repo.add("Asked"), repo.add("Failed")
    Attempt(repo.ledger, asked).exit().end("BLOCKED", "Which key?", cause="question")
    Attempt(repo.ledger, failed).exit().end("FAILED", "red")
    page.visit()
    press(page, "x")
    expect(page.get_by_role("dialog")).to_have_count(0)  # no packet has the focus
    press(page, "j", "j", "r", *"RS256", "Control+Enter")
    expect(page.locator(".item")).to_have_count(2)
    press(page, "j", "x", "Enter")  # on from where the answered packet was
    expect(page.locator(".item")).to_have_count(1)
    press(page, "k", "a", "Enter")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert [repo.packet(each).phase for each in (commands, asked, failed)] == ["PENDING", "PENDING", "CANCELLED"]
    assert repo.events("packet.retried")[0]["note"] == "RS256"


def test_a_key_that_is_meant_for_the_next_page_does_not_act_on_the_last(repo, page):
    first, second, waiting = repo.add("First"), repo.add("Second"), []
    page.visit(f"packets/{first}")
    page.route("**/api/packet?*", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/api/packet?*"):
        page.evaluate(f"location.hash = '#/packets/{second}'")
    press(page, "x")
    expect(page.get_by_role("dialog")).to_have_count(0)
    waiting[0].continue_()
    expect(page.locator("h1")).to_have_text("Second")
    press(page, "x")
    expect(page.get_by_role("dialog")).to_contain_text(second)


def test_work_that_needs_a_signature_has_the_command_in_place_of_the_button(repo, page):
    repo.commit({"charter.toml": '[[approvals]]\npaths = ["fees"]\ncount = 1\n', "allowed_signers": ""})
    packet = repo.add(test_command="true")
    charter.run(repo.ledger, [packet], agent_command="echo 5 > fees", worktree=True)
    for view in ("review", f"packets/{packet}"):
        page.visit(view)
        expect(page.get_by_role("button", name="Retry")).to_be_visible()
        assert page.get_by_role("button", name="Approve").count() == 0
        expect(page.locator(".commands")).to_have_text(f"charter approve {packet} --sign-with KEY")
