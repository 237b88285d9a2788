"""What a packet costs: in warm trees, in a large tree, with a large suite, and in a run that is killed."""

import random
import subprocess
import time
from pathlib import Path

import psutil

import charter
from benchmarks.figures import ENVIRONMENT, Row, run_once
from benchmarks.projects import Project, cpu_seconds
from charter.events.packets import SetupRan
from charter.location import copy_id
from charter.process.sandbox import TAG

KILLS = 10
RUNS_IN_A_TREE = 5  # the agent, the whole suite, and three short runs for the proof


def _cpu_for_a_packet(project: Project, packets: int) -> float:
    """After one packet, which leaves the trees warm."""
    project.add(1)
    run_once(project.command(), project.path)
    project.add(packets)
    before = cpu_seconds()
    run_once(project.command(), project.path)
    return (cpu_seconds() - before) / packets


def _cpu_to_find_changes(project: Project) -> float:
    project.git("status")  # which brings the index up to date
    before = cpu_seconds()
    for _ in range(RUNS_IN_A_TREE):
        project.git("status")
    return cpu_seconds() - before


def _large_tree(scratch: Path) -> list[Row]:
    small, large = (Project(scratch / f"files-{files}", seconds=0, files=files) for files in (3000, 30_000))
    cheap, dear = _cpu_for_a_packet(small, 4), _cpu_for_a_packet(large, 4)
    least = cheap + _cpu_to_find_changes(large) - _cpu_to_find_changes(small)
    return [
        Row(
            "CPU for a packet at 30,000 files, against 3,000",
            f"{dear / cheap:.2f}x ({dear:.2f} s against {cheap:.2f} s)",
            "at most 2x",
            dear <= 2 * cheap and small.has_each_once() and large.has_each_once(),
        ),
        Row(
            f"Its floor: if only one `git status` after each of its {RUNS_IN_A_TREE} runs grew with the tree",
            f"{least / cheap:.2f}x ({least:.2f} s)",
        ),
    ]


def _large_suite(scratch: Path) -> Row:
    """The first packet stores the whole list of tests, which later ones refer to."""
    project, sizes = Project(scratch / "project", tests=20_000, seconds=0), []
    for packets in (1, 3):
        project.add(packets)
        run_once(project.command(), project.path)
        with charter.open(project.path) as ledger:
            folders = [ledger.location.directory / name for name in ("events", "blobs")]
        sizes.append(sum(path.stat().st_size for each in folders for path in each.rglob("*") if path.is_file()))
    kilobytes = (sizes[1] - sizes[0]) / 3 / 1000
    return Row(
        "The ledger's growth for a packet, with 20,000 tests",
        f"{kilobytes:.0f} KB, after {sizes[0] / 1e6:.1f} MB for the first",
        "at most 200 KB",
        kilobytes <= 200 and project.has_each_once(),
    )


def _warm_trees(scratch: Path) -> Row:
    settings = '[worktree]\nsetup = "mkdir deps; touch deps/installed"\nsetup_inputs = []'
    project, setups = Project(scratch / "project", seconds=0, settings=settings), []
    for _ in range(2):
        project.add(12)
        cost = run_once(project.command(jobs=4), project.path)
        setups.append(len(project.events(SetupRan)) - sum(setups))
    return Row(
        "12 packets with `setup_inputs`, --jobs 4, and then 12 more",
        f"setup ran {setups[0]} times, then {setups[1]}; {cost.seconds / 12:.2f} s a packet; {cost.megabytes:.0f} MB",
        "10, then 0; 150 MB",
        setups[0] <= 10 and setups[1] == 0 and cost.megabytes < 150 and project.has_each_once(),
    )


def _killed(scratch: Path) -> Row:
    project, rng, killed = Project(scratch / "project", seconds=0), random.Random(1), 0
    project.add(40)
    command = project.command(jobs=4)
    for _ in range(KILLS):
        with subprocess.Popen(
            command, cwd=project.path, env=ENVIRONMENT, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
        ) as run:
            run.stderr.readline()  # it is past its imports
            time.sleep(rng.uniform(0, 3))
            run.kill()
        killed += run.returncode == -9
    run_once(command, project.path)
    with charter.open(project.path) as ledger:
        place = copy_id(ledger.location)
    orphans = [each for each in psutil.process_iter(["environ"]) if place in (each.info["environ"] or {}).get(TAG, "")]
    has_each_once = project.has_each_once()
    return Row(
        f"40 packets, --jobs 4, killed {killed} times",
        f"{'each' if has_each_once else 'NOT each'} verified and landed once; {len(orphans)} processes left",
        "each once; none",
        has_each_once and not orphans,
    )


PARTS = {"large-tree": _large_tree, "large-suite": _large_suite, "warm-trees": _warm_trees, "killed": _killed}
