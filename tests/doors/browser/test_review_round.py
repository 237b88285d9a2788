"""Reviewing finished work: comments, a revision, a rejection, and taking what is wanted."""

import re

from playwright.sync_api import expect

import charter
from tests.doors.browser.gestures import confirm, press
from tests.doors.stage import Attempt

FIRST = "sed -i 's/rate = 1/rate = 2/' app.py; echo 'tax = 19' >> app.py"


def landed(repo, instruction, command):
    packet = repo.add(instruction, test_command="true")
    charter.run(repo.ledger, packet, agent_command=command, worktree=True)
    return packet


def test_comments_on_lines_go_to_the_agent_as_one_revision_and_show_as_one_thread(repo, page):
    repo.commit({"app.py": "name = 'shop'\nrate = 1\n"})
    packet = landed(repo, "Raise the rate", FIRST)
    page.visit(f"packets/{packet}")
    press(page, "d")
    expect(page.locator(".lines")).to_be_focused()
    press(page, "ArrowDown", "ArrowDown", "Enter", *"Why did this go?", "Escape", "ArrowDown", "Enter", "Escape")
    page.locator(".added", has_text="tax").locator("span").last.click()
    page.keyboard.type("Make it <b>20</b>")
    page.reload()
    expect(page.get_by_label("Comment on app.py:3")).to_have_value("Make it <b>20</b>")
    expect(page.locator(".review-bar")).to_contain_text("2 comments, not sent yet")
    press(page, "c", *"Two things", "Control+Enter")
    expect(page.get_by_role("status")).to_have_text(f"Queued a revision of {packet}")
    expect(page.locator(".comment")).to_have_count(0)

    [revision] = charter.queue(repo.ledger)
    assert revision.revises == packet
    assert [(each.file, each.line, each.removed, each.quote, each.text) for each in revision.comments] == [
        ("app.py", 2, True, "rate = 1", "Why did this go?"),
        ("app.py", 3, False, "tax = 19", "Make it <b>20</b>"),
    ]
    charter.run(repo.ledger, agent_command="sed -i s/19/20/ app.py", worktree=True)
    assert "Make it <b>20</b>" in charter.get_request(repo.ledger, revision.id).prompt
    expect(page.locator(".thread > li > .meta > .pill:not(.proof)")).to_have_text(["Done, verified"] * 2)
    expect(page.locator(".thread .comments p")).to_have_text(["Why did this go?", "Make it <b>20</b>"])
    page.get_by_role("link", name="Revision 1").click()
    expect(page.locator(".thread [aria-current]")).to_contain_text("Two things")


def test_comments_stay_when_someone_else_revised_the_work_first(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True)
    page.visit(f"packets/{packet}?tab=diff")
    page.locator(".added span").last.click()
    press(page, *"Why two?", "Escape", "c")
    charter.revise(repo.ledger, packet, note="Use three")
    press(page, "Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("changed")
    press(page, "Escape")
    expect(page.locator(".thread")).to_contain_text("Use three")
    expect(page.get_by_label("Comment on app.py:8")).to_have_value("Why two?")


def test_unsent_comments_are_named_by_a_sign_off_and_outlast_their_attempt(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True)
    page.visit(f"packets/{packet}?tab=diff")
    page.locator(".added span").last.click()
    press(page, *"Why two?", "Escape", "a")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"1 comment not sent.*Why two\?"))
    press(page, "Enter")
    expect(page.get_by_role("status")).to_have_text(f"Signed off {packet}")
    charter.cancel(repo.ledger, packet), charter.retry(repo.ledger, packet)
    Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True)
    expect(page.locator("main .comments p")).to_have_text("Why two?")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator("main .comments")).to_have_count(0)


def test_a_second_tab_deletes_no_comment(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True)
    page.visit(f"packets/{packet}?tab=diff")
    page.locator(".added span").last.click()
    with page.context.new_page() as other:
        other.goto(page.url)
        other.get_by_label("Comment on app.py:8", exact=True).fill("Why two?")
        expect(page.get_by_label("Comment on app.py:8")).to_have_value("Why two?")
        press(page, "Escape", "c")
        other.locator(".removed span").first.click()
        other.keyboard.type("Later")
    press(page, "Control+Enter")
    expect(page.locator(".thread .comments p")).to_have_text(["Why two?"])
    expect(page.locator(".comment textarea")).to_have_value("Later")


def test_a_ticked_packet_that_is_rejected_leaves_the_choice(repo, page):
    kept, rejected = repo.add(), repo.add()
    for packet in (kept, rejected):
        Attempt(repo.ledger, packet).exit().land().end("DONE", "green")
    page.visit("land")
    page.get_by_role("button", name="Choose all").click()
    expect(page.get_by_role("button", name="Land 2 packets")).to_be_visible()
    charter.cancel(repo.ledger, rejected)
    expect(page.get_by_role("note")).to_contain_text(f"dropped from your choice: {rejected}")
    expect(page.get_by_role("button", name="Land 1 packet…")).to_be_visible()


def test_rejected_work_on_the_target_needs_a_person_until_it_is_reverted_or_kept(repo, page):
    reverted, kept = landed(repo, "First", "echo x > first.txt"), repo.add("Second")
    Attempt(repo.ledger, kept).exit().land().end("DONE", "green")
    charter.cancel(repo.ledger, reverted, reason="not wanted"), charter.cancel(repo.ledger, kept, reason="ugly")
    page.visit()
    expect(page.locator(".item .pill")).to_have_text(["Rejected, still on the target"] * 2)
    press(page, "j", "x")
    page.get_by_role("button", name="Land the revert").click()
    expect(page.locator(".item")).to_have_count(1)
    confirm(page, "Keep it")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert "first.txt" not in repo.git("ls-tree", "charter/landed")
    assert [event["packet"] for event in repo.events("packet.kept")] == [kept]


def test_chosen_work_is_taken_to_a_branch_with_what_it_needs_and_nothing_else(repo, page):
    needed = landed(repo, "Needed", "echo 1 > a.txt")
    landed(repo, "Unwanted", "echo x > unwanted.txt")
    wanted = landed(repo, "Wanted", "echo 2 > a.txt")
    page.visit("land")
    press(page, "j", "s")
    page.get_by_label("Branch").fill("release")
    press(page, "Enter")
    expect(page.locator(".picked li")).to_have_text(
        [f"{needed} Neededits lines are changed by {wanted}", f"{wanted} Wanted"]
    )
    expect(page.get_by_role("dialog")).to_contain_text("It must also bring 1 commit that you did not choose.")
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("release is now at")
    expect(page.locator(".row .tag")).to_have_text(["taken to release"] * 2)
    assert repo.git("show", "release:a.txt") == "2"
    assert "unwanted.txt" not in repo.git("ls-tree", "release")


def test_a_plan_that_a_revision_has_overtaken_brings_nothing(repo, site):
    packet = landed(repo, "Wanted", "echo 1 > a.txt")
    choice = {"ids": [packet], "into": "release"}
    commits = [each["original"] for each in site.post("plan_landing", **choice)["picked"]]
    charter.revise(repo.ledger, packet, note="Make it 2")
    charter.run(repo.ledger, agent_command="echo 2 > a.txt", worktree=True)
    assert "has changed since you looked" in site.post("land", 409, **choice, commits=commits)["error"]["message"]
    assert not repo.git("branch", "--list", "release")
