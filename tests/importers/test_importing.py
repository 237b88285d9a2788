"""What holds for every format."""

import json

import pytest

import charter

TABLE = "id,title,status,after\n1,Dig,done,\n2,Plant,open,1\n3,Water,open,2\n"
COMMANDS = "id,title,test command\n1,Dig,make dig\n2,Plant,make check\n"


def test_an_import_is_one_command_and_repeating_it_adds_nothing(bring):
    first = bring("t.csv", TABLE)
    events = bring.repo.events()
    assert len({event["txn_end"] for event in events[1:]}) == 1
    second = bring("t.csv")
    assert (second.reasons, bring.repo.events()) == ({"already imported": 3}, events)
    assert [skip.packet for skip in second.skipped_records] == [packet.id for packet in first.packets]


def test_a_dry_run_writes_nothing_and_tells_the_same(bring):
    bring.write("t.csv", TABLE + "4," + "Long " * 5000)
    files = sorted(bring.repo.directory.glob("blobs/*/*")), bring.repo.events()
    planned = bring("t.csv", dry_run=True)
    assert (sorted(bring.repo.directory.glob("blobs/*/*")), bring.repo.events()) == files
    done = bring("t.csv")
    assert [(p.source_id, p.phase, p.title) for p in planned.packets] == [
        (p.source_id, p.phase, p.title) for p in done.packets
    ]
    assert bring["4"].instruction == ("Long " * 5000).strip()


def test_a_grown_file_adds_its_new_tasks_and_names_the_changed_ones(bring):
    bring("t.csv", TABLE)
    report = bring("t.csv", "id,title,status,after\n2,Plant,done,\n3,Water well,open,2\n4,Reap,open,1;3\n")
    assert (report.imported, bring.after("4"), bring["3"].title) == (1, ["1", "3"], "Water")
    assert "3 has a new title" in report.warnings[0] and "2 is now done" in report.warnings[1]


def test_an_edited_packet_and_a_moved_file_are_still_known(bring):
    bring("t.csv", TABLE)
    for source_id in "23":
        charter.edit(bring.repo.ledger, source_id, instruction="Something else")
    assert bring("t.csv").imported == 0
    assert bring("old/t (2).csv", TABLE + "4,Reap,open,3\n").imported == 1
    assert bring.after("4") == ["3"]


def test_a_file_that_was_replaced_by_other_tasks_loses_none(bring):
    bring("t.csv", TABLE)
    assert bring("t.csv", "id,title\n1,Saw\n2,Sand\n").imported == 2
    assert [bring("t.csv").imported, bring("t.csv", TABLE).imported] == [0, 0]


def test_scope_overrides_the_guess(bring):
    bring("t.csv", TABLE)
    assert [bring("t.csv", scope="autumn").imported, bring("t.csv", scope="autumn").imported] == [3, 0]
    assert bring("u.csv", "id,title\n1,Saw\n", scope="autumn").imported == 0


def test_imported_commands_wait_unless_the_project_has_them(bring):
    bring.write("charter.toml", '[[checks]]\ncommand = "make check"\n')
    report = bring("t.csv", COMMANDS)
    assert [(packet.phase, packet.held_commands) for packet in report.packets] == [
        ("BLOCKED", ("make dig",)),
        ("PENDING", ()),
    ]
    assert (bring["1"].cause, bring.ready()) == ("commands", ["2"])


def test_the_config_can_trust_imported_commands(bring):
    bring.write("charter.toml", "[trust]\nimported_commands = true\n")
    bring("t.csv", COMMANDS)
    assert bring.ready() == ["1", "2"]


def test_a_deferred_packet_does_not_escape_approval_by_a_retry(bring):
    bring("t.csv", "id,title,status,test\n1,Dig,deferred,make dig\n")
    charter.retry(bring.repo.ledger, "1")
    assert (bring["1"].phase, bring["1"].cause) == ("BLOCKED", "commands")


def test_a_child_that_waits_for_its_parent_is_not_waited_for(bring):
    report = bring("t.csv", "id,title,parent,after\n1,Plan,,\n2,Build,1,1\n3,Loop,3,\n")
    assert (bring.ready(), bring.after("2"), report.dropped_links) == (["1", "3"], ["1"], {"cycle": 1})


def test_a_long_chain(bring):
    bring("t.csv", "id,title,after\n" + "".join(f"{n},Step {n},{n + 1}\n" for n in range(1500)))
    assert bring.ready() == ["1499"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.json", None, "Cannot read"),
        (".", None, "no tasks in a usual place"),
        ("t.json", " \n", "is empty"),
        ("t.json", {"name": "a package"}, "not a known kind"),
        ("t.json", '{"tasks": [{"id": 1,}]}', "comma after the last item"),
        ("t.json", "// mine\n[]", "a comment"),
        ("t.json", "```json\n[]\n```", "code fence"),
        ("t.json", '{"tasks": [{"title": ' + "[" * 600 + "]" * 600 + "}]}", "nested too deeply"),
        ("t.json", {"tasks": [{"title": "Fine"}, {"title": "x" * (1 << 20)}]}, "task 2 is 1,048,"),
        ("t.md", "# Only prose\n", "no tasks"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named_and_writes_nothing(bring, name, content, cause):
    assert cause in bring.refusal(name, content)


def test_a_folder_with_two_lists_asks_which(bring):
    bring.write(".beads/issues.jsonl", [{"id": "k-1", "title": "Dig"}])
    bring.write("prd.json", {"userStories": []})
    assert "several lists" in bring.refusal(".")
    assert bring(".", format="beads").imported == 1


def test_the_command(repo):
    repo.write({"t.csv": TABLE + "4,Clear \x1b[2J it,odd,\n"})
    planned = repo.run("import", "t.csv", "--dry-run")
    assert "Would import  4 (queued 2, done 1, blocked 1)" in planned.stdout
    assert "\x1b" not in planned.stdout and "line 5: the status 'odd'" in planned.stderr
    report = repo.json("import", "-", stdin=TABLE)
    assert (report["read"], report["imported"], report["skipped"]) == (3, 3, 0)
    assert repo.json("show", "2")["source"] == {"tool": "csv", "id": "2", "scope": "stdin"}
    assert repo.json("import", "gone.csv", status=2)["error"]["code"] == "bad_input"
    assert repo.json("export", "out", "--format", "BOARD")["packets"] == 3


def test_imports_at_the_same_moment_add_each_task_once(repo):
    repo.write({"t.csv": "id,title\n" + "".join(f"{n},Step {n}\n" for n in range(300))})
    processes = [repo.start("import", "t.csv", "--json") for _ in range(3)]
    reports = [json.loads(process.communicate()[0]) for process in processes]
    assert sorted((each["imported"], each["skipped"]) for each in reports) == [(0, 300), (0, 300), (300, 0)]
    assert len(repo.events("packet.created")) == 300
