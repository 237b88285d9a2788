"""Timing whole processes, and the rows that benchmarks report."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median

from msgspec import Struct

CHARTER = str(Path(sys.executable).with_name("charter"))
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Row(Struct):
    """One figure. `met` is None where there is no target, or where a peer is absent."""

    work: str
    measured: str
    target: str = ""
    met: bool | None = None


class Cost(Struct):
    seconds: float
    megabytes: float


# A child's peak memory starts from its parent's, so a small process in between starts and measures it.
_METER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
os.write(int(sys.argv[1]), b"%f %d" % (time.perf_counter() - start, usage.ru_maxrss))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run_once(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None, stdout: int = subprocess.DEVNULL
) -> Cost:
    """The wall time and peak memory of one process, which must succeed."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as report:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _METER, str(writing), *argv],
            cwd=cwd,
            env={**ENVIRONMENT, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            pass_fds=[writing],
            check=False,
        )
        os.close(writing)
        if done.returncode:
            raise RuntimeError(f"{argv} exited with {done.returncode}: {done.stderr.decode(errors='replace')[-2000:]}")
        seconds, peak = report.read().split()
    return Cost(float(seconds), int(peak) / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def typical(costs: Sequence[Cost]) -> Cost:
    """The median time and the highest memory."""
    return Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


class Stopwatch:
    seconds = 0.0

    def __enter__(self) -> "Stopwatch":
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - self._start


def table(rows: Sequence[Row]) -> str:
    """The rows in Markdown."""
    verdicts = {True: "yes", False: "**no**", None: ""}
    lines = [f"| {row.work} | {row.measured} | {row.target} | {verdicts[row.met]} |" for row in rows]
    return "\n".join(["| Work | Measured | Target | Met |", "| --- | --- | --- | --- |", *lines])


def print_rows(rows: Sequence[Row]) -> None:
    print(table(rows))
