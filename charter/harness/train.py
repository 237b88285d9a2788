"""The merge train. One thread owns the line: it stacks finished work, asks for its checks, lands it or sends it back.

Jobs hand it work and get an answer. They and the threads that check talk to it only by messages, which it runs in
order. `rules/train.py` says what it does next.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Literal, TypeVar

from msgspec import Struct, field

from charter.events.packets import RecordedVerdict
from charter.git.target import Target, Unmovable
from charter.harness.assessing import Assessment, Finished, assess, assess_together, with_hidden_tests
from charter.harness.context import Job, Run
from charter.harness.landing import CannotLand, LandingTurn, land
from charter.harness.workspace import Edits
from charter.packets.trains import TrainView, show_train
from charter.rules.attempts import Fenced
from charter.rules.outcome import Land
from charter.rules.train import (
    Batch,
    Halve,
    LandBatch,
    Line,
    SendBack,
    Standing,
    Waiting,
    front_step,
    next_batch,
    standing_of,
)

Answer = Assessment | Literal["landed", "conflict", "left"]


class Overtaken(Exception):
    """The batch no longer counts, since the work ahead of it has changed."""


class _Entry:
    """A packet in the line."""

    def __init__(self, work: Finished) -> None:
        self.work = work
        self.answer: Future[Answer] = Future()
        self.being_checked = threading.Lock()  # a thread that was overtaken writes nothing once this is free
        self.last: Assessment | None = None  # in the batch that it is in. None if it conflicts there.
        self.passed: Assessment | None = None  # the latest that could have landed
        self.said: Standing | None = None


class _Stack(Struct):
    """A batch's work, each on top of the one before."""

    edits: list[Edits]
    overtaken: threading.Event = field(default_factory=threading.Event)

    def guard(self) -> None:
        if self.overtaken.is_set():
            raise Overtaken


class Train:
    def __init__(self, run: Run, target: Target, check_jobs: int | None) -> None:
        self._run, self._target, self._check_jobs = run, target, check_jobs
        self._line = Line()
        self._entries: dict[str, _Entry] = {}
        self._stacks: dict[Batch, _Stack] = {}
        self._turn = LandingTurn(run, target)
        self._turn_is_for: str | None = None  # it is kept until this packet leaves, so others overtake it once at most
        self._reservations: dict[str, Future[None]] = {}
        self._messages: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._own_the_line, name=f"train to {target.branch}", daemon=True)
        self._thread.start()

    # What jobs call, from their own threads.

    def submit(self, work: Finished) -> Answer:
        """Wait until the work has landed, or is known not to."""
        entry = _Entry(work)
        self._messages.put(partial(self._join, entry))
        try:
            return _awaited(entry.answer, work.job)
        except BaseException:
            self._messages.put(partial(self._leave, work.packet.id))
            if entry.answer.exception() is None and entry.answer.result() == "landed":
                return "landed"
            raise
        finally:
            with entry.being_checked:
                pass

    def reserve(self, job: Job) -> None:
        """For a packet that runs alone. Once the line is empty, nothing else lands, from any run, until it has."""
        granted: Future[None] = Future()
        self._messages.put(partial(self._reservations.__setitem__, job.packet_id, granted))
        _awaited(granted, job)

    def forget(self, packet: str) -> None:
        """Its job is over."""
        self._messages.put(partial(self._leave, packet))

    def close(self) -> None:
        self._messages.put(None)
        self._thread.join()

    # The train's own thread.

    def _own_the_line(self) -> None:
        while True:
            with suppress(Empty):
                waits_for_turn = self._reservations or front_step(self._line)
                if (message := self._messages.get(timeout=0.01 if waits_for_turn else None)) is None:
                    return
                message()
            if self._messages.empty():
                with self._blaming(*self._entries):
                    while self._serve_the_front() or self._begin_a_batch():
                        self._stop_what_was_overtaken()
                    self._grant_a_reservation()
                self._show()

    def _join(self, entry: _Entry) -> None:
        self._entries[entry.work.packet.id] = entry
        self._line.waiting.append(_as_waiting(entry.work))

    def _leave(self, packet: str, answer: Answer | BaseException = "left") -> None:
        self._line.leave(packet)
        self._stop_what_was_overtaken()
        self._reservations.pop(packet, None)
        if self._turn_is_for == packet:
            self._turn.release()
            self._turn_is_for = None
        entry = self._entries.pop(packet, None)
        self._show()
        if entry and isinstance(answer, BaseException):
            entry.answer.set_exception(answer)
        elif entry and not isinstance(answer, BaseException):
            entry.answer.set_result(answer)

    @contextmanager
    def _blaming(self, *packets: str) -> Iterator[None]:
        """An error goes to the jobs that it concerns, and the train goes on."""
        try:
            yield
        except Exception as error:
            for packet in [error.packet] if isinstance(error, Fenced) else packets:
                self._leave(packet, error)
            self._messages.put(lambda: None)

    def _serve_the_front(self) -> bool:
        match front_step(self._line):
            case SendBack(packet):
                self._leave(packet, self._entries[packet].last or "conflict")
            case Halve(batch):
                self._line.halve(batch)
            case LandBatch(batch) if self._take_turn(batch.packets[0]):
                with self._blaming(*batch.packets):
                    self._land(batch)
            case _:
                return False
        return True

    def _take_turn(self, packet: str) -> bool:
        if not self._turn.is_held and self._turn.try_to_take():
            self._turn_is_for = packet
            self._show()
        return self._turn.is_held

    def _land(self, batch: Batch) -> None:
        entries = [self._entries[packet] for packet in batch.packets]
        try:
            tip = self._target.tip()
            is_current = self._target.git.tree_of(tip) == self._stacks[batch].edits[0].base_tree
            has_landed = is_current and land(self._target, tip, [_result_to_land(entry) for entry in entries])
        except Unmovable as error:
            for entry in entries:
                assert entry.last
                self._leave(
                    entry.work.packet.id, entry.last.with_finding(entry.work, CannotLand(error.message, error.hint))
                )
            return
        if not has_landed:
            self._line.start_over()
            return
        self._line.landed(batch)
        for packet in batch.packets:
            self._leave(packet, "landed")

    def _begin_a_batch(self) -> bool:
        is_exclusive = any(entry.work.has_exclusive_check for entry in self._entries.values())
        if (packets := next_batch(self._line, 1 if is_exclusive else self._check_jobs)) is None:
            return False
        batch = self._line.begin(packets)
        with self._blaming(*packets):
            if stack := self._stacked(batch):
                self._stacks[batch] = stack
                entries = [self._entries[packet] for packet in packets]
                threading.Thread(
                    target=self._check, args=(batch, stack, entries), name=f"checks of {packets[-1]}"
                ).start()
        return True

    def _stacked(self, batch: Batch) -> _Stack | None:
        """None if one of its packets conflicts with what lies beneath it."""
        ahead = self._line.beneath(batch)
        commit = None if ahead else self._target.tip()
        tree = self._stacks[ahead[-1]].edits[-1].tree if ahead else self._target.git.tree_of(commit or "")
        stack = _Stack([])
        for packet in batch.packets:
            self._entries[packet].last = None
            edits = self._entries[packet].work.on_top_of(tree, commit)
            if edits.conflicts:
                self._line.finish(batch, failed=[packet])
                return None
            stack.edits.append(edits)
            tree, commit = edits.tree, None
        return stack

    def _checked(self, batch: Batch, assessments: Sequence[Assessment]) -> None:
        """With no assessments, the run that they share has failed."""
        if batch not in self._stacks:
            return
        stack, failed = self._stacks[batch], [] if assessments else list(batch.packets)
        for packet, assessed in zip(batch.packets, assessments, strict=False):
            entry, outcome = self._entries[packet], assessed.outcome
            entry.last = assessed
            if isinstance(outcome, Land) and (outcome.verdict.verified or len(batch.packets) == 1):
                entry.passed = assessed
            else:
                failed.append(packet)
        if assessments and assessments[-1].edits.tree != stack.edits[-1].tree:  # its checks changed its files
            stack.edits[-1] = assessments[-1].edits
            self._line.drop_behind(batch)
        self._line.finish(batch, failed)
        self._stop_what_was_overtaken()

    def _check_each_alone(self, batch: Batch) -> None:
        if batch in self._stacks:
            self._line.single_out(batch, batch.packets)
            self._stop_what_was_overtaken()

    def _could_not_check(self, batch: Batch, packet: str, error: BaseException) -> None:
        if batch in self._stacks:
            self._leave(packet, error)

    def _stop_what_was_overtaken(self) -> None:
        for batch in [each for each in self._stacks if each not in self._line.batches]:
            self._stacks.pop(batch).overtaken.set()

    def _grant_a_reservation(self) -> None:
        if self._reservations and not self._entries and self._take_turn(packet := next(iter(self._reservations))):
            self._turn_is_for = packet
            self._reservations.pop(packet).set_result(None)

    def _show(self) -> None:
        line = [standing_of(self._line, each.packet) for each in self._line.waiting]
        for standing in line:
            entry = self._entries[standing.packet]
            if standing != entry.said and (standing.waits_for or standing.together_with):
                entry.work.job.step(standing.sentence())
            entry.said = standing
        view = TrainView(
            run=self._run.id, process=os.getpid(), target=self._target.branch, line=line, landing=self._turn.is_held
        )
        show_train(self._run.ledger, view)

    # A thread for each batch that is being checked.

    def _check(self, batch: Batch, stack: _Stack, entries: Sequence[_Entry]) -> None:
        entry, shared, assessments = entries[-1], None, []
        try:
            if len(entries) > 1:
                with entry.being_checked:
                    stack.guard()
                    works = [each.work for each in entries]
                    shared = assess_together(works, stack.edits, stack.guard)
                if any(ran.left_tree for ran in shared.runs):  # a formatter's edits belong in one packet's commit
                    self._messages.put(partial(self._check_each_alone, batch))
                    return
            for entry, edits in zip(entries, stack.edits, strict=True) if not (shared and shared.obstacles) else ():
                with entry.being_checked:
                    stack.guard()
                    assessments.append(assess(entry.work, edits, batch=shared, earlier=entry.passed, guard=stack.guard))
            self._messages.put(partial(self._checked, batch, assessments))
        except Overtaken:
            pass
        except BaseException as error:
            self._messages.put(partial(self._could_not_check, batch, entry.work.packet.id, error))


T = TypeVar("T")


def _awaited(answer: Future[T], job: Job) -> T:
    while not wait([answer], timeout=0.1).done:
        job.guard()
    return answer.result()


def _as_waiting(work: Finished) -> Waiting:
    """Work is never batched if it cannot be verified, may change tests, or may need new lock files."""
    change, policy, setup = work.change, work.policy, work.job.run.machine.setup
    has_leave = policy.leave.may_change or policy.leave.free_tests or policy.approval
    may_share = bool(change.required_checks(policy)) and not has_leave and not setup.needs_lock(change.paths)
    return Waiting(work.packet.id, may_share, has_hidden_tests=bool(policy.hidden))


def _result_to_land(entry: _Entry) -> tuple[Job, RecordedVerdict]:
    assert entry.last
    outcome = with_hidden_tests(entry.work, entry.last).outcome
    assert isinstance(outcome, Land)
    return entry.work.job, outcome.verdict
