"""Runs on several hosts: code that travels through git, leases that lapse, and landings that are raced."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import charter
from charter.git import remote_target
from charter.git.remote_target import RemoteTarget
from charter.harness.context import start_run
from charter.harness.recovery import recover
from charter.rules import steering
from tests.harness.scripts import block, is_running, pids_in
from tests.postgres.hosts import TARGET, Team, output_of
from tests.proof.projects import EXACT, FLOOR, GREEN, agent, both
from tests.support import UNITTEST, Repo, wait_until

WORK = 'echo "$CHARTER_REQUEST_ID" > "$CHARTER_PACKET_ID"'
GIVE_UP = block(status="failed")


@pytest.fixture
def team(team):
    yield team
    charter.verify(team.first.ledger)


def work(host, command=WORK, *packets):
    return charter.run(host.ledger, packets, agent_command=command, worktree=True)


def recover_on(host):
    with start_run(host.ledger) as run:
        return recover(run)


def expire_leases(server, team):
    server.sql("UPDATE leases SET expires = now()", ledger=team.url)


def before_first(monkeypatch, name, action):
    """Let something happen just before the first call of one of RemoteTarget's methods."""
    original = getattr(RemoteTarget, name)

    def delayed(*args):
        monkeypatch.setattr(RemoteTarget, name, original)
        action()
        return original(*args)

    monkeypatch.setattr(RemoteTarget, name, delayed)


def test_work_builds_on_what_another_host_landed(team):
    first = team.first.add("First")
    second = team.first.add("Second", after=[first], test_command=f"test -f {first}")
    assert work(team.first, WORK, first).merge_command == "charter land"
    assert work(team.join()).ok
    assert team.landed() == [first, second]
    assert charter.land(team.first.ledger).commit == team.origin.git("rev-parse", TARGET)


def test_unpushed_commits_are_published_only_when_they_are_named(team):
    host = team.first
    host.git("switch", "-c", "private")
    host.commit({"private.txt": "mine alone"})
    private, packet = host.git("rev-parse", "HEAD"), host.add("Work")
    for options in ({}, {"into": "feature"}):
        with pytest.raises(charter.CharterError, match="that you have not pushed"):
            charter.run(host.ledger, agent_command=WORK, **options)
    assert private not in team.origin.git("cat-file", "--batch-all-objects", "--batch-check")
    assert charter.run(host.ledger, agent_command=WORK, base="private").ok and team.landed() == [packet]


def test_a_tree_that_never_landed_is_checked_and_continued_elsewhere(team, tmp_path):
    packet = team.first.add("Work", test_command=f"test -f draft && test -f {tmp_path}/fixed")
    work(team.first, f"echo 1 > draft; {block(status='blocked')}")
    other = team.join()
    (tmp_path / "fixed").touch()
    assert charter.retry(other.ledger, packet, checks_only=True).verified
    assert team.origin.git("show", f"{TARGET}:draft") == "1"
    assert charter.recheck(team.join().ledger, packet).holds


def test_a_disagreement_is_settled_for_the_second_agent_on_another_host(team):
    team.first.commit(GREEN)
    team.first.git("push", "-q", "origin", "main")
    packet = team.first.add("Add half(a)", test_command=UNITTEST, second_opinion=True)
    work(team.first, both(agent(team.first, FLOOR), agent(team.first, EXACT)))
    assert team.first.packet(packet).phase == "BLOCKED"
    assert charter.approve(team.join().ledger, packet, second=True)[0].verified
    assert team.origin.git("show", f"{TARGET}:calc.py") == EXACT["calc.py"].strip()


def test_a_snapshot_of_a_checkout_is_never_pushed(team):
    team.first.write({"private.txt": "mine alone"})
    private, packet = team.first.git("hash-object", "private.txt"), team.first.add("Work")
    charter.run(team.first.ledger, agent_command=f"echo 1 > draft; {GIVE_UP}", worktree=False)
    assert team.origin.git("for-each-ref", "refs/charter") == ""
    charter.retry(team.first.ledger, packet, keep=True)
    work(team.join(), "exit 1")  # a host without that snapshot starts afresh
    assert team.first.packet(packet).phase == "FAILED"
    team.first.add("In a worktree")
    assert work(team.first).ok
    assert private not in team.origin.git("cat-file", "--batch-all-objects", "--batch-check")


def test_edits_in_a_checkout_are_left_for_their_own_host_to_check(team):
    packet = team.first.add("Work", test_command="test -f draft")
    charter.run(team.first.ledger, agent_command=f"echo 1 > draft; {GIVE_UP}", worktree=False)
    charter.retry(team.first.ledger, packet, checks_only=True, check_now=False)
    assert work(team.join()).packets == []
    assert charter.run(team.first.ledger, agent_command="exit 1").packets[0].verified


def test_a_published_branch_counts_as_landed_on_any_host_once_squashed(team):
    packet, other = team.first.add("Work", expected_output={"type": "pr"}), team.join()
    assert work(team.first, "echo 1 > made").ok
    other.commit({"made": "1\n"})
    other.git("push", "-q", "origin", f"HEAD:{TARGET}")
    following = other.add("Next", after=[packet])
    assert work(other).ok and team.landed() == [following]


def test_a_landing_is_reverted_from_another_host(team):
    packet = team.first.add("Work")
    assert work(team.first).ok
    assert charter.cancel(team.join().ledger, packet, revert=True).revert_commit == team.origin.git("rev-parse", TARGET)
    assert packet not in team.origin.git("ls-tree", "--name-only", TARGET)


def test_a_watcher_takes_in_its_users_commits_only_once_they_are_pushed(team):
    host, outcomes = team.first, []
    worker = team.start_worker(host, WORK)
    wait_until(lambda: "Waiting for work" in output_of(host))
    for step in (lambda: host.commit({"private": "1"}), lambda: host.git("push", "-q", "origin", "main")):
        step()
        packet = host.add("Work")
        wait_until(lambda packet=packet: output_of(host).partition(f"{packet} DONE")[2].count("Waiting for work"))
        outcomes.append("private" in team.origin.git("ls-tree", "--name-only", TARGET))
    worker.terminate()
    assert outcomes == [False, True]


def test_a_run_that_lapses_beside_its_rescuer_still_records_its_own_edits(team, server, tmp_path):
    packet, neighbour = team.first.add("Work"), Repo(team.first.path)
    with ThreadPoolExecutor() as pool, closing(neighbour):
        running = pool.submit(work, team.first, f"echo 1 > draft; echo $$ > {tmp_path}/pid; exec sleep 100", packet)
        pids_in(tmp_path / "pid")
        with team.first.ledger._thread_lock:  # as if the process were frozen
            expire_leases(server, team)
            assert f"{packet}: its runner died, and its edits are kept" in recover_on(neighbour)
            neighbour.ledger.transact(lambda state: steering.cancel(state, state.packet(packet), "no rerun"))
        assert not running.result().ok
    assert len(team.first.events("request.exited")) == 1 and "draft" in charter.diff(team.first.ledger, packet)


def test_a_worker_that_is_beaten_checks_the_combined_tree(team, monkeypatch):
    packet, person = team.first.add("Work", test_command="true"), team.clone()

    def push_first():
        person.git("pull", "-q", "origin", TARGET)
        person.commit({"theirs": "1"})
        person.git("push", "-q", "origin", f"HEAD:{TARGET}")

    before_first(monkeypatch, "land", push_first)
    assert work(team.first).ok and team.landed() == [packet]
    assert len(team.first.events("landing.abandoned")) == 1
    verdicts = [event for event in team.first.events("check.ran") if event["purpose"] == "verdict"]
    assert verdicts[-1]["tree"] == team.origin.git("rev-parse", f"{TARGET}^{{tree}}")
    assert {"theirs", packet} <= set(team.origin.git("ls-tree", "--name-only", TARGET).split())


def test_a_worker_that_stalls_before_its_push_cannot_land_late(team, server, monkeypatch):
    """The target has not moved when it wakes, so a compare-and-swap alone would let cancelled work in."""
    packet, other = team.first.add("Work"), team.join()

    def meanwhile():
        expire_leases(server, team)
        assert recover_on(other) == [f"{packet}: its checks start again"]
        charter.cancel(other.ledger, packet)

    before_first(monkeypatch, "land", meanwhile)
    work(team.first)
    assert team.first.packet(packet).phase == "CANCELLED" and team.landed() == []


def test_a_push_that_wins_against_recovery_counts_once(team, server, monkeypatch):
    packet, other = team.first.add("Work"), team.join()
    land, find_tip = RemoteTarget.land, RemoteTarget.find_tip

    def race(target, old, new):
        def look_then_lose(looker):
            monkeypatch.setattr(RemoteTarget, "find_tip", find_tip)
            tip = find_tip(looker)
            assert land(target, old, new)
            return tip

        expire_leases(server, team)
        monkeypatch.setattr(RemoteTarget, "find_tip", look_then_lose)
        assert recover_on(other) == [f"{packet}: its landing had happened"]
        return True

    monkeypatch.setattr(RemoteTarget, "land", race)
    work(team.first)  # which may notice, before it ends, that it has lost its lease
    assert team.first.packet(packet).phase == "DONE"
    assert team.landed() == [packet] and len(team.first.events("landing.finished")) == 1


@pytest.mark.parametrize("arrives", [True, False])
def test_a_push_with_no_reply_lands_once(team, monkeypatch, arrives):
    packet, push = team.first.add("Work"), RemoteTarget._push

    def lose_the_reply(*args):
        monkeypatch.setattr(RemoteTarget, "_push", push)
        assert not arrives or push(*args) is None
        raise remote_target.RemoteFailed("The connection was reset.")

    before_first(monkeypatch, "land", lambda: monkeypatch.setattr(RemoteTarget, "_push", lose_the_reply))
    assert work(team.first).ok and team.landed() == [packet]
    assert len(team.first.events("landing.abandoned")) == (not arrives)


def test_a_landing_stays_open_while_the_git_remote_is_away(team, monkeypatch):
    monkeypatch.setattr(remote_target, "PATIENCE_SECONDS", 0)
    packet, away = team.first.add("Work"), team.folder / "away"
    before_first(monkeypatch, "land", lambda: team.origin.path.rename(away))
    assert work(team.first).error.code == "git_remote_unreachable"
    away.rename(team.origin.path)
    assert work(team.first).ok and team.landed() == [packet]
    assert len(team.first.packet(packet).requests) == 1


def test_a_protected_branch_blocks_the_packet_with_the_reason(team, monkeypatch):
    packet, hook = team.first.add("Work"), team.origin.path / "hooks" / "update"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ncase "$1" in refs/heads/*) echo "reviews are required"; exit 1; esac\n')
    before_first(monkeypatch, "land", lambda: hook.chmod(0o755))
    work(team.first)
    assert team.first.packet(packet).phase == "BLOCKED"
    assert "reviews are required" in team.first.packet(packet).phase_history[-1].reason


def test_with_no_git_remote_nothing_starts(team):
    packet = team.first.add("Work")
    team.first.git("remote", "remove", "origin")
    with pytest.raises(charter.CharterError, match="there is no 'origin'"):
        work(team.first)
    assert team.first.packet(packet).phase == "PENDING"


def test_a_result_outlasts_a_server_restart(team, server, tmp_path):
    packet = team.first.add("Work", test_command="true")
    command = f"touch {tmp_path}/began; until test -f {tmp_path}/down; do sleep .02; done; {WORK}"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(work, team.first, command)
        wait_until((tmp_path / "began").exists)
        server.stop(crash=True)
        (tmp_path / "down").touch()
        with pytest.raises(TimeoutError):
            running.result(0.7)
        server.start()
        assert running.result().ok
    assert len(team.first.packet(packet).requests) == 1 and team.landed() == [packet]


def test_a_worker_past_its_lease_stops_its_agent_and_goes_on_as_a_new_run(tmp_path, url, proxy):
    with Team(tmp_path, url, "lease_seconds = 3\n") as team:
        host, pid_file = team.join(port=proxy.port), tmp_path / "pid"
        late = f"echo late > late; echo $$ > {pid_file}; until test -f {tmp_path}/go; do sleep .05; done"
        late += "; charter report --status done; exec sleep 100"
        worker = team.start_worker(host, f"if test -f {pid_file}; then {WORK}; else {late}; fi")
        packet = team.first.add("Taken over")
        (agent,) = pids_in(pid_file)
        proxy.cut()
        (tmp_path / "go").touch()
        wait_until(lambda: recover_on(team.first))
        assert work(team.first).ok
        wait_until(lambda: not is_running(agent))
        proxy.mend()
        following = team.first.add("For the new run")
        wait_until(lambda: team.first.packet(following).phase == "DONE")
        worker.terminate()
        assert worker.wait(30) == 130 and "Going on as run-" in output_of(host), output_of(host)
        assert team.landed() == [packet, following]
        assert "late" not in team.origin.git("ls-tree", "--name-only", TARGET).split()
        lost = team.first.packet(packet).requests[0]
        assert "+late" in charter.diff(team.first.ledger, lost)
        assert lost not in [event["request"] for event in team.first.events("request.reported")]
        charter.verify(team.first.ledger)


def test_edits_with_a_secret_are_approved_or_kept_only_on_their_own_host(team):
    packet, other = team.first.add("Work", test_command="test -f key"), team.join()
    work(team.first, "printf 'ghp_%s' aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hL5xR7 > key")
    with pytest.raises(charter.CharterError, match="not here"):
        charter.approve(other.ledger, packet)
    with pytest.raises(charter.CharterError, match="not here"):
        charter.retry(other.ledger, packet, keep=True)
    assert charter.approve(team.first.ledger, packet)[0].verified
