"""Parallel jobs share a machine without colliding."""

import resource
import socket
from contextlib import closing

from charter.harness.process.slots import take_slot
from tests.harness.scripts import finish, launch, run, settings, wait_for_each_other


def test_two_slots_have_no_port_in_common():
    with closing(take_slot(0)) as first, closing(take_slot(0)) as second:
        assert first.number != second.number
        assert abs(int(first.variables["CHARTER_PORT"]) - int(second.variables["CHARTER_PORT"])) >= 10


def test_a_slot_with_a_port_in_use_is_passed_over():
    with socket.socket() as server:
        with closing(take_slot(400)) as slot:
            server.bind(("127.0.0.1", int(slot.variables["CHARTER_PORT"]) + 9))
        with closing(take_slot(slot.number)) as other:
            assert other.number != slot.number


def test_setup_the_agent_and_the_checks_have_the_jobs_slot(repo, tmp_path):
    note = f"echo ${{CHARTER_SLOT:?}} ${{CHARTER_PORT:?}} > {tmp_path}"
    repo.commit(settings(setup=f"{note}/setup"))
    repo.add(test_command=f"{note}/check")
    run(repo, f"{note}/agent; touch new", worktree=True)
    assert len({(tmp_path / name).read_text() for name in ("setup", "agent", "check")}) == 1


def test_an_exclusive_check_never_runs_beside_another(repo, tmp_path):
    check = {
        "type": "test",
        "command": f"mkdir {tmp_path}/held && sleep 0.3 && rmdir {tmp_path}/held",
        "exclusive": True,
    }
    for _ in range(3):
        repo.add(verification_spec=[check], expected_output={"type": "pr"}, prove="off")
    run(repo, f"touch $CHARTER_PACKET_ID; {wait_for_each_other(tmp_path, 3)}", jobs=3)
    assert [event["check"]["passed"] for event in repo.events("check.ran")] == [True] * 3


def test_a_run_raises_a_low_limit_on_open_files(repo, tmp_path):
    def lower():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    repo.add()
    finish(launch(repo, f"ulimit -n > {tmp_path}/limit", "--jobs", 48, "--worktree", preexec_fn=lower))
    assert int((tmp_path / "limit").read_text()) >= 1024
