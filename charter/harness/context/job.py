"""One run's hold on one packet. Every write goes through its fence."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from charter.events.envelope import Event
from charter.harness.context.actor import ACTOR
from charter.harness.context.run import Interrupted, Run
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.projections.state import State
from charter.rules import attempts, phases

FENCE_SECONDS = 0.2


class Job:
    def __init__(self, run: Run, packet_id: str, request_id: str = "") -> None:
        self.run, self.ledger = run, run.ledger
        self.packet_id, self.request_id = packet_id, request_id
        self._fenced_at = time.monotonic()
        self._other_guards: list[Callable[[], None]] = []

    @property
    def ids(self) -> dict[str, Any]:
        """The fields that make an event this request's."""
        return {"packet": self.packet_id, "request": self.request_id}

    def packet(self) -> PacketState:
        return self.ledger.read(lambda state: state.packet(self.packet_id))

    def request(self) -> RequestState:
        return self.ledger.read(lambda state: state.request(self.request_id))

    def step(self, text: str) -> None:
        self.run.observer.step(self.packet_id, text)

    def guard(self) -> None:
        """Called often while waiting. It raises when the run is interrupted, or the packet is cancelled or taken."""
        self.run.guard()
        for guard in self._other_guards:
            guard()
        if time.monotonic() - self._fenced_at > FENCE_SECONDS:
            self.ledger.read(lambda state: attempts.fence(state, self.packet_id, self.run.id))
            self._fenced_at = time.monotonic()

    @contextmanager
    def also_guarded_by(self, guard: Callable[[], None]) -> Iterator[None]:
        self._other_guards.append(guard)
        try:
            yield
        finally:
            self._other_guards.remove(guard)

    def fence(self, state: State) -> PacketState:
        """The packet, if this run still holds its claim."""
        packet = attempts.fence(state, self.packet_id, self.run.id)
        if not self.ledger.log.holds_lease(self.run.id):
            raise Interrupted("the run lost its lease", code="lease_lost")
        return packet

    def decide(self, decide: Callable[[State, PacketState], Sequence[Event]]) -> list[Event]:
        """Append only if this run still holds the claim."""
        return self.ledger.transact(lambda state: decide(state, self.fence(state)), actor=ACTOR)

    def record(self, *events: Event) -> None:
        self.decide(lambda state, packet: events)

    def preserve(self, *events: Event) -> None:
        """Record an attempt's output and edits, which are kept even if it no longer counts."""
        self.ledger.transact(lambda state: events, actor=ACTOR)

    def requeue(self, reason: str, *, crashed: bool = False) -> None:
        """A landing whose outcome is not known keeps the claim, and recovery finishes it once this run is over."""
        self.decide(
            lambda state, packet: [] if packet.landing else phases.interrupt(state, packet, reason, crashed=crashed)
        )
