"""The everyday commands as whole processes, at 100 and at 100,000 packets, beside the import floor."""

import os
import pty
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

ROUNDS = 15
SIZES = (100, 100_000)
FLOOR = [sys.executable, "-c", "import msgspec, sqlite3, hashlib, tomllib"]


class Project:
    """A copy of an invented history, and the everyday commands for it."""

    def __init__(self, scratch: Path, packets: int) -> None:
        self.path = big_ledger(scratch / f"commands-{packets}", packets)
        with charter.open(self.path) as ledger:
            self.done = charter.work(ledger, status="done", limit=1)[0].id
            self.seq = ledger.position().seq
            charter.add_many(ledger, [{"instruction": "To be claimed"}] * 2 * ROUNDS)
        (self.path / ".git/inbox" / MESSAGES).mkdir(parents=True)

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
        return run_once([CHARTER, *args], self.path, {"TERM": "xterm"} | (inside if name == "report" else {}), stdout)


# Each command's ratio to the floor in the first release, when piped. None may get worse.
EARLIER = {"add": 1.65, "queue": 1.48, "queue next": 1.45, "show": 1.45, "claim": 1.90, "report": 1.57}
COMMANDS = tuple(EARLIER)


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
    projects = {size: Project(scratch, size) for size in SIZES}
    costs: dict[tuple[str, int, bool], list[Cost]] = defaultdict(list)
    floors = []
    with screen(terminal=False) as pipe, screen(terminal=True) as terminal:
        for _ in range(ROUNDS):  # interleaved, so that a change in load falls on all alike
            for name in COMMANDS:
                floors.append(run_once(FLOOR, scratch))
                for size, project in projects.items():
                    costs[name, size, False].append(project.run(name, pipe))
                    costs[name, size, True].append(project.run(name, terminal))
    floor = typical(floors).seconds
    rows = [Row("import floor", f"{floor * 1000:.0f} ms")]
    for name in COMMANDS:
        small, large, *shown = (typical(costs[name, size, tty]) for tty in (False, True) for size in SIZES)
        piped, on_screen = max(small.seconds, large.seconds) / floor, max(each.seconds for each in shown) / floor
        growth, memory = large.seconds / small.seconds, max(each.megabytes for each in (small, large, *shown))
        rows.append(
            Row(
                f"`{name}`",
                f"{small.seconds * 1000:.0f} ms at 100, {large.seconds * 1000:.0f} ms at 100,000 ({growth:.2f}x); "
                f"{piped:.2f}x the floor piped, {on_screen:.2f}x on a terminal; {memory:.0f} MB",
                f"1.2x; {EARLIER[name]:.2f}x, 2.5x; 60 MB",
                growth <= 1.2 and piped <= EARLIER[name] and on_screen <= 2.5 and memory < 60,
            )
        )
    rows.append(_past(projects[SIZES[-1]]))
    return rows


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
