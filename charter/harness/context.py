"""What every part of the harness is given: the run, and its hold on one packet."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import Owner, SetupRan
from charter.events.requests import CheckPurpose, CheckRun, LandingStarted
from charter.events.work import Check, Work
from charter.findings import Finding, Objection, feedback, in_words, of_kind
from charter.forges.registry import without_tokens
from charter.git.kept import keep_trees
from charter.git.remote_target import PullRequestBranch, RemoteTarget
from charter.git.repository import Git, environment, open_git
from charter.git.target import Target
from charter.judge.answers import Ran
from charter.judge.change import Repository
from charter.judge.frameworks.results import Results, decode_results, encode_results
from charter.judge.trees import Listener, Machine, Setup
from charter.ledger.copies import folders_to_hide, update_safety_copy
from charter.ledger.core import Ledger
from charter.location import copy_id, slots_folder
from charter.masking import Masker
from charter.packets.hidden import hidden_places
from charter.process.launcher import Ended, Launcher
from charter.process.sandbox import REQUEST_VARIABLES, TAG
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.projections.state import State
from charter.rules import attempts, phases
from charter.rules.attempts import ACTOR
from charter.rules.outcome import Fix, Land, Outcome, Reopen
from charter.rules.pull_requests import is_pull_request_branch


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
    from charter.process.supervised import end_processes

    while not over.wait(0.1):
        if not ledger.log.holds_lease(run):
            end_processes(lambda each: each.startswith(f"{tag}:"))
            return


# The codes of errors that end a run, after which a new one can go on once the network is back.
OUTAGES = ("lease_lost", "remote_unreachable", "remote_busy", "outcome_unknown", "git_remote_unreachable")


class Interrupted(CharterError):
    """The attempt cannot go on, through no fault of its packet."""

    code = "interrupted"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message, "What was done so far is recorded. `charter work` says what is left.", code=code)


class Run:
    def __init__(self, ledger: Ledger, observer: Observer | None = None) -> None:
        self.ledger = ledger
        self.observer = observer or Observer()
        self.interrupted = False
        self.halted: CharterError | None = None  # why no further attempt may start
        self.warnings: list[str] = []
        self.check_jobs: int | None = None  # if only so many checks may run at once
        self.tried_checks: set[Check] = set()  # those that have been seen to start in a clean tree
        self.life = ExitStack()
        self._draw_id()

    def _draw_id(self) -> None:
        self.id = "run-" + os.urandom(4).hex()
        self.tag = f"{copy_id(self.ledger.location)}:{self.id}"
        self.forget_machine()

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
        git = open_git(self.ledger.location, {TAG: self.tag})
        self.life.callback(git.objects.close)
        return git

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.git)

    @cached_property
    def machine(self) -> Machine:
        ledger, settings = self.ledger, self.ledger.config.worktree
        variables = _inherited_variables(ledger)
        launcher = Launcher(
            location=ledger.location,
            tag=self.tag,
            wanted_sandbox=ledger.config.sandbox.mode,
            masker=ledger.masker,
            blobs=ledger.log.blobs,
            variables=without_tokens(variables, ledger.config.forge.kind),
            users_variables=variables,
            unreadable=lambda: [*hidden_places(ledger), *folders_to_hide(ledger)],
        )
        setup = Setup(
            command=settings.setup, inputs=settings.setup_inputs, lock=settings.lock, build_caches=settings.build_caches
        )
        return Machine(self.git, launcher, setup, slots_folder(ledger.location), self.id, self.check_jobs)

    def forget_machine(self) -> None:
        """The settings or the environment may have changed, so no check's answer counts any more."""
        vars(self).pop("machine", None)
        self.tried_checks = set()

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
            update_safety_copy(ledger)
            ledger.log.observe = None


FENCE_SECONDS = 0.2
_LIBPQ_ACCESS = ("PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGSSLCERT", "PGSSLKEY")


class Job(Listener):
    """One run's hold on one packet. Every write goes through its fence."""

    def __init__(self, run: Run, packet_id: str, request_id: str = "") -> None:
        self.run, self.ledger = run, run.ledger
        self.packet_id, self.request_id = packet_id, request_id
        self._fenced_at = time.monotonic()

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

    def warn(self, text: str) -> None:
        self.run.observer.warn(f"{self.packet_id}: {text}.")

    def setup_ran(self, ended: Ended) -> None:
        self.preserve(SetupRan(packet=self.packet_id, duration_ms=ended.duration_ms, passed=ended.exit_code == 0))

    def guard(self) -> None:
        """Called often while waiting. It raises when the run is interrupted, or the packet is cancelled or taken."""
        self.run.guard()
        if time.monotonic() - self._fenced_at > FENCE_SECONDS:
            self.ledger.read(lambda state: attempts.fence(state, self.packet_id, self.run.id))
            self._fenced_at = time.monotonic()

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

    def act(
        self,
        decided: Outcome | None,
        findings: Sequence[Finding] = (),
        *,
        after: Event | None = None,
        intent: LandingStarted | None = None,
    ) -> None:
        """The one place where an outcome ends an attempt. `after` says how its work was delivered.

        A landing is settled by its `intent`, whoever holds the claim by then.
        """
        assert not isinstance(decided, Land), "work that must land is Done only once it has"
        reasons = decided.reasons if isinstance(decided, Fix | Reopen) else of_kind(Objection, findings)
        feedback_blob = self.ledger.put(feedback(reasons, findings)) if reasons else None

        def decide(state: State) -> list[Event]:
            packet = state.packet(self.packet_id) if intent else self.fence(state)
            if intent and (packet.landing is None or packet.landing.commit != intent.commit):
                return []  # another run's recovery was quicker
            ending = phases.conclude(packet, self.request_id, decided, feedback_blob) if decided else []
            return [after, *ending] if after else ending

        self.ledger.transact(decide, actor=ACTOR)
        if isinstance(decided, Fix):
            self.step(f"sent back: {in_words(decided.reasons)}")

    def requeue(self, reason: str, *, crashed: bool = False) -> None:
        """A landing whose outcome is not known keeps the claim, and recovery finishes it once this run is over."""
        self.decide(
            lambda state, packet: [] if packet.landing else phases.interrupt(state, packet, reason, crashed=crashed)
        )


def _inherited_variables(ledger: Ledger) -> dict[str, str]:
    """This process's, without those of an outer request and those that open a shared ledger."""
    withheld = (*REQUEST_VARIABLES, "CHARTER_REMOTE", *(_LIBPQ_ACCESS if ledger.log.remote else ()))
    variables = {name: value for name, value in environment().items() if name not in withheld}
    if not ledger.log.remote:
        return variables
    from charter.ledger.shared import holds_password

    return {name: value for name, value in variables.items() if not holds_password(ledger.log, value)}


def known_flaky(ledger: Ledger) -> frozenset[str]:
    return frozenset(ledger.read(lambda state: state.ledger().flaky_tests))


def origin_of(check: Check, work: Work | None) -> Literal["test_command", "verification_spec", "charter.toml"]:
    own = work.checks() if work else ()
    if check not in own:
        return "charter.toml"
    return "test_command" if work and work.test_command and check == own[0] else "verification_spec"


def as_recorded(ledger: Ledger, ran: Ran, work: Work | None = None) -> CheckRun:
    """A run as the log has it, with the results of its tests in a blob."""
    run = replace(ran.run, origin=origin_of(ran.check, work))
    if ran.results is None:
        return run
    earlier = ledger.read(lambda state: state.ledger().large_results.get(run.command))
    stored = encode_results(_masked(ledger.masker, ran.results), earlier, partial(_blob_bytes, ledger))
    return replace(run, tests_blob=ledger.log.blobs.put(stored))


def read_results(ledger: Ledger, run: CheckRun) -> Results | None:
    return decode_results(run.tests_blob, partial(_blob_bytes, ledger)) if run.tests_blob else None


def _blob_bytes(ledger: Ledger, name: str) -> bytes | None:
    return path.read_bytes() if (path := ledger.log.blobs.find(name)) else None


def _masked(masker: Masker, results: Results) -> Results:
    """Each text is masked by itself, so that the blob stays JSON."""

    def mask(value: object) -> object:
        if isinstance(value, dict):
            return {key: mask(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [mask(each) for each in value]
        return masker.mask_text(value) if isinstance(value, str) else value

    if not masker.may_change(msgspec.json.encode(results)):
        return results
    return msgspec.convert(mask(msgspec.to_builtins(results)), Results)


class RunListener(Listener):
    """For checks outside any job. `event_for` says how each run goes into the log, if it does."""

    def __init__(
        self,
        run: Run,
        event_for: Callable[[str, CheckPurpose, CheckRun], Event] | None = None,
        say: Callable[[str], object] = str,
    ) -> None:
        self._run, self._event_for, self._say = run, event_for, say
        self.runs: list[CheckRun] = []

    def guard(self) -> None:
        self._run.guard()

    def step(self, text: str) -> None:
        self._say(text)

    def check_ran(self, tree: str, purpose: CheckPurpose, ran: Ran) -> None:
        self.runs.append(recorded := as_recorded(self._run.ledger, ran))
        if self._event_for:
            keep_trees(self._run.git, tree)
            event = self._event_for(tree, purpose, recorded)
            self._run.ledger.transact(lambda state: [event], actor=ACTOR)
