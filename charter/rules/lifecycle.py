"""The lifecycle: which phase may follow which. Every write is held to this table."""

from collections.abc import Sequence

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import PacketCreated, Phase, PhaseChanged
from charter.events.work import Complexity
from charter.projections.state import State

_STOPS: set[Phase] = {"FAILED", "BLOCKED", "CANCELLED", "PENDING"}

TRANSITIONS: dict[Phase, set[Phase]] = {
    "PENDING": {"ACCEPTED", "BLOCKED", "CANCELLED"},
    "ACCEPTED": {"EXECUTING", *_STOPS},
    "EXECUTING": {"VERIFYING", *_STOPS},
    "VERIFYING": {"DONE", "FIXING", *_STOPS},
    "FIXING": {"EXECUTING", *_STOPS},
    "DONE": {"CANCELLED"},
    "FAILED": {"PENDING", "VERIFYING", "CANCELLED"},
    "BLOCKED": {"PENDING", "VERIFYING", "CANCELLED"},
    "CANCELLED": {"PENDING"},
}
FIRST_PHASES: set[Phase] = {"PENDING", "DONE", "FAILED", "BLOCKED", "CANCELLED"}  # all but PENDING only by import

MAX_ATTEMPTS: dict[Complexity, int] = {"simple": 3, "medium": 5, "complex": 10}
MAX_CRASHES = 5  # a packet whose runner dies this often under it, with no progress in between, is FAILED


def check_moves(state: State, events: Sequence[Event]) -> None:
    phases: dict[str, Phase] = {}
    for event in events:
        if isinstance(event, PacketCreated):
            if event.phase not in FIRST_PHASES:
                raise CharterError(f"A packet cannot be created as {event.phase}.", code="illegal_move")
            phases[event.packet] = event.phase
        elif isinstance(event, PhaseChanged):
            before = phases.get(event.packet) or state.packet(event.packet).phase
            if event.phase not in TRANSITIONS[before]:
                raise CharterError(
                    f"{event.packet} is {before}, and cannot become {event.phase}.",
                    f"See `charter show {event.packet}`.",
                    code="illegal_move",
                )
            phases[event.packet] = event.phase
