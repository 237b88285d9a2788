"""Hidden tests. They lie in the check tree only while they run, and the agent learns only their names."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from charter.events.work import Check
from charter.findings import Finding, Objection
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks, Variant
from charter.judge.files.values import TestChange
from charter.judge.frameworks.results import RAN, Results
from charter.judge.gates.results import READS_CODE_ONLY
from charter.judge.matching import ChangedTests
from charter.names import some_names


class HiddenTestsFail(Objection, frozen=True):
    command: str
    names: tuple[str, ...]

    def sentence(self) -> str:
        if self.names:
            return f"hidden tests fail: {some_names(self.names)}"
        return f"`{self.command[:200]}` fails once the hidden tests are added"

    def advice(self) -> str:
        listing = "".join(f"\n- {name}" for name in self.names[:50])
        return f"You cannot see the hidden tests. Make the code right for all that the instruction asks.{listing}"


class HiddenTestsNotRun(Objection, frozen=True):
    names: tuple[str, ...]

    def sentence(self) -> str:
        return f"hidden tests did not run: {some_names(self.names)}"


def hidden_tests_pass(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    if not policy.hidden:
        return
    tests, runs = change.hidden_tests(policy), []
    for check in change.required_checks(policy):
        if check.type in READS_CODE_ONLY:  # no agent could mend what it finds in files that it cannot see
            continue
        runs.append(ran := result_with_hidden(change, policy, checks, check))
        without = change.result_of(check, policy, checks).results
        ends_early = without and without.complete and ran.results and not ran.results.complete
        if (names := failing_names(ran.results, tests)) or not ran.passed or ends_early:
            yield HiddenTestsFail(check.command, names)
            return
    opaque = " ".join(ran.check.command for ran in runs if not ran.results)
    results = [ran.results for ran in runs if ran.results]
    if missing := names_not_run([each for each in tests if each.path not in opaque], results):
        yield HiddenTestsNotRun(missing)
    elif not runs:
        yield HiddenTestsNotRun(("no required check could run them",))
    elif not policy.approval and change.split(policy).originals_needed:
        for ran in runs:  # a fixture or a test of the agent's could patch the code for the hidden tests too
            if own := tuple(filter(ChangedTests(tests).of, ran.tests)):
                variant = replace(with_hidden(policy), only=own, setup_from=change.tree)
                again = checks.run(change.with_old_tests(policy, ran.check), ran.check, "hidden", variant)
                if names := failing_names(again.results, tests):
                    yield HiddenTestsFail(ran.check.command, names)


def with_hidden(policy: Policy) -> Variant:
    return Variant(hidden=tuple(policy.hidden.items()))


def result_with_hidden(change: Change, policy: Policy, checks: Checks, check: Check) -> Ran:
    """With no hidden tests, this is the check's ordinary run."""
    if not policy.hidden:
        return change.result_of(check, policy, checks)
    return checks.run(change.tree, check, "hidden", with_hidden(policy))


def failing_names(results: Results | None, hidden: Sequence[TestChange]) -> tuple[str, ...]:
    if results is None:
        return ()
    failed = ChangedTests(hidden).results(test for test in results.tests if test.status == "failed")
    unloaded = {each.path for each in results.unloaded}
    return _names([each for each in hidden if each.path in unloaded or each in failed])


def names_not_run(hidden: Sequence[TestChange], runs: Sequence[Results]) -> tuple[str, ...]:
    """A test with several cases has not run if one of them was skipped."""
    found = ChangedTests(hidden).results(test for results in runs for test in results.tests)
    whole = {each for each, own in found.items() if {t.id for t in own} == {t.id for t in own if t.status in RAN}}
    return _names([change for change in hidden if change.name is not None and change not in whole])


def _names(changes: Sequence[TestChange]) -> tuple[str, ...]:
    """As the source spells them, so with no parameters."""
    return tuple(dict.fromkeys(change.name or change.path for change in changes))
