"""`charter invoke`: add a packet and run it, directly or through the architect, by its size."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from charter.events.errors import BadInput
from charter.events.work import NEEDS_NO_FILES, Complexity, Work
from charter.harness.context import Observer
from charter.harness.roles import ARCHITECT, role_names
from charter.harness.run import run
from charter.harness.runners import Assigner
from charter.harness.scope import RunOptions, options_of
from charter.harness.summary import RunSummary
from charter.ledger.core import Ledger
from charter.ledger.inputs import suggestion
from charter.packets.authoring import add_checked, draft_of
from charter.rules.creation import Draft
from charter.rules.lifecycle import MAX_ATTEMPTS

COMPLEX_POINTS = 4

_LARGE = re.compile(
    r"\b(architect\w*|redesign|rewrite|migrat\w+|overhaul|from scratch|end.to.end|across)\b", re.IGNORECASE
)
_LIST_ITEM = re.compile(r"^\s*(?:[-*]|\d+[.)])\s", re.MULTILINE)


class Route(Struct, kw_only=True):
    agent: str
    complexity: Complexity
    estimated: bool
    route: str  # direct or architect
    attempts: int
    reasons: list[str]


def estimate(work: Work) -> tuple[Complexity, list[str]]:
    """No point is simple, up to three medium, and more complex. spec/harness.md has this table."""
    words, items = len(work.instruction.split()), len(_LIST_ITEM.findall(work.instruction))
    places = len(work.context.files) + 2 * len(work.context.directories)
    large = sorted({word.lower() for word in _LARGE.findall(work.instruction)})
    signs = [
        (_points(words, 15, 60, 200), f"{words} words"),
        (_points(items, 2, 6), f"{items} listed steps"),
        (_points(places, 2, 6), f"{len(work.context.files)} files and {len(work.context.directories)} folders"),
        (_points(len(work.success_criteria), 2, 5), f"{len(work.success_criteria)} criteria"),
        (min(len(work.specs), 2), f"{len(work.specs)} specs"),
        (2 * min(len(large), 2), f"words of large work ({', '.join(large)})"),
    ]
    points = sum(score for score, _ in signs)
    reasons = [f"{text}: +{score}" for score, text in signs if score] or ["a short instruction with little context"]
    return "complex" if points >= COMPLEX_POINTS else "medium" if points else "simple", reasons


def _points(count: int, *thresholds: int) -> int:
    return len([each for each in thresholds if count > each])


def _routed(ledger: Ledger, agent: str, instruction: str, fields: dict[str, Any]) -> tuple[Draft, Route]:
    if agent not in (names := role_names(ledger.config)):
        raise BadInput(f"There is no agent {agent!r}.", f"{suggestion(agent, names)} Roles are in charter.toml.")
    draft = draft_of({**fields, "instruction": instruction, "agent": agent}, "The packet")
    estimated = fields.get("complexity") is None
    complexity, reasons = estimate(draft.work) if estimated else (draft.work.complexity, ["--complexity says so"])
    draft.work = replace(draft.work, complexity=complexity)
    draft.split = complexity == "complex" and draft.work.expected_output.type not in NEEDS_NO_FILES
    if complexity == "complex" and not draft.split:
        reasons.append(f"a {draft.work.expected_output.type} is not divided")
    way = ARCHITECT if draft.split else "direct"
    attempts = MAX_ATTEMPTS[complexity]
    return draft, Route(
        agent=agent, complexity=complexity, estimated=estimated, route=way, attempts=attempts, reasons=reasons
    )


def route(ledger: Ledger, agent: str, instruction: str, **fields: Any) -> Route:
    """How `invoke` would route this, and why. It writes nothing."""
    return _routed(ledger, agent, instruction, fields)[1]


def invoke(
    ledger: Ledger, agent: str, instruction: str, *, observer: Observer | None = None, **given: Any
) -> RunSummary:
    """Add a packet and run it. `given` holds the fields of `Work`, `key`, and those of `RunOptions`."""
    ledger.require_writable()
    options = {name: given.pop(name) for name in RunOptions.__struct_fields__ if name in given}
    draft, way = _routed(ledger, agent, instruction, given)
    assigner = Assigner(ledger.config, options_of(options))
    assigner.assign(ARCHITECT if draft.split else agent, way.complexity).require_usable()
    [packet_id] = add_checked(ledger, [draft])
    if observer:
        observer.notice(
            f"Added {packet_id}: {way.complexity}, {'to the architect first' if draft.split else 'run directly'}."
        )
    return run(ledger, [packet_id], observer=observer, **options)
