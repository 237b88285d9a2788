"""Torn tails, lost lines, broken caches and newer formats."""

import hashlib
import json
import shutil
from datetime import UTC, datetime

import pytest

import charter
from charter.events import log
from charter.events.packets import PhaseChanged
from charter.events.segments import RECORD_BYTES


def segment(repo):
    return repo.directory / "events/000000000001.jsonl"


# spec: log#writing, log#reading
def test_a_writer_dies_anywhere_in_a_command(repo):
    repo.add("Before")
    head, before = (repo.directory / "head").read_bytes(), segment(repo).read_bytes()
    ledger = charter.open(repo.path, is_agent=True)
    charter.add_many(ledger, [{"instruction": "Torn"}] * 2)
    command = segment(repo).read_bytes()[len(before) :]
    near_an_end = [size for size in range(len(command) + 1) if b"\n" in command[max(size - 3, 0) : size + 3]]
    sizes = sorted({0, 1, *range(0, len(command), 37), *near_an_end})
    for size in sizes:
        segment(repo).write_bytes(before + command[:size])
        (repo.directory / "head").write_bytes(head)
        charter.add(ledger, "After")
        whole = ["Torn"] * 2 * (size == len(command))
        assert [event["work"]["instruction"] for event in repo.events()[1:]] == ["Before", *whole, "After"]
        assert [packet.instruction for packet in charter.queue(ledger)] == ["Before", *whole, "After"]
    assert {path.read_bytes() for path in (repo.directory / "tails").iterdir()} == {
        command[:size] for size in sizes[1:-1]
    }
    assert charter.verify(ledger).ok


# spec: log#reading
def test_removed_lines_stop_writers_until_the_loss_is_accepted(repo):
    kept = [repo.add(f"Packet {n}") for n in range(6)][:2]
    segment(repo).write_bytes(b"".join(segment(repo).read_bytes().splitlines(keepends=True)[:-4]))
    for command in (["verify"], ["add", "More"], ["queue"]):
        assert "000000000001.jsonl, line 4" in repo.run(*command, status=4).stderr
    assert "--accept-loss" in repo.run("doctor", status=4).stdout
    repo.run("add", "More", status=4)
    repo.run("doctor", "--accept-loss", "--reason", "disk replaced")
    more = repo.run("add", "More").stdout.strip()
    assert [packet["id"] for packet in repo.json("queue")] == [*kept, more]
    assert [(loss["lost_seq"], loss["reason"]) for loss in repo.json("verify")["losses"]] == [(7, "disk replaced")]
    repo.run("doctor", "--accept-loss", status=1)


# spec: log#reading
def test_accepting_damage_in_the_middle_saves_what_follows(repo):
    for n in range(3):
        repo.add(f"Packet {n}")
    segment(repo).write_bytes(segment(repo).read_bytes().replace(b"Packet 1", b"Packet X"))
    charter.accept_loss(repo.ledger)
    assert [packet.instruction for packet in charter.queue(repo.ledger)] == ["Packet 0"]
    assert b"Packet 2" in next((repo.directory / "tails").iterdir()).read_bytes()


# spec: log#the-log, log#the-cache
@pytest.mark.parametrize("harm", ["delete", "garble", "empty", "stale", "foreign"])
def test_a_bad_cache_is_rebuilt_silently(repo, tmp_path, harm):
    cache, packets = repo.directory / "cache", [repo.add("First")]
    repo.close()
    shutil.copytree(cache, tmp_path / "stale")
    (tmp_path / "other").mkdir()
    charter.init(tmp_path / "other").close()
    shutil.copytree(tmp_path / "other/.charter/cache", tmp_path / "foreign")
    packets.append(repo.add("Second"))
    repo.close()
    [file] = cache.glob("*.sqlite3")
    if harm in ("garble", "empty"):
        file.write_bytes((file.read_bytes()[:4096] + b"rubbish" * 9000) * (harm == "garble"))
    else:
        shutil.rmtree(cache)
        if harm != "delete":
            shutil.copytree(tmp_path / harm, cache)
    done = repo.run("queue", "--json")
    assert ([packet["id"] for packet in json.loads(done.stdout)], done.stderr) == (packets, "")


# spec: log#files, log#reading
@pytest.mark.parametrize("head", [None, b"", b"torn", b"rubbish" * 30])
def test_the_head_may_be_lost(repo, head):
    repo.add("First")
    (repo.directory / "head").unlink() if head is None else (repo.directory / "head").write_bytes(head)
    repo.add("Second")
    assert charter.verify(repo.ledger).packets == 2
    assert (repo.directory / "head").stat().st_size == RECORD_BYTES  # earlier versions would take more for a torn one


# spec: log#formats
@pytest.mark.parametrize("fields", ['"type":"packet.teleported"', '"type":"ledger.upgraded","format":99'])
def test_a_newer_log_asks_for_an_upgrade(repo, fields):
    [first] = repo.events()
    body = f'{{{fields},"seq":2,"ts":"{first["ts"]}","actor":"a","txn_end":2'
    with segment(repo).open("a") as file:
        file.write(f'{body},"hash":"{hashlib.sha256((first["hash"] + body).encode()).hexdigest()}"}}\n')
    before = segment(repo).read_bytes()
    for command in (["queue"], ["add", "More"]):
        assert "Upgrade Charter" in repo.run(*command, status=1).stderr
    assert segment(repo).read_bytes() == before


# spec: log#writing
@pytest.mark.parametrize(
    "bad", [{"phase": "DONE"}, {"phase": "BLOCKED", "cause": "whim"}, {"phase": "BLOCKED", "keep": 3}]
)
def test_nothing_invalid_reaches_the_log(repo, bad):
    packet = repo.add()
    with pytest.raises(charter.CharterError):
        repo.ledger.transact(lambda state: [PhaseChanged(packet=packet, reason="", **bad)])
    assert len(repo.events()) == 2


# spec: log#files, log#lines
def test_segments_close_between_commands_and_time_never_goes_back(repo, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1000)
    monkeypatch.setattr(log, "timestamp", lambda real=log.timestamp: real(datetime(2001, 1, 1, tzinfo=UTC)))
    for _ in range(3):
        charter.add_many(repo.ledger, [{"instruction": "Line\u2028separator"}] * 4)
    assert sorted(int(path.stem) for path in (repo.directory / "events").iterdir()) == [1, 6, 10]
    assert len({event["ts"] for event in repo.events()}) == 1
    assert charter.verify(repo.ledger).packets == 12
