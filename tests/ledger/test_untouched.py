"""A packet that has only been added is not copied into the cache: it is read from its line."""

import os

import pytest

import charter
from charter.events import log
from charter.events.packets import PacketCreated, Source
from charter.events.work import Work
from charter.projections import cache
from charter.projections.packets import new_packet
from charter.projections.tables import PACKET_COLUMNS, packet_row


def count(repo, table):
    return repo.ledger.read(lambda state: state.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"key": "once"},
        {"source": Source(tool="beads", id="BD-1"), "created_at": "2001-01-01T00:00:00.000000Z"},
        {"work": Work(instruction="Größe " * 400, agent="qa", priority="P0", specs=("a",), after=("wp-00000000",))},
    ],
)
def test_its_row_is_the_one_that_a_fold_would_give(repo, fields):
    given = {"packet": "wp-00000001", "phase": "PENDING", "invoked_by": "human", "work": Work(instruction="Do it")}
    [event] = repo.ledger.transact(lambda state: [PacketCreated(**given | fields)])
    row = repo.ledger.read(lambda state: state.db.execute(f"SELECT {PACKET_COLUMNS} FROM packets").fetchone())
    assert row == packet_row(new_packet(event))
    assert (repo.ledger.read(lambda state: state.packet(event.packet)), count(repo, "bodies")) == (new_packet(event), 0)


def test_it_is_read_from_the_start_of_a_segment_and_copied_once_it_changes(repo, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1)
    first, second = repo.add("First"), repo.add("Second")
    charter.cancel(repo.ledger, first)
    assert [(each.instruction, each.phase) for each in map(repo.packet, (first, second))] == [
        ("First", "CANCELLED"),
        ("Second", "PENDING"),
    ]
    assert count(repo, "bodies") == 1


# spec: log#the-cache
def test_a_line_that_was_edited_is_never_served(repo):
    repo.add(test_command="make test")
    repo.add()
    repo.ledger.close()
    [segment] = (repo.directory / "events").iterdir()
    segment.write_bytes(segment.read_bytes().replace(b"make test", b"true     "))
    assert f"{segment.name}, line 2 (seq 2): its hash does not match" in repo.run("claim", "next", status=4).stderr


def test_a_long_fold_is_committed_in_parts_and_gives_the_same_cache(repo, monkeypatch):
    first, second, _ = (repo.add() for _ in range(3))
    waiting = repo.add(after=[first, second])
    charter.report(repo.ledger, packet=first, status="done", verify=False)
    monkeypatch.setattr(cache, "BATCH_EVENTS", 2)
    charter.replay(repo.ledger)
    assert [each.id for each in repo.packet(waiting).waiting_for] == [second]
    assert charter.verify(repo.ledger).ok


def test_lines_that_changed_places_are_never_served(repo):
    added = [repo.add() for _ in range(5)]
    repo.ledger.close()
    [segment] = (repo.directory / "events").iterdir()
    lines = segment.read_bytes().splitlines(keepends=True)
    segment.write_bytes(b"".join(lines[n] for n in (0, 3, 4, 1, 2, 5)))
    assert "line 3 (seq 3): it has seq 5" in repo.run("show", added[1], status=4).stderr


@pytest.mark.parametrize("size", [0, 10])
def test_a_cut_segment_before_its_line_is_reported_as_damage(repo, monkeypatch, size):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1)
    _, second = repo.add(), repo.add()
    repo.ledger.close()
    os.truncate(repo.ledger.log.segments.path(2), size)
    assert "is damaged" in repo.run("show", second, status=4).stderr


def test_an_empty_file_among_the_segments_does_no_harm(repo, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1)
    charter.add_many(repo.ledger, [{"instruction": "First"}] * 2)
    last = repo.add("Last")
    (repo.directory / "events/000000000003.jsonl").touch()
    assert charter.verify(repo.ledger).ok
    assert repo.packet(last).instruction == "Last"
