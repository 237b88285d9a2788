"""A small project with the default settings, whose suite's time is in its tests, and an agent that adds to it."""

import json
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import TypeVar

import charter
from benchmarks.figures import CHARTER
from charter.events.requests import CheckRan, CheckRun

E = TypeVar("E")

TESTS = 30
TEST_SECONDS = 0.1

_OLD_TESTS = """import time
import unittest


class Test(unittest.TestCase):
    pass


for number in range({tests}):
    setattr(Test, f"test_{{number}}", lambda self: time.sleep({seconds}))
"""

# It adds the function that its instruction names, and a test of it, which runs ahead of the old ones.
# With "badly", the function is wrong in its first attempt.
ADD_A_FUNCTION = r"""set -- $(grep "^Write ")
if test "$3" = badly && ! test -e $2.py; then factor=3; else factor=2; fi
printf 'def double(value):\n    return value * %s\n' $factor > $2.py
printf 'import unittest\nimport %s\nclass Test(unittest.TestCase):\n' $2 > test_$2.py
printf '    def test_%s(self):\n        self.assertEqual(%s.double(4), 8)\n' $2 $2 >> test_$2.py"""


class Project:
    def __init__(
        self,
        path: Path,
        *,
        tests: int = TESTS,
        seconds: float = TEST_SECONDS,
        files: int = 0,
        exclusive: bool = False,
        settings: str = "",
    ) -> None:
        self.path, self._tests, self._packets = path, tests, 0
        check = f"command = {json.dumps(f'{sys.executable} -m unittest')}\nexclusive = {json.dumps(exclusive)}"
        contents = {f"src/part{number // 100}/file{number}.py": f"VALUE = {number}\n" for number in range(files)}
        contents["charter.toml"] = f"{settings}\n[[checks]]\n{check}\n"
        contents["test_old.py"] = _OLD_TESTS.format(tests=tests, seconds=seconds)
        for name, text in contents.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_text(text)
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("-c", "gc.auto=0", "-c", "user.name=Bench", "-c", "user.email=b@example.com", "commit", "-qm", "Start")
        charter.init(path).close()

    def git(self, *args: str) -> str:
        return subprocess.run(["git", *args], cwd=self.path, check=True, capture_output=True, text=True).stdout

    def add(self, count: int, bad_every: int = 0) -> None:
        numbers = range(self._packets, self._packets + count)
        ways = {n: "badly" if bad_every and n % bad_every == bad_every // 2 else "well" for n in numbers}
        with charter.open(self.path) as ledger:
            charter.add_many(ledger, [{"instruction": f"Write f{n} {way}"} for n, way in ways.items()])
        self._packets += count

    def command(self, *, jobs: int = 1, seconds: float = 0, agent: str = ADD_A_FUNCTION) -> list[str]:
        return [CHARTER, "agent", "--exec", "--jobs", str(jobs), "--agent-command", f"sleep {seconds}; {agent}"]

    def attempts(self) -> int:
        with charter.open(self.path) as ledger:
            return sum(len(each.requests) for each in charter.work(ledger, all=True))

    def runs(self) -> list[CheckRun]:
        """Those that packets asked for, and that were not cut short. A batch's shared run counts once."""
        return [event.check for event in self.events(CheckRan) if event.for_tree is None]

    def events(self, kind: type[E]) -> list[E]:
        with charter.open(self.path) as ledger:
            return [entry.event for entry in charter.list_events(ledger).items if isinstance(entry.event, kind)]

    def whole_runs(self) -> int:
        """With the first run, on the base, which belongs to no packet."""
        return 1 + sum(run.test_count >= self._tests for run in self.runs())

    def has_each_once(self) -> bool:
        with charter.open(self.path) as ledger:
            charter.verify(ledger)
            packets = charter.work(ledger, all=True)
        landed = Counter(self.git("log", "--format=%(trailers:key=Charter-Packet,valueonly)", "charter/landed").split())
        return all(each.verified for each in packets) and landed == Counter(each.id for each in packets)


def cpu_seconds() -> float:
    """Of all the processes that this one has waited for."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
