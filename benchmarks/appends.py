"""Durable appends through the Python API, rules and cache included, beside eventsourcing on SQLite (WAL, FULL)."""

import os
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import charter
from benchmarks.figures import Row, Stopwatch

try:
    from eventsourcing.application import Application
    from eventsourcing.domain import Aggregate
except ImportError:
    Application = None
else:

    class Item(Aggregate):
        def __init__(self, instruction: str, test_command: str) -> None:
            self.instruction, self.test_command = instruction, test_command


ROUNDS = 7
SINGLES = 1000
BATCH = 10_000

Store = Callable[[list[dict[str, str]]], object]


def _rate(store: Store, commands: int, size: int) -> float:
    batches = [[{"instruction": f"Add feature {n}", "test_command": "pytest -q"} for n in range(size)]] * commands
    with Stopwatch() as watch:
        for batch in batches:
            store(batch)
    return commands * size / watch.seconds


def _round(folder: Path, commands: int, size: int) -> tuple[float, float, float]:
    with charter.init(folder) as ledger, (folder / "floor").open("wb", buffering=0) as file:
        ours = _rate(lambda batch: charter.add_many(ledger, batch), commands, size)
        floor = _rate(lambda batch: (file.write(b"x" * 600 * len(batch)), os.fsync(file.fileno())), commands, size)
    if Application is None:
        return ours, floor, 0
    app = Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "peer.db")})
    return ours, floor, _rate(lambda batch: app.save(*(Item(**fields) for fields in batch)), commands, size)


def _row(scratch: Path, work: str, commands: int, size: int, target: float) -> Row:
    rounds = []
    for _ in range(ROUNDS):
        with TemporaryDirectory(dir=scratch) as folder:
            rounds.append(_round(Path(folder), commands, size))
    ours, floor, theirs = map(median, zip(*rounds, strict=True))
    if not theirs:
        return Row(work, f"{ours:,.0f} a second; eventsourcing is not installed", f"{target}x")
    synced = f"; a bare write and sync, {floor:,.0f}" if size == 1 else ""
    return Row(
        work,
        f"{ours / theirs:.2f}x ({ours:,.0f} against {theirs:,.0f} a second{synced})",
        f"{target}x",
        ours / theirs >= target,
    )


def measure(scratch: Path) -> list[Row]:
    return [
        _row(scratch, "durable single adds, against eventsourcing", SINGLES, 1, 1.5),
        _row(scratch, f"bulk add of {BATCH:,}, against eventsourcing", 1, BATCH, 5),
    ]
