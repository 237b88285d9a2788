"""The everyday commands beside Backlog.md and Taskwarrior, each with 10,000 items, every second one dependent."""

import shutil
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path

from benchmarks.commands import COMMANDS, Project
from benchmarks.figures import Row, run_once, typical

ITEMS = 10_000
ROUNDS = 3

# For each of Charter's commands, the peer's nearest. {n} is an item that is ready.
BACKLOG = {
    "add": "task create Added --plain",
    "queue": "task list --status To~Do --plain",
    "queue next": "task list --status To~Do --sort priority --limit 1 --plain",
    "show": "task view {n} --plain",
    "claim": "task edit {n} --status In~Progress --plain",
    "report": "task edit {n} --status Done --plain",
}
TASKWARRIOR = {
    "add": "add Added",
    "queue": "ready limit:50",
    "queue next": "ready limit:1",
    "show": "{n} information",
    "claim": "{n} start",
    "report": "{n} done",
}


def seed_backlog(folder: Path) -> None:
    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / "backlog/tasks").mkdir(parents=True)
    settings = 'project_name: "Bench"\nremote_operations: false\ncheck_active_branches: false\nauto_commit: false\n'
    (folder / "backlog/config.yml").write_text(settings + 'statuses: ["To Do", "In Progress", "Done"]\n')
    for n in range(1, ITEMS + 1):
        after = f"[TASK-{n - 1}]" if n % 2 == 0 else "[]"
        front = f"id: TASK-{n}\ntitle: Item {n}\nstatus: To Do\ncreated_date: '2026-01-01'\ndependencies: {after}\n"
        (folder / f"backlog/tasks/task-{n} - Item-{n}.md").write_text(f"---\n{front}---\n")


def seed_taskwarrior(folder: Path) -> None:
    (folder / ".task").mkdir(parents=True)
    (folder / ".taskrc").write_text("data.location=~/.task\nconfirmation=no\n")
    with (folder / ".task/pending.data").open("w") as file:  # the format of version 2
        for n in range(1, ITEMS + 1):
            after = f'depends:"{uuid.UUID(int=n - 1, version=4)}" ' if n % 2 == 0 else ""
            own = uuid.UUID(int=n, version=4)
            file.write(f'[{after}description:"Item {n}" entry:"1767225600" status:"pending" uuid:"{own}"]\n')


def _against(
    scratch: Path, name: str, program: str, seed: Callable[[Path], None], commands: dict[str, str]
) -> list[Row]:
    if not shutil.which(program):
        return [Row(f"against {name}", f"skipped: `{program}` is not on PATH")]
    project, folder = Project(scratch / "project", ITEMS), scratch / "peer"
    seed(folder)
    offline = ["unshare", "--map-root-user", "--net"] if shutil.which("unshare") else []
    env = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), "DO_NOT_TRACK": "1"}
    version = subprocess.run([*offline, shutil.which(program), "--version"], capture_output=True, text=True).stdout
    rows = []
    for command in COMMANDS:
        ours, theirs = [], []
        for n in range(ROUNDS):
            words = [word.replace("~", " ") for word in commands[command].format(n=ITEMS // 2 + 1 - 2 * n).split()]
            theirs.append(run_once([*offline, program, *words], folder, env))
            ours += [project.run(command, subprocess.DEVNULL) for _ in range(ROUNDS)]
        mine, other = typical(ours).seconds, typical(theirs).seconds
        measured = f"{other / mine:.1f}x ({mine * 1000:.0f} ms against {other * 1000:,.0f} ms)"
        rows.append(Row(f"`{command}`, against {name} {version.strip()}", measured, "ahead", mine < other))
    return rows


PARTS = {
    "backlog": lambda scratch: _against(scratch, "Backlog.md", "backlog", seed_backlog, BACKLOG),
    "taskwarrior": lambda scratch: _against(scratch, "Taskwarrior", "task", seed_taskwarrior, TASKWARRIOR),
}
