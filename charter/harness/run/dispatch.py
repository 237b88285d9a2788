"""Giving out jobs: claim each packet that can start, until nothing is ready."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import msgspec

from charter.events.errors import CharterError, Unreachable
from charter.events.ledger import RunEnded, RunStarted
from charter.git.target import Target
from charter.harness.agent.assignment import Assigner, Assignment
from charter.harness.agent.budget import Budget
from charter.harness.agent.pauses import Pauses, paused
from charter.harness.agent.roles import agent_for, role_names, role_of, skills_of
from charter.harness.agent.runner_pool import RunnerPool
from charter.harness.context import ACTOR, OUTAGES, Job, Run, current_policy, policy_of
from charter.harness.job.loop import work_on
from charter.harness.job.start import needs_agent
from charter.harness.landing.traffic import Traffic
from charter.harness.run import tmux
from charter.harness.run.alarm import Alarm
from charter.harness.run.job_threads import JobThreads
from charter.harness.run.options import RunOptions
from charter.harness.run.placement import Placement
from charter.harness.run.preflight import own_logs, require_green_base
from charter.harness.run.recovery import recover
from charter.harness.run.scope import Scope
from charter.harness.workspace.unaccepted_edits import require_accepted_settings
from charter.ledger.config import load_config
from charter.ledger.inputs import suggestion
from charter.packets.concerns import NOTHING_MORE_IS_READY
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import attempts
from charter.rules.pace import least_likely_to_conflict
from charter.runners.preset import Preset
from charter.version import __version__

RECOVERY_SECONDS = 10  # how often a long run looks for other runs' deaths
MAX_WAITING = 32  # finished packets that wait for scarce checks, while agents go on to others
ALONE_AFTER_CRASHES = 2  # so that a packet which kills its runner takes no others down with it


class Dispatcher:
    def __init__(self, run: Run, options: RunOptions, names: Sequence[str], alarm: Alarm, held: ExitStack) -> None:
        self.run, self.ledger, self.options = run, run.ledger, options
        pauses = Pauses(run, waits=options.wait, never_gives_up=options.watch)
        self.runners = RunnerPool(run, options, Budget(run, options.budget), pauses)
        self.placement = Placement(run, held, options.worktree, options.base, options.into)
        self.jobs = JobThreads(run, alarm.ring)
        self.worked: dict[str, None] = {}  # the packets taken so far, in order
        self.begun = False  # the log has this run's `run.started`
        self._policy = current_policy(run.ledger)
        self._alarm = alarm
        self._runners_used: set[str] = set()
        self._alone: str | None = None  # the last packet to run with no other beside it
        self._in_checkout: str | None = None  # the last packet to work there
        self._get_ready(names)
        seats = options.jobs if self.placement.in_worktrees else 1
        self._traffic = Traffic(run, seats, options.check_jobs, alarm.ring)
        self._most_jobs = seats + MAX_WAITING
        if options.check_jobs:
            run.check_slots = threading.Semaphore(options.check_jobs)

    def _get_ready(self, names: Sequence[str]) -> None:
        ledger, options = self.ledger, self.options
        self._require_sandbox()
        self.run.git.left_out = own_logs(ledger.root)
        self.recover()
        require_accepted_settings(ledger, self.run.git)
        self.placement.notice_merged()
        self._scope = ledger.read(lambda state: Scope(state, names, options.status, options.agent))
        self._several = options.watch or ledger.read(self._scope.expected) > 1
        self.placement.decide(several=self._several)
        if options.jobs > 1 and self._several and not self.placement.in_worktrees:
            self.run.observer.warn("Without worktrees, packets run one at a time.")

    def _require_sandbox(self) -> None:
        wanted = self.ledger.config.sandbox.mode
        if self.run.launcher.sandbox != wanted:
            self.run.observer.notice("This run has no sandbox. `charter doctor` says why.")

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
        while self._traffic.seats.has_room and len(self.jobs) < self._most_jobs and self._alone not in self.jobs:
            packet, until = self.ledger.read(self._pick)
            if packet is None:
                return until is not None, until
            alone = packet.crashes >= ALONE_AFTER_CRASHES
            if self.runners.stop_reason() or self.run.interrupted or (alone and self.jobs):
                break
            if self.options.watch and not self.jobs:
                self._look_again()
            target = self.placement.prepare(packet)
            if target is None:
                if self._in_checkout in self.jobs:
                    break
                self._in_checkout = packet.id
            elif not self.placement.has_dependencies(packet, target):
                continue
            self._alone = packet.id if alone else None
            with suppress(attempts.ChangedMeanwhile):
                self._start(packet, target)
        return True, None

    def _look_again(self) -> None:
        """A watcher lives for days, so after each idle spell it takes up new commits and all of the settings."""
        try:
            require_accepted_settings(self.ledger, self.run.git)
            config = load_config(self.ledger.root)
            self._policy = policy_of(self.ledger, config)  # the last step that can refuse them
            self.ledger.use_settings(config)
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
        self.ledger.transact(lambda state: attempts.claim(state, packet, self.run.owner, self._policy), actor=ACTOR)
        self._scope.taken(packet.id)
        self.worked[packet.id] = None
        on_start = tmux.open_window if self.options.tmux else None
        job = Job(self.run, packet.id)
        self._traffic.seats.take(packet.id)
        self.jobs.start(packet.id, lambda: work_on(job, self.runners, self._traffic, target, on_start))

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
        if self._several and not self.options.allow_red:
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
