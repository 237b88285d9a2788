"""The net under the known faults: a runner that fails packet after packet at once, and in the same words."""

import re
import threading
from typing import NamedTuple

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.harness.context import ACTOR, Run
from charter.projections.state import State
from charter.rules import phases

STREAK_LENGTH = 3
QUICK_SECONDS = 30  # a client may retry for a while before it gives up

_TIME_OR_ID = re.compile(r"[\w-]*\d[\w-]*")


class _Failure(NamedTuple):
    packet: str
    request: str
    wording: str


class Streaks:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._current: dict[str, list[_Failure]] = {}  # by runner
        self._excused: set[_Failure] = set()
        self._lock = threading.Lock()

    def note_other_ending(self, runner: str) -> None:
        with self._lock:
            self._current.pop(runner, None)

    def note_quick_failure(self, runner: str, packet: str, request: str, error: str) -> None:
        """For an attempt that left no report and no edit. It halts the run if it completes a streak."""
        failure = _Failure(packet, request, wording=_TIME_OR_ID.sub("#", error))
        with self._lock:
            alike = [each for each in self._current.get(runner, ()) if each.wording == failure.wording]
            streak = self._current[runner] = [*alike, failure]
            if len({each.packet for each in streak}) >= STREAK_LENGTH:
                self._excused.update(streak)
                self._run.halt(_fails_every_packet(runner, error))

    def queue_again(self) -> None:
        """Take back the failures of each whole streak. Call it once their jobs have ended."""
        if self._excused:
            self._run.ledger.transact(self._excuses, actor=ACTOR)

    def _excuses(self, state: State) -> list[Event]:
        return [event for each in self._excused for event in phases.excuse(state.packet(each.packet), each.request)]


def _fails_every_packet(runner: str, error: str) -> CharterError:
    """Only the first line goes into an event, since the agent's output stays in blobs."""
    return CharterError(
        f"The runner {runner!r} failed {STREAK_LENGTH} packets in a row at once, with the same error.\n{error}",
        "They are queued again, and no attempt was spent. If the packets are at fault, edit or cancel them.",
        code="runner_failing",
    )
