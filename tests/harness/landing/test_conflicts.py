"""A conflict is settled only when the work of both sides is in the files."""

import json

import charter
from tests.harness.scripts import requests_of, run, settings


def after_rival_work(repo, first_attempt, rival, later_attempts):
    """A person's commit lands between the packet's first attempt and its checks."""
    packet = repo.add(test_command="true", complexity="simple")
    run(repo, f"{first_attempt}; charter report --status blocked")
    repo.commit(rival)
    charter.retry(repo.ledger, packet, checks_only=False, keep=True)
    run(repo, f"if grep -q 'What to fix'; then {later_attempts}; fi")
    return repo.packet(packet)


def test_a_binary_conflict_stays_until_the_agent_writes_that_file(repo):
    repo.commit({"logo": b"\0old"})
    packet = after_rival_work(repo, r"printf '\0mine' > logo", {"logo": b"\0theirs"}, "true")
    assert (packet.phase, packet.commit) == ("FAILED", None)
    assert "conflict in logo" in packet.reason
    charter.retry(repo.ledger, packet.id, keep=True)
    run(repo, r"printf '\0both' > logo")
    assert repo.packet(packet.id).verified


def test_settling_a_conflict_may_not_undo_landed_work_in_other_files(repo):
    repo.commit({"list": "old\n", "other": "old\n"})
    rival = {"list": "theirs\n", "other": "theirs\n"}
    packet = after_rival_work(repo, "echo mine > list", rival, "echo both > list; echo old > other")
    assert (packet.cause, packet.result.held_files) == ("protected", ("other",))
    assert "undid landed work in other" in requests_of(repo, packet.id)[-1].prompt


def test_a_batch_chooses_checks_for_the_work_as_it_will_land(repo, tmp_path):
    """One packet moves a file into lib/, and another, in the same batch, edits it under its old name."""
    line = f"cat {repo.directory}/cache/trains/*.json | grep -o '\"packet\"' | wc -l"
    hold = f"test ! -e first -o -e lib || until test $({line}) -ge 3; do sleep 0.02; done"
    checks = f'[[checks]]\ncommand = {json.dumps(hold)}\n[[checks]]\ncommand = "test -s lib/text"\npaths = ["lib/"]\n'
    repo.commit({"charter.toml": 'prove = "off"\n' + checks + settings()["charter.toml"], "text": "line\n" * 20})
    for script in ("touch first", "mkdir lib; mv text lib/", "echo more >> text"):
        repo.add(f"Run {script}")
    summary = run(repo, "sed -n 's/^Run //p' | head -1 | sh", check_jobs=1, allow_red=True)
    assert [packet.verified for packet in summary.packets] == [True] * 3
    assert "test -s lib/text" in [check.command for check in summary.packets[2].result.verification_result.checks]
