"""`charter claim`, and reports with no run behind them."""

import json
import time

import pytest

import charter
from charter.harness import claims
from tests.harness.scripts import block, execute, requests_of, run


def test_a_failed_report_keeps_the_claim_and_prints_the_next_request(repo):
    packet = repo.add("Write the answer", test_command="cat answer; grep -q 42 answer")
    first = repo.json("claim", "next")
    assert ("Write the answer" in first["prompt"], repo.packet(packet).status) == (True, "claimed")
    repo.write({"answer": "WRONG GUESS"})
    said = repo.run("report", "--request", first["id"], "--status", "done", status=1).stdout
    second = repo.packet(packet).requests[1]
    assert "WRONG GUESS" in said and f"--request {second}" in said
    repo.run("claim", packet, status=1)
    repo.run("report", "--request", first["id"], "--status", "done", status=1)
    repo.write({"answer": "42"})
    whole = json.dumps({"status": "DONE", "summary": "Fixed", "packet_id": packet, "follow_up_packets": ["More"]})
    repo.run("report", "--from", "-", stdin=whole, env={"CHARTER_REQUEST_ID": second})
    result = repo.packet(packet).result
    assert (result.verified, result.manual, result.summary, len(result.follow_up_packets)) == (True, False, "Fixed", 1)


# spec: lifecycle#claims
def test_a_claim_is_given_back_or_expires(repo):
    packet = repo.add()
    charter.claim(repo.ledger)
    assert charter.release(repo.ledger).phase == "PENDING"
    charter.edit(repo.ledger, packet, timeout_minutes=0.001)
    old = charter.claim(repo.ledger, packet)
    time.sleep(0.1)
    new = charter.claim(repo.ledger)
    with pytest.raises(charter.CharterError, match="no longer the current"):
        charter.report(repo.ledger, request=old.id, status="done")
    time.sleep(0.1)
    with pytest.raises(charter.CharterError, match="has expired"):
        charter.report(repo.ledger, request=new.id, status="done")
    assert [each.status for each in requests_of(repo, packet)] == ["interrupted"] * 3


@pytest.mark.parametrize("ending", ["release", "expire", "cancel"])
def test_ending_a_claim_does_not_launder_an_edited_test(repo, monkeypatch, ending):
    repo.commit({"test_it.sh": "false"})
    packet = repo.add(test_command="sh test_it.sh")
    charter.claim(repo.ledger)
    repo.write({"test_it.sh": "true"})
    if ending == "expire":
        with monkeypatch.context() as patch:
            patch.setattr(claims, "timestamp", lambda: "9999")
            claims.release_expired(repo.ledger)
    elif getattr(charter, ending)(repo.ledger, packet).phase == "CANCELLED":
        charter.retry(repo.ledger, packet)
    assert charter.report(repo.ledger, request=charter.claim(repo.ledger).id, status="done").packet.cause == "protected"


def test_a_run_takes_claimed_packets_only_when_asked(repo):
    packet = repo.add(test_command="true")
    claimed = charter.claim(repo.ledger)
    execute(repo, "touch new")
    assert repo.packet(packet).phase == "ACCEPTED"
    assert [each["id"] for each in repo.json("agent", "--status", "claimed")] == [claimed.id]
    execute(repo, "touch new", "--status", "claimed")
    assert repo.packet(packet).verified


def test_a_planned_request_can_be_reported(repo):
    repo.write({"dirty-before": ""})
    time.sleep(0.02)
    packet = repo.add(test_command="true")
    [request] = charter.plan(repo.ledger)
    time.sleep(0.02)
    repo.write({"new": ""})
    charter.report(repo.ledger, request=request.id, status="done")
    assert (repo.packet(packet).verified, repo.packet(packet).result.output_files) == (True, ("new",))


def test_closing_by_hand_runs_the_checks_and_is_recorded_as_manual(repo):
    packet = repo.add(test_command="test -f new")
    repo.run("report", "--packet", packet, "--status", "done", status=1)
    assert repo.packet(packet).phase == "PENDING"
    repo.write({"new": ""})
    repo.run("report", "--packet", packet, "--status", "done", "--message", "I did it")
    result = repo.packet(packet).result
    assert (result.verified, result.manual, result.summary) == (True, True, "I did it")
    repo.run("report", "--packet", packet, "--status", "done", status=1)


def test_no_verify_is_never_verified(repo):
    packet = repo.add(test_command="false")
    charter.report(repo.ledger, packet=packet, status="blocked", message="Later")
    found = charter.report(repo.ledger, packet=packet, status="done", verify=False).packet
    assert (found.phase, found.verified, repo.events("check.ran")) == ("DONE", False, [])


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["--status", "done"], "which request"),
        (["--packet", "wp-"], "needs a status"),
        (["--packet", "wp-", "--status", "dnoe"], "Did you mean 'done'"),
        (["--request", "rq-", "--status", "done", "--no-verify"], "Only a person"),
        (["--packet", "wp-", "--from", "README.md"], "not one JSON object"),
    ],
)
def test_a_bad_report_writes_nothing(repo, args, says):
    repo.add()
    assert says in repo.run("report", *args, status=2).stderr
    assert len(repo.events()) == 2


def test_a_result_as_show_prints_it_can_be_reported(repo):
    first, second = repo.add(), repo.add()
    repo.run("report", "--packet", first, "--status", "done", "--message", "By hand.")
    charter.report(repo.ledger, packet=second, result=repo.json("show", first)["result"])
    assert repo.packet(second).result.summary == "By hand."


def test_no_work_starts_in_a_checkout_that_lacks_what_it_builds_on(repo):
    first, asks = repo.add(), repo.add()
    run(repo, "touch first", first)
    run(repo, f"touch half; {block(status='blocked')}", asks)
    charter.retry(repo.ledger, asks, keep=True)
    dependant, revision = repo.add(after=[first]), charter.revise(repo.ledger, first, note="More")
    for packet, lack in [(asks, "edits that are not in"), (dependant, f"builds on {first}"), (revision, "builds on")]:
        with pytest.raises(charter.CharterError, match=lack):
            charter.claim(repo.ledger, packet)
    summary = run(repo, "touch new", dependant, worktree=False)
    assert (summary.ok, repo.packet(dependant).requests) == (False, ())
    assert f"`charter land {first}`" in summary.warnings[0]

    charter.cancel(repo.ledger, revision)
    charter.land(repo.ledger, first)
    assert charter.claim(repo.ledger, dependant).packet == dependant


def test_the_next_claim_passes_over_a_packet_that_cannot_be_done_in_this_checkout(repo):
    first = repo.add()
    run(repo, "touch first")
    repo.add(after=[first])
    free = repo.add()
    assert charter.claim(repo.ledger).packet == free
    with pytest.raises(charter.CharterError, match=f"builds on {first}"):
        charter.claim(repo.ledger)
