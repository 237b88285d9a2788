"""The merge train, with agents and tests that sleep. Each packet adds a function and its test."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.figures import Row, Stopwatch, run_once
from benchmarks.projects import TEST_SECONDS, TESTS, Project, cpu_seconds

JOBS = 8
PACKETS = 24
AGENT_SECONDS = 2

APPEND = """if grep -qs '^<<<' list; then sed -i.old '/^[<=>]/d' list; rm list.old
else echo $CHARTER_PACKET_ID >> list; fi"""


def _speculating(scratch: Path) -> list[Row]:
    project, suite = Project(scratch / "project"), TESTS * TEST_SECONDS
    limit = suite + PACKETS / JOBS * (AGENT_SECONDS + suite)
    project.add(PACKETS)
    before = cpu_seconds()
    seconds = run_once(project.command(jobs=JOBS, seconds=AGENT_SECONDS), project.path).seconds
    cpu, is_right = cpu_seconds() - before, project.has_each_once()
    whole, short = project.whole_runs() / PACKETS, (len(project.runs()) + 1 - project.whole_runs()) / PACKETS
    bare_seconds, bare_cpu = _bare_runs(project, round(short))
    return [
        Row(
            f"{PACKETS} packets, --jobs {JOBS}, a {AGENT_SECONDS} s agent, against the {limit:.0f} s limit",
            f"{seconds / limit:.2f}x ({seconds:.1f} s, and {cpu:.1f} s of CPU)",
            "at most 1.3x",
            seconds <= 1.3 * limit and is_right,
        ),
        Row(
            "Its floor: the same waits and test runs from a script, with no trees, sandbox or log",
            f"{bare_seconds / limit:.2f}x ({bare_seconds:.1f} s, and {bare_cpu:.1f} s of CPU)",
        ),
        Row(
            "Whole runs of the old tests for each of those packets",
            f"{whole:.2f}, and {short:.1f} runs of its own test alone",
            "at most 1.2",
            whole <= 1.2 and is_right,
        ),
    ]


def _bare_runs(project: Project, short_runs: int) -> tuple[float, float]:
    """The wall time and the CPU."""

    def run_tests(*only: str) -> None:
        subprocess.run([sys.executable, "-m", "unittest", *only], cwd=project.path, check=True, capture_output=True)

    def packet(number: int) -> None:
        time.sleep(AGENT_SECONDS)
        run_tests()
        for _ in range(short_runs):
            run_tests(f"test_f{number}")

    project.git("merge", "charter/landed")
    before = cpu_seconds()
    with Stopwatch() as watch, ThreadPoolExecutor(JOBS) as jobs:
        run_tests()
        list(jobs.map(packet, range(PACKETS)))
    return watch.seconds, cpu_seconds() - before


def _batching(scratch: Path, bad_every: int = 0) -> Row:
    project = Project(scratch / "project", exclusive=True)
    project.add(PACKETS, bad_every)
    run_once(project.command(jobs=JOBS, seconds=AGENT_SECONDS), project.path)
    whole, sent_back = project.whole_runs() / PACKETS, project.attempts() - PACKETS
    guilty = PACKETS // bad_every if bad_every else 0
    is_right = sent_back == guilty and project.has_each_once()
    if not bad_every:
        return Row("The same, with an exclusive check", f"{whole:.2f}", "at most 0.4", whole <= 0.4 and is_right)
    work = f"The same, with one packet in {bad_every} failing its first attempt"
    return Row(work, f"{whole:.2f}; {sent_back} sent back, of {guilty} guilty", "at most 1", whole <= 1 and is_right)


def _conflicting(scratch: Path) -> Row:
    project = Project(scratch / "project", tests=1)
    project.add(40)
    run_once(project.command(jobs=JOBS, seconds=0.5, agent=APPEND), project.path)
    runs = project.attempts() / 40
    work = f"40 packets that append to one file, --jobs {JOBS}"
    return Row(work, f"{runs:.2f} agent runs a packet", "at most 1.5", runs <= 1.5 and project.has_each_once())


PARTS = {
    "speculating": _speculating,
    "batching": _batching,
    "bisecting": partial(_batching, bad_every=12),
    "conflicting": _conflicting,
}
