"""What a person is told of a run: its summary, and through `[notify] command` what came to need them."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile

import msgspec
from msgspec import Struct

from charter.events.errors import CharterError
from charter.git.target import Target
from charter.harness.context import OUTAGES, Run
from charter.harness.runners import Budget
from charter.packets.concerns import Concern, concerns_in, has_died
from charter.packets.views import Packet, packet_view
from charter.projections.state import Selection, State
from charter.signing.checkpoints import leave_checkpoint

LOOK_SECONDS = 1
LONGEST_BURST = 6  # in quiet spells, so that steady news is not held back for ever
MAX_CONCERNS = 500  # that are looked at
MAX_LINES = 10  # of them in a message's text


class Problem(Struct):
    code: str
    message: str
    hint: str


class RunSummary(Struct, kw_only=True):
    """`ok` means that every packet ended DONE, and that nothing stopped the run early."""

    run: str
    ok: bool
    packets: list[Packet]
    still_queued: int
    needs_person: int  # in the whole ledger
    cost_usd: float
    requests_without_cost: int
    target: str | None
    merge_command: str | None
    warnings: list[str]
    error: Problem | None


def summarise(
    run: Run, budget: Budget, ids: Sequence[str], target: Target | None, stopped: CharterError | None
) -> RunSummary:
    try:
        leave_checkpoint(run.ledger)
    except CharterError as error:
        stopped = stopped or error
    is_cut_off = stopped and stopped.code in OUTAGES
    unmerged = target and not is_cut_off and (tip := target.find_tip()) and not run.git.is_ancestor(tip, "HEAD")

    def query(state: State) -> RunSummary:
        packets = [packet_view(run.ledger, state, state.packet(each)) for each in ids]
        return RunSummary(
            run=run.id,
            ok=stopped is None and all(packet.phase == "DONE" for packet in packets),
            packets=packets,
            still_queued=state.count(Selection(phases=("PENDING",))),
            needs_person=state.count(Selection(needs_person=True)),
            cost_usd=round(budget.spent_usd, 6),
            requests_without_cost=budget.requests_without_cost,
            target=target.branch if target else None,
            merge_command=_command_to_take(run, target, packets) if target and unmerged else None,
            warnings=run.warnings,
            error=Problem(stopped.code, stopped.message, stopped.hint) if stopped else None,
        )

    return run.ledger.read(query)


def _command_to_take(run: Run, target: Target, packets: Sequence[Packet]) -> str | None:
    """Plain `land` takes what is on the usual target."""
    if target.branch == run.ledger.config.worktree.target:
        return "charter land"
    landed = [each.id for each in packets if each.phase == "DONE" and each.commit and not each.published_branch]
    return " ".join(["charter land", *landed]) if landed else None


class Ending(Struct, kw_only=True):
    ok: bool
    done: int
    not_done: int
    still_queued: int
    needs_person: int
    cost_usd: float
    error: Problem | None


class Message(Struct, kw_only=True):
    title: str
    text: str
    project: str
    run: str
    concerns: Sequence[Concern]
    ended: Ending | None


class Notifier:
    """It has a thread of its own, so a slow command holds up no work."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._settings = run.ledger.config.notify
        self._seq = 0  # of the last look
        self._current: dict[tuple[str | None, ...], Concern] = {}
        self._told: set[tuple[str | None, ...]] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """What needed a person before is no news."""
        if not self._settings.command:
            yield
            return
        self._look()
        self._told = set(self._current)
        over = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(over,), name="notify")
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def run_ended(self, summary: RunSummary) -> None:
        """A run that found nothing to do says nothing."""
        if self._settings.command:
            self._look()
            if summary.packets or summary.error or self._news():
                self._send(_ending(summary))

    def _watch(self, over: threading.Event) -> None:
        quiet = self._settings.quiet_seconds
        first = last = 0.0
        while not over.wait(min(LOOK_SECONDS, quiet)):
            before, now = self._news(), time.monotonic()
            self._look()
            if (news := self._news()) and news != before:
                first, last = first if before else now, now
            if news and (now - last >= quiet or now - first >= quiet * LONGEST_BURST):
                self._send(None)

    def _look(self) -> None:
        def query(state: State) -> None:
            if state.position.seq != self._seq:
                concerns = concerns_in(self._run.ledger, state, limit=MAX_CONCERNS, order="updated")
                self._current = {_identity(each): each for each in concerns if self._is_ours(state, each)}
                self._seq = state.position.seq

        with suppress(CharterError):  # the run itself reports a ledger that cannot be read
            self._run.ledger.read(query)
        self._told &= set(self._current)

    def _is_ours(self, state: State, concern: Concern) -> bool:
        """Each run speaks for its own work, and nobody needs telling of what they rejected or cancelled."""
        if concern.packet is None:
            return concern.kind == "runner_paused" and concern.run == self._run.id
        packet = state.packet(concern.packet)
        if packet.phase in ("CANCELLED", "PENDING"):
            return False
        started = state.request(packet.request).started if packet.request else None
        worker = started.run if started else None
        return worker in (None, self._run.id) or has_died(self._run.ledger, state, worker or "")

    def _news(self) -> list[Concern]:
        return [concern for identity, concern in self._current.items() if identity not in self._told]

    def _send(self, ending: Ending | None) -> None:
        ledger = self._run.ledger
        message = _message(ledger.root.name, self._run.id, self._news(), ending)
        self._told = set(self._current)
        if problem := self._deliver(ledger.masker.mask(msgspec.json.encode(message)) + b"\n"):
            self._run.warn_once(ledger.masker.mask_text(f"The notify command {problem}"))

    def _deliver(self, message: bytes) -> str | None:
        """Returns what went wrong. Files stand in for pipes, which a child of the command could hold open."""
        try:
            with TemporaryFile() as given, TemporaryFile() as said:
                given.write(message)
                given.seek(0)
                command = subprocess.Popen(
                    self._settings.command or "",
                    shell=True,
                    cwd=self._run.ledger.root,
                    stdin=given,
                    stdout=subprocess.DEVNULL,
                    stderr=said,
                    start_new_session=True,
                )
                try:
                    status = command.wait(self._settings.timeout_seconds)
                except subprocess.TimeoutExpired:
                    os.killpg(command.pid, signal.SIGKILL)
                    command.wait()
                    return f"was ended after {self._settings.timeout_seconds:g} seconds."
                said.seek(0)
                return f"exited {status}. {said.read(500).decode(errors='replace')}".strip() if status else None
        except (OSError, ValueError) as error:
            return f"could not run: {error}."


def _identity(concern: Concern) -> tuple[str | None, ...]:
    """A runner's outage is one piece of news, however often its pause is renewed."""
    return (concern.kind, concern.packet, concern.message) if concern.packet else (concern.kind, concern.runner)


def _ending(summary: RunSummary) -> Ending:
    done = sum(packet.phase == "DONE" for packet in summary.packets)
    return Ending(
        ok=summary.ok,
        done=done,
        not_done=len(summary.packets) - done,
        still_queued=summary.still_queued,
        needs_person=summary.needs_person,
        cost_usd=summary.cost_usd,
        error=summary.error,
    )


def _message(project: str, run: str, concerns: Sequence[Concern], ending: Ending | None) -> Message:
    lines = [_line(concern) for concern in concerns[:MAX_LINES]]
    if len(concerns) > MAX_LINES:
        lines.append(f"And {len(concerns) - MAX_LINES:,} more.")
    headline = "a runner is paused"
    if packets := sum(concern.packet is not None for concern in concerns):
        headline = "1 packet needs you" if packets == 1 else f"{packets:,} packets need you"
    if ending:
        headline = "the run stopped" if ending.error else "the run finished"
        counts = f"Done: {ending.done:,}. Needing you: {ending.needs_person:,}. Still queued: {ending.still_queued:,}."
        lines = [*([ending.error.message.partition("\n")[0]] if ending.error else []), counts, *lines]
    title = f"Charter in {project}: {headline}"
    return Message(title=title, text="\n".join(lines), project=project, run=run, concerns=concerns, ended=ending)


def _line(concern: Concern) -> str:
    line = f"{concern.packet} ({(concern.title or '')[:60]}): {concern.message}" if concern.packet else concern.message
    return " ".join(line.split())[:300]
