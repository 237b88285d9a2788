"""The cache may lag behind a series of adds. Nobody can tell, except by looking at the cache itself."""

import shutil

import pytest

import charter
from charter.events import disk
from charter.projections import projector
from charter.projections.cache import CACHE_NAME, StateCache
from charter.rules import ids


def lag(repo):
    segments = repo.ledger.log.segments
    cache = StateCache(repo.directory / "cache" / CACHE_NAME, segments)
    try:
        return segments.head().seq - cache.begin().position.seq
    finally:
        cache.db.close()


def queued(path):
    with charter.open(path) as ledger:
        return [packet.id for packet in charter.queue(ledger)]


@pytest.fixture
def added(repo):
    packets = [charter.add(repo.ledger, f"Packet {n}") for n in range(4)]
    assert lag(repo) == 3
    return packets


# spec: log#the-cache
def test_the_lag_is_bounded(repo, monkeypatch):
    monkeypatch.setattr(projector, "LAG_EVENTS", 3)
    lags = []
    for _ in range(7):
        charter.add(repo.ledger, "One more")
        lags.append(lag(repo))
    assert lags == [0, 1, 2, 0, 1, 2, 0]


@pytest.mark.parametrize(
    "action",
    [lambda ledger, _: ledger.close(), lambda ledger, _: ledger.position(), charter.cancel],
    ids=["close", "read", "another command"],
)
def test_anything_but_an_add_ends_the_lag(repo, added, action):
    action(repo.ledger, added[-1])
    assert lag(repo) == 0


# spec: log#the-cache
def test_another_process_sees_every_add(repo, added):
    assert [packet["id"] for packet in repo.json("queue")] == added


def test_a_reader_sees_every_add_while_the_writer_is_suspended(repo, added, monkeypatch):
    monkeypatch.setattr(projector, "PATIENCE_SECONDS", 0)
    with disk.Lock(repo.ledger.log.lock_path):
        assert queued(repo.path) == added


def test_a_reader_that_cannot_write_sees_every_add(repo, added, monkeypatch):
    monkeypatch.setattr(projector.os, "access", lambda path, mode: False)
    monkeypatch.setattr(projector, "private_folder", lambda ledger: None)
    assert queued(repo.path) == added
    assert lag(repo) == 3


@pytest.mark.parametrize("meanwhile", ["read", "write", "replay", "delete the cache", "be refused"])
def test_the_series_goes_on_after_anything_else(repo, added, meanwhile):
    with charter.open(repo.path) as other:
        if meanwhile == "read":
            other.position()
        elif meanwhile == "write":
            added.append(charter.add(other, "In between"))
        elif meanwhile == "replay":
            charter.replay(other)
        elif meanwhile == "delete the cache":
            shutil.rmtree(repo.directory / "cache")
        else:
            with pytest.raises(charter.CharterError):
                charter.add(repo.ledger, "Refused", after=["nothing"])
    added += [charter.add(repo.ledger, "Later") for _ in range(3)]
    assert queued(repo.path) == added
    assert charter.verify(repo.ledger).packets == len(added)


def test_an_add_can_name_a_packet_that_is_not_saved_yet(repo, added):
    waiting = charter.add(repo.ledger, "Wait", after=[added[-1]])
    assert not charter.get_packet(repo.ledger, waiting).ready


def test_a_key_that_is_not_saved_yet_adds_nothing(repo, added):
    assert charter.add(repo.ledger, "Once", key="k") == charter.add(repo.ledger, "Once", key="k")


def test_an_id_that_is_not_saved_yet_is_not_drawn_again(repo, monkeypatch):
    draws = iter(b"\1\2\2\1\3")
    monkeypatch.setattr(ids.os, "urandom", lambda count: bytes([next(draws)]) * 4)
    assert [charter.add(repo.ledger, "Unlucky") for _ in range(3)] == ["wp-01010101", "wp-02020202", "wp-03030303"]
    assert lag(repo) == 2


def test_an_id_that_was_drawn_ahead_may_be_taken_by_name(repo, monkeypatch):
    draws = iter([b"\1" * 4 + b"\2" * 4, b"\3" * 4, b"\4" * 4])
    monkeypatch.setattr(ids.os, "urandom", lambda count: b"\0" * 4)
    repo.add()
    monkeypatch.setattr(ids.os, "urandom", lambda count: next(draws))
    [spare] = {"wp-01010101", "wp-02020202"} - {repo.add()}
    assert charter.add(repo.ledger, "By name", id=spare) == spare
    assert repo.add() == "wp-04040404"


def test_the_lag_is_bounded_after_the_cache_is_replaced(repo, added, monkeypatch):
    monkeypatch.setattr(projector, "LAG_EVENTS", 5)
    with charter.open(repo.path) as other:
        charter.replay(other)
    for _ in range(12):
        charter.add(repo.ledger, "One more")
        assert lag(repo) < 5


def test_adds_with_keys_move_to_a_cache_that_was_replaced(repo, added):
    with charter.open(repo.path) as other:
        charter.replay(other)
    for n in range(5):
        charter.add(repo.ledger, "One more", key=f"key-{n}")
    assert lag(repo) <= 1


@pytest.mark.parametrize("copy", ["older", "longer"])
def test_the_series_leaves_no_hole_in_a_cache_that_followed_another_copy_of_the_log(repo, tmp_path, copy):
    repo.add("In both")
    shutil.copytree(repo.directory, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))
    if copy == "longer":
        with charter.open(tmp_path / "copy") as ledger:
            charter.add_many(ledger, [{"instruction": "Only in the copy"}] * 2)
    repo.ledger.position()
    added = queued(repo.path) + [repo.add() for _ in range(3)]

    def swap_logs():
        for name in ("events", "head"):
            (repo.directory / name).rename(tmp_path / name)
            (tmp_path / "copy" / name).rename(repo.directory / name)
            (tmp_path / name).rename(tmp_path / "copy" / name)

    swap_logs()
    queued(repo.path)
    swap_logs()
    added.append(repo.add(key="saves the series"))
    assert queued(repo.path) == added
    assert charter.verify(repo.ledger).ok
