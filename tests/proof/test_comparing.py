"""Comparing runs test by test, with no git and no disk."""

import pytest

from charter.judge.files.values import Split, TestChange
from charter.judge.frameworks.results import Results, TestResult, Unloaded, flaky
from charter.judge.gates.hidden_tests import failing_names, names_not_run
from charter.judge.gates.original_tests import objecting_tests, rewritten_tests
from charter.judge.gates.results import ended_early, failing_unseen
from charter.judge.gates.vanished_tests import vanished
from charter.judge.matching import ChangedTests, failing_without, witnesses


def result(name, status="passed", file="t.py", framework="pytest"):
    return TestResult(f"{file}::{name}", status, file, name, name.partition("[")[0], framework=framework)


def ran(*tests, **fields):
    return Results(tests, **fields)


def change(name, kind="added", path="t.py", **fields):
    return TestChange(path=path, name=name, kind=kind, **fields)


def split(*tests, renames=None):
    known = {"tests": list(tests), "renames": renames or {}, "allowed_changes": []}
    return Split(**dict.fromkeys(Split.__struct_fields__) | known)


A, B = result("a"), result("b")
RED_A, SKIPPED_A = result("a", "failed"), result("a", "skipped")
NOT_LOADED = Results(unloaded=(Unloaded("t.py"),))


@pytest.mark.parametrize(
    ("base", "now", "changes", "gone"),
    [
        (ran(A), ran(A, B), split(), []),
        (ran(A, B), ran(B), split(), [A]),
        (ran(RED_A), None, split(), [RED_A]),
        (ran(A), ran(SKIPPED_A), split(), [A]),
        (ran(RED_A), ran(result("a", "xfailed")), split(), [RED_A]),
        (ran(SKIPPED_A), ran(), split(), []),
        (ran(A), ran(result("a", file="moved.py")), split(), []),
        (ran(A), ran(result("a", "skipped", "moved.py")), split(), [A]),
        (ran(A), ran(B), split(), [A]),
        (ran(A), ran(B), split(change("b", "moved", old_name="a")), []),
        (ran(A), ran(B), split(renames={"a": "b"}), []),
        (ran(A), ran(), split(change("a", "removed", allowed=True)), []),
        (ran(result("a[1]")), ran(result("a[one]")), split(), []),
        (ran(result("a[1]"), result("a[2]")), ran(result("a[1]")), split(), [result("a[2]")]),
        (ran(result("a", file="allowed.py")), ran(), split(), []),
    ],
)
def test_which_tests_vanished(base, now, changes, gone):
    assert vanished(base, now, changes, lambda path: path == "allowed.py") == gone


@pytest.mark.parametrize(
    ("base", "base_passed", "objects"),
    [
        (ran(A), True, True),
        (ran(RED_A), False, True),
        (ran(B), True, True),
        (ran(B), False, True),
        (ran(RED_A), True, False),
    ],
)
def test_an_exit_code_does_not_excuse_a_failing_test(base, base_passed, objects):
    assert bool(failing_unseen(base, base_passed, ran(RED_A))) is objects


@pytest.mark.parametrize(
    ("base", "now", "is_early"),
    [
        (ran(A), ran(A), False),
        (ran(A), ran(A, complete=False), True),
        (None, ran(complete=False), True),
        (ran(A, complete=False), ran(A, complete=False), False),
        (ran(RED_A, complete=False, stopped_early=True), ran(complete=False), True),
    ],
)
def test_only_a_new_early_end_counts(base, now, is_early):
    assert ended_early(base, now) is is_early


@pytest.mark.parametrize(
    ("originals", "base", "changes", "objecting"),
    [
        (ran(A), ran(A), split(), []),
        (ran(RED_A), ran(RED_A), split(), [A.id]),
        (ran(SKIPPED_A), ran(A), split(), [A.id]),
        (ran(SKIPPED_A), ran(SKIPPED_A), split(), []),
        (ran(RED_A, B), ran(B), split(change("a")), []),
        (NOT_LOADED, ran(A), split(), ["t.py"]),
    ],
)
def test_only_an_old_test_can_object(originals, base, changes, objecting):
    assert objecting_tests(originals, base, changes) == objecting


@pytest.mark.parametrize(
    ("changed", "is_rewritten"),
    [
        (change("a"), False),
        (change("a", "altered"), False),
        (change("a", "altered", rewritten=True), True),
        (change("a", "removed"), True),
        (change("a", "removed", allowed=True), False),
    ],
)
def test_adding_to_a_test_does_not_rewrite_it(changed, is_rewritten):
    assert bool(rewritten_tests(split(changed))) is is_rewritten


@pytest.mark.parametrize(
    ("base", "own", "hidden", "old", "proofs"),
    [
        (ran(RED_A), [], [], ran(RED_A), ["given_test"]),
        (NOT_LOADED, [], [], NOT_LOADED, ["given_test"]),
        (ran(A), [], [], ran(RED_A), []),
        (ran(), [change("a")], [], ran(RED_A), ["own_test"]),
        (ran(), [change("a")], [], ran(A), []),
        (ran(), [change("a")], [], ran(SKIPPED_A), []),
        (ran(), [change("a")], [], NOT_LOADED, ["own_test"]),
        (ran(A), [change(None, "altered")], [], NOT_LOADED, []),
        (ran(RED_A), [change("a", "altered")], [], ran(RED_A), ["own_test"]),
        (ran(A), [change(None, "altered", "expected.txt")], [], ran(RED_A), ["own_test"]),
        (ran(RED_A), [change(None, "altered", "expected.txt", allowed=True)], [], ran(RED_A), ["own_test"]),
        (ran(), [], [change("a")], ran(RED_A), ["hidden_test"]),
    ],
)
def test_whose_test_proves_it(base, own, hidden, old, proofs):
    candidates = list(witnesses(ran(A), base, own, hidden))
    assert [each.proof for each in failing_without(candidates, old)] == proofs


def test_a_test_that_gave_both_results_is_flaky():
    assert flaky(ran(RED_A, B), ran(A, B)) == [A.id]


def test_a_hidden_test_is_named_without_its_parameters():
    assert failing_names(ran(result("a[secret]", "failed"), B), [change("a"), change("b")]) == ("a",)


@pytest.mark.parametrize(
    ("results", "not_run"),
    [(ran(A), ()), (ran(B), ("a",)), (ran(SKIPPED_A), ("a",)), (ran(A, result("a[2]", "skipped")), ("a",))],
)
def test_a_hidden_test_must_run_whole(results, not_run):
    assert names_not_run([change("a")], [results]) == not_run


@pytest.mark.parametrize(
    ("test", "changed", "belongs"),
    [
        (result("test_a[1]"), change("test_a"), True),
        (result("test_ab"), change("test_a"), False),
        (result("test_a", file="other.py"), change("test_a"), False),
        (result("tests::adds", file="src/lib.rs", framework="cargo"), change("adds", path="src/sum.rs"), True),
        (result("TestAdd/zero", file="calc", framework="go"), change("TestAdd", path="calc/add_test.go"), True),
        (result("calc > adds 1 and 2", file="t.js"), change("adds %i and %i", path="t.js"), True),
    ],
)
def test_which_result_belongs_to_which_test(test, changed, belongs):
    assert bool(ChangedTests([changed]).of(test)) is belongs
