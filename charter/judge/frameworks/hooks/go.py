"""`go test`: runs it with -json, and prints the text that it would have printed."""

import json
import os
import re
import subprocess
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from . import process  # noqa: TID252
from .record import Recorder  # noqa: TID252

STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
FRAME = re.compile(r"\s*(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|FAIL|SKIP):) ")
RUNS_NO_TESTS = {"c", "n", "h", "help", "list", "fuzz"}


def main(arguments: list[str]) -> None:
    directory, rest = _split_directory(arguments)
    flags = {word.lstrip("-").partition("=")[0] for word in rest if word.startswith("-")}
    recorder = Recorder.start("go") if rest[:1] == ["test"] and not flags & RUNS_NO_TESTS else None
    if recorder is None:
        process.become(["go", *arguments])
    flags |= set(re.findall(r"(?<!\S)--?([a-z]+)", _ask(["env", *directory, "GOFLAGS"])))
    added = ["-json"]
    if "count" not in flags:
        added.append("-count=1")  # a result from the cache would confirm nothing
    if recorder.wanted and "run" not in flags:
        added.append("-run=^({})$".format("|".join(sorted({test["selector"] for test in recorder.wanted}))))
    listed = _ask(["list", *directory, "-m", "-f", "{{.Path}}\t{{.Dir}}"])
    modules = dict(line.split("\t", 1) for line in listed.splitlines() if "\t" in line)
    events = Events(recorder, modules, flags)
    status = process.run(["go", "test", *directory, *added, *rest[1:]], events.show, merged=os.path.sameopenfile(1, 2))
    if status >= 0 and not events.cut_short and not events.packages:
        recorder.write("end", stopped_early=events.stopped_early or (status > 0 and "failfast" in flags))
    process.exit_as(status)


def _split_directory(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The flag -C, which must stay the first flag, and the other arguments."""
    for start, word in enumerate(arguments[:2]):
        if word.partition("=")[0] == "-C":
            end = start + (1 if "=" in word else 2)
            return arguments[start:end], arguments[:start] + arguments[end:]
    return [], arguments


def _ask(arguments: list[str]) -> str:
    done = subprocess.run(["go", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout.decode("utf-8", "replace")


@cache
def _test_files(folder: Path) -> dict[str, str]:
    """The file of each function in a package's tests."""
    files = [file for file in sorted(folder.glob("*_test.go")) if file.is_file()]
    texts = {str(file): file.read_text("utf-8", "replace") for file in files}
    return {name: file for file, text in texts.items() for name in re.findall(r"^func (\w+)\(", text, re.MULTILINE)}


class Package:
    def __init__(self) -> None:
        self.output: list[str] = []
        self.running: dict[str, list[str]] = {}  # the output so far of each test that has not ended
        self.has_failure = False
        self.parallel = False


class Events:
    def __init__(self, recorder: Recorder, modules: dict[str, str], flags: set[str]) -> None:
        self.recorder = recorder
        self.modules = modules
        self.flags = flags
        self.packages: defaultdict[str, Package] = defaultdict(Package)  # those that have not ended
        self.build_output: defaultdict[str, str] = defaultdict(str)
        self.building = ""  # the package that the compiler's text is about
        self.cut_short = False
        self.stopped_early = False

    def show(self, line: str) -> str:
        try:
            event = json.loads(line)
        except ValueError:
            event = None
        if not isinstance(event, dict) or "Action" not in event:
            if failed := re.fullmatch(r"FAIL\s+(\S+) \[(build|setup) failed\]\n", line):  # before Go 1.24
                self.recorder.write("unloaded", path=str(self.folder(failed[1])), message=self.build_output[failed[1]])
            elif line.startswith("# "):
                self.building = line[2:].strip().partition(" ")[0].removesuffix("_test")
            else:
                self.build_output[self.building] += line
            return line
        brief = self.take(event)
        if "json" in self.flags:
            return line
        return str(event.get("Output", "")) if self.flags & {"v", "bench"} else brief

    def take(self, event: dict[str, Any]) -> str:
        """Record an event, and return what Go prints for it without -v."""
        action, test, output = event["Action"], event.get("Test"), str(event.get("Output", ""))
        if "Package" not in event:
            self.build_output[event.get("ImportPath", "")] += output
            return output
        name = event["Package"]
        package = self.packages[name]
        package.parallel |= action == "pause"
        if test is None and action in STATUSES:
            return self.end_package(name, event)
        if test is None or (output and test not in package.running):
            package.output.append(output)
        elif action == "run" and not test.startswith("Benchmark"):
            package.running[test] = []
        elif output:
            package.running[test].append(output)
        elif action in STATUSES and test in package.running:
            return self.end_test(name, test, STATUSES[action])
        return ""

    def end_test(self, name: str, test: str, status: str) -> str:
        package = self.packages[name]
        lines = package.running.pop(test)
        message = "".join(line for line in lines if not FRAME.match(line)) if status == "failed" else ""
        function = test.partition("/")[0]
        folder = self.folder(name)
        self.recorder.write(
            "test",
            name=test,
            status=status,
            file=_test_files(folder).get(function),
            scope=str(folder),
            bare_name=function,
            selector=function,
            message=message[:2000],
            repeats=True,  # Go numbers namesakes itself
            process=name,
            in_order=not package.parallel,
        )
        if status != "failed":
            return ""
        package.has_failure = True
        return f"--- FAIL: {test}\n{message}"

    def end_package(self, name: str, event: dict[str, Any]) -> str:
        package = self.packages[name]
        unfinished = list(package.running)
        shown = "".join(self.end_test(name, test, "failed") for test in unfinished)
        del self.packages[name]
        text = "".join(package.output)
        has_verdict = any(line in ("PASS\n", "FAIL\n") for line in package.output)
        has_no_tests = event["Action"] == "skip" or re.fullmatch(r"\s+\S+\s+coverage: 0.0% of statements\n", text)
        if "FailedBuild" in event or re.search(r"\[(build|setup) failed\]$", text):
            message = self.build_output[event.get("FailedBuild", name)]
            self.recorder.write("unloaded", path=str(self.folder(name)), message=message)
        elif unfinished or not (has_verdict or has_no_tests or package.has_failure):
            self.cut_short = True
        elif package.has_failure and not has_verdict:
            self.stopped_early = True  # a test panicked
        return shown + "".join(line for line in package.output if line != "PASS\n")

    def folder(self, package: str) -> Path:
        for module in sorted(self.modules, key=len, reverse=True):
            if f"{package}/".startswith(f"{module}/"):
                return Path(self.modules[module] + package[len(module) :])
        return Path.cwd() if package == "command-line-arguments" else Path(package)
