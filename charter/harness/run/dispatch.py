"""`charter agent --exec`: keep the jobs busy until nothing is ready."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Any

import msgspec

from charter.events.errors import BadInput, CharterError, Unreachable
from charter.events.ledger import RunEnded, RunStarted
from charter.git.target import Target
from charter.harness.agent.roles import ARCHITECT, role_names, role_of, skills_of
from charter.harness.agent.runner_pool import Fleet, RunnerChoice
from charter.harness.context.job import Job
from charter.harness.context.run import ACTOR, OUTAGES, Interrupted, Observer, Run, current_policy, start_run
from charter.harness.job.loop import work_on
from charter.harness.run import tmux
from charter.harness.run.placement import Isolation
from charter.harness.run.preflight import own_logs, require_green_base
from charter.harness.run.recovery import recover
from charter.harness.run.scope import Scope
from charter.harness.run.summary import RunSummary, summarise
from charter.harness.workspace.unaccepted_edits import require_accepted_settings
from charter.ledger.core import Ledger
from charter.ledger.inputs import suggestion
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import attempts
from charter.version import __version__

MAX_JOBS = 64
RECOVERY_SECONDS = 10  # how often a long run looks for other runs' deaths
OUTAGE_PAUSE_SECONDS = 0.5
ALONE_AFTER_CRASHES = 2  # so that a packet which kills its runner takes no others down with it


class RunOptions(RunnerChoice, kw_only=True, frozen=True):
    """The flags of `charter agent --exec`."""

    status: Sequence[str] = ()
    agent: str | None = None
    jobs: int = 1
    worktree: bool | None = None  # None: in git, for more than one packet
    base: str | None = None
    into: str | None = None
    allow_red: bool = False
    watch: bool = False
    wait: bool = True  # for a paused runner
    budget: float | None = None
    tmux: bool = False


def run(
    ledger: Ledger, packets: Sequence[str] | str = (), *, observer: Observer | None = None, **options: Any
) -> RunSummary:
    """Run `next`, some packets, or by default all until nothing is ready. `options` are those of `RunOptions`."""
    settings = RunOptions(**options)
    if not 1 <= settings.jobs <= MAX_JOBS:
        raise BadInput(f"--jobs must be from 1 to {MAX_JOBS}.")
    if settings.budget is not None and not settings.budget >= 0:
        raise BadInput("--budget must be a number of US dollars.")
    if settings.tmux:
        tmux.require_tmux()
    with start_run(ledger, observer) as current, ExitStack() as held:
        dispatcher = Dispatcher(current, settings, held)
        with _interruptible(dispatcher):
            return dispatcher.dispatch([packets] if isinstance(packets, str) else packets)


class Dispatcher:
    def __init__(self, run: Run, options: RunOptions, held: ExitStack) -> None:
        self.run, self.ledger, self.options = run, run.ledger, options
        self.fleet = Fleet(run, options, options.budget, patient=options.watch)
        self.fleet.waits = options.wait
        self.isolation = Isolation(run, held, options.worktree, options.base, options.into)
        self.policy = current_policy(run.ledger)
        self.wake: SimpleQueue[None] = SimpleQueue()  # safe to use from a signal handler
        self.jobs: dict[str, threading.Thread] = {}
        self.worked: dict[str, None] = {}
        self.begun = self.alone = False
        self.in_checkout: str | None = None  # the last packet to work there
        self.failure: BaseException | None = None

    def dispatch(self, names: Sequence[str]) -> RunSummary:
        ledger, options = self.ledger, self.options
        self.run.git.left_out = own_logs(ledger.root)
        self._recover()
        require_accepted_settings(ledger, self.run.git)
        self.isolation.notice_merged()
        status = [options.status] if isinstance(options.status, str) else options.status
        self.scope = ledger.read(lambda state: Scope(state, names, status, options.agent))
        self.several = options.watch or ledger.read(self.scope.expected) > 1
        self.isolation.decide(several=self.several)
        if options.jobs > 1 and self.several and not self.isolation.by_default:
            self.run.observer.warn("Without worktrees, packets run one at a time.")
        stopped: CharterError | None = None
        try:
            with self._watching():
                stopped = self._outlast_outages() if options.watch and ledger.log.remote else self._loop()
        except CharterError as error:
            if not self.worked and not isinstance(error, Interrupted):
                self._end(error)
                raise
            stopped = error
        except BaseException:
            self.run.interrupted = True
            raise
        finally:
            for thread in list(self.jobs.values()):
                thread.join()
        if self.failure:
            raise self.failure
        self._end(stopped)
        ids = [*self.worked, *(each.id for each in ledger.read(self.scope.members))]
        return summarise(self.run, self.fleet, list(dict.fromkeys(ids)), self.isolation.target, stopped)

    def _outlast_outages(self) -> CharterError | None:
        """A worker that loses its lease or its git remote goes on as a new run, and recovers what the old one held."""
        outage: CharterError | None = None
        while True:
            try:
                if outage:
                    self.fleet.halted, self.begun = None, False
                    self.run.begin_again()
                    outage = None
                    self.run.observer.notice(f"Going on as {self.run.id}.")
                    self._recover()
                if (stopped := self._loop()) is None or stopped.code not in OUTAGES:
                    return stopped
            except CharterError as error:
                stopped = error
                if error.code not in OUTAGES and (outage or self.ledger.log.holds_lease(self.run.id)):
                    raise  # with the lease gone, any failure may be that of a check which was ended for it
            for thread in list(self.jobs.values()):
                thread.join()
            if not outage:
                self.run.observer.warn(f"{self.run.id} has stopped its work: {stopped.message}")
            outage = stopped
            time.sleep(OUTAGE_PAUSE_SECONDS)
            if self.run.interrupted:
                raise Interrupted("the run was interrupted")

    def _loop(self) -> CharterError | None:
        """Returns why it stopped early, if it did."""
        recovered_at, announced = time.monotonic(), False
        recovery_seconds = min(RECOVERY_SECONDS, self.ledger.config.lease_seconds / 2)
        while True:
            self.run.guard()
            running = bool(self.jobs)
            waiting, until = self._fill()
            if not running and not self.jobs:
                if (reason := self.fleet.stop_reason()) and (waiting or self.fleet.halted):
                    return reason
                if until and not self.options.wait:
                    return self.fleet.pause_error(until)
                if not waiting and not (self.options.watch and self.scope.ids is None):
                    return None
                if not announced:
                    self.run.observer.notice(f"Waiting for {'the runner' if until else 'work'}. Ctrl-C stops.")
            announced = not running and not self.jobs
            seconds = (until - datetime.now(UTC)).total_seconds() if until else recovery_seconds
            with suppress(Empty):
                self.wake.get(timeout=max(0.01, min(seconds, 1 if self.jobs else recovery_seconds)))
            if time.monotonic() - recovered_at > recovery_seconds:
                self._recover()
                recovered_at = time.monotonic()

    def _fill(self) -> tuple[bool, datetime | None]:
        """Start what can start. Returns whether more is ready, and when a runner that it waits for resumes."""
        limit = self.options.jobs if self.isolation.by_default else 1
        while len(self.jobs) < limit and not (self.alone and self.jobs):
            packet, until = self.ledger.read(self._pick)
            if packet is None:
                return until is not None, until
            alone = packet.crashes >= ALONE_AFTER_CRASHES
            if self.fleet.stop_reason() or self.run.interrupted or (alone and self.jobs):
                break
            if self.options.watch and not self.jobs:
                self._look_again()
            if (target := self.isolation.prepare(packet)) is None and self.in_checkout in self.jobs:
                break
            self.alone, self.in_checkout = alone, self.in_checkout if target else packet.id
            with suppress(attempts.Outrun):
                self._start(packet, target)
        return True, None

    def _look_again(self) -> None:
        """A watcher lives for days, so after each idle spell it takes up new commits and the project's checks."""
        try:
            require_accepted_settings(self.ledger, self.run.git)
            self.ledger.reload_settings()
            self.policy = current_policy(self.ledger)
            self.isolation.take_in_base()
        except CharterError as error:
            if error.code in OUTAGES:
                raise
            self.run.warn_once(f"{error.message} The run goes on as it was.")

    def _pick(self, state: State) -> tuple[PacketState | None, datetime | None]:
        pauses = []
        for packet in self.scope.startable(state):
            if packet.id in self.jobs or self._is_in_another_checkout(state, packet):
                continue
            if not _needs_agent(packet):
                return packet, None
            if not (until := self.fleet.paused_until(self.fleet.assign(_agent(packet), packet.work.complexity).name)):
                return packet, None
            pauses.append(until)
        return None, min(pauses, default=None)

    def _is_in_another_checkout(self, state: State, packet: PacketState) -> bool:
        """A person asked for checks of edits that only their host has. After a crash there, any host starts afresh."""
        if not (self.ledger.log.remote and packet.phase == "VERIFYING" and packet.worked) or packet.crashes:
            return False
        last = state.request(packet.worked)
        if not (last.workspace and last.recorded) or last.workspace.target:
            return False
        return not (os.path.isdir(last.workspace.directory) and self.run.git.has_trees(last.recorded.tree))

    def _start(self, packet: PacketState, target: Target | None) -> None:
        if _needs_agent(packet):
            self.fleet.require_usable(self.fleet.assign(_agent(packet), packet.work.complexity))
            list(skills_of(self.ledger.root, role_of(self.ledger.config, _agent(packet))))
            if _agent(packet) not in (roles := role_names(self.ledger.config)):
                hint = suggestion(_agent(packet), roles)
                self.run.warn_once(f"The agent {_agent(packet)!r} has no role, so it gets a bare prompt. {hint}")
        if not self.begun:
            self._begin(target)
        self.ledger.transact(lambda state: attempts.claim(state, packet, self.run.owner, self.policy), actor=ACTOR)
        self.scope.taken(packet.id)
        self.worked[packet.id] = None
        thread = self.jobs[packet.id] = threading.Thread(target=self._work, args=(packet.id, target), name=packet.id)
        thread.start()

    def _work(self, packet_id: str, target: Target | None) -> None:
        try:
            work_on(Job(self.run, packet_id), self.fleet, target, tmux.open_window if self.options.tmux else None)
        except CharterError as error:
            self.fleet.halted = self.fleet.halted or error
        except BaseException as error:
            self.failure, self.run.interrupted = error, True
        finally:
            del self.jobs[packet_id]
            self.wake.put(None)

    def _begin(self, target: Target | None) -> None:
        settings = msgspec.to_builtins({"config": self.ledger.config, "options": self.options}, enc_hook=str)
        started = RunStarted(
            run=self.run.id,
            version=__version__,
            config_blob=self.ledger.put(msgspec.json.encode(settings)),
            jobs=self.options.jobs,
            target=target.branch if target else None,
        )
        self.ledger.transact(lambda state: [started])
        self.begun = True
        if self.several and not self.options.allow_red:
            require_green_base(self.run, target)

    def _end(self, stopped: CharterError | None) -> None:
        if self.begun:
            reason = stopped.message.partition("\n")[0][:500] if stopped else "nothing more is ready"
            ended = RunEnded(run=self.run.id, reason=reason)
            with suppress(Unreachable):  # the summary says why it stopped, and a run needs no end in the log
                self.ledger.transact(lambda state: [ended], actor=ACTOR)

    def _recover(self) -> None:
        for line in recover(self.run):
            self.run.observer.notice(f"Recovered: {line}.")

    @contextmanager
    def _watching(self) -> Iterator[None]:
        stop = threading.Event()

        def listen() -> None:
            for _ in self.ledger.log.changes(stop):
                if self.wake.empty():
                    self.wake.put(None)

        listener = threading.Thread(target=listen, name="watch")
        if self.options.watch:
            listener.start()
        try:
            yield
        finally:
            stop.set()
            if self.options.watch:
                listener.join()


def _needs_agent(packet: PacketState) -> bool:
    return packet.phase not in ("VERIFYING", "BLOCKED") and not packet.only_checks_left


def _agent(packet: PacketState) -> str:
    return ARCHITECT if attempts.is_planning(packet) else packet.work.agent


@contextmanager
def _interruptible(dispatcher: Dispatcher) -> Iterator[None]:
    """Ctrl-C sets a flag, so that it never lands in the middle of a write."""

    def interrupt(*_: object) -> None:
        dispatcher.run.interrupted = True
        dispatcher.wake.put(None)

    wanted = (
        (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    )
    hangup_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN  # as under nohup
    before = {each: signal.signal(each, interrupt) for each in wanted if not (each == signal.SIGHUP and hangup_ignored)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
