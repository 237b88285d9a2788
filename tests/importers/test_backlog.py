import pytest

BODY = """
## Description

<!-- SECTION:DESCRIPTION:BEGIN -->
Sow in rows.

```
## Acceptance Criteria
- [ ] only an example
```
<!-- SECTION:DESCRIPTION:END -->

## Acceptance Criteria
<!-- AC:BEGIN -->
- [x] #1 Rows are straight
- [ ] #2 Seeds are covered
<!-- AC:END -->

## Final Summary

Sown on Monday.
"""


def task(bring, name, status="To Do", front="", *, folder="tasks", title="Sow", body=""):
    content = f"---\nid: {name}\ntitle: {title}\nstatus: {status}\n{front}\n---\n{body}"
    bring.write(f"backlog/{folder}/{name.lower()} - {title}.md", content)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_task_keeps_its_text_and_criteria(bring, end):
    front = "---\nid: task-1\ntitle: 'Sow: beans'\nstatus: Done\npriority: High\ncreated_date: '2026-04-05 06:07'\n---"
    bring.write("backlog/tasks/task-1 - Sow.md", ("\ufeff" + front + BODY).replace("\n", end))
    bring("backlog")
    packet = bring["task-1"]
    assert packet.instruction == (
        "Sow: beans\n\nSow in rows.\n\n```\n## Acceptance Criteria\n- [ ] only an example\n```\n\n"
        "## Final Summary\n\nSown on Monday."
    )
    assert packet.success_criteria == ("Rows are straight", "Seeds are covered")
    assert (packet.priority, packet.created_at) == ("P0", "2026-04-05T06:07:00.000000Z")
    assert packet.result.summary == "Sown on Monday."


@pytest.mark.parametrize("written", ["@ada", "[@ada]", "['@ada']", "\n  - @ada", "\n  - '@ada'"])
def test_an_unquoted_name_is_read(bring, written):
    task(bring, "task-1", front=f"assignee: {written}\nreporter: @bo")
    bring("backlog")
    assert bring["task-1"].context.notes == "assignee: @ada\nreporter: @bo"


def test_duplicate_ids_are_named_and_both_are_kept(bring):
    task(bring, "task-1", title="Sow")
    task(bring, "task-1", title="Weed")
    task(bring, "task-2", front="dependencies: [task-1]", title="Reap")
    report = bring("backlog")
    assert [bring[each].title for each in bring["task-2"].after] == ["Sow", "Weed"]
    assert "Sow.md" in report.warnings[0] and "Weed.md" in report.warnings[0]
    assert bring("backlog").imported == 0


def test_links_survive_a_changed_prefix_and_padding(bring):
    task(bring, "FARM-004.1")
    task(bring, "FARM-004.10")
    task(bring, "FARM-005")
    task(bring, "DRAFT-5", folder="drafts")
    task(bring, "FARM-006", front="dependencies:\n  - 4.10\n  - task-5\nparent_task_id: task-4.1")
    bring("backlog")
    assert bring.after("FARM-006") == ["FARM-004.10", "FARM-005"]
    assert bring["FARM-006"].parent == bring["FARM-004.1"].id


def test_statuses_in_and_outside_the_config(bring):
    bring.write("backlog/config.yml", 'editor: @odd\nstatuses: ["Seed", "Growing", "Harvested", "Won\'t Do"]\n')
    for number, status in enumerate(["Seed", "harvested", "Won't Do", "Done", "Wilted"], 1):
        task(bring, f"task-{number}", status)
    report = bring("backlog")
    assert [*bring.phases().values()] == ["PENDING", "DONE", "CANCELLED", "DONE", "BLOCKED"]
    assert ["'Done'" in report.warnings[0], "'Wilted'" in report.warnings[1]] == [True, True]


def test_each_folder_means_something(bring):
    task(bring, "task-1", folder="completed")
    task(bring, "task-2", folder="archive/tasks", title="Old")
    task(bring, "task-2")
    task(bring, "draft-1", folder="drafts")
    bring.write("backlog/tasks/readme.md", "Tasks live here.")
    report = bring(".")
    assert bring.phases() == {"task-1": "DONE", "task-2": "PENDING", "draft-1": "BLOCKED"}
    assert report.reasons == {"archived": 1}


@pytest.mark.parametrize("front", ["labels: [open", "labels: " + "[" * 100_000, "a: &a [b]\nc: *a"], ids=len)
def test_a_broken_file_is_named_and_does_not_stop_the_rest(bring, front):
    task(bring, "task-1", front=front)
    task(bring, "task-2")
    report = bring("backlog")
    assert (report.reasons, bring.ready()) == ({"unreadable": 1}, ["task-2"])
    assert "task-1 - Sow.md" in report.warnings[0]


def test_the_ordinal_and_then_the_number_order_the_queue(bring):
    for name, front in [("task-10", ""), ("task-9", ""), ("task-11", "ordinal: 1000")]:
        task(bring, name, front=front)
    bring("backlog")
    assert bring.ready() == ["task-11", "task-9", "task-10"]


def test_one_file_or_one_folder_is_part_of_the_same_backlog(bring):
    task(bring, "task-1", front="created_date: 05-04-26", body=BODY)
    task(bring, "task-2")
    assert bring("backlog/tasks/task-1 - Sow.md").imported == 1
    assert bring["task-1"].created_at.startswith("2026-04-05")
    assert [bring("backlog/tasks").imported, bring("backlog").imported] == [1, 0]
