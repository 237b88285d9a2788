"""`charter agent --exec` from start to end: it claims each packet that can start, and gives it a job."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import msgspec
import psutil

from charter.events.errors import CharterError, Unreachable
from charter.events.ledger import RunEnded, RunStarted
from charter.git.target import Target
from charter.harness.base import require_green_base
from charter.harness.checkout import require_accepted_settings
from charter.harness.claims import pinned_settings
from charter.harness.context import OUTAGES, Interrupted, Job, Observer, Run, start_run
from charter.harness.deliver import Deliveries
from charter.harness.execution import open_window, require_tmux
from charter.harness.job import needs_agent, work_on
from charter.harness.placement import Placement
from charter.harness.recovery import recover
from charter.harness.requirements import only_a_repair_is_ready
from charter.harness.roles import agent_for, role_names, role_of, skills_of
from charter.harness.runners import Assigner, Assignment, Budget, Pauses, RunnerPool, paused
from charter.harness.scope import RunOptions, Scope, options_of
from charter.harness.summary import Notifier, RunSummary, summarise
from charter.ledger.config import load_config
from charter.ledger.copies import update_safety_copy
from charter.ledger.core import Ledger
from charter.ledger.inputs import suggestion
from charter.packets.concerns import NOTHING_MORE_IS_READY
from charter.process.sandbox import why_unavailable
from charter.process.supervised import make_room_for
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import attempts
from charter.rules.attempts import ACTOR
from charter.rules.train import least_likely_to_conflict
from charter.runners.preset import Preset
from charter.version import __version__

RECOVERY_SECONDS = 10  # how often a long run looks for other runs' deaths
MAX_WAITING = 32  # finished packets that wait for scarce checks, while agents go on to others
ALONE_AFTER_CRASHES = 2  # so that a packet which kills its runner takes no others down with it
OUTAGE_PAUSE_SECONDS = 0.5


def run(
    ledger: Ledger, packets: Sequence[str] | str = (), *, observer: Observer | None = None, **options: Any
) -> RunSummary:
    """Run `next`, some packets, or by default all until nothing is ready. `options` are those of `RunOptions`."""
    settings = options_of(options)
    make_room_for(settings.jobs)
    if settings.tmux:
        require_tmux()
    with start_run(ledger, observer) as current, ExitStack() as held:
        alarm = Alarm(current)
        held.enter_context(alarm.on_interrupts())
        dispatcher = Dispatcher(current, settings, [packets] if isinstance(packets, str) else packets, alarm, held)
        if settings.watch:
            held.enter_context(alarm.on_writes())
        notifier = Notifier(current)  # only now are the settings known to be a person's
        try:
            with notifier.watching():
                stopped = _dispatch(dispatcher)
        except CharterError as error:
            if ledger.config.notify.command:
                with suppress(CharterError):
                    notifier.run_ended(_summary(dispatcher, error))
            raise
        summary = _summary(dispatcher, stopped)
        notifier.run_ended(summary)
        return summary


def _summary(dispatcher: "Dispatcher", stopped: CharterError | None) -> RunSummary:
    budget, target = dispatcher.runners.budget, dispatcher.placement.target
    return summarise(dispatcher.run, budget, dispatcher.packets(), target, stopped)


def _dispatch(dispatcher: "Dispatcher") -> CharterError | None:
    """Returns why the run stopped early. An error before any packet was taken is raised instead."""
    is_team_worker = dispatcher.options.watch and dispatcher.ledger.log.remote
    try:
        stopped = _outlast_outages(dispatcher) if is_team_worker else dispatcher.loop()
    except CharterError as error:
        if not dispatcher.worked and not isinstance(error, Interrupted):
            dispatcher.end(error)
            raise
        stopped = error
    except BaseException:
        dispatcher.run.interrupted = True
        raise
    finally:
        dispatcher.jobs.join()
    if dispatcher.jobs.bug:
        raise dispatcher.jobs.bug
    dispatcher.end(stopped)
    return stopped


def _outlast_outages(dispatcher: "Dispatcher") -> CharterError | None:
    """A worker that loses its lease or its git remote goes on as a new run, and recovers what the old one held."""
    current = dispatcher.run
    outage: CharterError | None = None
    while True:
        try:
            if outage:
                dispatcher.begun = False
                current.begin_again()
                outage = None
                current.observer.notice(f"Going on as {current.id}.")
                dispatcher.recover()
            if (stopped := dispatcher.loop()) is None or stopped.code not in OUTAGES:
                return stopped
        except CharterError as error:
            stopped = error
            if error.code not in OUTAGES and (outage or current.ledger.log.holds_lease(current.id)):
                raise  # with the lease gone, any failure may be that of a check which was ended for it
        dispatcher.jobs.join()
        if not outage:
            current.observer.warn(f"{current.id} has stopped its work: {stopped.message}")
        outage = stopped
        time.sleep(OUTAGE_PAUSE_SECONDS)
        if current.interrupted:
            raise Interrupted("the run was interrupted")


class Dispatcher:
    def __init__(self, run: Run, options: RunOptions, names: Sequence[str], alarm: "Alarm", held: ExitStack) -> None:
        self.run, self.ledger, self.options = run, run.ledger, options
        run.check_jobs = options.check_jobs
        pauses = Pauses(run, waits=options.wait, never_gives_up=options.watch)
        self.runners = RunnerPool(run, options, Budget(run, options.budget), pauses)
        self.placement = Placement(run, held, options.worktree, options.base, options.into)
        self.jobs = JobThreads(run, alarm.ring)
        self.worked: dict[str, None] = {}  # the packets taken so far, in order
        self.begun = False  # the log has this run's `run.started`
        self._settings = pinned_settings(run.ledger)
        self._alarm = alarm
        self._runners_used: set[str] = set()
        self._alone: str | None = None  # the last packet to run with no other beside it
        self._in_checkout: str | None = None  # the last packet to work there
        self._get_ready(names)
        at_once = options.jobs if self.placement.in_worktrees else 1
        self._deliveries = held.enter_context(closing(Deliveries(run, at_once, options.check_jobs, alarm.ring)))
        self._most_jobs = at_once + MAX_WAITING

    def _get_ready(self, names: Sequence[str]) -> None:
        ledger, options = self.ledger, self.options
        self._require_sandbox()
        self.run.git.left_out = own_logs(ledger.root)
        self.recover()
        require_accepted_settings(ledger, self.run.git)
        self.placement.notice_merged()
        self._scope = ledger.read(lambda state: Scope(state, names, options.status, options.agent))
        self._several = options.watch or ledger.read(self._scope.expected) > 1
        self.placement.get_ready()
        if options.jobs > 1 and not self.placement.in_worktrees:
            self.run.observer.warn("Without worktrees, packets run one at a time.")

    def _require_sandbox(self) -> None:
        """Where `auto` finds none, that is said once for each ledger."""
        said = self.ledger.location.directory / "cache" / "no-sandbox"
        if self.run.machine.launcher.sandbox == self.ledger.config.sandbox.mode:
            said.unlink(missing_ok=True)
        elif not said.exists():
            self.run.observer.notice(f"Agents and checks run with no sandbox here, since {why_unavailable()}.")
            said.parent.mkdir(exist_ok=True)
            said.touch()

    def loop(self) -> CharterError | None:
        """Returns why it stopped early, if it did."""
        recovered_at, announced = time.monotonic(), False
        recovery_seconds = min(RECOVERY_SECONDS, self.ledger.config.lease_seconds / 2)
        while True:
            self.run.guard()
            was_idle = not self.jobs
            self.placement.follow_pull_requests()  # after that, so that the last job's work is sent too
            more_is_ready, until = self._fill()
            is_idle = was_idle and not self.jobs
            if is_idle:
                update_safety_copy(self.ledger)  # a watcher's run may never end
                self.placement.finish_repairs()
                if (reason := self.runners.stop_reason()) and (more_is_ready or self.run.halted):
                    return reason
                if until and not self.options.wait:
                    return paused(until)
                if not more_is_ready and not (self.options.watch and self._scope.ids is None):
                    return None
                if not announced:
                    self.run.observer.notice(f"Waiting for {'the runner' if until else 'work'}. Ctrl-C stops.")
            announced = is_idle
            seconds = (until - datetime.now(UTC)).total_seconds() if until else recovery_seconds
            self._alarm.wait(min(seconds, 1 if self.jobs else recovery_seconds, self.ledger.config.forge.poll_seconds))
            if time.monotonic() - recovered_at > recovery_seconds:
                self.recover()
                recovered_at = time.monotonic()

    def _fill(self) -> tuple[bool, datetime | None]:
        """Start what can start. Returns whether more is ready, and when a runner that it waits for resumes."""
        while self._deliveries.capacity.has_room and len(self.jobs) < self._most_jobs and self._alone not in self.jobs:
            packet, until = self.ledger.read(self._pick)
            if packet is None:
                return until is not None, until
            alone = packet.crashes >= ALONE_AFTER_CRASHES
            if self.runners.stop_reason() or self.run.interrupted or (alone and self.jobs):
                break
            if self.options.watch and not self.jobs:
                self._look_again()
            target = self.placement.prepare(packet)
            if target is None and self._in_checkout in self.jobs:
                break
            if not self.placement.has_dependencies(packet, target):
                continue
            if target is None:
                self._in_checkout = packet.id
            self._alone = packet.id if alone else None
            with suppress(attempts.ChangedMeanwhile):
                self._start(packet, target)
        return True, None

    def _look_again(self) -> None:
        """A watcher lives for days, so after each idle spell it takes up new commits and all of the settings."""
        try:
            require_accepted_settings(self.ledger, self.run.git)
            config = load_config(self.ledger.root)
            self._settings = pinned_settings(self.ledger, config)  # the last step that can refuse them
            self.ledger.use_settings(config)
            self.run.forget_machine()
            self.runners.assigner = Assigner(self.ledger.config, self.options)
            self.placement.take_in_base()
        except CharterError as error:
            if error.code in OUTAGES:
                raise
            self.run.warn_once(f"{error.message} The run goes on as it was.")

    def _pick(self, state: State) -> tuple[PacketState | None, datetime | None]:
        pauses = []

        def can_start() -> Iterator[PacketState]:
            for packet in self._scope.startable(state):
                if (
                    packet.id in self.jobs
                    or packet.id in self.placement.waiting
                    or self._is_in_another_checkout(state, packet)
                ):
                    continue
                if until := self.runners.pauses.until(self._assignment(packet).name) if needs_agent(packet) else None:
                    pauses.append(until)
                else:
                    yield packet

        busy_files = {path for each in self.jobs.packets() for path in state.packet(each).work.context.files}
        packet = least_likely_to_conflict(can_start(), busy_files)
        return packet, None if packet else min(pauses, default=None)

    def _is_in_another_checkout(self, state: State, packet: PacketState) -> bool:
        """A person asked for checks of edits that only their host has. After a crash there, any host starts afresh."""
        if not (self.ledger.log.remote and packet.phase == "VERIFYING" and packet.worked) or packet.crashes:
            return False
        last = state.request(packet.worked)
        if not (last.workspace and last.recorded) or last.workspace.target:
            return False
        return not (os.path.isdir(last.workspace.directory) and self.run.git.has_trees(last.recorded.tree))

    def _assignment(self, packet: PacketState) -> Assignment:
        return self.runners.assigner.assign(agent_for(packet), packet.work.complexity)

    def _start(self, packet: PacketState, target: Target | None) -> None:
        if needs_agent(packet):
            self._require_agent(packet)
        if not self.begun:
            self._begin(target)
        self.ledger.transact(lambda state: attempts.claim(state, packet, self.run.owner, self._settings), actor=ACTOR)
        self._scope.taken(packet.id)
        self.worked[packet.id] = None
        on_start = open_window if self.options.tmux else None
        job = Job(self.run, packet.id)
        self._deliveries.capacity.take(packet.id)
        self.jobs.start(packet.id, lambda: work_on(job, self.runners, self._deliveries, target, on_start))

    def _require_agent(self, packet: PacketState) -> None:
        """Mistakes in the settings stop the run before the packet is claimed."""
        agent, config = agent_for(packet), self.ledger.config
        assignment = self._assignment(packet)
        assignment.require_usable()
        self._say_who_pays(assignment)
        list(skills_of(self.ledger.root, role_of(config, agent)))
        if agent not in (roles := role_names(config)):
            self.run.warn_once(f"The agent {agent!r} has no role, so it gets a bare prompt. {suggestion(agent, roles)}")

    def _say_who_pays(self, assignment: Assignment) -> None:
        if assignment.name not in self._runners_used and isinstance(assignment.runner, Preset):
            self._runners_used.add(assignment.name)
            if billing := assignment.runner.billing():
                self.run.observer.notice(f"{assignment.name}: {billing}.")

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
        if self._several and not self.options.allow_red and not only_a_repair_is_ready(self.ledger):
            require_green_base(self.run, target)

    def end(self, stopped: CharterError | None) -> None:
        if self.begun:
            reason = stopped.message.partition("\n")[0][:500] if stopped else NOTHING_MORE_IS_READY
            ended = RunEnded(run=self.run.id, reason=reason)
            with suppress(Unreachable):  # the summary says why it stopped, and a run needs no end in the log
                self.runners.streaks.queue_again()
                self.ledger.transact(lambda state: [ended], actor=ACTOR)

    def recover(self) -> None:
        for line in recover(self.run):
            self.run.observer.notice(f"Recovered: {line}.")

    def packets(self) -> list[str]:
        """Those that the run took, and those that it was asked to."""
        asked_for = [each.id for each in self.ledger.read(self._scope.members)]
        return list(dict.fromkeys([*self.worked, *sorted(self.placement.waiting), *asked_for]))


class JobThreads:
    """The jobs that are running, each in a thread of its own."""

    def __init__(self, run: Run, on_end: Callable[[], None]) -> None:
        self._run = run
        self._on_end = on_end
        self._threads: dict[str, threading.Thread] = {}
        self.bug: BaseException | None = None  # what a job raised that is no CharterError

    def __len__(self) -> int:
        return len(self._threads)

    def __contains__(self, packet_id: object) -> bool:
        return packet_id in self._threads

    def packets(self) -> list[str]:
        return list(self._threads)

    def start(self, packet_id: str, work: Callable[[], None]) -> None:
        thread = self._threads[packet_id] = threading.Thread(target=self._work, args=(packet_id, work), name=packet_id)
        thread.start()

    def join(self) -> None:
        for thread in list(self._threads.values()):
            thread.join()

    def _work(self, packet_id: str, work: Callable[[], None]) -> None:
        try:
            work()
        except CharterError as error:
            self._run.halt(error)
        except BaseException as error:
            self.bug = error
            self._run.interrupted = True
        finally:
            del self._threads[packet_id]
            self._on_end()


class Alarm:
    """What wakes a waiting run: a job that ends, Ctrl-C, or another process's write to the ledger."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rings: SimpleQueue[None] = SimpleQueue()  # safe to use from a signal handler

    def ring(self) -> None:
        self._rings.put(None)

    def wait(self, seconds: float) -> None:
        with suppress(Empty):
            self._rings.get(timeout=max(0.01, seconds))

    @contextmanager
    def on_interrupts(self) -> Iterator[None]:
        """Ctrl-C sets a flag, so that it never lands in the middle of a write."""

        def interrupt(*_: object) -> None:
            self._run.interrupted = True
            self.ring()

        wanted = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # which it is under nohup
            wanted.append(signal.SIGHUP)
        is_main = threading.current_thread() is threading.main_thread()
        before = {each: signal.signal(each, interrupt) for each in wanted if is_main}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextmanager
    def on_writes(self) -> Iterator[None]:
        stop = threading.Event()

        def listen() -> None:
            for _ in self._run.ledger.log.changes(stop):
                if self._rings.empty():
                    self.ring()

        listener = threading.Thread(target=listen, name="watch")
        listener.start()
        try:
            yield
        finally:
            stop.set()
            listener.join()


def own_logs(root: Path) -> frozenset[str]:
    """Files in the checkout that this process's output goes to, directly or through `tee`. They are nobody's work."""
    paths: list[Path] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid == os.getpid() or (os.getpgid(pid) == os.getpgrp() and psutil.Process(pid).name() == "tee"):
                paths += [Path(file.path) for file in psutil.Process(pid).open_files() if file.fd > 0]
    return frozenset(str(path.relative_to(root)) for path in paths if path.is_relative_to(root))
