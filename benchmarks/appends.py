"""Durable appends through the Python API, rules and cache included, beside eventsourcing on SQLite (WAL, FULL)."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import charter
from benchmarks.figures import Row, Stopwatch
from charter.events.chain import without_hashes
from charter.events.packets import PacketCreated
from charter.events.work import Work

try:
    from eventsourcing.application import Application
    from eventsourcing.domain import Aggregate
except ImportError:
    Application = None
else:

    class Item(Aggregate):
        def __init__(self, instruction: str, test_command: str) -> None:
            self.instruction, self.test_command = instruction, test_command


ROUNDS = 15
SINGLES = 1000
BATCH = 10_000

Store = Callable[[list[dict[str, str]]], object]


def _rate(store: Store, read: Callable[[], object], commands: int, size: int) -> float:
    """Packets a second. The first read counts too, so that work which is put off until then is not free."""
    batches = [[{"instruction": f"Add feature {n}", "test_command": "pytest -q"} for n in range(size)]] * commands
    with Stopwatch() as watch:
        for batch in batches:
            store(batch)
        read()
    return commands * size / watch.seconds


def _charter(folder: Path, commands: int, size: int) -> float:
    def read() -> None:
        with charter.open(folder) as reader:
            assert charter.work(reader, limit=1).total == commands * size

    with charter.init(folder) as ledger:
        return _rate(partial(charter.add_many, ledger), read, commands, size)


def _log_alone(folder: Path, commands: int, size: int) -> float:
    """What durability, the chain and masking demand, with no validation of input, no rules and no cache."""
    (folder / "alone").mkdir()
    with charter.init(folder / "alone") as ledger:
        log, masker, person, end = ledger.log, ledger.masker, ledger.person, ledger.position()
        fixed = {"packet": "wp-00000000", "phase": "PENDING", "invoked_by": "human", "actor": "human", "person": person}

        def store(batch: list[dict[str, str]]) -> None:
            nonlocal end
            with log.writing():
                assert log.segments.ends_at(end)
                command = log.prepare(end, [PacketCreated(work=Work(**fields), **fixed) for fields in batch])
                assert not masker.may_change(without_hashes(command.lines))
                log.append(command)
                end = command.end

        return _rate(store, lambda: None, commands, size)


def _bare(folder: Path, commands: int, size: int) -> float:
    with (folder / "floor").open("wb", buffering=0) as file:

        def store(batch: list[dict[str, str]]) -> None:
            file.write(b"x" * 600 * len(batch))
            os.fsync(file.fileno())

        return _rate(store, lambda: None, commands, size)


def _eventsourcing(folder: Path, commands: int, size: int) -> float:
    if Application is None:
        return 0
    settings = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / "peer.db")}
    app = Application(env=settings)

    def read() -> None:
        reader = Application(env=settings)
        [last] = reader.recorder.select_notifications(commands * size, 1)
        reader.repository.get(last.originator_id)

    return _rate(lambda batch: app.save(*(Item(**fields) for fields in batch)), read, commands, size)


def _rows(scratch: Path, work: str, commands: int, size: int) -> list[Row]:
    rounds = []
    for _ in range(ROUNDS):
        with TemporaryDirectory(dir=scratch) as folder:
            rounds.append(
                [rate(Path(folder), commands, size) for rate in (_log_alone, _charter, _bare, _eventsourcing)]
            )
    alone, ours, bare, theirs = map(median, zip(*rounds, strict=True))
    if not theirs:
        return [Row(work, f"{ours:,.0f} a second; eventsourcing is not installed")]
    measured = f"{ours / theirs:.2f}x ({ours:,.0f} against {theirs:,.0f} a second)"
    synced = f"; a bare write and sync, {bare:,.0f}" if size == 1 else ""
    return [
        Row(work, measured),
        Row("Its floor: the log alone", f"{alone / theirs:.2f}x ({alone:,.0f} a second{synced})"),
    ]


PARTS = {
    "single": lambda scratch: _rows(scratch, "One durable add at a time, against eventsourcing", SINGLES, 1),
    "bulk": lambda scratch: _rows(scratch, f"{BATCH:,} in one command, against eventsourcing", 1, BATCH),
}
