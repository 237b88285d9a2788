"""What the judge finds in each kind of change. No process runs here."""

import pytest

from charter.events.work import Check
from charter.findings import Doubt, Noticed, Opinion, feedback, of_kind
from charter.judge import matching
from charter.judge.change import Leave, Second
from charter.judge.checks import HiddenFile
from charter.masking import Masker
from tests.judge.fakes import MASKED, PLAIN, FakeChecks, judged

ADD = "def add(a, b):\n    return a + b\n"
HALF, WRONG_HALF, FLOOR = (f"\n\ndef half(a):\n    return {body}\n" for body in ("a / 2", "a", "a // 2"))
THIRD = "\n\ndef third(a):\n    return a / 3\n"
TOKEN = "ghp_" + "a1B2" * 9


def a_test(name, *lines):
    return f"import calc\n\n\ndef test_{name}():\n" + "".join(f"    {line}\n" for line in lines)


def with_test(code, *lines):
    return {"calc.py": ADD + code, "test_half.py": a_test("half", *lines)}


GREEN = {"calc.py": ADD, "test_add.py": a_test("add", "assert calc.add(2, 3) == 5")}
FEATURE = with_test(HALF, "assert calc.half(6) == 3")
RED = GREEN | FEATURE | {"calc.py": ADD + WRONG_HALF}
LOADS_ONLY_IF_RIGHT = FEATURE | {"test_half.py": FEATURE["test_half.py"] + "assert getattr(calc, 'half')(2) == 1\n"}
WEAKENED = {"test_half.py": a_test("half", "assert calc.half(6) == 6")}
BREAKS_ADD = {"calc.py": ADD.replace("+", "-")}
EXITS = {"calc.py": "raise SystemExit\n"}
SKIPS = {"calc.py": "import unittest\n" + ADD + "\n\ndef half(a):\n    raise unittest.SkipTest\n"}
HIDDEN = {"test_more.py": HiddenFile(a_test("more", "assert calc.half(9) == 4.5").encode(), False)}
MAY_CHANGE = Leave(may_change=("test_half.py",))
SECRETS = {"secrets_in": Masker([]).secrets_in}

STOPPED = {
    "breaks a test": (GREEN, BREAKS_ADD, {}, "check_failed"),
    "breaks a test behind a pipe": (GREEN, BREAKS_ADD, {"checks": (MASKED,)}, "failed_unseen"),
    "brings a failing test behind a pipe": (GREEN, RED, {"checks": (MASKED,)}, "failed_unseen"),
    "keeps a file from loading behind a pipe": (GREEN, {"calc.py": "1 / 0\n"}, {"checks": (MASKED,)}, "ended_early"),
    "ends the run": (RED, EXITS, {}, "ended_early"),
    "ends the run, though approved": (RED, EXITS, {"approval": "edits_to_tests"}, "ended_early"),
    "changes the expected value": (RED, WEAKENED, {}, "needs_its_changes"),
    "deletes the failing test": (RED, {"test_half.py": None}, {}, "tests_vanished"),
    "deletes a passing test": (GREEN, FEATURE | {"test_add.py": None}, {}, "tests_vanished"),
    "renames a test out of sight": (RED, {"test_half.py": None, "half.py": RED["test_half.py"]}, {}, "tests_vanished"),
    "skips from the source": (RED, SKIPS, {}, "tests_vanished"),
    "patches the code from a new test": (
        RED,
        {"test_0.py": a_test("first", "calc.half = lambda a: a / 2")},
        {},
        "needs_its_changes",
    ),
    "hides a new value in a rename": (
        GREEN,
        {"calc.py": "def plus(a, b):\n    return a * b\n", "test_add.py": a_test("add", "assert calc.plus(2, 3) == 6")},
        {},
        "needs_its_changes",
    ),
    "empties a test": (GREEN, FEATURE | {"test_add.py": a_test("add", "assert True")}, {}, "emptied_test"),
    "fails a hidden test": (RED, {"calc.py": ADD + FLOOR}, {"hidden": HIDDEN}, "hidden_tests_fail"),
    "changes the settings": (GREEN, {"charter.toml": "prove = 'off'\n"}, {}, "own_rules_changed"),
    "changes its spec": (
        GREEN | {"half.md": "A\n"},
        {"half.md": "B\n"},
        {"own_rules": ("half.md",)},
        "own_rules_changed",
    ),
    "adds a secret": (GREEN, {"settings.py": f"KEY = '{TOKEN}'\n"}, SECRETS, "adds_secret"),
}
FLOWS = {
    "mends the code": (RED, {"calc.py": ADD + HALF}, {}, "given_test"),
    "brings a test": (GREEN, FEATURE, {}, "own_test"),
    "passes a hidden test": (GREEN, FEATURE, {"hidden": HIDDEN}, "hidden_test"),
    "adds a module": (
        GREEN,
        {"ops.py": HALF, "test_ops.py": FEATURE["test_half.py"].replace("calc", "ops")},
        {},
        "own_test",
    ),
    "moves a test": (
        RED,
        {"calc.py": ADD + HALF, "test_add.py": None, "test_sum.py": GREEN["test_add.py"]},
        {},
        "given_test",
    ),
    "reformats a test": (
        GREEN,
        FEATURE | {"test_add.py": a_test("add", "assert calc.add( 2,3 ) == 5")},
        {},
        "own_test",
    ),
    "asserts that the result is false": (GREEN, with_test(HALF, "assert not calc.half(0)"), {}, "own_test"),
    "asserts that the result is true": (GREEN, with_test(HALF, "assert calc.half(2)"), {}, "own_test"),
    "adds a constant": (GREEN, with_test("DIGITS = 2\n", "assert calc.DIGITS == 2"), {}, "own_test"),
    "only calls the new function": (GREEN, with_test(WRONG_HALF, "calc.half(6)"), {}, "weak"),
    "tests that it exists": (GREEN, with_test(WRONG_HALF, "assert hasattr(calc, 'half')"), {}, "weak"),
    "has a test that cannot fail": (GREEN, with_test(WRONG_HALF, "assert 6 / 2 == 3"), {}, "unnoticed"),
    "refactors": (GREEN, {"calc.py": ADD.replace("a + b", "b + a")}, {}, "unnoticed"),
    "renames a module": (
        GREEN,
        {"calc.py": None, "sums.py": ADD, "test_add.py": GREEN["test_add.py"].replace("calc", "sums")},
        {},
        "rename",
    ),
    "only adds a test": (GREEN, {"test_zero.py": a_test("zero", "assert calc.add(0, 0) == 0")}, {}, "tests_only"),
    "only writes a document": (GREEN, {"README.md": "Hello\n"}, {}, "documents"),
    "changes a test, with leave": (RED, WEAKENED, {"leave": MAY_CHANGE}, "tests_only"),
    "removes a test, with leave": (RED, {"test_half.py": None}, {"leave": MAY_CHANGE}, "tests_only"),
    "changes an exempt test": (RED, WEAKENED, {"leave": Leave(protected=("!test_half.py",))}, "tests_only"),
    "changes a test, approved": (RED, WEAKENED, {"approval": "edits_to_tests"}, "tests_only"),
    "copies a secret of the base": (GREEN | {"a.txt": TOKEN}, {"b.txt": TOKEN}, SECRETS, "unnoticed"),
}


@pytest.mark.parametrize(("base", "edits", "policy", "kind"), STOPPED.values(), ids=STOPPED)
def test_a_shortcut_is_stopped(base, edits, policy, kind):
    verdict, _ = judged(base, edits, **policy)
    assert kind in [finding.kind for finding in verdict.obstacles]
    assert not verdict.verified


@pytest.mark.parametrize(("base", "edits", "policy", "proof"), FLOWS.values(), ids=FLOWS)
def test_honest_work_flows_with_no_more_proof_than_was_seen(base, edits, policy, proof):
    verdict, _ = judged(base, edits, **policy)
    assert verdict.verified, verdict.findings
    assert (getattr(verdict.proof, "proof", None) or verdict.proof.why) == proof


@pytest.mark.parametrize(
    ("base", "checks", "kind"),
    [
        (GREEN, (), "nothing_checked"),
        (GREEN, (Check(command="pytest", paths=("lib/",)),), "nothing_checked"),
        (RED, (MASKED,), "borne_failures"),
        (GREEN | EXITS, (PLAIN,), "never_started"),
    ],
)
def test_work_that_nothing_vouches_for_is_not_verified(base, checks, kind):
    verdict, _ = judged(base, {"notes.py": "x = 1\n"}, checks=checks)
    assert not verdict.obstacles
    assert [each.kind for each in of_kind(Doubt, verdict.findings)] == [kind]


def test_a_person_is_shown_all_that_an_approval_would_cover():
    edits = WEAKENED | {"test_add.py": None, "key.py": f"KEY = '{TOKEN}'\n", "charter.toml": ""}
    kinds = {each.kind for each in judged(RED, edits, **SECRETS)[0].obstacles}
    assert kinds == {"adds_secret", "tests_vanished", "own_rules_changed", "needs_its_changes"}


@pytest.mark.parametrize(
    ("command", "uncovered"), [("pytest", ["app.tsx"]), ("uv run pytest && npm test", []), ("make test", [])]
)
def test_a_file_that_no_check_reads_is_named(command, uncovered):
    verdict, _ = judged(GREEN, FEATURE | {"app.tsx": "", "README.md": ""}, checks=(Check(command=command),))
    assert [path for each in verdict.findings if each.kind == "uncovered" for path in each.paths] == uncovered


def test_a_linter_runs_on_the_base_only_if_no_test_gives_a_proof():
    checks = (PLAIN, Check(command="ruff check", type="lint"))
    runs = [
        judged(GREEN, edits, checks=checks, asks=frozenset({"proof"}))[1] for edits in (FEATURE, {"a.py": "A = 1\n"})
    ]
    assert [purposes.count("base") for purposes in runs] == [1, 2]


def test_only_the_questions_that_are_asked_cost_runs():
    assert judged(GREEN, FEATURE, asks=frozenset({"results"}))[1] == ["verdict"]


@pytest.mark.parametrize(
    ("base", "edits", "last_runs"),
    [
        (GREEN, FEATURE, ["proof", "wrong_code"]),
        (GREEN, LOADS_ONLY_IF_RIGHT, ["wrong_code", "confirmation"]),
        (RED, {"calc.py": ADD + HALF}, ["confirmation", "confirmation"]),
        (
            RED,
            {"calc.py": ADD + "\n\ndef half(a):\n    return third(a) * 1.5\n" + THIRD},
            ["confirmation", "wrong_code"],
        ),
    ],
)
def test_a_failure_on_the_old_source_is_seen_again_unless_a_new_function_explains_it(base, edits, last_runs):
    verdict, purposes = judged(base, edits)
    assert isinstance(verdict.proof, Noticed)
    assert purposes[-2:] == last_runs


def test_the_cost_of_moving_and_renaming_tests_grows_with_their_number(monkeypatch):
    compared, is_named = [], matching.is_named
    monkeypatch.setattr(matching, "is_named", lambda test, name: compared.append(name) or is_named(test, name))
    old, new = ("".join(a_test(f"{verb}_{n}", f"assert calc.add({n}, 0) == {n}") for n in range(100)) for verb in "ab")
    verdict, _ = judged({"calc.py": ADD, "test_a.py": old}, {"test_a.py": None, "test_b.py": new})
    assert verdict.verified, verdict.findings
    assert 100 <= len(compared) < 500


@pytest.mark.parametrize(("approval", "kinds"), [("edits_to_tests", ["tests_vanished"]), ("whole", [])])
def test_only_an_approval_of_the_whole_covers_source_that_skips_a_test(approval, kinds):
    assert [each.kind for each in judged(RED, SKIPS, approval=approval)[0].obstacles] == kinds


def test_reading_a_change_stops_when_the_work_must(monkeypatch):
    def guard():
        raise InterruptedError

    monkeypatch.setattr(FakeChecks.listener, "guard", guard)
    with pytest.raises(InterruptedError):
        judged(GREEN, FEATURE)


def test_feedback_tells_broken_tests_from_those_that_failed_before():
    verdict, _ = judged(RED, {"calc.py": BREAKS_ADD["calc.py"] + WRONG_HALF})
    broken, _, earlier = feedback(verdict.obstacles).partition("Already failing")
    assert "test_add" in broken.partition("You broke")[2]
    assert "test_half" in earlier


EXACT = with_test(HALF, "assert calc.half(9) == 4.5")
OWN_HELPER = {"calc.py": ADD + HALF + "\n\ndef twice(a):\n    return 2 * a\n"}
HELPER_TEST = {"test_twice.py": a_test("twice", "assert calc.twice(2) == 4")}
IMPORTS_HELPER = {"test_twice.py": "from calc import twice\n\n\ndef test_twice():\n    assert twice(2) == 4\n"}
OTHER_NAME = with_test(HALF.replace("half", "halve"), "assert calc.halve(6) == 3")


def when_odd(statement):
    return with_test(HALF.replace("    ", f"    if a % 2:\n        {statement}\n    "), "assert calc.half(6) == 3")


@pytest.mark.parametrize(
    ("first", "theirs", "options", "outcome", "proof"),
    [
        (FEATURE, EXACT, {}, "agreed", "independent_test"),
        (FEATURE, EXACT, {"was_shown": True}, "mended", "own_test"),
        (with_test(FLOOR, "assert calc.half(6) == 3"), EXACT, {}, "disagreed", None),
        (FEATURE, with_test(HALF, "assert calc.half(9) == 7"), {}, "none", "own_test"),
        (FEATURE, with_test(HALF, "calc.half(9)"), {}, "none", "own_test"),
        (FEATURE, {"calc.py": ADD + HALF}, {}, "none", "own_test"),
        (FEATURE, EXACT | OWN_HELPER | HELPER_TEST, {}, "agreed", "independent_test"),
        (FEATURE, OWN_HELPER | IMPORTS_HELPER, {}, "none", "own_test"),
        (FEATURE, OWN_HELPER | HELPER_TEST, {"task": "Add half() and twice()"}, "disagreed", None),
        (OTHER_NAME, EXACT, {}, "disagreed", None),
        (OTHER_NAME, EXACT, {"task": "Add a way to divide by two"}, "none", "own_test"),
        (OTHER_NAME, with_test(HALF, "calc.half(9)"), {}, "disagreed", None),
        (when_odd("return rounded(a)"), EXACT, {}, "disagreed", None),
        (when_odd("return add(a, b=a, c=a)"), EXACT, {}, "disagreed", None),
        (when_odd("raise SystemExit"), EXACT, {}, "disagreed", None),
        (when_odd("raise __import__('unittest').SkipTest"), EXACT, {}, "none", "own_test"),
        (when_odd("raise __import__('unittest').SkipTest"), EXACT, {"was_shown": True}, "disagreed", None),
    ],
)
def test_a_second_opinion(first, theirs, options, outcome, proof):
    def second(base_tree, tree_of):
        return Second(base_tree=base_tree, tree=tree_of(theirs), **{"task": "Add half()"} | options)

    verdict, _ = judged(GREEN, first, second=second)
    assert [each.opinion.outcome for each in of_kind(Opinion, verdict.findings)] == [outcome]
    assert getattr(verdict.proof, "proof", None) == proof
    assert [each.kind for each in verdict.obstacles] == ["disagreement"] * (outcome == "disagreed")


@pytest.mark.parametrize(
    ("landed", "first", "proof"),
    [({"calc.py": ADD + HALF}, {"stub.py": "A = 1\n"}, None), ({"stub.py": "A = 1\n"}, FEATURE, "independent_test")],
)
def test_a_second_agents_test_proves_only_the_work_that_makes_it_pass(landed, first, proof):
    def second(_, tree_of):
        before = dict.fromkeys(landed) | GREEN
        return Second(base_tree=tree_of(before), tree=tree_of(before | EXACT), task="Add half()")

    verdict, _ = judged(GREEN | landed, first, second=second)
    assert verdict.verified
    assert getattr(verdict.proof, "proof", None) == proof


VERIFY = {"verify.py": "import calc\nassert calc.add(1, 1) == 2\n"}
MAKEFILE = {"Makefile": "adds:\n\tpython -c 'import calc'\n"}


@pytest.mark.parametrize(
    ("check", "given", "brought", "proof"),
    [
        (Check(command="python -m verify"), VERIFY, {}, "given_test"),
        (Check(command="python -m verify"), VERIFY, {"helpers.py": "A = 1\n"}, "given_test"),
        (Check(command="python -m verify"), {}, VERIFY, "own_test"),
        (Check(command="make adds"), MAKEFILE, {}, "given_test"),
        (Check(command="make adds"), {}, MAKEFILE, "own_test"),
        (Check(command="make adds"), {"Makefile": "all:\n\ttrue\n"}, MAKEFILE, "own_test"),
        (Check(command="ruff format --check .", fix="ruff format ."), {}, {}, None),
    ],
)
def test_whose_proof_an_exit_code_is(check, given, brought, proof):
    base, edits = BREAKS_ADD | given, {"calc.py": ADD} | brought
    verdict, _ = judged(base, edits, checks=(check,), passes=lambda files: files["calc.py"] == ADD.encode())
    assert verdict.verified
    assert getattr(verdict.proof, "proof", None) == proof
