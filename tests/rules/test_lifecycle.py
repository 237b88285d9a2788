"""The lifecycle's tables are the ones that its spec shows."""

import re
from pathlib import Path
from typing import get_args

from charter.events.packets import Cause
from charter.projections.packets import STATUSES
from charter.rules.lifecycle import TRANSITIONS

SPEC = (Path(__file__).parents[2] / "spec/lifecycle.md").read_text()


def rows_under(heading):
    section = SPEC.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")][2:]


# spec: lifecycle#phases
def test_the_moves_and_statuses_of_each_phase():
    shown = {
        phase: (set(moves.replace("or a stop", "FAILED, BLOCKED, CANCELLED, PENDING").split(", ")), tuple(statuses))
        for phase, moves, *statuses in rows_under("Phases")
    }
    assert shown == {phase: (moves, STATUSES[phase]) for phase, moves in TRANSITIONS.items()}


# spec: lifecycle#blocked-packets
def test_every_cause_has_a_way_out():
    shown = {cause for row in rows_under("Blocked packets") for cause in re.findall(r"\w+", row[0])}
    assert shown == set(get_args(Cause))
