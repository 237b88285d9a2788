"""What every log must do. Each test runs on local files and on PostgreSQL, through two ledgers open at once."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

import charter
from charter.events import log
from charter.events.ledger import RunEnded
from tests.postgres.hosts import files_of
from tests.support import Repo, wait_until


@pytest.fixture(params=["files", "postgres"])
def pair(request):
    """Two users of one ledger: on one machine, or on two hosts."""
    if request.param == "postgres":
        team = request.getfixturevalue("team")
        yield team.first, team.join()
    else:
        one = request.getfixturevalue("repo")
        yield one, (other := Repo(one.path))
        other.close()


def note(host, *reasons):
    return host.ledger.transact(lambda state: [RunEnded(run="run-0", reason=reason) for reason in reasons])


def notes(host):
    host.ledger.position()
    return [event["reason"] for event in host.events("run.ended")]


def test_an_acknowledged_command_is_read_at_once_by_another(pair):
    one, other = pair
    for writer, reader in [(one, other), (other, one)] * 3:
        packet = writer.add("Ünïcode \x00 \\ ' \u2028 stays")
        assert reader.packet(packet).instruction == writer.packet(packet).instruction
    assert files_of(one) == files_of(other)


def test_a_decision_sees_all_that_came_before_it(pair):
    def count(host):
        with charter.open(host.path) as ledger:
            for _ in range(25):
                ledger.transact(lambda state: [RunEnded(run="run-0", reason=str(state.position.seq))])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, pair * 2))
    assert notes(pair[0]) == notes(pair[1]) == [str(seq) for seq in range(1, 101)]
    assert charter.verify(pair[1].ledger).seq == 101


def test_one_key_makes_one_packet(pair):
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(lambda host: host.add("Once", key="k"), pair))) == 1


def test_a_command_is_whole_and_numbered_without_gaps(pair):
    one, other = pair
    note(one, "a")
    stored = note(other, *map(str, range(9000)))  # more than the server sends at once
    assert (stored[0].seq, stored[-1].seq, stored[0].txn_end) == (3, 9002, 9002)
    assert notes(one) == ["a", *map(str, range(9000))]


def test_a_refused_or_empty_decision_writes_nothing_and_frees_the_lock(pair):
    one, other = pair
    with pytest.raises(ZeroDivisionError):
        one.ledger.transact(lambda state: [1 / 0])
    with pytest.raises(charter.BadInput):
        note(one, "fine", 7)
    assert note(one) == []
    assert note(other, "next")[0].seq == 2


def test_segments_depend_on_the_lines_alone(pair, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1500)
    one, other = pair
    for number, host in enumerate([one] * 12 + [other, one] * 8 + [other] * 12):
        note(host, *["x" * number] * (1 + number % 3))
    assert len(files_of(one)) > 8
    assert files_of(one) == files_of(other)
    assert charter.verify(one.ledger).hash == charter.verify(other.ledger).hash


def test_an_unfinished_tail_is_ignored_then_saved(pair):
    one, other = pair
    note(one, "before")
    with open(one.ledger.log.segments.path(1), "ab") as file:
        file.write(b'{"type":"run.ended","seq":3')
    assert one.ledger.position().seq == 2
    note(other, "after")
    assert notes(one) == ["before", "after"]
    assert [path.read_bytes() for path in (one.directory / "tails").iterdir()] == [b'{"type":"run.ended","seq":3']


def test_a_lost_head_file_and_cache_are_rebuilt(pair):
    one, other = pair
    note(one, "a")
    directory = one.directory
    one.close()
    for path in [directory / "head", *(directory / "cache").iterdir()]:
        path.unlink()
    note(one, "b")
    assert notes(other) == ["a", "b"]


@pytest.mark.parametrize("size", [0, 10, 4 << 20, (4 << 20) + 1])
def test_a_blob_is_found_by_another(pair, tmp_path, size):
    one, other = pair
    content = os.urandom(size)
    (tmp_path / "source").write_bytes(content)
    name = one.ledger.log.blobs.put_file(tmp_path / "source")
    assert name == sha256(content).hexdigest() == one.ledger.log.blobs.put(content)
    blobs = other.ledger.log.blobs
    assert list(blobs.names()) == list(blobs.names(name[:5])) == [name]
    assert blobs.find(name).read_bytes() == content
    assert list(blobs.names()) == [name]
    assert blobs.find("0" * 64) is None


def test_a_redaction_reaches_everyone(pair):
    one, other = pair
    leaked, unseen, kept = (one.ledger.put(text) for text in ("a hunter22", "b hunter22", "harmless"))
    assert other.ledger.text(leaked) == "a hunter22"
    assert charter.redact(other.ledger, containing="hunter22", reason="leaked").blobs == sorted([leaked, unseen])
    for host in pair:
        host.ledger.position()
        assert list(host.ledger.log.blobs.names()) == [kept]
        assert not any(b"hunter22" in path.read_bytes() for path in host.directory.glob("blobs/*/*"))


def test_a_run_is_alive_while_it_lasts_and_leaves_the_log_alone(pair):
    one, other = (host.ledger for host in pair)
    assert not other.log.is_alive("run-00000001")
    with one.log.alive("run-00000001"):
        assert one.log.holds_lease("run-00000001")
        assert one.log.is_alive("run-00000001") and other.log.is_alive("run-00000001")
    assert not other.log.is_alive("run-00000001")
    assert other.position().seq == 1


def test_a_watcher_hears_of_an_append(pair):
    one, other = pair
    stop, heard = threading.Event(), []

    def watch():
        for _ in other.ledger.log.changes(stop):
            heard.append(other.ledger.position().seq)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        wait_until(lambda: note(one, "is it listening?") and heard)
        last = note(one, "x")[0].seq
        wait_until(lambda: last in heard)
    finally:
        stop.set()
        watcher.join()
