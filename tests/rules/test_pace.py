"""Which packet starts next, and how many run at once."""

from types import SimpleNamespace

import pytest

from charter.events.work import Context, Work
from charter.rules.train import Pace, least_likely_to_conflict


@pytest.mark.parametrize(
    ("history", "at_once"),
    [
        ("", 8),
        ("LLLLLL", 8),
        ("C", 4),
        ("CCCCC", 1),
        ("CCCLLLL", 1),
        ("CCCLLLLL", 2),
        ("CCCLLLLCLLLL", 1),
        ("CCC" + "L" * 15, 8),
    ],
)
def test_conflicts_slow_a_run_and_landings_speed_it_up_again(history, at_once):
    pace = Pace(8)
    for letter in history:
        pace = pace.after_conflict() if letter == "C" else pace.after_landing()
    assert pace.at_once == at_once


@pytest.mark.parametrize(
    ("ready", "chosen"),
    [
        ([], None),
        ([("P1", "free"), ("P1", "other")], 0),
        ([("P1", "busy"), ("P1", "busy"), ("P1", "free")], 2),
        ([("P1", "busy"), ("P1", "busy")], 0),
        ([("P0", "busy"), ("P1", "free")], 0),
    ],
)
def test_a_packet_with_other_files_goes_first_within_a_priority(ready, chosen):
    works = [Work(instruction="Do", priority=priority, context=Context(files=(file,))) for priority, file in ready]
    packets = [SimpleNamespace(work=work) for work in works]
    assert least_likely_to_conflict(packets, {"busy"}) is (None if chosen is None else packets[chosen])
