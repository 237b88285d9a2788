"""10,000 invented tasks in each format, imported by the command into an empty ledger."""

import csv
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import charter
from benchmarks.figures import CHARTER, Row, run_once, typical

TASKS = 10_000
TARGET_SECONDS = 5
RUNS = 3
NUMBERS = range(1, TASKS + 1)
TEXT = "The handler reads the whole request before it checks the size, so a large upload stalls the worker. " * 5
CRITERIA = ["A large upload is refused at once", "The worker stays free"]
CREATED = "2026-03-14T09:26:53Z"


def _done(n: int) -> bool:
    return n <= TASKS // 2


def _after(n: int) -> list[int]:
    return [n - 1] if n % 10 != 1 else []


def _json(path: Path, value: object) -> Path:
    path.write_text(json.dumps(value, indent=2))
    return path


def beads(folder: Path) -> Path:
    issues = (
        {
            "id": f"up-{n}",
            "title": f"Bound upload {n}",
            "description": TEXT,
            "acceptance_criteria": "\n".join(CRITERIA),
            "status": "closed" if _done(n) else "open",
            "priority": n % 5,
            "created_at": CREATED,
            "dependencies": [{"depends_on_id": f"up-{each}", "type": "blocks"} for each in _after(n)],
        }
        for n in NUMBERS
    )
    (path := folder / "issues.jsonl").write_text("\n".join(map(json.dumps, issues)))
    return path


def backlog(folder: Path) -> Path:
    (tasks := folder / "backlog/tasks").mkdir(parents=True)
    criteria = "".join(f"- [ ] #{n} {each}\n" for n, each in enumerate(CRITERIA, 1))
    for n in NUMBERS:
        (tasks / f"task-{n} - Bound-upload.md").write_text(
            f"---\nid: task-{n}\ntitle: Bound upload {n}\nstatus: {'Done' if _done(n) else 'To Do'}\nassignee: @ada\n"
            f"created_date: '2026-03-14 09:26'\ndependencies: {[f'task-{each}' for each in _after(n)]}\n---\n\n"
            f"## Description\n\n{TEXT}\n\n## Acceptance Criteria\n{criteria}"
        )
    return tasks.parent


def taskmaster(folder: Path) -> Path:
    def task(n: int, own: int) -> dict[str, object]:
        status = "done" if _done(n) else "pending"
        return {"id": own, "title": f"Bound upload {n}", "details": TEXT, "status": status, "dependencies": _after(own)}

    tasks = [{**task(n, n // 5 + 1), "subtasks": [task(n + k, k) for k in range(1, 5)]} for n in NUMBERS[::5]]
    return _json(folder / "tasks.json", {"master": {"tasks": tasks}})


def ralph(folder: Path) -> Path:
    common = {"description": TEXT, "acceptanceCriteria": CRITERIA}
    stories = [{"id": f"US-{n}", "title": f"Upload {n}", "priority": n, "passes": _done(n), **common} for n in NUMBERS]
    return _json(folder / "prd.json", {"branchName": "ralph/uploads", "userStories": stories})


def board(folder: Path) -> Path:
    with charter.init(_folder(folder / "origin")) as ledger:
        charter.import_tasks(ledger, beads(folder))
        charter.export_board(ledger, folder / "board")
    return folder / "board"


def github(folder: Path) -> Path:
    common = {"body": TEXT, "createdAt": CREATED, "labels": [{"name": "bug"}]}
    issues = [
        {"number": n, "title": f"Upload {n}", "state": "CLOSED" if _done(n) else "OPEN", **common} for n in NUMBERS
    ]
    return _json(folder / "issues.json", issues)


def checklist(folder: Path) -> Path:
    items = (f"- [{'x' if _done(n) else ' '}] T{n:03} Bound upload {n}\n  - {CRITERIA[0]}\n" for n in NUMBERS)
    (path := folder / "tasks.md").write_text("".join(items))
    return path


def spreadsheet(folder: Path) -> Path:
    with (path := folder / "tasks.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["ID", "Title", "Description", "Status", "Depends on", "Created"])
        for n in NUMBERS:
            after, created = ",".join(map(str, _after(n))), f"14/Mar/26 {n // 60 % 12 + 1}:{n % 60:02} AM"
            writer.writerow([n, f"Bound upload {n}", TEXT, "Done" if _done(n) else "To Do", after, created])
    return path


def _folder(path: Path) -> Path:
    path.mkdir(parents=True)
    return path


def _row(write: Callable[[Path], Path], folder: Path) -> Row:
    command = [CHARTER, "import", str(write(_folder(folder / "source")))]
    costs = []
    for run in range(RUNS):
        project = _folder(folder / f"project-{run}")
        with charter.init(project) as ledger:
            costs.append(run_once(command, project))
            again = run_once(command, project) if run == RUNS - 1 else None
            if (found := charter.work(ledger, all=True, limit=1).total) != TASKS:
                raise RuntimeError(f"{write.__name__} gave {found} packets")
    cost = typical(costs)
    measured = f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB; repeated, {again and again.seconds:.1f} s"
    return Row(
        f"Import {TASKS:,} tasks: {write.__name__}",
        measured,
        f"under {TARGET_SECONDS} s",
        cost.seconds < TARGET_SECONDS,
    )


FORMATS = (beads, backlog, taskmaster, ralph, board, github, checklist, spreadsheet)
PARTS = {write.__name__: partial(_row, write) for write in FORMATS}
