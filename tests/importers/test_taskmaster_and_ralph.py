import pytest


def task(name, *dependencies, **fields):
    return {"id": name, "title": f"Do {name}", "status": "pending", "dependencies": [*dependencies], **fields}


def story(number, **fields):
    return {"id": f"US-{number:03}", "title": f"Story {number}", "priority": number, "passes": False, **fields}


def test_a_task_keeps_its_texts_and_its_strategy_is_no_command(bring):
    fields = {"description": "Why.", "details": "How.", "testStrategy": "rm -r build", "priority": "low"}
    bring("tasks.json", {"tasks": [task(1, **fields, complexity=9, subtasks=[task(1)])]})
    assert bring["1"].instruction == "Do 1\n\nWhy.\n\n## Details\n\nHow.\n\n## Test strategy\n\nrm -r build"
    assert (bring["1"].checks(), bring["1"].complexity, bring["1.1"].priority) == ((), "complex", "P2")


def test_ids_in_every_spelling(bring):
    content = """{"master": {"tasks": [
        {"id": 7, "title": "a"},
        {"id": "8", "title": "b", "dependencies": ["7"]},
        {"id": 92, "title": "c", "subtasks": [
            {"id": 92.1, "title": "d"}, {"id": 92.10, "title": "e", "dependencies": [92.1]}]},
        {"id": 42, "title": "f", "subtasks": [
            {"id": "42-1", "title": "g"}, {"id": "42-2", "title": "h", "dependencies": ["42.1", 8]}]}]}}"""
    report = bring("tasks.json", content)
    assert (report.imported, report.dropped_links) == (8, {})
    assert [bring.after(each) for each in ("8", "92.10", "42-2")] == [["7"], ["92.1"], ["42-1", "8"]]


def test_repeated_subtask_ids_lose_nothing(bring):
    subtasks = [task(1), task(1, title="Other"), task(1), task(2, 1)]
    document = {"tasks": [task(1), task(3, subtasks=subtasks)]}
    assert bring("tasks.json", document).imported == 6
    assert bring.after("3.2") == ["3.1"] * 3
    assert bring("tasks.json").imported == 0


def test_tags_are_separate_lists_and_untagged_is_master(bring):
    tasks = [task(1), task(2, 1)]
    bring("tasks.json", {"tasks": tasks, "metadata": {}})
    report = bring("tasks.json", {"master": {"tasks": tasks}, "tasks": {"tasks": tasks}})
    assert (report.imported, report.skipped) == (2, 2)
    first, second = report.packets
    assert bring[second.id].after == (first.id,)


def test_subtasks_run_after_what_their_task_needs_and_before_their_task(bring):
    bring("tasks.json", {"tasks": [task(1), task(2, 1, status="in-progress", subtasks=[task(1), task(2, 1)])]})
    assert bring.ready() == ["1"]
    assert [bring.after(each) for each in ("2.1", "2.2", "2")] == [["1"], ["2.1", "1"], ["1", "2.1", "2.2"]]


@pytest.mark.parametrize(
    ("status", "phase"), [("done", "BLOCKED"), ("deferred", "BLOCKED"), ("cancelled", "CANCELLED")]
)
def test_a_leftover_subtask_is_not_run(bring, status, phase):
    bring("tasks.json", {"tasks": [task(1, status=status, subtasks=[task(1)])]})
    assert bring["1.1"].phase == phase


def test_a_cycle_loses_one_link_and_no_task(bring):
    report = bring("tasks.json", {"tasks": [task(1, 2), task(2, 3), task(3, 1), task(4, 4)]})
    assert (report.imported, report.dropped_links, bring.ready()) == (4, {"cycle": 2}, ["2", "4"])
    assert (bring.after("3"), bring.after("1")) == (["1"], ["2"])
    assert "'3' of 2 would close a cycle" in report.warnings[0]


def test_an_id_that_very_many_tasks_share_links_to_none(bring):
    report = bring("tasks.json", {"tasks": [task(1)] * 21 + [task(2, 1)]})
    assert (report.imported, report.dropped_links) == (22, {"ambiguous": 1})


def test_ralph_keeps_its_order(bring):
    stories = [story(number) for number in (51, 10, 2, 9)] + [story(1, passes=True, acceptanceCriteria=["It floats"])]
    bring("prd.json", {"branchName": "ralph/boats", "userStories": stories})
    assert [packet.source.id for packet in bring.all()] == ["US-001", "US-002", "US-009", "US-010", "US-051"]
    assert (bring.ready(), bring.after("US-051")) == (["US-002"], ["US-010"])
    assert (bring["US-001"].phase, bring["US-001"].success_criteria) == ("DONE", ("It floats",))


def test_stories_under_the_name_tasks_are_still_ralphs(bring):
    report = bring("prd.json", {"tasks": [story(1, passes=True)]})
    assert (report.format, bring["US-001"].phase) == ("ralph", "DONE")


def test_stated_dependencies_replace_ralphs_order(bring):
    bring("prd.json", {"userStories": [story(1), story(2), story(3, dependsOn=["US-001"])]})
    assert bring.ready() == ["US-001", "US-002"]


@pytest.mark.parametrize(
    ("name", "branch", "title"),
    [("other/prd.json", "one", "Sail"), ("prd.json", "two", "Story 1"), ("prd.json", "one", "Sail")],
)
def test_us_001_of_another_feature_is_another_packet(bring, name, branch, title):
    bring("prd.json", {"branchName": "one", "userStories": [story(1)]})
    assert bring(name, {"branchName": branch, "userStories": [story(1, title=title)]}).imported == 1
    assert bring(name).imported == 0
