"""What a requirement is, which tests are linked to it, and the state that their results give it."""

from types import SimpleNamespace

import pytest

import charter
from charter.harness.requirements import edits_to_spec
from charter.judge.frameworks.results import Results, TestResult, Unloaded
from charter.judge.linked import ResultIndex
from charter.specs.attach import spec_context
from charter.specs.outline import parse
from tests.specs.support import build, edit, finish, in_state, parts, record_results

OPENSPEC = """\
# Login Specification
## Purpose
Let people in.
## Requirements
### Requirement: Lock out
The system SHALL lock an account.
#### Scenario: Five tries
- **WHEN** five tries fail
#### Scenario: One try
- **WHEN** one try fails
"""
SPEC_KIT = """\
# Feature Specification: Photos
**Status**: Draft
## User Scenarios
A user sorts albums.
## Requirements *(mandatory)*
### Functional Requirements
- **FR-001**: System MUST sort albums
  by date
- **FR-002:** System MUST show tiles
## Success Criteria
- **SC-001**: Most users like it
"""


@pytest.mark.parametrize(
    ("text", "requirements"),
    [
        (OPENSPEC, ["requirement-lock-out", "scenario-five-tries", "scenario-one-try"]),
        (SPEC_KIT, ["fr-001", "fr-002"]),
        ("No heading.", [""]),
        ("# A\n<!-- informative -->\nWhy.\n## B\nRule.\n## C <!--informative-->\nWhy.", ["b"]),
        ("# A\nWrite `<!-- informative -->`.\n## B\n```\n<!-- informative -->\n```", ["a", "b"]),
        ("# A\n<!-- to do -->\n\n---\n## B\nRule.\n## Requirement: C\nRule.", ["b", "requirement-c"]),
    ],
)
def test_which_sections_are_requirements(text, requirements):
    assert [each.slug for each in parse(text).sections if each.kind == "requirement"] == requirements


@pytest.mark.parametrize(
    ("framework", "test", "own", "other"),
    [
        ("pytest", ("t.py", ("TestA",), "test_a"), "TestA::test_a[1.5]", "TestB::test_a"),
        ("pytest", ("t.py", (), "test_a"), "test_a", "test_a_b"),
        ("unittest", ("t.py", ("A",), "test_a"), "A.test_a", "B.test_a"),
        ("go", ("a_test.go", (), "TestA"), "TestA/case", "TestAB"),
        ("cargo", ("src/a.rs", ("tests", "deep"), "works"), "deep::works", "works"),
        ("jest", ("a.test.ts", ("sum",), "adds"), "sum > adds", "sum > adds two"),
        ("vitest", ("a.test.ts", (), "adds %i and $b"), "adds 1 and 2", "adds 1"),
        ("node", ("a.test.js", (), "it\\'s (so)"), "it's (so) > inner", "it's so"),
    ],
)
def test_which_results_are_a_linked_tests(framework, test, own, other):
    def result(name, file):
        return TestResult(
            f"{file}::{name}", "passed", file, name, name.split("[")[0].split("/")[0], framework=framework
        )

    index = ResultIndex([Results((result(own, test[0]), result(other, test[0]), result(own, "elsewhere")))])
    assert [each.id for each in index.of(*test)] == [f"{test[0]}::{own}"]
    assert len(index.of(test[0], (), None)) == 2


def test_a_file_or_package_that_does_not_load():
    index = ResultIndex([Results(unloaded=(Unloaded("tests/a.py"), Unloaded("pkg")))])
    assert [index.did_not_load(path) for path in ("tests/a.py", "tests/b.py", "pkg/a_test.go")] == [True, False, True]


@pytest.mark.parametrize(
    ("history", "states"),
    [
        ("nothing", ["built", "failing", "unbuilt", "unbuilt"]),
        ("accepted", ["built", "failing", "built", "built"]),
        ("edited", ["stale", "failing", "stale", "stale"]),
    ],
)
def test_the_state_that_each_result_gives(project, history, states):
    text = "".join(f"# {name}\nOld.\n" for name in "abcd")
    project.write({"spec/s.md": text})
    if history != "nothing":
        charter.spec_accept(project.ledger)
    project.write({"spec/s.md": text.replace("Old", "New") if history == "edited" else text})
    record_results(project, {"s#a": "passed", "s#b": "failed", "s#c": "skipped", "s#d": None})
    assert [parts(project)[f"s#{name}"].state for name in "abcd"] == states
    assert not charter.spec_trace(project.ledger).ok


def test_named_requirements_are_linked_as_they_are_written(project):
    project.write({"spec/login/spec.md": OPENSPEC, "spec/001-photos/spec.md": SPEC_KIT})
    record_results(project, {"login#five-tries": "passed", "001-photos#FR-001": "passed", "001-photos#SC-001": None})
    assert {ref.partition("#")[2]: part.own_state for ref, part in parts(project).items() if part.own_state} == {
        "requirement-lock-out": "built",
        "scenario-five-tries": "built",
        "scenario-one-try": "unbuilt",
        "fr-001": "built",
        "fr-002": "unbuilt",
        "sc-001": "unbuilt",
    }


def test_a_link_to_nothing_is_an_error_that_names_the_nearest(shop):
    charter.spec_sync(shop.ledger)
    shop.write({"src.py": "# spec: RFC7231\nX = 1\n", "AuthTest.java": "// spec: auth#login\nclass AuthTest {}\n"})
    record_results(shop, {"auth#logni": "passed"})
    traced = charter.spec_trace(shop.ledger)
    assert [str(each) for each in traced.problems] == [
        "tests/test_spec.py:3: auth has no section 'logni'. Did you mean 'login'?"
    ]
    assert (traced.ok, parts(shop)["auth#login"].tests_not_run) == (False, ["AuthTest.java"])


def test_of_many_broken_links_all_are_named_and_the_first_get_a_suggestion(shop):
    record_results(shop, {f"auth{number}#login": None for number in range(25)})
    problems = charter.spec_trace(shop.ledger).problems
    assert ["Did you mean 'auth'" in each.message for each in problems] == [True] * 20 + [False] * 5


def test_what_only_a_test_built_goes_stale_too(shop):
    record_results(shop, {"auth#login": "passed"})
    charter.spec_plan(shop.ledger)
    assert (parts(shop)["auth#login"].state, parts(shop)["auth#login"].basis) == ("built", "test")
    edit(shop, "12", "16")
    [step] = [each for each in charter.spec_plan(shop.ledger).steps if each.spec == "auth"]
    assert "-A password has 12" in step.instruction


@pytest.mark.parametrize("answer", ["packet", "acknowledged"])
@pytest.mark.parametrize("start", ["tested", "added later", "tested by a packet"])
def test_removing_what_only_a_test_built_is_work(project, start, answer):
    kept, gone = "# S\n## A\nStays.\n", "## B\nGoes.\n"
    if start == "added later":
        project.write({"spec/s.md": kept})
        charter.spec_accept(project.ledger)
    project.write({"spec/s.md": kept + gone})
    if start == "tested by a packet":
        build(project, packet=charter.spec_plan(project.ledger, tests=True).steps[0].packet)
    record_results(project, {"s#a": "passed", "s#b": "passed"})
    assert charter.spec_plan(project.ledger).steps == []
    project.write({"spec/s.md": kept})
    assert in_state(project, "stale") == {"s", "s#s"}
    if answer == "packet":
        [step] = charter.spec_plan(project.ledger).steps
        assert step.instruction.count("-Goes.") == 1
        assert spec_context(project.ledger, ["s"]).attachments[0].pin.rewritten == ("b",)
        build(project, packet=step.packet)
    else:
        charter.spec_acknowledge(project.ledger, "s")
    assert (parts(project)["s"].state, charter.spec_plan(project.ledger).steps) == ("built", [])


def test_removing_an_unbuilt_neighbour_of_a_tested_section_is_no_work(project):
    project.write({"spec/s.md": "# S\n## A\nStays.\n## B\nGoes.\n"})
    record_results(project, {"s#a": "passed"})
    charter.spec_plan(project.ledger)
    edit(project, "## B\nGoes.\n", "", "spec/s.md")
    assert parts(project)["s"].state == "built"


def test_a_test_that_a_person_adds_builds_what_a_packet_only_claimed(shop):
    finish(shop, charter.claim(shop.ledger, shop.add(specs=["billing#tax"], test_command="true")))
    record_results(shop, {"billing#tax": "passed"})
    assert (parts(shop)["billing#tax"].state, charter.spec_trace(shop.ledger).all_built) == ("built", False)
    edit(shop, "Invoices", "<!-- informative -->\nInvoices", "spec/billing.md")
    assert charter.spec_trace(shop.ledger, "billing").all_built


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("# A\n<!-- informative -->\nRule.\n", True),
        ("---\nstatus: draft\n---\n# A\nRule.\n", True),
        ("# A\nRule.\n## Requirements\n- **FR-1**: Another.\n", True),
        ("# A\nRule.\n## New\n<!-- informative -->\nWhy.\n", False),
    ],
)
def test_an_agent_may_not_set_a_requirement_aside(project, text, is_held):
    old, new = (SimpleNamespace(read={"spec/a.md": each.encode()}.get) for each in ("# A\nRule.\n", text))
    [(edited, hold)] = edits_to_spec(
        project.ledger, "wp-1", SimpleNamespace(paths=["a.py", "spec/a.md"], old=old, new=new)
    )
    assert (edited.spec, hold is not None) == ("a", is_held)
