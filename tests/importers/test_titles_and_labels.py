import json

import pytest

from charter.importers.importing import read_tasks

TASK = {"id": 1, "title": "Heat the  soup", "description": "Slowly."}
LABELS = ["hot food", "night"]
FILES = {
    "beads.jsonl": TASK | {"labels": LABELS},
    "github.json": [TASK | {"number": 1, "labels": [{"name": each} for each in LABELS]}],
    "taskmaster.json": {"tasks": [TASK | {"tags": LABELS}]},
    "ralph.json": {"userStories": [TASK | {"labels": "hot food, night"}]},
    "board.json": [{"instruction": "Slowly.", "title": "Heat the soup", "labels": LABELS}],
    "backlog.md": "---\nid: task-1\ntitle: Heat the soup\nstatus:\ncreated_date:\nlabels: [hot food, night]\n---\n",
    "sheet.csv": 'Title,Tags\nHeat the soup,"hot food; night,"\n',
    "jira.csv": "Summary,Labels,Labels,Labels\nHeat the soup,hot food,night,night\n",
}


def work_in(file, content):
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    (task,) = read_tasks(file, None, None, None).tasks
    return task.work


@pytest.mark.parametrize("name", FILES)
def test_a_task_keeps_its_title_and_labels(tmp_path, name):
    work = work_in(tmp_path / name, FILES[name])
    assert (work.title, list(work.labels)) == ("Heat the soup", LABELS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "Instruction\nHeat the soup\n"),
        ("t.csv", 'Title\n"Heat the\nsoup"\n'),
        ("t.csv", f"Title\n{'word ' * 30}\n"),
        ("t.md", "- [ ] Heat the soup\n"),
    ],
)
def test_an_instruction_is_no_title(tmp_path, name, content):
    assert work_in(tmp_path / name, content).title is None
