"""The everyday commands as whole processes, at 100 and at 100,000 packets, beside the floor."""

import os
import pty
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import charter
from benchmarks.figures import CHARTER, Cost, Row, run_once, typical
from benchmarks.history import big_ledger
from charter.packets.inbox import MESSAGES

ROUNDS = 21
SIZES = (100, 100_000)
FLOOR = [sys.executable, "-c", "import msgspec, sqlite3, hashlib, tomllib"]
WITH_TYPER = [
    sys.executable,
    "-c",
    "import gc, os; gc.disable(); import msgspec, sqlite3, hashlib, tomllib, typer; typer.run(lambda: os._exit(0))",
]
COMMANDS = ("add", "queue", "queue next", "show", "claim", "report")


class Project:
    """A copy of an invented history, and the everyday commands for it."""

    def __init__(self, path: Path, packets: int) -> None:
        self.path = big_ledger(path, packets)
        with charter.open(self.path) as ledger:
            self.done = charter.work(ledger, status="done", limit=1)[0].id
            self.seq = ledger.position().seq
            charter.add_many(ledger, [{"instruction": "To be claimed"}] * (2 * ROUNDS + 1))
        (self.path / ".git/inbox" / MESSAGES).mkdir(parents=True)
        for name in COMMANDS:  # compiles the modules
            self.run(name, subprocess.DEVNULL)

    def run(self, name: str, stdout: int) -> Cost:
        args = {
            "add": ["add", "Add JWT auth middleware", "--test", "pytest -q"],
            "show": ["show", self.done],
            "claim": ["claim", "next"],
            "report": ["report", "--status", "done", "--message", "Added it"],
        }.get(name, name.split())
        inside = {
            "CHARTER_INBOX": str(self.path / ".git/inbox"),
            "CHARTER_RUN_LEDGER": str(self.path / ".git/charter"),
            "CHARTER_REQUEST_ID": "rq-00000001",
        }
        env = {"TERM": "xterm"} | (inside if name == "report" else {})
        return run_once([CHARTER, *args], self.path, env, stdout)


@contextmanager
def screen(*, terminal: bool) -> Iterator[int]:
    """A pipe or a terminal, with someone reading it."""
    reading, writing = pty.openpty() if terminal else os.pipe()

    def read() -> None:
        with suppress(OSError):
            while os.read(reading, 1 << 16):
                pass

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield writing
    finally:
        os.close(writing)
        reader.join()
        os.close(reading)


def measure(scratch: Path) -> list[Row]:
    small, large = (Project(scratch / f"commands-{size}", size) for size in SIZES)
    costs: dict[str, list[list[Cost]]] = defaultdict(list)
    floors, with_typer = [], []
    with screen(terminal=False) as pipe, screen(terminal=True) as terminal:
        ways = [(small, pipe), (large, pipe), (small, terminal), (large, terminal)]
        for _ in range(ROUNDS):  # interleaved, so that a change in load falls on all alike
            for name in COMMANDS:
                floors.append(run_once(FLOOR, scratch))
                with_typer.append(run_once(WITH_TYPER, scratch))
                costs[name].append([project.run(name, stdout) for project, stdout in ways])
    floor = typical(floors).seconds
    rows = [
        Row("import floor", f"{floor * 1000:.0f} ms"),
        Row("a typer command that does nothing", f"{typical(with_typer).seconds / floor:.2f}x the floor"),
    ]
    for name in COMMANDS:
        rows += _rows(name, costs[name], floor)
    return [*rows, _past(large)]


def _rows(name: str, rounds: list[list[Cost]], floor: float) -> list[Row]:
    small, large, *shown = map(typical, zip(*rounds, strict=True))
    growth, memory = large.seconds / small.seconds, max(each.megabytes for each in (small, large, *shown))
    on_screen = max(each.seconds for each in shown) / floor
    return [
        Row(
            f"`{name}`",
            f"{small.seconds * 1000:.0f} ms at 100, {large.seconds * 1000:.0f} ms at 100,000 ({growth:.2f}x); "
            f"{on_screen:.2f}x the floor on a terminal; {memory:.0f} MB",
            "1.2x; 2.5x; 60 MB",
            growth <= 1.2 and on_screen <= 2.5 and memory < 60,
        ),
    ]


def _past(project: Project) -> Row:
    slowest = 0.0
    with charter.open(project.path) as ledger:
        for seq in range(project.seq // 20, project.seq, project.seq // 10):
            event = next(ledger.log.segments.read(ledger.position(at=seq))).events[0]  # its packet changes later
            argv = [CHARTER, "show", event.packet, "--at", str(event.txn_end)]
            slowest = max(slowest, run_once(argv, project.path).seconds)
    return Row(
        f"`show ID --at`, slowest of 10 moments in {project.seq:,} events", f"{slowest:.2f} s", "1 s", slowest < 1
    )


PARTS = {"all": measure}
