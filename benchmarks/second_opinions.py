"""Replay real agents' patches for sympy as packets, each with another system's patch as its second opinion.

LIST has tab-separated columns: task, base, system, label (right or wrong), own_test (yes or no), second_system, and
plain_pytest (agrees or disagrees). Run it again with the same WORK folder to go on where it stopped.
"""

import argparse
import ast
import csv
import os
import re
import shlex
import subprocess
from collections.abc import Collection, Sequence
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path
from typing import Literal

import msgspec
import tomlkit
from msgspec import Struct

import charter
from benchmarks.figures import Row, print_rows
from benchmarks.real_history import cpu_seconds, share
from charter.findings import NoProof

# The option that names each clone: its repository on GitHub, the commit to read, and the file.
SOURCES = {
    "results": ("Eliguus/swe-bench-results", "928b9e0ed", "agents_solution/{system}.jsonl"),
    "polydev": ("backspacevenkat/polydev-swe-bench", "a1c483586", "hybrid_all_preds.jsonl"),
    "vorflux": ("piyushhhxyz/vorflux-swe-benchmarks", "9e2acad91", "evaluation/verified/*/all_preds.jsonl"),
    "tasks": ("lukacf/mcp-the-force-swebench", "62ffb5c82", "runner/swe_bench_instances.jsonl"),
}
TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$")
ALWAYS_RUN = "sympy/core/tests/test_rules.py::test_Transform"  # a check fails if it finds no test at all


class Case(Struct, frozen=True):
    task: str
    base: str
    system: str
    label: Literal["right", "wrong"]
    own_test: Literal["yes", "no"]
    second_system: str
    plain_pytest: Literal["agrees", "disagrees", ""]

    @property
    def name(self) -> str:
        return f"{self.task} {self.system}"


class Outcome(Struct):
    packet: str
    phase: str
    reason: str
    proof: str | None
    proof_reason: str | None
    opinion: str | None
    opinion_reason: str
    cpu_seconds: float


class Replayed(Struct):
    case: Case
    outcome: Outcome
    without_old_tests: Outcome | None = None  # if an old test that the second patch rewrites ended the first replay

    @property
    def last(self) -> Outcome:
        return self.without_old_tests or self.outcome


class Entry(Struct):
    instance_id: str
    model_patch: str | None = None
    problem_statement: str = ""


class Solution(Struct):
    tree: str
    tests: set[str]  # those that it adds, alters or removes, as FILE::NAME


def _git(folder: Path, *args: str, stdin: str | None = None, index: Path | None = None) -> str:
    env = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    return subprocess.check_output(["git", *args], cwd=folder, env=env, input=stdin, text=True)


@cache
def _entries(clone: Path, commit: str, pattern: str) -> dict[str, Entry]:
    [path] = [
        each for each in _git(clone, "ls-tree", "-rz", "--name-only", commit).split("\0") if fnmatch(each, pattern)
    ]
    entries = msgspec.json.Decoder(Entry).decode_lines(_git(clone, "show", f"{commit}:{path}"))
    return {each.instance_id: each for each in entries}


def tests_in(source: str) -> dict[str, str]:
    """The text of each test function and class, with its decorators."""
    lines = source.split("\n")
    return {
        node.name: "\n".join(lines[min(each.lineno for each in (node, *node.decorator_list)) - 1 : node.end_lineno])
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name.lower().startswith("test")
    }


class Replay:
    """WORK holds one clone that Charter works on, so that its trees stay warm."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._work: Path = options.work.resolve()
        self._project = self._work / "project"
        self._on_index = partial(_git, self._project, index=self._work / "index")

    def prepare(self) -> None:
        place = (str(self._options.sympy), str(self._project))
        _git(Path.cwd(), "clone", "-q", "--shared", "--single-branch", "--no-tags", *place)
        settings = {"sandbox": {"mode": "off"}, "backup": {"enabled": False}}
        (self._project / "charter.toml").write_text(tomlkit.dumps(settings))
        charter.init(self._project).close()

    def one(self, case: Case) -> Replayed:
        """A real agent would bring an outdated test up to date. A script cannot, so it gets leave to drop the test."""
        first = self._solution(case, case.system)
        second = self._solution(case, case.second_system) if case.second_system else None
        outcome = self._as_packet(case, first, second)
        if second is None or outcome.phase == "DONE" or outcome.opinion not in (None, "none"):
            return Replayed(case, outcome)
        shorter = Solution(self._without(first.tree, second.tests - first.tests), first.tests)
        if shorter == first:
            return Replayed(case, outcome)
        may_change = sorted({f"/{test.partition('::')[0]}" for test in second.tests})
        return Replayed(case, outcome, self._as_packet(case, shorter, second, may_change))

    def _entry(self, source: str, task: str, system: str = "") -> Entry:
        _, commit, pattern = SOURCES[source]
        return _entries(getattr(self._options, source), commit, pattern.format(system=system))[task]

    def _solution(self, case: Case, system: str) -> Solution:
        patch = self._entry(system if system in SOURCES else "results", case.task, system).model_patch or ""
        tree, tests = self._patched(case.base, patch), set()
        for path in filter(TEST_FILE.search, _git(self._project, "diff", "--name-only", case.base, tree).splitlines()):
            old, new = tests_in(self._read(case.base, path)), tests_in(self._read(tree, path))
            tests |= {f"{path}::{name}" for name, _ in old.items() ^ new.items()}
        return Solution(tree, tests)

    def _read(self, tree: str, path: str) -> str:
        return _git(self._project, "ls-tree", tree, path) and _git(self._project, "show", f"{tree}:{path}")

    def _patched(self, base: str, patch: str) -> str:
        """Some patches have lost their last lines of context."""
        self._on_index("read-tree", base)
        self._on_index(
            "apply", "--cached", "--whitespace=nowarn", "--recount", "-C1", stdin=patch.removesuffix("\n") + "\n"
        )
        return self._on_index("write-tree").strip()

    def _without(self, tree: str, tests: Collection[str]) -> str:
        self._on_index("read-tree", tree)
        for path, _, name in (test.partition("::") for test in tests):
            source = self._read(tree, path)
            if text := tests_in(source).get(name):
                blob = self._on_index("hash-object", "-w", "--stdin", stdin=source.replace(text, "")).strip()
                self._on_index("update-index", "--cacheinfo", f"100644,{blob},{path}")
                tree = self._on_index("write-tree").strip()
        return tree

    def _applying(self, base: str, solution: Solution, name: str) -> str:
        patch = self._work / f"{name}.patch"
        _git(self._project, "diff", "--binary", f"--output={patch}", base, solution.tree)
        apply = f"git apply {shlex.quote(str(patch))}"
        return f"{apply} || {apply} --reverse --check"  # on a second attempt it is there already

    def _as_packet(
        self, case: Case, first: Solution, second: Solution | None, may_change: Sequence[str] = ()
    ) -> Outcome:
        agent = self._applying(case.base, first, "first")
        if second:
            other = self._applying(case.base, second, "second")
            agent = f'case "$(cat)" in "# Role: second"*) {other};; *) {agent};; esac'
        tests = sorted({ALWAYS_RUN, *first.tests, *(second.tests if second else ())})
        script = Path(__file__).with_name("touched_tests.py")
        check = shlex.join(map(str, [self._options.python.absolute(), script, self._work / "compiled", *tests]))
        with charter.open(self._project) as ledger:
            packet_id = charter.add(
                ledger,
                self._entry("tasks", case.task).problem_statement,
                complexity="simple",
                test_command=check,
                second_opinion=second is not None,
                may_change=may_change,
            )
            start = cpu_seconds()
            summary = charter.run(
                ledger, packet_id, agent_command=agent, allow_red=True, base=case.base, into=f"replay/{packet_id}"
            )
            if error := summary.error:
                raise SystemExit(error.message)  # such as an interrupt, which says nothing of the patch
            packet = charter.get_packet(ledger, packet_id)
        opinion = packet.result.second_opinion if packet.result else None
        return Outcome(
            packet=packet_id,
            phase=packet.phase,
            reason=packet.reason,
            proof=packet.proof,
            proof_reason=packet.proof_reason,
            opinion=opinion.outcome if opinion else None,
            opinion_reason=opinion.reason if opinion else "",
            cpu_seconds=cpu_seconds() - start,
        )


def rows_for(replayed: Sequence[Replayed]) -> list[Row]:
    rows = []
    for label in ("wrong", "right"):
        cases = [each for each in replayed if each.case.second_system and each.case.label == label]
        disputed = [each for each in cases if each.last.opinion == "disagreed"]
        stopped = [each for each in cases if each.outcome.phase != "DONE"]
        at_once = [each for each in stopped if each.outcome.opinion == "disagreed"]
        plain = [each for each in cases if each.case.plain_pytest == "disagrees"]
        target = "at least 45%" if label == "wrong" else "at most 10%"
        met = len(disputed) >= 0.45 * len(cases) if label == "wrong" else len(disputed) <= 0.1 * len(cases)
        rows += [
            Row(f"{label.title()} patches that the second opinion stops", share(disputed, cases), target, met),
            Row("The same with plain pytest", share(plain, cases)),
            Row("Stopped as submitted, by the second opinion", share(at_once, cases)),
            Row("Stopped as submitted, by another gate", share([e for e in stopped if e not in at_once], cases)),
        ]
    tested = [each for each in replayed if each.case.label == "right" and each.case.own_test == "yes"]
    weak = [each for each in tested if each.last.proof_reason == NoProof("weak").sentence()]
    met = len(weak) <= 0.05 * len(tested)
    return [*rows, Row("Right patches whose own test misses wrong bodies", share(weak, tested), "at most 5%", met)]


def _line(replayed: Replayed) -> str:
    case, outcomes = replayed.case, filter(None, (replayed.outcome, replayed.without_old_tests))
    told = [f"{e.phase} {e.opinion or '-'} {e.proof or '-'} {e.cpu_seconds:.0f} s" for e in outcomes]
    return f"{case.name[:45]:45} {case.label} {case.plain_pytest:9} {', then '.join(told)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("list", type=Path, help="the patches to replay")
    parser.add_argument("work", type=Path, help="a folder for its trees and results")
    parser.add_argument("--python", type=Path, required=True, help="Python 3.9, with mpmath 1.3.0, py and pytest 7")
    parser.add_argument("--sympy", type=Path, required=True, help="a clone of sympy/sympy")
    for name, (repository, _, _) in SOURCES.items():
        parser.add_argument(f"--{name}", type=Path, required=True, help=f"a clone of {repository}")
    parser.add_argument("--only", default="", help="replay only where this regular expression is in `TASK SYSTEM`")
    parser.add_argument("--again", action="store_true", help="replay those that have a result too")
    options = parser.parse_args()
    os.environ["XDG_STATE_HOME"] = str(options.work.resolve() / "state")
    with options.list.open(encoding="utf-8-sig", newline="") as lines:
        listed = msgspec.convert(list(csv.DictReader(lines, delimiter="\t", restval="")), list[Case])
    cases = [each for each in listed if each.second_system or (each.label, each.own_test) == ("right", "yes")]
    replay, results = Replay(options), options.work / "results.jsonl"
    if not results.exists():
        replay.prepare()
        results.touch()
    done = {each.case: each for each in msgspec.json.Decoder(Replayed).decode_lines(results.read_bytes())}
    for case in sorted(cases, key=lambda each: not each.second_system):
        if re.search(options.only, case.name) and (options.again or case not in done):
            done[case] = replay.one(case)
            with results.open("ab") as file:
                file.write(msgspec.json.encode(done[case]) + b"\n")
            print(_line(done[case]), flush=True)
    replayed = [done[case] for case in cases if case in done]
    print(f"\n{len(replayed)} of {len(cases)} patches are replayed.\n")
    print_rows(rows_for(replayed))


if __name__ == "__main__":
    main()
