"""Running benchmarks part by part, and writing their tables into the page of figures."""

import os
import platform
import re
import shutil
import subprocess
import traceback
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path

import msgspec
import psutil

from benchmarks.figures import Row, Stopwatch, table
from charter.version import __version__

Part = Callable[[Path], Row | list[Row]]  # it is given an empty folder to work in
Benchmarks = Mapping[str, Mapping[str, Part]]


def run(benchmarks: Benchmarks, scratch: Path, page: Path) -> list[str]:
    """Measure each part that has no saved result, and return those that failed.

    Results stay saved until a run ends with no failure, so the next run after that measures anew.
    """
    failed = []
    for name, parts in benchmarks.items():
        results = {part: _result(scratch, name, part, measure) for part, measure in parts.items()}
        failed += [f"{name}/{part}" for part, rows in results.items() if rows is None]
        if None not in results.values():
            measured = table([row for rows in results.values() for row in rows])
            _fill(page, name, f"{measured}\n\nMeasured on {date.today()}, with version {__version__}.")
            _fill(page, "machine", _machine())
    if not failed:
        for name in benchmarks:
            shutil.rmtree(scratch / "results" / name)
    return failed


def _result(scratch: Path, name: str, part: str, measure: Part) -> list[Row] | None:
    saved, folder = scratch / "results" / name / f"{part}.json", scratch / "work"
    if saved.exists():
        print(f"\n{name}/{part} was measured before this run was resumed.", flush=True)
        return msgspec.json.decode(saved.read_bytes(), type=list[Row])
    print(f"\nMeasuring {name}/{part}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        with Stopwatch() as watch:
            measured = measure(folder)
    except Exception:
        traceback.print_exc()
        return None
    rows = [measured] if isinstance(measured, Row) else measured
    _write(saved, msgspec.json.encode(rows))
    shutil.rmtree(folder, ignore_errors=True)
    print(f"{table(rows)}\nThat took {watch.seconds:.0f} s.", flush=True)
    return rows


def _fill(page: Path, name: str, content: str) -> None:
    start, end = f"<!-- bench: {name} -->", "<!-- end -->"
    text, found = re.subn(f"(?s){start}.*?{end}", lambda _: f"{start}\n{content}\n{end}", page.read_text())
    if not found:
        raise LookupError(f"{page} needs the lines {start} and {end}")
    _write(page, text.encode())


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _machine() -> str:
    git = subprocess.run(["git", "--version"], capture_output=True, text=True, check=True).stdout.split()[2]
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"The machine runs {platform.system()}, with {os.cpu_count()} {platform.machine()} cores and "
        f"{memory:.0f} GB of memory, Python {platform.python_version()} and git {git}."
    )
