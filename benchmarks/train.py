"""The merge train, with agents and checks that sleep, so that the number of cores matters little."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import charter
from benchmarks.figures import CHARTER, ENVIRONMENT, Row, run_once

JOBS = 8
LONG_RUN = 2000
KILLS = 20

# Each agent writes the file that its instruction names. With "badly", its first attempt fails the check.
WRITE = """set -- $(grep "^Write "); echo $2 >> {counts}/agents; sleep {seconds}
if test "$3" = badly && ! test -e $2.py; then echo bad > $2.py; else echo "value = 1" > $2.py; fi"""
ADD_A_TEST = """
printf 'import unittest\\nclass Test(unittest.TestCase):\\n  def test(self):\\n    import %s\\n' $2 > test_$2.py"""
REPLACE = 'set -- $(grep "^Write "); echo $2 > $2; rm -f f$((${{2#f}} - 100))'  # the project keeps its size
APPEND = """echo >> {counts}/agents; sleep {seconds}
if grep -qs '^<<<' list; then sed -i.old '/^[<=>]/d' list; rm list.old; else echo $CHARTER_PACKET_ID >> list; fi"""


class Project:
    def __init__(self, path: Path, seconds: float, *, exclusive: bool = False, with_tests: bool = False) -> None:
        shutil.rmtree(path, ignore_errors=True)
        self.counts, self.path = path, path / "project"
        self.path.mkdir(parents=True)
        last = f"{sys.executable} -m unittest" if with_tests else "! grep -qs ^bad *.py"
        command = json.dumps(f"echo >> {path}/checks; sleep {seconds}; {last}")
        check = f'[[checks]]\ntype = "test"\ncommand = {command}\nexclusive = {json.dumps(exclusive)}\n'
        (self.path / "charter.toml").write_text(check)
        first_test = "import unittest\nclass Test(unittest.TestCase):\n    def test(self):\n        pass\n"
        (self.path / "test_first.py").write_text(first_test)
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "-m", "Start")

    def git(self, *args: str) -> str:
        return subprocess.run(["git", *args], cwd=self.path, check=True, capture_output=True, text=True).stdout

    def add(self, count: int, bad_every: int = 0) -> None:
        ways = ["badly" if bad_every and number % bad_every == bad_every // 2 else "well" for number in range(count)]
        with charter.init(self.path) as ledger:
            charter.add_many(ledger, [{"instruction": f"Write f{n} {way}"} for n, way in enumerate(ways)])

    def command(self, agent: str, seconds: float) -> list[str]:
        script = agent.format(counts=self.counts, seconds=seconds)
        return [CHARTER, "agent", "--exec", "--jobs", str(JOBS), "--worktree", "--agent-command", script]

    def count(self, name: str) -> int:
        return len((self.counts / name).read_text().splitlines())

    def commits(self) -> int:
        return int(self.git("rev-list", "--count", "--ignore-missing", "charter/landed", "--"))

    def has_each_once(self) -> bool:
        with charter.open(self.path) as ledger:
            charter.verify(ledger)
            packets = charter.work(ledger, all=True)
        landed = Counter(self.git("log", "--format=%(trailers:key=Charter-Packet,valueonly)", "charter/landed").split())
        return all(each.verified for each in packets) and landed == Counter(each.id for each in packets)


def _speculating(scratch: Path, *, with_tests: bool) -> Row:
    project, limit = Project(scratch, 3, with_tests=with_tests), 3 + 24 / JOBS * (2 + 3)
    project.add(24)
    seconds = run_once(project.command(WRITE + ADD_A_TEST * with_tests, 2), project.path).seconds
    measured = f"{seconds / limit:.2f}x the {limit:.0f} s limit, with {project.count('checks')} runs of the check"
    if with_tests:
        return Row("the same, with a new test in each packet", measured, "", project.has_each_once() and None)
    work = f"24 packets, --jobs {JOBS}, a 2 s agent, a 3 s check"
    return Row(work, measured, "at most 1.5x", seconds <= 1.5 * limit and project.has_each_once())


def _batching(scratch: Path, *, bad_every: int = 0, with_tests: bool = False) -> Row:
    project = Project(scratch, 2, exclusive=True, with_tests=with_tests)
    project.add(48, bad_every)
    run_once(project.command(WRITE + ADD_A_TEST * with_tests, 0.5), project.path)
    runs, guilty = project.count("checks") / 48, 48 // bad_every if bad_every else 0
    is_right = project.count("agents") == 48 + guilty and project.has_each_once()
    measured = f"{runs:.2f} check runs a packet; {project.count('agents') - 48} sent back, of {guilty} guilty"
    work = f"48 packets, --jobs {JOBS}, a 0.5 s agent, an exclusive 2 s check"
    if bad_every:
        work = f"the same, with one packet in {bad_every} failing its first attempt"
    if with_tests:
        return Row(f"{work}, with a new test in each packet", measured, "", is_right and None)
    most = 0.6 if bad_every else 0.3
    return Row(work, measured, f"at most {most}", runs <= most and is_right)


def _conflicting(scratch: Path) -> Row:
    project = Project(scratch, 0.1)
    project.add(60)
    run_once(project.command(APPEND, 0.5), project.path)
    runs = project.count("agents") / 60
    work = f"60 packets that append to one file, --jobs {JOBS}"
    return Row(work, f"{runs:.2f} agent runs a packet", "at most 1.5", runs <= 1.5 and project.has_each_once())


def _long_run(scratch: Path) -> Row:
    """The kills fall between the first hundred packets and the last, so that both are timed undisturbed."""
    project = Project(scratch, 0)
    project.add(LONG_RUN)
    command = project.command(REPLACE, 0)
    for landed in sorted(random.Random(1).sample(range(150, LONG_RUN - 200), KILLS)):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=project.path, env=ENVIRONMENT, **quiet) as run:
            time.sleep(1)
            while run.poll() is None and project.commits() < landed:
                time.sleep(0.5)
            run.kill()
    run_once(command, project.path)
    run_once([CHARTER, "gc", "--yes"], project.path)
    return _after_long_run(project)


def _after_long_run(project: Project) -> Row:
    with charter.open(project.path) as ledger:
        ends = [each.phase_history[-1].timestamp for each in charter.work(ledger, all=True)]
    times = sorted(datetime.fromisoformat(each).timestamp() for each in ends)
    slowing = (times[-1] - times[-101]) / (times[100] - times[0])
    refs, is_right = len(project.git("for-each-ref").splitlines()), project.has_each_once()
    once = "each landed once" if is_right else "NOT each landed once"
    return Row(
        f"{LONG_RUN:,} packets, killed {KILLS} times, then `gc`",
        f"{once}; the last hundred cost {slowing:.2f}x the first; {refs} refs",
        "at most 1.3x; under 100 refs",
        is_right and slowing <= 1.3 and refs < 100,
    )


PARTS = {
    "speculating": lambda scratch: _speculating(scratch, with_tests=False),
    "speculating-tests": lambda scratch: _speculating(scratch, with_tests=True),
    "batching": _batching,
    "bisecting": lambda scratch: _batching(scratch, bad_every=16),
    "batching-tests": lambda scratch: _batching(scratch, with_tests=True),
    "bisecting-tests": lambda scratch: _batching(scratch, bad_every=16, with_tests=True),
    "conflicting": _conflicting,
    "long-run": _long_run,
}
