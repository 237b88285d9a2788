"""Packets with dependencies, a scripted agent and four jobs: undisturbed, killed 20 times, and in warm trees."""

import json
import random
import resource
import shlex
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil

import charter
from benchmarks.figures import CHARTER, ENVIRONMENT, Row, run_once
from charter.ledger.location import copy_id, trees_folder
from charter.process.supervised import TAG

PACKETS = 100
KILLS = 20
WARM_PACKETS = 40

# It writes the file that the instruction names, and fails if its dependency's file is not there.
AGENT = 'set -- $(grep "^Write "); test -e "$4" && echo "$2" > "$2"'
RUN = [CHARTER, "agent", "--exec", "--jobs", "4", "--worktree", "--agent-command", AGENT]


def _git(project: Path, *args: str) -> str:
    return subprocess.run(["git", *args], cwd=project, check=True, capture_output=True, text=True).stdout


def _project(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    _git(path, "init", "-q", "-b", "main")
    _git(path, "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "--allow-empty", "-m", "Start")
    charter.init(path).close()
    return path


def _add(project: Path, numbers: range) -> None:
    rng, packets = random.Random(1), []
    for n in numbers:
        after = [f"f{rng.randrange(numbers.start, n)}"] if n % 2 else []
        instruction = f"Write f{n} after {after[0] if after else '.'}"
        packets.append({"key": f"f{n}", "instruction": instruction, "after": after, "test_command": f"test -s f{n}"})
    with charter.open(project) as ledger:
        charter.add_many(ledger, packets)


def _faults(project: Path) -> list[str]:
    with charter.open(project) as ledger:
        charter.verify(ledger)
        packets, place = charter.work(ledger, all=True), copy_id(ledger.location)
    landed = Counter(
        _git(project, "log", "--format=%(trailers:key=Charter-Packet,valueonly)", "charter/landed").split()
    )
    orphans = [each for each in psutil.process_iter(["environ"]) if place in (each.info["environ"] or {}).get(TAG, "")]
    faults = {
        "not all verified": not all(packet.verified for packet in packets),
        "not each landed once": landed != Counter(packet.id for packet in packets),
        "orphans": orphans,
        "trees left": any(trees_folder().glob(f"{place}/*/*")),
    }
    return [name for name, found in faults.items() if found]


def _in_warm_trees(scratch: Path) -> list[Row]:
    """Two runs. The first counts git's processes, which slows them, and the second is timed."""
    project, setups, trace = _project(scratch / "run-warm"), scratch / "setups", scratch / "git-trace"
    setup = f"echo >> {shlex.quote(str(setups.resolve()))}; mkdir deps; touch deps/installed"
    (project / "charter.toml").write_text(f"[worktree]\nsetup = {json.dumps(setup)}\nsetup_inputs = []\n")
    for path in (setups, trace):
        path.write_text("")
    _add(project, range(WARM_PACKETS))
    run_once(RUN, project, {"GIT_TRACE": str(trace.resolve())})
    first, git_processes = len(setups.read_text()), trace.read_text().count("trace: built-in: git")
    _add(project, range(WARM_PACKETS, 2 * WARM_PACKETS))
    before = _cpu_seconds()
    each = run_once(RUN, project).seconds / WARM_PACKETS
    cpu, second = (_cpu_seconds() - before) / WARM_PACKETS, len(setups.read_text()) - first
    with charter.open(project) as ledger:
        shutil.rmtree(trees_folder() / copy_id(ledger.location))
    faults = _faults(project)
    shutil.rmtree(project)
    return [
        Row(
            f"{WARM_PACKETS} packets with setup_inputs, --jobs 4",
            f"setup ran {first} times, and {second} times in a second run",
            "10, then 0",
            first <= 10 and second == 0,
        ),
        Row(
            "a packet in warm trees",
            f"{each:.2f} s, {cpu:.2f} s of CPU and {git_processes / WARM_PACKETS:.0f} git processes; "
            + (", ".join(faults) or "each landed once"),
            "0.3 s",
            each <= 0.3 and not faults,
        ),
    ]


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _calm_and_killed(scratch: Path) -> list[Row]:
    calm, rough = _project(scratch / "run-calm"), _project(scratch / "run-rough")
    for project in (calm, rough):
        _add(project, range(PACKETS))
    cost, calm_faults = run_once(RUN, calm), _faults(calm)
    rng, killed = random.Random(1), 0
    for _ in range(KILLS):
        with subprocess.Popen(
            RUN, cwd=rough, env=ENVIRONMENT, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as run:
            run.stderr.readline()  # it is past its imports
            time.sleep(rng.uniform(0, 1.5 * cost.seconds / KILLS))
            run.kill()
        killed += run.returncode == -9
    run_once(RUN, rough)
    same = len({_git(each, "rev-parse", "charter/landed^{tree}") for each in (calm, rough)}) == 1
    faults = _faults(rough) + ["other files"] * (not same)
    for project in (calm, rough):
        shutil.rmtree(project)
    each = cost.seconds / PACKETS
    return [
        Row(
            f"{PACKETS} packets, --jobs 4",
            f"{each:.2f} s a packet, agent and check included; {cost.megabytes:.0f} MB; "
            + (", ".join(calm_faults) or "each landed once"),
            "0.3 s, 150 MB",
            each <= 0.3 and cost.megabytes < 150 and not calm_faults,
        ),
        Row(
            f"the same, killed {killed} times",
            ", ".join(faults) or "the same files, each landed once, no orphan, a valid chain",
            f"{KILLS} kills",
            not faults and killed == KILLS,
        ),
    ]


PARTS = {"calm-and-killed": _calm_and_killed, "warm-trees": _in_warm_trees}
