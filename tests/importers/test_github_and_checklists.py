import pytest

SPEC_KIT = """# Tasks: Lanterns

<!--
- [ ] T000 A sample
-->

## Phase 1

- [x] T001 Cut the paper
- [ ] T002 [P] Fold the sides
- [ ] **T003** [P] Fold the lid

## Phase 2

- [ ] T004 [P] [US1] Glue it (depends on T001)
  in a warm room

  Use little glue.
- [ ] T004A Light it

```
- [ ] T999 An example
```

- [P] marks tasks that can run together
- [x](https://example.com) is a link
"""


def url(number, repository="inn/lanterns"):
    return f"https://github.com/{repository}/issues/{number}"


def issue(number, **fields):
    return {"number": number, "title": f"Issue {number}", "state": "OPEN", "url": url(number), **fields}


def test_github_issues(bring):
    body = "It flickers.\r\n\r\n### Acceptance criteria\r\n- [ ] Steady in wind\r\n\r\n### Notes\r\n- not a criterion"
    blockers = {"nodes": [{"number": 2, "url": url(2)}, {"number": 3, "url": url(3, "inn/other")}], "totalCount": 2}
    labels = [{"name": "major"}, {"name": "priority: high"}]
    report = bring(
        "issues.json",
        [
            issue(1, body=body, labels=labels, createdAt="2026-01-02T03:04:05Z", blockedBy=blockers),
            issue(2, state="CLOSED", stateReason="COMPLETED", parent={"number": 1, "url": url(1)}),
            issue(3, state="CLOSED", stateReason="NOT_PLANNED"),
            issue(4, url="https://github.com/inn/lanterns/pull/4"),
        ],
    )
    assert bring.phases() == {"1": "PENDING", "2": "DONE", "3": "CANCELLED"}
    assert (report.reasons, report.dropped_links) == ({"pull request": 1}, {"dangling": 1})
    first = bring["1"]
    assert (first.priority, first.success_criteria, bring.after("1")) == ("P0", ("Steady in wind",), ["2"])
    assert (first.created_at, first.context.references) == ("2026-01-02T03:04:05.000000Z", (url(1),))
    assert bring["2"].parent == first.id


def test_github_with_few_fields_says_what_it_assumes(bring):
    report = bring("issues.json", [{"number": 5, "title": "Trim the wick"}])
    assert "taken as open" in report.warnings[0]
    assert bring("later.json", [issue(5, title="Trim the wick")]).imported == 0


def test_spec_kit_runs_in_order_but_for_parallel_tasks(bring):
    report = bring("specs/1/tasks.md", SPEC_KIT)
    assert [*bring.phases()] == ["T001", "T002", "T003", "T004", "T004A"]
    assert bring.ready() == ["T002", "T003"]
    assert [bring.after("T004"), bring.after("T004A")] == [["T001", "T002", "T003"], ["T004"]]
    glue = bring["T004"]
    assert glue.instruction == "[US1] Glue it (depends on T001) in a warm room\n\nUse little glue."
    assert (glue.context.files, glue.context.notes) == (("specs/1/tasks.md",), "Under: Tasks: Lanterns > Phase 2")
    assert "(2 in all)" in report.warnings[0]


def test_a_plain_checklist_with_nesting(bring):
    content = (
        "* [ ] Hang them\n    * [X] Buy hooks\n    * a remark\n    * [ ] Drill\n1. [-] Paint\n2. [ ] 3 more coats\n"
    )
    bring("todo.md", content)
    hang, hooks, drill, paint, coats = bring.all()
    assert (hang.instruction, coats.instruction) == ("Hang them\n\n* a remark", "3 more coats")
    assert (hooks.phase, hooks.parent, hang.after) == ("DONE", hang.id, (drill.id,))
    assert (paint.cause, coats.ready) == ("deferred", True)


def test_a_renumbered_checklist_adds_only_the_new_task(bring):
    bring("tasks.md", "- [ ] 1.1 Cut\n- [ ] 1.2 Fold\n")
    report = bring("tasks.md", "- [ ] 1.1 Measure\n- [ ] 1.2 Cut\n- [ ] 1.3 Fold\n")
    assert [packet.title for packet in report.packets] == ["Measure"]


def test_two_features_may_start_with_the_same_task(bring):
    bring("a/tasks.md", "- [ ] T001 Set up\n- [ ] T002 Cut\n")
    assert bring("b/tasks.md", "- [ ] T001 Set up\n- [ ] T002 Paint\n").imported == 2


def test_a_list_past_the_nesting_limit_is_refused(bring):
    content = "".join(f"{'  ' * depth}- [ ] Level {depth}\n" for depth in range(200))
    assert "nested 40 deep" in bring.refusal("tasks.md", content)


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_numbered_list_runs_in_order_and_nests_by_number(bring, indent):
    lines = ["- [x] 1. A", "- [ ] 2. B", f"{indent}- [ ] 2.1 C", f"{indent}- [ ]* 2.2 D", "- [ ] 3. E"]
    bring("tasks.md", "\n".join(lines))
    assert bring.ready() == ["2.1"]
    assert bring["2.1"].parent == bring["2"].id
    assert bring.after("2.2") == ["2.1"]
    assert bring.after("2") == ["2.1", "2.2"]
    assert bring.after("3") == ["2"]


def test_a_numbered_task_waits_for_one_that_is_under_way(bring):
    bring("tasks.md", "- [-] 1. A\n- [ ] 2. B\n")
    assert bring.ready() == []


@pytest.mark.parametrize("name", ["issues.json", "issues"])
def test_pages_of_issues_are_one_list(bring, name):
    pages = [[{"number": 1, "title": "Cut", "state": "open"}], [{"number": 2, "title": "Fold", "state": "closed"}], []]
    bring(name, pages)
    assert bring.phases() == {"1": "PENDING", "2": "DONE"}
