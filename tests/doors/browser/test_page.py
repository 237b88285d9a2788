"""Each view, and how the page follows the ledger."""

import json
import re
import shlex
from threading import Thread

from playwright.sync_api import expect

import charter
from charter.events.packets import PacketCreated, PacketRechecked, Source
from charter.events.work import Work
from tests.doors.browser.gestures import confirm, lane
from tests.doors.stage import Attempt, held, part
from tests.support import wait_until

VIEWS = ("review", "board", "board?status=queued", "graph", "specs", "charts", "land", "sql")
WATCH_LANES = """() => {
    window.lanes = [];
    addEventListener("drawn", () => lanes.push(document.querySelector(".card").closest("section").ariaLabel));
}"""


def test_the_board_follows_the_ledger_and_keeps_what_is_being_typed(repo, page):
    first = repo.add("Mend the roof")
    repo.add("Paint the door")
    page.visit("review")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("mend")
    expect(lane(page, "Queued")).to_have_text(["Mend the roof"])
    repo.add("Mend the gate")
    Attempt(repo.ledger, first)
    expect(lane(page, "Running")).to_have_text(["Mend the roof"])
    expect(lane(page, "Queued")).to_have_text(["Mend the gate"])
    page.keyboard.type(" the g")
    expect(lane(page, "Running")).to_have_count(0)
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("mend the g")


def test_the_slider_replays_every_view_and_offers_no_action_in_the_past(repo, page):
    packet = repo.add("Mend the roof")
    attempt = Attempt(repo.ledger, packet)
    running = repo.ledger.position().seq
    attempt.exit().end("FAILED", "it leaks")
    page.visit("board")
    expect(lane(page, "Failed")).to_have_count(1)
    page.get_by_role("slider").fill("2")  # the ledger was made, the packet was added, and its attempt began
    expect(lane(page, "Running")).to_have_count(1)
    lane(page, "Running").click()
    expect(page.locator(".heading .pill")).to_have_text("Executing")
    assert page.url.endswith(f"#/packets/{packet}?at={running}")
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0)
    page.get_by_role("button", name="Back to now").click()
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    for key in ("2", "t", "Home"):
        page.keyboard.press(key)
    expect(page.get_by_text("No packets yet")).to_be_visible()


def test_a_replay_shows_every_step_however_slowly_it_loads(repo, page):
    Attempt(repo.ledger, repo.add()).exit().end("FAILED", "it leaks")
    page.visit("board")
    expect(page.get_by_role("slider")).to_have_attribute("max", "4")
    page.evaluate(WATCH_LANES)
    waiting = []
    page.route("**/api/board?*", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/api/board?*"):
        page.get_by_role("button", name="Replay").click()
    page.wait_for_timeout(1000)  # the time of four steps
    waiting[0].continue_()
    wait_until(lambda: "Failed" in page.evaluate("lanes"))
    assert page.evaluate("lanes") == ["Queued", "Running", "Running", "Failed"]
    expect(page.get_by_role("button", name="Replay")).to_be_visible()


def test_a_person_approves_only_the_commands_that_they_saw(repo, page):
    packet = held(repo.ledger, "Deploy", test_command="make check")
    page.visit()
    page.get_by_role("button", name="Approve").click()
    dialog = page.get_by_role("dialog")
    charter.edit(repo.ledger, packet, test_command="make deploy")
    expect(page.locator("main .commands")).to_have_text("make deploy")
    expect(dialog.locator(".commands")).to_have_text("make check")
    dialog.get_by_role("button", name="Approve").click()
    expect(dialog.get_by_role("alert")).to_contain_text("changed")
    assert not repo.events("packet.approved")

    for key in ("Escape", "k", "Tab", "Enter"):
        page.keyboard.press(key)
        expect(page.locator("dialog:not([open])")).to_have_count(0)
    page.keyboard.type("read it\n")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    [approved] = repo.events("packet.approved")
    assert (approved["commands"], approved["reason"], approved["actor"]) == (["make deploy"], "read it", "human")
    assert repo.packet(packet).ready


def test_answering_a_question_and_cancelling(repo, page):
    packet = repo.add()
    Attempt(repo.ledger, packet).exit().end("BLOCKED", "Which key?", cause="question")
    page.visit(f"packets/{packet}")
    page.get_by_role("button", name="Answer").click()
    page.get_by_label("Note for the agent").fill("RS256")
    page.get_by_role("button", name="Send the answer").click()
    expect(page.locator(".heading .pill")).to_have_text("Ready")
    assert repo.events("packet.retried")[0]["note"] == "RS256"
    assert repo.events()[-1]["keep"] is True
    confirm(page, "Cancel", "Cancel packet")
    expect(page.locator(".heading .pill")).to_have_text("Cancelled")
    assert repo.packet(packet).phase == "CANCELLED"


def test_landed_work_is_signed_off_and_then_rejected_with_a_revert(repo, page):
    packet = repo.add(test_command="test -f made.txt")
    charter.run(repo.ledger, agent_command="echo x > made.txt", worktree=True)
    page.visit(f"packets/{packet}")
    confirm(page, "Sign off")
    expect(page.locator(".facts")).to_contain_text("Signed offtest@example.com")
    assert "made.txt" in repo.git("ls-tree", "charter/landed")
    page.get_by_role("button", name="Reject").click()
    page.get_by_label("Reason").fill("not wanted")
    page.get_by_label("Also land a checked revert").check()
    page.get_by_role("button", name="Reject work").click()
    expect(page.get_by_role("status")).to_have_text(f"Rejected {packet}")
    expect(page.locator(".decisions li")).to_contain_text(["signed it off", "not wanted", "reverted it"])
    assert "made.txt" not in repo.git("ls-tree", "charter/landed")


def test_a_real_run_shows_live_output_and_then_its_evidence(repo, page, tmp_path):
    gate = tmp_path / "gate"
    agent = f"echo thinking; until [ -e {shlex.quote(str(gate))} ]; do sleep 0.05; done; echo More. >> README.md"
    packet = repo.add("Say more", test_command="grep More README.md", success_criteria=["It says more"])
    page.visit(f"packets/{packet}")
    run = Thread(target=repo.run, args=["agent", packet, "--exec", "--agent-command", agent])
    run.start()
    try:
        expect(page.locator(".evidence .terminal")).to_have_text("thinking")
        expect(page.locator(".heading .pill")).to_have_text("Executing")
    finally:
        gate.touch()
        run.join()
    expect(page.locator(".heading .pill").first).to_have_text("Done, verified")
    expect(page.locator(".check summary")).to_contain_text("passed")
    expect(page.locator(".criteria")).to_contain_text("not confirmed")
    page.get_by_role("link", name="Diff").click()
    expect(page.locator(".lines .added")).to_have_text("+More.")
    assert page.locator(".lines .added span").last.get_attribute("data-number") == "2"
    page.get_by_role("link", name="Prompt").click()
    expect(page.locator(".evidence .terminal")).to_contain_text("Say more")


def test_the_review_shows_weakened_tests_a_dead_runner_an_old_spec_and_the_whole_cost(repo, page):
    weakened, dead, old = repo.add("Weakened"), repo.add("Dead"), repo.add("Old")
    attempt = Attempt(repo.ledger, weakened).exit().check("pytest", passed=True)
    attempt.check("pytest", passed=False, output="1 != 2", purpose="originals").end("BLOCKED", "No", cause="protected")
    Attempt(repo.ledger, dead, run="run-00000001")
    attempt = Attempt(repo.ledger, old).exit(cost=1).review(0.5)
    reviewed_once = repo.ledger.position().seq
    attempt.review(0.25).end("DONE", "green", verified=True, outdated_specs=("auth#login",))

    page.visit()
    expect(page.locator(".item .pill")).to_have_text(["Run died", "Ready for review"])
    expect(page.locator(".item").last).to_contain_text("original protected files, this check fails:$ pytest 1 != 2")
    expect(page.locator("aside .row[data-key]")).to_have_text(["DeadRunner died", "Oldold spec"])
    with page.expect_request("**/api/review*"):  # a death appends no event, so time alone must bring a new look
        page.evaluate("() => { const now = Date.now; Date.now = () => now() + 6000 }")
    page.visit(f"packets/{weakened}?tab=checks")
    expect(page.locator(".check[open] .terminal")).to_have_text("1 != 2")
    page.visit(f"packets/{dead}")
    expect(page.locator(".attempts")).to_contain_text("interrupted")
    expect(page.locator(".tabs .live")).to_have_count(0)
    page.visit(f"packets/{old}")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"Cost\$1\.75.*Old specauth#login"))
    page.visit(f"packets/{old}?at={reviewed_once}")
    expect(page.locator(".facts")).to_contain_text("Cost$1.50")


def test_charts_and_sql_show_the_ledgers_figures(repo, page):
    passes, fails = repo.add(), repo.add()
    Attempt(repo.ledger, passes).exit(cost=1.5).end("DONE", "green", verified=True)
    page.visit("charts")
    expect(page.locator(".figure strong")).to_have_text(["1", "0%", "100%", "1", "100%", "$1.50"])
    Attempt(repo.ledger, fails).exit(cost=None).end("FAILED", "red")
    expect(page.locator(".figure strong")).to_have_text(["1", "0%", "50%", "2", "50%", "$1.50"])
    expect(page.get_by_text("leaves out 1 attempt of unknown cost")).to_be_visible()
    page.visit("sql")
    page.get_by_label("Query").fill("select id, 1 + 1 from packets where phase = 'FAILED'")
    page.keyboard.press("Control+Enter")
    expect(page.locator("td")).to_have_text([fails, "2"])
    page.locator("td a").click()
    expect(page.locator(".heading .pill")).to_have_text("Failed")


def test_hostile_text_in_every_field_stays_text_and_fits_a_phone(repo, page):
    fields = set()

    def hostile(field):
        fields.add(field)
        return f"""</pre>"'><img src=x onerror=alert(1)><b id={field}>\u202e{"W" * 60}"""

    def name(field):
        return hostile(field).replace("\u202e", "\\u202e")  # a name may hold no such character

    ledger = repo.ledger
    repo.write(
        {"spec/auth.md": f"---\ntitle: {json.dumps(hostile('spec'))}\n---\n\n## `{hostile('section')}`\n\nText.\n"}
    )
    first = held(ledger, hostile("title"), test_command=hostile("held"), agent=name("agent"))
    context = {each: [hostile(each)] for each in ("files", "directories", "references")} | {"notes": hostile("notes")}
    criterion = hostile("criterion")
    second = repo.add(
        f"Second\n{hostile('instruction')}",
        context=context,
        success_criteria=[criterion, "constructor"],
        expected_output={"description": hostile("expected")},
        invoked_by=name("author"),
        specs=["auth"],
        after=[first],
        labels=[name("label")],
    )
    diff = part(hostile("path")).replace("line 1", hostile("line"))
    attempt = Attempt(ledger, second, runner=hostile("runner"), model=hostile("model"), prompt=hostile("prompt"))
    attempt.exit(output=hostile("output"), diff=diff).check(hostile("command"), passed=False, output=hostile("check"))
    attempt.end("FAILED", hostile("reason"), summary=hostile("summary"), confirmed_by={criterion: hostile("judge")})
    source = Source(tool="beads", id=hostile("source"))
    work = Work(instruction="javascript:alert(1)")
    attempt.append(PacketCreated(packet="wp-00000000", phase="PENDING", invoked_by="a", work=work, source=source))

    page.set_viewport_size({"width": 360, "height": 700})
    tabs = [f"packets/{second}?tab={tab}" for tab in ("checks", "diff", "output", "prompt")]
    seen = set()
    for view in (*VIEWS, *tabs, "packets/wp-00000000", "specs?spec=auth", "sql?q=from packets", f"packets/{first}"):
        page.visit(view)
        text = page.locator("main").text_content()
        seen |= set(re.findall(r"<b id=(\w+)>\\u202e", text))
        assert "\u202e" not in text
        assert page.locator("main :is(img, b, [href^=javascript])").count() == 0
        assert page.evaluate("[...document.querySelectorAll('body, main')].every(e => e.scrollWidth <= 360)"), view
        if view == tabs[0]:
            expect(page.locator(".criteria li").last).to_have_text("constructornot confirmed")
    assert seen == fields
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("dialog").locator(".commands")).to_contain_text("<b id=held>\\u202e")


def test_an_empty_ledger_a_wrong_address_and_a_read_only_board(repo, page, serve):
    for view in VIEWS[:-1]:
        page.visit(view)
        expect(page.locator(".empty h2")).to_have_text(re.compile("^No "))
    for view in ("constructor", "packets/wp-1234", "board?at=soon"):
        page.visit(view)
        expect(page.get_by_role("link", name="Go to the review")).to_be_visible()
    held(repo.ledger, "Deploy", test_command="make deploy")
    serve(read_only=True)
    page.goto("about:blank")
    page.visit()
    expect(page.get_by_text("make deploy")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)


def test_a_lost_server_is_shown_and_the_page_recovers(repo, page):
    held(repo.ledger, "Deploy", test_command="make deploy")
    page.visit()
    page.route("**/api/*", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("The board has stopped")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.unroute("**/api/*")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    page.emulate_media(color_scheme="dark")
    page.visit()
    assert is_dark()
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    page.wait_for_selector(".page")
    assert not is_dark()


def test_a_failed_recheck_stands_beside_verified(repo, site, page):
    packet = repo.add("Mend the roof")
    attempt = Attempt(repo.ledger, packet).exit().end("DONE", "green", verified=True)
    attempt.append(PacketRechecked(**attempt.ids, tree=attempt.tree, holds=False))
    card = site.get("packet", id=packet)["card"]
    assert card["verified"] is True
    assert card["recheck_holds"] is False
    for view in ("review", "board", "board?status=done", f"packets/{packet}"):
        page.visit(view)
        expect(page.locator(".page")).to_contain_text(re.compile(r"(?<![Uu]n)[Vv]erified, recheck failed"))
    assert "DONE, verified, recheck failed" in repo.run("work").stdout
