import pytest


def issue(name, *edges, **fields):
    dependencies = [{"issue_id": name, "depends_on_id": target, "type": kind} for kind, target in edges]
    return {"id": name, "title": f"Do {name}", "status": "open", "priority": 2, "dependencies": dependencies, **fields}


def test_an_issue_keeps_its_text_priority_criteria_and_time(bring):
    record = issue(
        "kiln-7",
        title="Cool the kiln",
        description="Slowly.",
        design="Two vents.",
        acceptance_criteria="- [ ] No cracks\n- [x] Under 40 degrees\n  by morning",
        priority=0,
        created_at="2026-02-01T23:30:00.123456789-08:00",
        labels=["heat", "night"],
        comments=[{"author": "ada", "text": "Mind the door."}],
        external_ref="gh-9",
    )
    bring("issues.jsonl", [record])
    packet = bring["KILN-7"]
    assert packet.instruction == "Cool the kiln\n\nSlowly.\n\n## Design\n\nTwo vents."
    assert packet.success_criteria == ("No cracks", "Under 40 degrees by morning")
    assert (packet.priority, packet.created_at) == ("P0", "2026-02-02T07:30:00.123456Z")
    assert packet.labels == ("heat", "night")
    assert packet.context.notes == "Priority: 0\nLabels: heat, night\nComment by ada: Mind the door."
    assert packet.context.references == ("gh-9",)


def test_records_that_are_not_work_are_counted_by_reason(bring):
    report = bring(
        "issues.jsonl",
        [
            {"_schema": "beads-jsonl/1"},
            {"_type": "memory", "key": "glaze", "value": "Stir first"},
            issue("k-1", status="tombstone"),
            issue("k-2", ephemeral=True),
            issue("k-3", wisp=True),
            issue("k-4", is_template=True),
            issue("k-5", issue_type="message"),
            issue("k-6", ("blocks", "k-1"), ("blocks", "gone"), _type="issue"),
            [7],
        ],
    )
    once = ["header", "memory", "tombstone", "template", "message record", "not an issue"]
    assert report.reasons == {"ephemeral": 2, **dict.fromkeys(once, 1)}
    assert report.dropped_links == {"to a skipped record": 1, "dangling": 1}
    assert (report.read, bring.ready()) == (9, ["k-6"])


def test_only_blocking_edges_become_after(bring):
    kinds = ["blocks", "conditional-blocks", "waits-for", "parent-child", "related", "discovered-from"]
    kinds += ["replies-to", "duplicates", "supersedes", "tracks"]
    report = bring("issues.jsonl", [issue("k-1", *zip(kinds, kinds, strict=True)), *map(issue, kinds)])
    assert bring.after("k-1") == ["blocks", "waits-for"]
    assert bring["k-1"].parent == bring["parent-child"].id
    assert bring["parent-child"].after == ()
    assert report.dropped_links == {"not blocking": 6, "conditional": 1}
    assert "discovered-from: discovered-from" in bring["k-1"].context.notes


def test_children_are_held_back_as_in_beads(bring):
    bring(
        "issues.jsonl",
        [
            issue("first"),
            issue("epic", ("blocks", "first")),
            issue("child", ("parent-child", "epic")),
            issue("gate", ("waits-for", "epic")),
            issue("later", status="deferred"),
            issue("later.1", ("parent-child", "later")),
        ],
    )
    assert bring.ready() == ["first"]
    assert bring.after("gate") == ["epic", "child"]
    assert bring["later.1"].cause == "deferred"


def test_the_queue_follows_the_instant_and_not_the_spelling_of_a_time(bring):
    times = {
        "second": "2026-03-01T01:00:00-08:00",
        "first": "2026-03-01T12:00:00+09:00",
        "third": "2026-03-01T09:30:00Z",
    }
    bring("issues.jsonl", [issue(name, created_at=time) for name, time in times.items()])
    assert bring.ready() == ["first", "second", "third"]


@pytest.mark.parametrize(
    ("fields", "phase"),
    [
        ({"status": "in_progress"}, "PENDING"),
        ({"status": "hooked"}, "PENDING"),
        ({"status": "blocked"}, "BLOCKED"),
        ({"status": "pinned"}, "BLOCKED"),
        ({"status": "simmering"}, "BLOCKED"),
        ({"issue_type": "gate"}, "BLOCKED"),
        ({"defer_until": "2999-01-01T00:00:00Z"}, "BLOCKED"),
        ({"defer_until": "2001-01-01T00:00:00Z"}, "PENDING"),
    ],
)
def test_statuses(bring, fields, phase):
    bring("issues.jsonl", [issue("k-1", **fields)])
    assert bring["k-1"].phase == phase


def test_closed_work_is_done_and_unverified(bring):
    reason = "Fired twice. " * 500
    closed = issue("k-1", status="closed", close_reason=reason, acceptance_criteria="It rings")
    bring("issues.jsonl", [closed, issue("k-2", ("blocks", "k-1"))])
    result = bring["k-1"].result
    assert (bring["k-1"].phase, result.verified, result.criteria_met) == ("DONE", False, {"It rings": None})
    assert result.result_text == reason.strip()
    assert "imported" in result.unverified_reason
    assert bring.ready() == ["k-2"]


def test_the_later_of_two_versions_counts(bring):
    newer = issue("k-1", status="closed", updated_at="2026-03-01T01:00:00-08:00")
    report = bring("issues.jsonl", [newer, issue("k-1", updated_at="2026-03-01T05:00:00Z")])
    assert (report.reasons, bring.phases()) == ({"older version": 1}, {"k-1": "DONE"})


def test_a_merge_conflict_is_named(bring):
    message = bring.refusal("issues.jsonl", '{"id": "k-1", "title": "Glaze"}\n<<<<<<< HEAD\n')
    assert "line 2" in message and "merge conflict" in message


@pytest.mark.parametrize("kind", ["milestone", "decision"])
def test_an_open_record_that_is_no_work_is_deferred_and_named(bring, kind):
    report = bring("issues.jsonl", [issue("k-1", issue_type=kind)])
    assert bring.phases() == {"k-1": "BLOCKED"}
    assert kind in report.warnings[0]


@pytest.mark.parametrize("status", ["open", "closed"])
def test_work_for_when_another_task_fails_is_not_queued(bring, status):
    report = bring("issues.jsonl", [issue("k-1", status=status), issue("k-2", ("conditional-blocks", "k-1"))])
    assert bring["k-2"].phase == "BLOCKED"
    assert "only if k-1 fails" in report.warnings[0]


@pytest.mark.parametrize("folder", [".", ".beads"])
def test_a_folder_with_only_the_database_says_how_to_export(bring, folder):
    bring.write(".beads/metadata.json", {"backend": "dolt"})
    assert "bd export" in bring.refusal(folder)
