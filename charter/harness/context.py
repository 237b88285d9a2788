"""What every part of the harness is given: the run, and its hold on one packet."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Owner
from charter.events.work import Policy
from charter.git.folders import users_refs
from charter.git.remote_target import PullRequestBranch, RemoteTarget
from charter.git.repository import Git, open_git
from charter.git.target import Target
from charter.harness.process.environment import TAG
from charter.harness.process.launcher import Launcher
from charter.ledger.config import Config
from charter.ledger.core import Ledger
from charter.ledger.location import copy_id
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.projections.state import State
from charter.rules import attempts, phases
from charter.rules.pull_requests import is_pull_request_branch

# The name under which the harness writes events that no person typed.

ACTOR = "charter"


# How a caller follows a run.


class Observer:
    """Hears what a run is doing, from any of its threads. Extend it, and override what you need."""

    def step(self, packet: str, text: str) -> None:
        """A packet's job moved on."""

    def output(self, packet: str, text: str) -> None:
        """Whole lines from an agent, readable and masked. They may hold control characters."""

    def finished(self, packet: str) -> None:
        """The packet's job is over."""

    def notice(self, text: str) -> None:
        """Something about the whole run."""

    def warn(self, text: str) -> None:
        """Something that a person should look at."""


# The settings that a claim pins, so that the packet's agent cannot weaken them.


def current_policy(ledger: Ledger) -> Policy:
    return policy_of(ledger, ledger.config)


def policy_of(ledger: Ledger, config: Config) -> Policy:
    ledger.masker.refuse_secrets(config.checks)
    return Policy(
        checks=config.checks,
        protected=config.protected,
        trust_agent_commands=config.trust.agent_commands,
        reviewer=config.reviewer,
        prove=config.prove,
    )


# A run's sign of life: a kernel lock on a local ledger, and a lease on a shared one.


@contextmanager
def alive(ledger: Ledger, run: str, tag: str, is_interrupted: Callable[[], bool]) -> Iterator[None]:
    """Inside, the run owns its claims. If its lease lapses, the processes with its tag are ended."""
    with ledger.log.alive(run, ledger.config.lease_seconds, is_interrupted):
        over = threading.Event()
        if ledger.log.remote:
            threading.Thread(target=_enforce, args=(ledger, run, tag, over), daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _enforce(ledger: Ledger, run: str, tag: str, over: threading.Event) -> None:
    """This has a thread of its own, since the jobs' threads may be waiting on a silent network."""
    from charter.harness.process.supervised import end_processes

    while not over.wait(0.1):
        if not ledger.log.holds_lease(run):
            end_processes(lambda each: each.startswith(f"{tag}:"))
            return


# A run: one process's spell of work. It owns claims and processes for as long as it lives.

# The codes of errors that end a run, after which a new one can go on once the network is back.
OUTAGES = ("lease_lost", "remote_unreachable", "remote_busy", "outcome_unknown", "git_remote_unreachable")


class Interrupted(CharterError):
    """The attempt cannot go on, through no fault of its packet."""

    code = "interrupted"


class Run:
    def __init__(self, ledger: Ledger, observer: Observer | None = None) -> None:
        self.ledger = ledger
        self.observer = observer or Observer()
        self.interrupted = False
        self.halted: CharterError | None = None  # why no further attempt may start
        self.warnings: list[str] = []
        self.base_failures: dict[tuple[object, ...], str | None] = {}  # the failing command, by tree and checks
        self.check_slots: threading.Semaphore | None = None  # if only so many checks may run at once
        self.life = ExitStack()
        self._draw_id()

    def _draw_id(self) -> None:
        self.id = "run-" + os.urandom(4).hex()
        self.tag = f"{copy_id(self.ledger.location)}:{self.id}"
        self.launcher = Launcher(self.ledger, self.tag)

    def begin(self) -> None:
        self.life.enter_context(alive(self.ledger, self.id, self.tag, lambda: self.interrupted))
        self.ledger.log.observe = self.observer.warn

    def begin_again(self) -> None:
        """Go on under a new id, and leave what the old one held to recovery. No job may be running."""
        self.life.close()
        self.halted = None
        self._draw_id()
        self.git.env[TAG] = self.tag
        self.begin()

    @cached_property
    def git(self) -> Git:
        return open_git(self.ledger.location, {TAG: self.tag})

    @cached_property
    def users_refs(self) -> dict[str, str]:
        """What each job's own repository starts with."""
        return users_refs(self.git)

    @property
    def owner(self) -> Owner:
        return Owner(name=self.id, run=self.id, host=os.uname().nodename)

    def target(self, branch: str) -> Target:
        log = self.ledger.log
        if is_pull_request_branch(branch):
            return self.pull_request_branch(branch)
        if log.remote is None:
            return Target(self.git, branch, self._wait)

        remote = self.ledger.config.worktree.remote
        return RemoteTarget(self.git, branch, remote, lambda: log.turn(self.id, branch), self.guard)

    def _wait(self, why: str) -> None:
        self.warn_once(why)
        self.guard()

    def pull_request_branch(self, branch: str) -> PullRequestBranch:
        remote = self.ledger.config.worktree.remote
        return PullRequestBranch(self.git, branch, remote, self.guard, is_team=self.ledger.log.remote is not None)

    def guard(self) -> None:
        """Called often while waiting. It raises when the work must stop."""
        if self.interrupted:
            raise Interrupted("the run was interrupted")
        if not self.ledger.log.holds_lease(self.id):
            raise Interrupted("the run lost its lease", code="lease_lost")

    def halt(self, why: CharterError) -> None:
        """Let the running attempts finish, and start no other. The first cause is the one that is reported."""
        self.halted = self.halted or why

    def warn_once(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            self.observer.warn(text)


@contextmanager
def start_run(ledger: Ledger, observer: Observer | None = None) -> Iterator[Run]:
    ledger.require_writable()
    run = Run(ledger, observer)
    with run.life:
        run.begin()
        try:
            yield run
        finally:
            ledger.log.observe = None


# One run's hold on one packet. Every write goes through its fence.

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
