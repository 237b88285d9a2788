"""Agents build a spec requirement by requirement, with pytest as the check."""

import shlex

import pytest

import charter
from tests.harness.scripts import requests_of, run
from tests.specs.support import parts
from tests.support import PYTEST

SPEC = "# Division\n\n## Whole\n\ndivide(6, 3) is 2.\n\n## By zero\n\ndivide(1, 0) is None.\n"
CODE = "def divide(a, b):\n    return a / b if b else None\n"
WHOLE = "import calc\n\n\n# spec: division#whole\ndef test_whole():\n    assert calc.divide(6, 3) == 2\n"
BY_ZERO = "\n\n# spec: division#by-zero\ndef test_by_zero():\n    assert calc.divide(1, 0) is None\n"
SETTINGS = f'prove = "off"\n[sandbox]\nmode = "off"\n[[checks]]\ncommand = "{PYTEST}"\n'


@pytest.fixture
def built(repo):
    """Both requirements have code and a test, and a person has accepted them."""
    repo.commit({"charter.toml": SETTINGS, "spec/division.md": SPEC, "calc.py": CODE, "test_calc.py": WHOLE + BY_ZERO})
    charter.spec_accept(repo.ledger)
    return repo


def work(repo, files, packet=None):
    """Let an agent write these files, for a packet or for the one that a plan queues."""
    packet = packet or charter.spec_plan(repo.ledger).steps[0].packet
    run(repo, "; ".join(f"printf %s {shlex.quote(text)} > {path}" for path, text in files.items()), packet)
    return repo.packet(packet)


def states(repo):
    return [parts(repo)[f"division#{name}"].state for name in ("whole", "by-zero")]


def test_what_has_no_test_goes_back_once_and_stays_claimed(repo):
    old_test = "# spec: division#old\ndef test_old(): ...\n"
    spec = SPEC + "\n## Old\n\nIt imports.\n"
    repo.commit({"charter.toml": SETTINGS, "spec/division.md": spec, "calc.py": "", "test_a.py": "def test_a(): ...\n"})
    packet = work(repo, {"calc.py": CODE, "test_calc.py": WHOLE + BY_ZERO.replace("by-zero", "by-zeor") + old_test})
    _, second = requests_of(repo, packet.id)
    prompt = charter.get_request(repo.ledger, second.id).prompt
    for words in (
        "- division#by-zero has no test",
        "- division#old has only tests that pass",
        "Did you mean 'by-zero'",
    ):
        assert words in prompt
    assert [(each.ref, each.tests, each.noticed) for each in packet.result.requirements] == [
        ("division#whole", ("test_calc.py::test_whole",), True),
        ("division#by-zero", (), False),
        ("division#old", ("test_calc.py::test_old",), False),
    ]
    assert "division#whole: test_calc.py::test_whole" in charter.render_digest(charter.digest(repo.ledger))
    # The checkout has yet to take the work.
    assert (states(repo), parts(repo)["division#old"].state) == (["built", "claimed"], "claimed")
    assert charter.spec_trace(repo.ledger).tested.commit == packet.commit
    charter.spec_accept(repo.ledger, "division#old")
    assert (parts(repo)["division#old"].state, parts(repo)["division#old"].basis) == ("built", "accepted")


def test_a_persons_edit_frees_the_tests_of_what_changed_or_went(built):
    built.commit({"spec/division.md": "# Division\n\n## By zero\n\ndivide(1, 0) is 0.\n"})
    packet = work(
        built,
        {"calc.py": CODE.replace("None", "0"), "test_calc.py": "import calc\n" + BY_ZERO.replace("is None", "== 0")},
    )
    assert (packet.phase, packet.verified, len(requests_of(built, packet.id))) == ("DONE", True, 1)
    assert parts(built)["division"].state == "built"


def test_what_is_claimed_with_passing_tests_is_not_said_to_miss_them(built):
    built.commit({"spec/division.md": SPEC.replace("## Whole", "## Exact")})
    work(built, {"test_calc.py": WHOLE.replace("#whole", "#exact") + BY_ZERO})
    shown = built.run("spec", "trace").stdout
    assert "its tests passed before the work too" in shown
    assert ("--tests" in shown, "sync --accept" in shown) == (False, True)


def test_a_test_with_another_link_is_not_free_and_keeps_that_link(built):
    built.commit({"test_calc.py": WHOLE + BY_ZERO.replace("by-zero", "by-zero, division#whole")})
    built.commit({"spec/division.md": SPEC.replace("is None", "is 0")})
    packet = work(
        built, {"calc.py": CODE.replace("None", "0"), "test_calc.py": WHOLE + BY_ZERO.replace("is None", "== 0")}
    )
    assert (packet.phase, packet.result.held_tests) == ("BLOCKED", ("test_calc.py::test_by_zero",))
    assert "division#whole from test_by_zero" in packet.reason


def test_an_agents_edit_frees_nothing_and_its_mark_does_not_count(built):
    edited = SPEC.replace("is None", "is 0")
    assert work(built, {"spec/division.md": edited}, built.add()).phase == "DONE"
    built.git("merge", "-q", "charter/landed")
    marked = edited.replace("## Whole\n", "## Whole\n<!-- informative -->\n")
    assert "only a person" in work(built, {"spec/division.md": marked}, built.add()).reason
    built.write({"spec/division.md": marked})
    assert states(built) == ["stale", "stale"]
    prompt = charter.claim(built.ledger, charter.spec_plan(built.ledger).steps[0].packet).prompt
    assert "- division#by-zero: new or changed" in prompt
    assert "You may change or remove" not in prompt


def test_a_run_finds_what_broke_and_its_repair_starts_on_the_red_base(built):
    built.commit({"calc.py": CODE.replace(" if b else None", "")})
    shown = built.run("spec", "trace", "--run", "--check", status=1).stdout
    assert "failed: test_calc.py::test_by_zero" in shown
    assert f"results are of commit {built.git('rev-parse', 'HEAD')[:8]}." in shown
    assert states(built) == ["built", "failing"]
    charter.spec_plan(built.ledger)
    assert run(built, f"printf %s {shlex.quote(CODE)} > calc.py").ok
    assert states(built) == ["built", "built"]
    assert "The checkout lacks the work of" in built.run("spec", "trace", "--run", "--check", status=1).stdout
    assert charter.spec_plan(built.ledger).steps == []


@pytest.fixture
def unlanded(built):
    """A packet has built a changed requirement, and the checkout has yet to take its work."""
    built.commit({"spec/division.md": SPEC.replace("is None", "is 0")})
    files = {"calc.py": CODE.replace("None", "0"), "test_calc.py": WHOLE + BY_ZERO.replace("is None", "== 0")}
    return work(built, files)


@pytest.mark.parametrize("taken_by", ["merge", "squash", "uncommitted squash"])
def test_a_run_credits_work_only_once_the_checkout_has_it(built, unlanded, taken_by):
    traced = charter.spec_run(built.path)
    whole, by_zero = traced.documents[0].sections[1:]
    assert (traced.all_built, whole.state, by_zero.state, by_zero.packet) == (False, "built", "in_progress", None)
    assert unlanded.id in traced.hint
    assert (states(built), charter.spec_trace(built.ledger).tested.commit) == (["built", "built"], unlanded.commit)
    assert charter.spec_plan(built.ledger).steps == []
    built.git("merge", "-q", "--ff" if taken_by == "merge" else "--squash", "charter/landed")
    if taken_by == "squash":
        built.commit({})
        built.commit({"calc.py": "def divide(a, b):\n    return b and a / b\n"})
    traced = charter.spec_run(built.path)
    assert (traced.all_built, traced.hint, traced.documents[0].sections[-1].packet) == (True, None, unlanded.id)


@pytest.mark.parametrize("is_taken", [False, True])
def test_a_shallow_clone_tells_by_the_diff_whether_it_has_the_work(built, unlanded, is_taken, tmp_path, monkeypatch):
    if is_taken:
        built.git("merge", "-q", "charter/landed")
        built.commit({"notes.txt": "Later"})
    built.git("clone", "-q", "--depth=1", built.path.as_uri(), tmp_path / "ci")
    charter.export_ledger(built.ledger, tmp_path / "backup")
    monkeypatch.setenv("CHARTER_DIR", str(tmp_path / "backup"))
    assert charter.spec_run(tmp_path / "ci").all_built == is_taken


def test_a_clone_runs_only_the_linked_tests_and_is_left_as_it_was(built, real_processes, tmp_path):
    cases = BY_ZERO.replace("def test_by_zero()", '@pytest.mark.parametrize("n", [1, 2])\ndef test_by_zero(n)')
    built.commit({"test_calc.py": f"import os, pytest\n{WHOLE}{cases}\n\ndef test_unlinked():\n    os._exit(1)\n"})
    built.git("clone", "-q", ".", clone := tmp_path / "clone")
    before = set(clone.rglob("*"))
    traced = charter.spec_run(clone)
    assert (traced.ok, traced.all_built, set(clone.rglob("*"))) == (True, True, before)
    assert traced.documents[0].sections[-1].tests == ["test_calc.py::test_by_zero[1]", "test_calc.py::test_by_zero[2]"]
    (clone / "charter.toml").write_text('[[checks]]\ncommand = "no-such-program"\n')
    assert [each.code for each in charter.spec_run(clone).problems] == ["no_results"]
