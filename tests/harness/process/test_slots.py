"""Parallel jobs share a machine without colliding."""

import resource
import socket
from contextlib import closing

from charter.judge.slots import FIRST_PORT, PORTS_APART, take_ports
from tests.harness.scripts import finish, launch, run, settings, wait_for_each_other


def test_two_slots_have_no_port_in_common():
    (first, one), (second, other) = take_ports(0), take_ports(0)
    with closing(one), closing(other):
        assert first != second


def test_a_slot_with_a_port_in_use_is_passed_over():
    number, lock = take_ports(400)
    with socket.socket() as server:
        with closing(lock):
            server.bind(("127.0.0.1", FIRST_PORT + number * PORTS_APART + 9))
        other, lock = take_ports(number)
        with closing(lock):
            assert other != number


def test_the_agent_and_the_checks_each_have_the_slot_of_their_setup(repo, tmp_path):
    slot = "${CHARTER_SLOT:?} ${CHARTER_PORT:?}"
    repo.commit(settings(setup=f"echo {slot} > slot") | {".gitignore": "slot\n"})
    packet = repo.add(test_command=f'test "$(cat slot)" = "{slot}"')
    run(repo, f'test "$(cat slot)" = "{slot}" && touch new')
    assert repo.packet(packet).verified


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
