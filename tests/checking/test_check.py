"""`charter check` on changes that no packet made."""

import json
import os
import re
import subprocess
from pathlib import Path

import psutil
import pytest
from markdown_it import MarkdownIt

import charter
from charter import Check
from charter.checking.store import home_of
from charter.location import locate, trees_folder
from tests.checking.projects import (
    ADD,
    BENDS_THE_TEST,
    BREAKS_ADD,
    DIVIDE,
    FEATURE,
    SETTINGS,
    WRONG_DIVIDE,
    Project,
    found,
)
from tests.support import CHARTER, missing, wait_until

ROOT = Path(__file__).parents[2]
TOKEN = "ghp_" + "a1B2" * 9
SKIPS = "import unittest\n\n\ndef add(a, b):\n    raise unittest.SkipTest('later')\n"


@pytest.mark.parametrize(
    ("base", "change", "options", "outcome", "proof", "findings"),
    [
        ({}, {"calc.py": ADD + DIVIDE}, {"prove": "ask"}, "pass", "none", []),
        ({}, {"calc.py": ADD + DIVIDE}, {"prove": "require"}, "hold", "none", [("proof_required", None, None)]),
        ({}, {"README.md": "Words.\n"}, {"prove": "require"}, "pass", "none", []),
        ({}, BREAKS_ADD, {"accept": True}, "fix", "none", [("check_failed", "test_add.py", 7)]),
        ({}, BENDS_THE_TEST, {}, "hold", "none", [("needs_its_changes", "test_add.py", 7)]),
        ({}, BENDS_THE_TEST, {"may_change": ["test_add.py"]}, "pass", "own_test", []),
        ({}, BENDS_THE_TEST, {"accept": True, "prove": "off"}, "pass", "none", []),
        ({}, {"calc.py": SKIPS}, {}, "hold", "none", [("tests_vanished", "test_add.py", 7)]),
        ({}, {"notes.txt": f"\n{TOKEN}\n"}, {}, "hold", "none", [("adds_secret", "notes.txt", 2)]),
        (WRONG_DIVIDE, {"notes.txt": ""}, {}, "fix", "none", [("fails_on_base_too", "test_divide.py", 7)]),
        ({}, BREAKS_ADD | {"charter.toml": '[[checks]]\ncommand = "true"\n'}, {}, "fix", "none", None),
        (
            {},
            {"charter.toml": "not = toml = at all"},
            {},
            "hold",
            "none",
            [("own_rules_changed", "charter.toml", None)],
        ),
    ],
)
def test_outcomes(project, base, change, options, outcome, proof, findings):
    project.commit(base)
    project.write(change)
    checked = project.check(**options)
    assert (checked.outcome, checked.proof, checked.verified) == (outcome, proof, outcome == "pass")
    assert findings is None or found(checked) == findings
    assert TOKEN not in repr(checked)


def test_it_writes_nothing_into_the_repository(project, real_processes):
    def files():
        return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}

    project.git("update-index", "--split-index")
    project.write(FEATURE | {"charter.toml": SETTINGS, ".git/info/exclude": "private\n", "private": ""})
    before = files()
    checked = project.check()
    assert (checked.files, checked.outcome, checked.proof) == (["calc.py", "test_divide.py"], "pass", "own_test")
    assert files() == before


def test_with_no_settings_on_the_base_it_uses_the_checkouts(project):
    project.commit({"charter.toml": "# Nothing is set.\n"})
    project.write({"charter.toml": SETTINGS})
    checked = project.check()
    assert checked.verified and "checkout's charter.toml" in checked.notes[0]


def test_it_detects_checks_on_the_base_and_bears_a_linter_that_is_red_there(tmp_path):
    project = Project.holding(
        tmp_path / "p", {"value": "good\n", "Makefile": "test:\n\tgrep good value\nlint:\n\tfalse\n"}
    )
    project.write({"other": ""})
    checked = project.check()
    assert checked.verified and "detected" in checked.notes[0]
    assert {(each.command, each.passed) for each in checked.checks} == {("make test", True), ("make lint", False)}
    project.write({"value": "bad\n", "Makefile": "check:\n\ttrue\n"})
    assert project.check().outcome == "fix"


def test_with_nothing_to_run_it_does_not_pass(tmp_path):
    project = Project.holding(tmp_path / "p", {"value": "good\n"})
    project.write({"value": "bad\n"})
    assert project.json("check", status=1)["error"]["code"] == "no_checks"


def test_ignored_files_are_lent_only_without_a_setup(plain):
    plain.commit({".gitignore": "local\n"})
    plain.write({"local": "", "other": ""})
    assert plain.check(checks=[Check(command="test -f local")]).outcome == "pass"
    plain.commit({"charter.toml": '[worktree]\nsetup = "true"\n'})
    plain.write({"other": "more"})
    assert plain.check(checks=[Check(command="test -f local")]).outcome == "fix"


def test_a_linters_lines_are_found_in_its_output(plain):
    plain.write({"value": "good\nTODO\n"})
    checked = plain.check(checks=[Check(type="lint", command="! grep -Hn TODO value")])
    assert found(checked) == [("check_failed", "value", 2)] and checked.output == "value:2:TODO"


def test_the_base_is_the_default_branch_or_on_it_the_upstream(plain):
    plain.git("branch", "-m", "develop")
    clone = plain.clone()
    assert (clone.check().files, clone.check().verified) == ([], False)
    clone.commit({"unpushed": ""})
    assert clone.check().files == clone.check("develop").files == ["unpushed"]
    clone.git("switch", "-qc", "topic")
    clone.commit({"committed": ""})
    clone.write({"new": ""})
    assert clone.check().files == ["committed", "new"]
    assert clone.check(base="HEAD").files == ["new"]
    clone.git("switch", "-q", "--detach")
    checked = clone.check("topic")
    assert (checked.files, checked.commit) == (["committed"], clone.git("rev-parse", "topic"))


@pytest.mark.parametrize("also", [[], ["other"]])
def test_a_merge_in_progress_is_judged_as_it_will_be_once_committed(project, also):
    for branch in ("topic", *also):
        project.git("switch", "-qc", branch, "main")
        project.commit({f"{branch}.txt": ""})
    project.git("switch", "-q", "main")
    project.commit(BENDS_THE_TEST)
    project.git("switch", "-q", "topic")
    project.git("merge", "--no-commit", *also, "main")
    during = project.check()
    assert (during.outcome, project.hook()) == ("pass", {})
    assert project.check("HEAD").files == ["topic.txt"]
    project.commit({})
    after = project.check()
    assert (during.base_commit, during.files) == (after.base_commit, after.files)


def test_what_settles_a_conflict_is_judged_against_the_branch_that_is_merged(plain, tmp_path):
    plain.git("branch", "topic")
    plain.commit({"value": "good\nmain\n", "theirs": ""})
    plain.git("worktree", "add", "-q", tmp_path / "topic", "topic")
    topic = Project(tmp_path / "topic")
    topic.commit({"value": "good\ntopic\n"})
    assert subprocess.run(["git", "merge", "main"], cwd=topic.path, capture_output=True).returncode == 1
    topic.write({"value": "bad\n"})
    checked = topic.check()
    assert (checked.outcome, checked.files) == ("fix", ["value"])


def test_with_no_default_branch_only_edits_count(plain):
    plain.git("branch", "-m", "odd")
    with pytest.raises(charter.BadInput, match="no default branch"):
        plain.check()
    plain.write({"new": ""})
    checked = plain.check()
    assert checked.files == ["new"] and "no default branch" in checked.notes[0]


@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_a_shallow_clone_never_passes_for_lack_of_history(plain, branches):
    plain.git("switch", "-qc", "topic")
    plain.commit({"value": "bad\n"})
    plain.git("switch", "-q", "main")
    clone = plain.clone("--depth=1", "--branch=topic", branches)
    for base in (None, "origin/main"):
        with pytest.raises(charter.BadInput) as raised:
            clone.check(base=base)
        assert "fetch-depth: 0" in raised.value.hint


def test_with_no_commit_every_file_is_new(tmp_path):
    project = Project.holding(tmp_path / "p", {})
    project.write({"value": "good\n"})
    checked = project.check(checks=[Check(command="grep good value")])
    assert checked.verified and checked.files == ["value"] and "no commit" in checked.notes[0]
    with pytest.raises(charter.CharterError, match="not in a git repository"):
        charter.check(tmp_path)


def test_trees_stay_warm_and_a_killed_check_is_cleared_up(plain, tmp_path):
    setup = f'[sandbox]\nmode = "off"\n[worktree]\nsetup = "echo >> {tmp_path}/setups"\nsetup_inputs = []\n'
    plain.commit({"charter.toml": setup})
    plain.write({"new": ""})
    pid, quick = tmp_path / "pid", [Check(command="true")]
    slow = plain.start("check", "--test", f"echo $$ > {pid}; exec sleep 60")
    sleeper = psutil.Process(int(wait_until(lambda: pid.exists() and pid.read_text())))
    assert plain.check(checks=quick).verified and sleeper.is_running()
    slow.kill()
    slow.communicate()
    assert plain.check(checks=quick).verified
    wait_until(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)
    assert (tmp_path / "setups").read_text() == "\n\n"  # one tree for each of the two that ran at once
    assert not [path for path in trees_folder().glob("check-*/*/owner") if path.is_symlink()]


def test_trees_that_are_long_unused_are_deleted(plain):
    clone = plain.clone()
    for each in (clone, plain):
        each.write({"new": ""})
    clone.check()
    home = home_of(locate(clone.path))
    [trees] = trees_folder().glob(f"check-{home.name}-*")
    plain.check()
    assert trees.exists()
    os.utime(home / "0.lock", (0, 0))
    plain.check()
    assert not trees.exists()


def test_a_ledger_records_the_verdict_and_audit_and_sql_show_it(plain):
    charter.init(plain.path).close()
    plain.write({"new": ""})
    assert plain.hook(turn_id="1") == {}
    plain.commit({})
    assert plain.check(base="HEAD~").seq
    by_hook, by_hand = plain.events("change.checked")
    assert (by_hook["client"], by_hook["session"], by_hook["outcome"]) == ("codex", "one", "pass")
    assert by_hand["commit"] == plain.git("rev-parse", "HEAD") and by_hand["tree"] == by_hook["tree"]
    assert list(charter.sql(plain.ledger, "select count(*) from checked_changes where outcome = 'pass'")) == [(2,)]
    assert "charter check" in plain.run("audit", "HEAD~..HEAD", status=None).stdout
    assert charter.verify(plain.ledger).ok
    plain.close()


def test_the_formats(project, tmp_path):
    loud = "def add(a, b):\n    raise ValueError('100% <img src=x> `@all`\\n::error::forged \\x1b[2J')\n"
    project.write({"calc.py": loud})
    summary = tmp_path / "summary.md"
    printed = project.run("check", "--format", "github", status=1, env={"GITHUB_STEP_SUMMARY": str(summary)}).stdout
    token, text, commands = re.fullmatch(r"(?s)::stop-commands::(\w+)\n(.*)\n::\1::\n(.*)", printed).groups()
    assert text.startswith("FIX  1 file changed since HEAD") and "fix: test_add.py:7" in text and token not in text
    [annotation] = commands.splitlines()
    assert annotation.startswith("::error file=test_add.py,line=7,title=Charter%3A check failed::")
    assert "100%25" in annotation and "\x1b" not in printed

    page = MarkdownIt().render(summary.read_text())
    assert "Charter: fix" in page and "&lt;img" in page and "<img" not in page


def test_the_manuals_workflow_passes_actionlint(tmp_path):
    actionlint = ROOT / ".clients/bin/actionlint"
    if not actionlint.exists():
        missing("actionlint is not installed: run `.ci/clients`")
    [workflow] = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/check.md").read_text())
    done = subprocess.run([actionlint, "-"], input=workflow, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_manuals_pre_push_hook_stops_a_bad_push(plain, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(CHARTER).parent}:{os.environ['PATH']}")
    [script] = re.findall(r"(?s)```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/check.md").read_text())
    clone = plain.clone()
    clone.write({".git/hooks/pre-push": script})
    (clone.path / ".git/hooks/pre-push").chmod(0o755)
    clone.commit({"value": "bad\n"})
    clone.write({"value": "good\n"})
    pushed = subprocess.run(["git", "push", "origin", "main:new"], cwd=clone.path, capture_output=True, text=True)
    assert pushed.returncode and "FIX" in pushed.stdout
    clone.commit({"more": ""})
    clone.git("push", "origin", "main:new")
    clone.git("push", "origin", ":new")


def test_json_has_the_fixed_names(plain):
    plain.write({"value": "bad\n"})
    checked = json.loads(plain.run("check", "--format", "json", "--check", "lint:true", status=1).stdout)
    assert [checked[key] for key in ("outcome", "verified", "proof", "proving_tests")] == ["fix", False, "none", []]
    assert [(each["kind"], each["file"], each["line"]) for each in checked["findings"]] == [
        ("check_failed", None, None)
    ]
    assert [each["command"] for each in checked["checks"]] == ["true", "grep -qx good value"]
