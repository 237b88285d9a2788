"""A large, invented history, appended through the real write path. No agent runs, and its trees do not exist."""

import os
import random
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path

import charter
from benchmarks.scratch import kept
from charter.events import packets as p
from charter.events import requests as r
from charter.events.envelope import Event
from charter.events.work import Check, PinnedSettings
from charter.ledger.core import Ledger

LARGE = 100_000
WAVE = 10  # packets that share each command, as with ten jobs
WORKED_SHARE = 0.6
RUN = "run-00000001"
VERBS = ("Add", "Fix", "Refactor", "Document", "Speed up", "Test", "Remove", "Validate")
THINGS = ("JWT refresh", "the CSV export", "rate limiting", "the billing webhook", "search paging", "the audit trail")
MODELS = (("claude", "sonnet"), ("claude", "opus"), ("codex", "gpt"))


def big_ledger(copy: Path, packets: int | None = None) -> Path:
    """Make `copy` a repository with this many packets, by default LARGE. The history is built only once."""
    packets = packets or LARGE
    original = kept(f"history-{packets}", partial(build, packets=packets))
    with charter.open(original) as ledger:
        ledger.position()  # rebuilds a cache that another version wrote
    shutil.copytree(original, copy, symlinks=True)
    os.sync()  # or the first commands would pay for syncing the copy
    return copy


def build(path: Path, packets: int, seed: int = 1) -> None:
    """Every second packet waits for the one before. The first 60% are worked on, and the rest stay queued."""
    path.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", "-b", "main", path], check=True)
    with charter.init(path) as ledger:
        history = History(ledger, random.Random(seed))
        for start in range(0, packets, WAVE):
            numbers = range(start, min(start + WAVE, packets))
            ids = charter.add_many(ledger, map(history.packet, numbers))
            for wave in (ids[0::2], ids[1::2]) if start < packets * WORKED_SHARE else ():
                for step in zip_longest(*map(history.life, wave), fillvalue=list[Event]()):
                    events = [event for each in step for event in each]
                    ledger.transact(partial(_given, events), actor="charter")


def _given(events: list[Event], _: object) -> list[Event]:
    return events


class History:
    def __init__(self, ledger: Ledger, rng: random.Random) -> None:
        self.rng = rng
        self.requests = 0
        self.blobs = [ledger.put(f"Invented text {n}.\n" * 40) for n in range(200)]

    def packet(self, number: int) -> dict[str, object]:
        rng = self.rng
        return {
            "id": f"n{number}",
            "instruction": f"{rng.choice(VERBS)} {rng.choice(THINGS)} in module {number}, and keep its API as it is",
            "agent": rng.choice(("dev", "dev", "dev", "qa")),
            "priority": rng.choice(("P0", "P1", "P1", "P1", "P2")),
            "complexity": rng.choice(("simple", "medium", "medium")),
            "test_command": f"pytest -q tests/test_{number % 40}.py",
            "success_criteria": ["All tests pass"],
            "after": [f"n{number - 1}"] if number % 2 else [],
        }

    def _sha(self) -> str:
        return self.rng.randbytes(20).hex()

    def life(self, packet: str) -> Iterator[list[Event]]:
        """The commands of one packet's run. One in five needs a second attempt, and one in fifty gives up."""
        rng = self.rng
        outcomes = [False] * (rng.random() < 0.2) + [rng.random() >= 0.02]
        policy = PinnedSettings(checks=(Check(type="lint", command="ruff check"),))
        opening: list[Event] = [
            p.PacketClaimed(packet=packet, owner=p.Owner(name="charter", run=RUN, host="bench"), policy=policy),
            p.PhaseChanged(packet=packet, phase="ACCEPTED", reason="claimed by a run"),
        ]
        for attempt, passes in enumerate(outcomes, 1):
            yield from self._attempt(packet, attempt, opening, passes=passes, last=attempt == len(outcomes))
            opening = []

    def _attempt(
        self, packet: str, attempt: int, opening: list[Event], *, passes: bool, last: bool
    ) -> Iterator[list[Event]]:
        rng, blob = self.rng, partial(self.rng.choice, self.blobs)
        self.requests += 1
        request = f"rq-{self.requests * 2654435761 % 2**32:08x}"
        base, tree, old, commit = self._sha(), self._sha(), self._sha(), self._sha()
        runner, model = rng.choice(MODELS)
        move = partial(p.PhaseChanged, packet=packet, request=request)
        yield [
            *opening,
            r.RequestPlanned(packet=packet, request=request, attempt=attempt, agent="dev", prompt_blob=blob()),
        ]
        yield [
            r.WorkspacePrepared(packet=packet, request=request, directory="/w", base_tree=base, base_commit=old),
            r.RequestStarted(packet=packet, request=request, runner=runner, model=model, run=RUN),
            move(phase="EXECUTING", reason=f"{runner} started"),
        ]
        claim = r.AgentReport(status="done", via="report", summary="Implemented it; the tests pass.")
        cost = round(rng.uniform(0.02, 1.5), 4) if runner == "claude" else None
        usage = r.Usage(
            input_tokens=rng.randrange(2000, 90_000),
            cache_read_tokens=rng.randrange(400_000),
            output_tokens=rng.randrange(200, 9000),
            cost_usd=cost,
            cost_basis="reported" if cost else "unknown",
        )
        yield [
            r.RequestReported(packet=packet, request=request, claim=claim),
            r.RequestExited(
                packet=packet,
                request=request,
                exit_code=0,
                duration_ms=rng.randrange(20_000, 900_000),
                stdout_blob=blob(),
                stderr_blob=blob(),
                output_blob=blob(),
                usage=usage,
                model=model,
            ),
            move(phase="VERIFYING", reason="the agent reported done"),
        ]
        yield [
            r.TreeRecorded(packet=packet, request=request, tree=tree, base_tree=base, diff_blob=blob(), files_changed=2)
        ]
        test = partial(r.CheckRun, required=True, duration_ms=rng.randrange(300, 60_000), output_blob=blob())
        runs = [
            test(type="test", command="pytest -q", origin="test_command", passed=passes, exit_code=int(not passes)),
            test(type="lint", command="ruff check", origin="charter.toml", passed=True, exit_code=0),
        ]
        yield [r.CheckRan(packet=packet, request=request, tree=tree, purpose="verdict", check=run) for run in runs]
        verdict = partial(
            p.RecordedVerdict, summary=claim.summary, tree=tree, output_files=("src/app.py", "tests/test_app.py")
        )
        result = partial(p.ResultRecorded, packet=packet, request=request)
        close = partial(r.RequestClosed, packet=packet, request=request)
        if passes:
            yield [
                r.LandingStarted(packet=packet, request=request, target="charter/landed", old_commit=old, commit=commit)
            ]
            yield [
                r.LandingFinished(packet=packet, request=request, target="charter/landed", commit=commit),
                result(verdict=verdict(status="done", verified=True, criteria_met={"All tests pass": None})),
                close(status="done", reason="2 checks passed"),
                move(phase="DONE", reason="2 checks passed"),
            ]
        elif last:
            reason = "pytest -q failed"
            yield [
                result(verdict=verdict(status="failed")),
                close(status="failed", reason=reason),
                move(phase="FAILED", reason=reason),
            ]
        else:
            yield [
                close(status="failed", reason="pytest -q failed"),
                move(phase="FIXING", reason="pytest -q failed", fix_iteration=attempt),
            ]
