"""Collecting the results of one run of one check.

The hooks are copied to a scratch folder, and reach the check's processes through its environment: PYTHONPATH for
Python, NODE_OPTIONS for Node, and PATH for `cargo` and `go`. Each run of a framework writes one file of records.
"""

import glob
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from charter.events.errors import BadInput
from charter.judge.frameworks.hooks import cargo
from charter.judge.frameworks.hooks.record import FOLDER_VARIABLE
from charter.judge.frameworks.junit import ClassFiles, read_report
from charter.judge.frameworks.records import NotLoaded, Records, Start, TestEnded, join, read_run
from charter.judge.frameworks.results import NewTest, Results, TestResult

HOOKS = Path(__file__).with_name("hooks")

# A check may set PYTHONPATH or NODE_OPTIONS anew, so the programs that read them are wrapped too.
WRAPPED = {
    "python": ["python", "python3", *(f"python3.{n}" for n in range(8, 17)), "pytest", "coverage", "uv", "poetry"],
    "node": ["node"],
    "cargo": ["cargo"],
    "go": ["go"],
}
SETS_PYTHONPATH = re.compile(r"((?:^|&&|;)\s*(?:export |env )?(?:\w+=[\w./:-]* +)*PYTHONPATH=)(?!~)")


class Collector:
    """Make one just before a check runs, run `command` with `environment` added, and then ask for `results`.

    `folder` is an empty folder outside the tree that the check may write. `report` is a path or glob of JUnit XML,
    from `cwd`. With `only`, other tests are left out where that is possible, and the exit code means nothing.
    The results' `new_tests_apart` is about the tests in `new`, which keep their place in the order.
    """

    def __init__(
        self,
        command: str,
        tree: Path,
        cwd: Path,
        folder: Path,
        report: str | None = None,
        *,
        only: Iterable[TestResult] = (),
        new: Iterable[NewTest] = (),
    ) -> None:
        self._tree = tree
        self._cwd = cwd.resolve()
        self._folder = folder.resolve()
        self._report = report
        self._new = list(new)
        if os.pathsep in str(self._folder):
            hint = "Use a folder with no colon in its path."
            raise BadInput(f"Test results cannot be collected in {folder}, as it cannot be put on PATH.", hint)
        self._old_reports = self.reports()
        self._install(only)
        # The same command, but a PYTHONPATH that it sets keeps the hooks even for a program that it names by path.
        self.command = SETS_PYTHONPATH.sub(rf"\1${{{FOLDER_VARIABLE}}}/python:", command)

    def _install(self, only: Iterable[TestResult]) -> None:
        package = self._folder / "python" / "charter_hooks"
        package.mkdir(parents=True)
        for hook in HOOKS.glob("*.*"):
            shutil.copyfile(hook, package / hook.name)
        (package / "sitecustomize.py").rename(package.parent / "sitecustomize.py")
        (self._folder / "runs").mkdir()
        wanted: dict[str, list[dict[str, str]]] = {}
        for test in only:
            file = str(self._tree.resolve() / test.file) if test.file else ""
            wanted.setdefault(test.framework, []).append({"file": file, "selector": test.selector})
        (self._folder / "only.json").write_bytes(msgspec.json.encode(wanted))
        top = self._tree.resolve()
        new = [each._replace(file=str(top / each.file)) for each in self._new]
        (self._folder / "new.json").write_bytes(msgspec.json.encode((str(top), new)))

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables to add to `env`, which is all that the check would get otherwise."""
        path = env.get("PATH", os.defpath)
        preload = str(self._folder / "python" / "charter_hooks" / "preload.cjs")
        node_option = '--require "{}"'.format(preload.replace("\\", "\\\\").replace('"', '\\"'))
        values = {"folder": str(self._folder), "python": sys.executable, "node_option": node_option}
        settings = "".join(f"charter_{name}={shlex.quote(value)}\n" for name, value in values.items())
        script = (HOOKS / "wrapper.sh").read_text()
        for kind, programs in WRAPPED.items():
            (self._folder / "bin" / kind).mkdir(parents=True, exist_ok=True)
            for program in programs:
                if shutil.which(program, path=path):  # a check that asks whether it is installed gets the truth
                    wrapper = self._folder / "bin" / kind / program
                    header = f"#!/bin/sh\ncharter_kind={kind}\ncharter_program={program}\n{settings}"
                    wrapper.write_bytes(os.fsencode(header + script))
                    wrapper.chmod(0o755)
        return {
            FOLDER_VARIABLE: str(self._folder),
            "PATH": os.pathsep.join([*(str(self._folder / "bin" / kind) for kind in WRAPPED), path]),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(self._folder / "python"), env.get("PYTHONPATH")])),
            "NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} {node_option}".strip(),
        }

    def results(self, output_file: Path) -> Results | None:
        """None if the check reported no tests. `output_file` holds its stdout and stderr."""
        runs = [read_run(path) for path in sorted((self._folder / "runs").glob("*.jsonl")) if path.is_file()]
        if self._report:
            # The report names the tests. The hooks still know best how each run ended.
            runs = [[record for record in run if not isinstance(record, TestEnded)] for run in runs]
            written = [path for path, stamp in self.reports().items() if self._old_reports.get(path) != stamp]
            classes = ClassFiles(self._tree.resolve())
            runs += [read_report(path, self._cwd, classes) for path in written] or [[Start("junit")]]
        elif not runs:
            runs = [self._unwrapped_cargo(output_file)]
        return join(runs, self._tree, self._new)

    def reports(self) -> dict[Path, int]:
        """Each file that `report` matches, and when it last changed."""
        if not self._report:
            return {}
        names = {self._report, *glob.glob(self._report, root_dir=self._cwd, recursive=True, include_hidden=True)}
        paths = sorted(self._cwd / name for name in names)
        return {path: path.stat().st_ctime_ns for path in paths if os.path.isfile(path)}

    def _unwrapped_cargo(self, output_file: Path) -> Records:
        """A cargo that was not found through PATH still names its tests in the output."""
        with output_file.open(encoding="utf-8", errors="replace") as lines:
            run = msgspec.convert(cargo.read_output(lines, self._cwd), Records)
        # An error alone may be from `cargo build` or `cargo clippy`, which have no tests.
        return [] if any(isinstance(record, NotLoaded) for record in run) else run
