"""What needs a person though no packet has stopped to ask: the review says what happened, and what to do."""

from playwright.sync_api import expect

import charter
from charter.events.ledger import RunEnded, RunnerPaused, RunStarted
from tests.doors.stage import Attempt

RUN = "run-00000001"


def record(repo, event):
    repo.ledger.transact(lambda state: [event])


def begin_run(repo):
    record(repo, RunStarted(run=RUN, version="1", config_blob=repo.ledger.put("{}"), jobs=1))


def test_a_run_that_halted(repo, page):
    repo.add()
    begin_run(repo)
    record(repo, RunEnded(run=RUN, reason="The budget of $5.00 is spent."))
    page.visit()
    expect(page.locator("h1")).to_have_text("1 thing needs you")
    expect(page.locator(".item .reason")).to_contain_text("The run stopped: The budget of $5.00 is spent.")
    expect(page.locator(".item .commands")).to_have_text("charter agent --exec")
    expect(page.locator(".badge")).to_have_text("1")


def test_a_runner_that_pauses_and_a_run_that_then_dies_without_a_word(repo, page):
    repo.add()
    with repo.ledger.log.alive(RUN):
        begin_run(repo)
        page.visit()
        expect(page.get_by_text("Nothing needs you")).to_be_visible()
        record(repo, RunnerPaused(run=RUN, runner="claude", until="2999-01-01T00:00:00.000000Z", reason="usage limit"))
        expect(page.locator(".item .reason")).to_contain_text("'claude' is paused: usage limit")
    expect(page.locator(".item .pill")).to_have_text("Run died")
    expect(page.locator(".item .commands")).to_have_text("charter agent --exec")


def test_a_stuck_parent_and_a_packet_that_waits_for_a_cancelled_one(repo, page):
    parent, dropped = repo.add("Parent"), repo.add("Dropped")
    child, waiting = repo.add("Child", parent=parent), repo.add("Waiting", after=[dropped])
    Attempt(repo.ledger, parent).exit().end("BLOCKED", "waits for its children", cause="children")
    charter.cancel(repo.ledger, child), charter.cancel(repo.ledger, dropped)
    page.visit()
    expect(page.locator(".item h2")).to_have_text(["Waiting", "Parent"])
    expect(page.locator(".item .commands")).to_have_text(f"charter edit {waiting} --after ''")
    expect(page.locator(".item").last).to_contain_text(f"{child} is CANCELLED. Retry the child, or retry this packet")
