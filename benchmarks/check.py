"""`charter check`: the stop hook on an unchanged tree, a check against one plain run, and large moves and renames."""

import json
import os
import resource
import shlex
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from time import sleep
from time import time as now
from typing import NamedTuple

from benchmarks.commands import FLOOR
from benchmarks.figures import CHARTER, ENVIRONMENT, Row, Stopwatch

FILES = 3000
TESTS = 30
TEST_SECONDS = 0.1
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
SOMEONE = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
SMALL, LARGE = 300, 3000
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
    return _committed(path, files | {"calc.py": ""})


def _write(project: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


def _committed(path: Path, files: dict[str, str], check: Sequence[str] = (*PYTEST, "tests")) -> Path:
    files |= {"charter.toml": f"[[checks]]\ncommand = {json.dumps(shlex.join(check))}\n"}
    _write(path, files)
    for name in files:
        os.utime(path / name, (YESTERDAY, YESTERDAY))  # git hashes a file again if it is as new as the index
    for command in (("init", "-b", "main"), ("add", "-A"), (*SOMEONE, "commit", "-m", "Start")):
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


def _package(size: int, folder: str = "shop", verb: str = "price") -> dict[str, str]:
    """One function in each file, and a test for each, which is named after it and lies in a folder of its package."""
    function = "def {verb}_{n}(amount):\n    total = amount * {n}\n    return total + {n} % 7\n"
    test = "from {module} import {verb}_{n}\n\n\ndef test_{verb}_{n}():\n    assert {verb}_{n}(0) == {n} % 7\n\n\n"
    files = defaultdict[str, str](str)
    for n in range(size):
        path = f"{folder}/part{n // 100}/item{n}"
        files[f"{path}.py"] = function.format(verb=verb, n=n)
        files[f"tests/{folder}_tests/test_{n // 10}.py"] += test.format(module=path.replace("/", "."), verb=verb, n=n)
    return files


def _move(project: Path, size: int) -> None:
    for folder in ("shop", "tests"):
        shutil.rmtree(project / folder)
    _write(project, _package(size, folder="store"))


def _rename(project: Path, size: int) -> None:
    _write(project, _package(size, verb="cost"))


def _growth(work: str, refactor: Callable[[Path, int], None], scratch: Path) -> Row:
    cpu = {}
    for size in (SMALL, LARGE):
        project = _committed(scratch / str(size), _package(size))
        refactor(project, size)
        time, verdict = _timed([CHARTER, "check", "--json"], project)
        assert "rename" in json.loads(verdict)["proof_reason"], verdict
        cpu[size] = time.cpu
    ratio = cpu[LARGE] / cpu[SMALL]
    measured = f"{ratio:.1f}x ({cpu[LARGE]:.1f} s against {cpu[SMALL]:.1f} s)"
    return Row(f"CPU to check {work.format(LARGE)}, against {SMALL}", measured, "at most 8x", ratio <= 8)


def _interrupted(argv: Sequence[str], project: Path, after: float) -> float:
    """The seconds from Ctrl-C to the end of the process."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, cwd=project, env=ENVIRONMENT, stdout=quiet, stderr=quiet, process_group=0) as process:
        sleep(after)
        with Stopwatch() as watch:
            os.killpg(process.pid, signal.SIGINT)
            process.wait()
    assert process.returncode == 130, f"{argv} exited with {process.returncode} after {after:.1f} s"
    return watch.seconds


def _ctrl_c(scratch: Path) -> list[Row]:
    """The check is `true`, so that all of the work is Charter's own. The moments are spread over that."""
    project = _committed(scratch / "project", _package(LARGE), ["true"])
    _move(project, LARGE)
    for command in (("add", "-A"), (*SOMEONE, "commit", "-m", "Move"), ("tag", "moved"), ("reset", "--hard", "HEAD~")):
        subprocess.run(["git", *command], cwd=project, check=True, capture_output=True)
    _timed([CHARTER, "init"], project)
    agent = "git read-tree --reset -u moved"

    def run() -> list[str]:
        packet = json.loads(_timed([CHARTER, "add", "Move it", "--complexity", "simple", "--json"], project)[1])["id"]
        return [CHARTER, "agent", packet, "--exec", "--agent-command", agent, "--base", "main", "--into", packet]

    rows = []
    for name, argv in (("check", lambda: [CHARTER, "check", "moved", "--base", "main"]), ("agent --exec", run)):
        whole = min(_timed(argv(), project)[0].seconds for _ in range(2))
        worst = max(_interrupted(argv(), project, whole * part) for part in (0.2, 0.35, 0.5, 0.65))
        work = f"From Ctrl-C to the end of `charter {name}` of that move, at the worst of 4 moments"
        rows.append(Row(work, f"{worst:.2f} s, in work of {whole:.1f} s", "under 1 s", worst < 1))
    return rows


PARTS = {
    "hook": _hook,
    "check": _check,
    "move": partial(_growth, "a move of {:,} files", _move),
    "rename": partial(_growth, "{:,} renamed functions", _rename),
    "ctrl-c": _ctrl_c,
}
