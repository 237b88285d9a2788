"""Runs, as the log tells them."""

from typing import Literal, TypeVar

from msgspec import Struct

from charter.events.envelope import Event
from charter.events.errors import Unreachable
from charter.events.ledger import RunEnded, RunnerPaused, RunStarted
from charter.ledger.core import Ledger
from charter.projections.state import State

E = TypeVar("E", bound=Event)
MAX_RUNS = 50  # the latest ones
NOTHING_MORE_IS_READY = "nothing more is ready"  # all that the log has to tell a finished run from a stopped one


class PastRun(Struct, kw_only=True):
    """A run that `stopped` said why, and one that `died` left no word."""

    id: str
    state: Literal["running", "finished", "stopped", "died"]
    started_at: str
    ended_at: str | None
    reason: str | None
    target: str | None


def latest_runs(ledger: Ledger, state: State) -> list[PastRun]:
    """Oldest first."""
    ends = {each.run: each for each in _latest(ledger, state, RunEnded)}
    return [_past_run(ledger, state, each, ends.get(each.run)) for each in _latest(ledger, state, RunStarted)]


def latest_pauses(ledger: Ledger, state: State) -> list[RunnerPaused]:
    return _latest(ledger, state, RunnerPaused)


def _latest(ledger: Ledger, state: State, kind: type[E]) -> list[E]:
    places = state.other_places(str(kind.__struct_config__.tag))[-MAX_RUNS:]
    return [event for event in ledger.log.segments.events_at(places) if isinstance(event, kind)]


def _past_run(ledger: Ledger, state: State, started: RunStarted, ended: RunEnded | None) -> PastRun:
    run = PastRun(
        id=started.run, state="running", started_at=started.ts, ended_at=None, reason=None, target=started.target
    )
    if ended:
        run.state = "finished" if ended.reason == NOTHING_MORE_IS_READY else "stopped"
        run.ended_at, run.reason = ended.ts, ended.reason
    elif has_died(ledger, state, started.run):
        run.state = "died"
    return run


def has_died(ledger: Ledger, state: State, run: str) -> bool:
    """The log cannot know this, so the past does not. With a shared ledger's server away, nobody does."""
    try:
        return type(state) is State and not ledger.log.is_alive(run)
    except Unreachable:
        return False
