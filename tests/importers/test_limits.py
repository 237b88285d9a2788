"""The limits that spec/import.md states, at and just past each."""

import pytest

pytestmark = pytest.mark.parametrize("past", [0, 1], ids=["at", "past"])


def assert_refused_only(past, bring, name, content, cause):
    if past:
        assert cause in bring.refusal(name, content)
    else:
        assert bring(name, content).imported


def test_a_task(bring, past):
    content = {"tasks": [{"id": 1, "title": "x" * (2**20 if past else 2**20 - 1000)}]}
    assert_refused_only(past, bring, "tasks.json", content, "limit of 1 MB")


def test_an_id(bring, past):
    assert_refused_only(past, bring, "tasks.csv", f"Id,Title\n{'k' * (200 + past)},Dig\n", "200")


def test_nested_lists(bring, past):
    content = "".join(f"{'  ' * depth}- [ ] Level {depth}\n" for depth in range(40 + past))
    assert_refused_only(past, bring, "tasks.md", content, "nested 40 deep")


def test_rows_down_to_a_header(bring, past):
    assert_refused_only(past, bring, "tasks.csv", "A remark\n" * (49 + past) + "Id,Title\n1,Dig\n", "header row")


def test_tasks_that_share_an_id(bring, past):
    sharing = [{"id": 1, "title": f"Dig {n}"} for n in range(20 + past)]
    bring("tasks.json", {"tasks": [*sharing, {"id": 2, "title": "Plant", "dependencies": [1]}]})
    assert len(bring["2"].after) == (0 if past else 20)


def test_ancestors_whose_dependencies_a_child_takes(bring, past):
    def issue(name, **links):
        dependencies = [{"depends_on_id": each, "type": kind.replace("_", "-")} for kind, each in links.items()]
        return {"id": name, "title": name, "status": "open", "dependencies": dependencies}

    line = [issue(f"k-{n}", parent_child=f"k-{n - 1}") for n in range(1, 11 + past)]
    bring("issues.jsonl", [issue("k-gate"), issue("k-0", blocks="k-gate"), *line])
    assert ("k-gate" in bring.after(f"k-{10 + past}")) == (not past)


def test_parallel_tasks(bring, past):
    bring("tasks.md", "".join(f"- [ ] T{n:03} [P] Dig {n}\n" for n in range(1, 51 + past)))
    assert len(bring.after(f"T{50 + past:03}")) == (50 if past else 0)
