"""`charter check`: the stop hook on an unchanged tree, and a check against one plain run of the tests."""

import json
import os
import resource
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from time import time as now
from typing import NamedTuple

from benchmarks.commands import FLOOR
from benchmarks.figures import CHARTER, ENVIRONMENT, Row, Stopwatch

FILES = 3000
TESTS = 30
TEST_SECONDS = 0.1
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
YESTERDAY = now() - 86400


class Time(NamedTuple):
    seconds: float
    cpu: float


def _timed(argv: Sequence[str], project: Path, stdin: str = "") -> tuple[Time, str]:
    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = cpu()
    with Stopwatch() as watch:
        done = subprocess.run(
            argv, cwd=project, env=ENVIRONMENT, input=stdin, capture_output=True, text=True, check=True
        )
    return Time(watch.seconds, cpu() - before), done.stdout


def _project(path: Path) -> Path:
    """Its suite's time is in its tests."""
    files = {f"src/part{number // 100}/file{number}.py": f"VALUE = {number}\n" for number in range(FILES - TESTS - 2)}
    test = "import time\n\n\ndef test_{}():\n    time.sleep({})\n"
    files |= {f"tests/test_{number}.py": test.format(number, TEST_SECONDS) for number in range(TESTS)}
    files |= {"calc.py": "", "charter.toml": f"[[checks]]\ncommand = {json.dumps(shlex.join([*PYTEST, 'tests']))}\n"}
    for name, text in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text(text)
        os.utime(path / name, (YESTERDAY, YESTERDAY))  # git hashes a file again if it is as new as the index
    someone = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
    for command in (("init", "-b", "main"), ("add", "-A"), (*someone, "commit", "-m", "Start")):
        subprocess.run(["git", *command], cwd=path, check=True, capture_output=True)
    return path


def _add_a_function(project: Path, number: int) -> None:
    (project / "calc.py").write_text(f"def double(value):\n    return value * 2 + {number}\n")
    test = f"import calc\n\n\ndef test_double():\n    assert calc.double(3) == {6 + number}\n"
    (project / "tests/test_double.py").write_text(test)


def _against(work: str, ours: Sequence[Time], floors: Sequence[Time], limit: float) -> Row:
    own, floor = (Time(*map(median, zip(*times, strict=True))) for times in (ours, floors))
    ratio = own.seconds / floor.seconds
    times = f"{own.seconds:.3f} s against {floor.seconds:.3f} s; CPU {own.cpu:.3f} s against {floor.cpu:.3f} s"
    return Row(work, f"{ratio:.2f}x ({times})", f"at most {limit:g}x", ratio <= limit)


def _hook(scratch: Path) -> Row:
    """The tree has uncommitted edits, as it does in most turns, and is the one that the session began with."""
    project, hook = _project(scratch / "project"), [CHARTER, "check", "--hook"]
    _add_a_function(project, 0)
    _timed(hook, project, '{"hook_event_name": "SessionStart"}')
    ours, floors = [], []
    for _ in range(21):  # interleaved, so that a change in load falls on both alike
        floors.append(_timed(FLOOR, project)[0])
        time, reply = _timed(hook, project, '{"hook_event_name": "Stop"}')
        assert reply == "{}\n", reply
        ours.append(time)
    return _against(f"The hook on an unchanged tree of {FILES:,} files, against the import floor", ours, floors, 3)


def _check(scratch: Path) -> Row:
    project, ours, floors = _project(scratch / "project"), [], []
    for number in range(4):
        _add_a_function(project, number)
        floors.append(_timed([*PYTEST, "tests"], project)[0])
        time, verdict = _timed([CHARTER, "check", "--json"], project)
        assert json.loads(verdict)["proof"] == "own_test", verdict
        ours.append(time)
    work = "`charter check` of a function and its test there, in warm trees, against one plain run"
    return _against(work, ours[1:], floors[1:], 2.5)


PARTS = {"hook": _hook, "check": _check}
