"""Fail or crash at the Nth write, sync or rename, for every N. Nothing acknowledged is lost; no half is seen."""

import itertools
import random
import shutil
from collections import Counter

import pytest

import charter
from charter.events import log
from tests.ledger.fake_disk import FakeDisk, PowerCut
from tests.support import Repo

SIZES = (3, 1, 2, 1)  # packets in each command
LONG = "long " * 2000  # goes to a blob


def write_commands(path):
    """Returns the numbers of the commands that were acknowledged."""
    acknowledged = []
    with charter.open(path, is_agent=True) as ledger:
        for number, size in enumerate(SIZES):
            try:
                charter.add_many(ledger, [{"instruction": f"{number} {LONG if number == 1 else ''}"}] * size)
                acknowledged.append(number)
            except (charter.CharterError, OSError):
                continue
            except PowerCut:
                break
    return acknowledged


@pytest.mark.parametrize("unsynced", ["dropped", "zeroed", "torn", "kept"])
@pytest.mark.parametrize("fault", ["crash", "error", "full"])
def test_every_fault_at_every_call(tmp_path, monkeypatch, fault, unsynced):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 3000)
    Repo.create(tmp_path / "start", git=False)
    for at in itertools.count(1):
        path = shutil.copytree(tmp_path / "start", tmp_path / str(at))
        with monkeypatch.context() as patch:
            fake = FakeDisk(path / ".charter", patch, random.Random(f"{fault} {unsynced}"), fault, at)
            acknowledged = write_commands(path)
            fake.lose_power(unsynced)
        with charter.open(path, is_agent=True) as ledger:
            packets = charter.queue(ledger)
            seen = Counter(int(packet.instruction.split()[0]) for packet in packets)
            assert set(acknowledged) <= set(seen), f"lost at call {at}"
            assert all(count == SIZES[number] for number, count in seen.items()), f"half a command at call {at}"
            assert all(packet.instruction == f"1 {LONG}" for packet in packets if packet.instruction[0] == "1")
            charter.add(ledger, "9 afterwards")
            assert charter.verify(ledger).packets == len(packets) + 1
        if fake.calls < at:
            break
    assert at > 15 and len(list((path / ".charter/events").iterdir())) > 1


# spec: log#writing
def test_a_failed_sync_is_an_unknown_outcome(repo, monkeypatch):
    def fail(fd):
        raise OSError(5, "Input/output error")

    monkeypatch.setattr("charter.events.disk.sync", fail)
    with pytest.raises(charter.CharterError, match="may or may not be recorded"):
        repo.add()
