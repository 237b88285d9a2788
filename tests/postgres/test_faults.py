"""A server that is away, silent or rewritten, and replies that never come."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import charter
from charter.events.ledger import RunEnded
from charter.events.postgres import connection, log
from charter.events.postgres.log import SEEN_FILE
from tests.postgres.hosts import files_of
from tests.postgres.servers import free_port
from tests.support import wait_until


def instructions(host):
    return [packet.instruction for packet in charter.queue(host.ledger).items]


def test_with_the_server_away_reads_say_their_age_and_writes_fail(team, server):
    packet = team.first.add("Long, and not fetched yet. " * 1000)
    host, blob = team.join(), team.first.ledger.put("Not fetched either")
    os.utime(host.directory / SEEN_FILE, (time.time() - 7200,) * 2)
    server.stop()
    try:
        read = host.run("queue")
        assert packet in read.stdout
        assert read.stderr.count("Cannot reach") == 1 and "mirror, which is 2:00:" in read.stderr
        assert host.json("add", "Refused", status=1)["error"]["code"] == "remote_unreachable"
        assert "is on the server" in host.ledger.text(blob)
        for needs_blobs in (lambda: charter.verify(host.ledger), lambda: charter.unset_remote(host.path)):
            with pytest.raises(charter.CharterError, match="Cannot reach"):
                needs_blobs()
    finally:
        server.start()
    team.first.add("Its old connection is dead, and it does not notice")
    assert len(instructions(host)) == 2 and host.ledger.log.stale is None


def test_a_silent_server_is_not_waited_for(team, proxy, monkeypatch):
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "2")
    host = team.join(port=proxy.port)
    host.add("Before")
    monkeypatch.setattr(connection.Connection, "silence_seconds", 0.3)
    proxy.cut()
    with pytest.raises(charter.CharterError, match="timeout expired"):
        host.add("During")
    assert instructions(host) == ["Before"] and "old" in host.ledger.log.stale


def test_no_server_at_the_url_changes_nothing(repo, server):
    with pytest.raises(charter.CharterError, match="Connection refused"):
        charter.set_remote(server.url(port=free_port()), repo.path)
    assert repo.ledger.log.remote is None


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_with_no_reply_is_written_once(team, proxy, arrives):
    host = team.join(port=proxy.port)

    def lose_the_reply(send):
        if arrives:
            send()
            team.first.add("Another's, on top")

    proxy.at_commit = lose_the_reply
    packet = host.add("Mine")
    assert proxy.at_commit is None and team.first.packet(packet).instruction == "Mine"
    host.add("Next")
    assert instructions(host) == ["Mine", *["Another's, on top"] * arrives, "Next"]
    assert files_of(host) == files_of(team.first)


def test_a_commit_that_cannot_be_looked_for_is_called_unknown(team, proxy, server, monkeypatch):
    monkeypatch.setattr(log, "DOUBT_SECONDS", 0.3)
    host = team.join(port=proxy.port)
    proxy.at_commit = lambda send: (send(), server.stop())
    with pytest.raises(charter.CharterError) as raised:
        host.add("Maybe")
    server.start()
    assert raised.value.code == "outcome_unknown" and instructions(host) == ["Maybe"]


def test_a_commit_that_no_standby_confirmed_is_not_acknowledged(team, server, monkeypatch):
    """Once its wait is cut short the command is there for all to read, and a failover would still lose it."""
    monkeypatch.setattr(connection.Connection, "silence_seconds", 0.5)
    monkeypatch.setattr(log, "DOUBT_SECONDS", 0.2)
    end_wait = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    server.stop()
    server.start(synchronous_standby_names="absent")
    try:
        with ThreadPoolExecutor() as pool:
            adding = pool.submit(team.first.add, "Unconfirmed")
            wait_until(lambda: server.sql(end_wait))
            assert adding.exception().code == "outcome_unknown"
    finally:
        server.stop()
        server.start()
    assert instructions(team.first) == ["Unconfirmed"]


def test_a_writer_that_stalls_loses_the_lock_and_decides_again(team, monkeypatch):
    monkeypatch.setattr(log, "STALL_SECONDS", 0.3)
    host, seen = team.join(), []

    def stall(state):
        seen.append(state.position.seq)
        if len(seen) == 1:
            team.first.add("Goes first")
        return [RunEnded(run="run-0", reason="late")]

    assert host.ledger.transact(stall)[0].seq == 3
    assert seen == [1, 2]


def test_a_lock_that_is_never_freed_is_reported(team, monkeypatch):
    monkeypatch.setattr(connection, "_SESSION", "SET lock_timeout = 50;")
    monkeypatch.setattr(log, "BUSY_SECONDS", 0.2)
    with team.first.ledger.log.writing(), pytest.raises(charter.CharterError) as raised:
        team.join().add("Waits")
    assert raised.value.code == "remote_busy"


def test_a_lease_is_renewed_and_once_lapsed_stays_lost(team, proxy):
    holder, onlooker = team.join(port=proxy.port).ledger.log, team.first.ledger.log
    with holder.alive("run-00000001", 1.5):
        time.sleep(1.8)
        assert holder.holds_lease("run-00000001") and onlooker.is_alive("run-00000001")
        proxy.cut()
        wait_until(lambda: not onlooker.is_alive("run-00000001"))
        assert not holder.holds_lease("run-00000001")
        proxy.mend()
        time.sleep(0.4)
        assert not holder.holds_lease("run-00000001") and not onlooker.is_alive("run-00000001")


def test_a_run_waits_for_the_server_unless_it_is_interrupted(team, server):
    host, interrupted = team.first, threading.Event()
    with host.ledger.log.alive("run-00000001", 60, interrupted.is_set):
        server.stop(crash=True)
        assert host.ledger.log.is_alive("run-of-a-host-that-cannot-be-asked")
        (restart := threading.Timer(0.3, server.start)).start()
        host.add("Long enough for a blob. " * 1000)
        restart.join()
        server.stop()
        threading.Timer(0.3, interrupted.set).start()
        with pytest.raises(charter.CharterError, match="Cannot reach"):
            host.add("Given up")
        server.start()
    assert len(instructions(host)) == 1


@pytest.mark.parametrize("then_appended", [0, 1, 2])
def test_a_mirror_notices_history_that_was_cut_or_replaced(team, server, then_appended):
    host = team.first
    host.add("Kept"), host.add("Removed")
    before = files_of(host)
    server.sql("DELETE FROM events WHERE seq = 3", ledger=team.url)
    newcomer = team.join()
    for _ in range(then_appended):
        newcomer.add("In its place")
    for action in (lambda: instructions(host), lambda: host.add("More"), lambda: charter.unset_remote(host.path)):
        with pytest.raises(charter.LedgerDamaged, match="cut or rewritten"):
            action()
    charter.unset_remote(host.path, force=True)
    host.close()
    assert files_of(host) == before
    assert charter.set_remote(server.new_ledger(), host.path).action == "uploaded"


def test_a_line_altered_in_place_fails_verify_and_a_newcomer(team, server):
    team.first.add("Pay 10"), team.first.add("Last")
    altered = "convert_to(replace(convert_from(line, 'UTF8'), 'Pay 10', 'Pay 99'), 'UTF8')"
    server.sql(f"UPDATE events SET line = {altered}", ledger=team.url)
    with pytest.raises(charter.LedgerDamaged, match="its event 2 is not the one"):
        charter.verify(team.first.ledger)
    with pytest.raises(charter.LedgerDamaged, match="the server's event 2: its hash does not match"):
        team.join()


def test_an_altered_blob_never_enters_a_mirror(team, server):
    blob, host = team.first.ledger.put("True"), team.join()
    server.sql("UPDATE blobs SET content = 'False'", ledger=team.url)
    with pytest.raises(charter.LedgerDamaged, match="altered"):
        host.ledger.text(blob)
    assert not list(host.directory.glob("blobs/*/*"))


def test_a_damaged_mirror_is_fetched_again_and_is_no_loss(team, cli):
    host = team.first
    host.add("Middle"), host.add("Last")
    before, path = files_of(host), host.directory / "events" / "000000000001.jsonl"
    path.write_bytes(path.read_bytes().replace(b"Middle", b"Muddle"))
    assert "charter remote set" in cli("doctor", "--accept-loss", "--reason", "x", status=1, cwd=host.path)
    charter.set_remote(team.url, host.path)
    assert files_of(host) == before and charter.verify(host.ledger).seq == 3


def test_newer_tables_ask_for_an_upgrade(team, server):
    server.sql("UPDATE head SET layout = 2", ledger=team.url)
    for action in (lambda: team.first.add("x"), team.join):
        with pytest.raises(charter.UpgradeNeeded):
            action()
