"""The proof: does some test fail without the change, fail on wrong code too, and pass with the change?

Both sides run on trees that differ by this change alone, and each side is seen twice. Where a test fails only
because the change adds a function, its second failure is the one on wrong code.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from charter.events.packets import Proof
from charter.events.requests import CheckPurpose
from charter.events.work import Check
from charter.findings import Finding, NoProof, Noticed, of_kind, strongest
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks
from charter.judge.files.additions import with_wrong_bodies
from charter.judge.files.scripts import Scripts
from charter.judge.files.values import Overlay, TestChange
from charter.judge.frameworks.messages import missing_names
from charter.judge.frameworks.results import Results, Status, TestResult, by_id
from charter.judge.gates.hidden_tests import result_with_hidden, with_hidden
from charter.judge.gates.results import READS_CODE_ONLY
from charter.judge.matching import ChangedTests, Witness, failing_without, witnesses
from charter.judge.right_tree import ReadsCheckout
from charter.judge.trees import SetupFailed


def some_test_notices(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    if not change.paths:
        yield NoProof("no_change")
        return
    split = change.split(policy)
    if not split.source_changed and not split.documents_only:
        yield NoProof("tests_only")
    elif split.rename_only:
        yield NoProof("rename")
    else:
        required = [_Sides(change, policy, checks, check) for check in change.required_checks(policy)]
        found = [_proof_by(each) for each in required if each.check.type not in READS_CODE_ONLY]
        if not of_kind(Noticed, found):  # only then is a linter worth a run on the base
            found += [_proof_by(each) for each in required if each.check.type in READS_CODE_ONLY]
        best = strongest(found)
        yield NoProof("documents") if best == NoProof("unnoticed") and split.documents_only else best


class _Sides(Struct, frozen=True):
    """One check, on each side of the change. With `only`, it runs no other tests."""

    change: Change
    policy: Policy
    checks: Checks
    check: Check

    def new(self, only: Sequence[Witness] = ()) -> Ran:
        return self._run(self.change.tree, "confirmation", only)

    def old(self, purpose: CheckPurpose, only: Sequence[Witness] = ()) -> Ran:
        tree = self.change.with_old_source(self.policy)
        if purpose == "proof" and tree == self.change.checked_base and not self.policy.hidden:
            return self.change.result_without(self.check, self.checks)
        try:
            return self._run(tree, purpose, only)
        except SetupFailed:  # the new tests' dependencies do not fit the old lock file
            return self._run(tree, purpose, only, self.change.tree)

    def wrong(self, overlay: Overlay, only: Sequence[Witness] = ()) -> Ran:
        return self._run(self.change.over_new(overlay), "wrong_code", only, self.change.tree)

    def _run(self, tree: str, purpose: CheckPurpose, only: Sequence[Witness], setup_from: str | None = None) -> Ran:
        variant = replace(with_hidden(self.policy), only=tuple(each.test for each in only), setup_from=setup_from)
        return self.checks.run(tree, self.check, purpose, variant, again=True)


def _proof_by(sides: _Sides) -> Noticed | NoProof:
    now = result_with_hidden(sides.change, sides.policy, sides.checks, sides.check)
    if sides.policy.hidden and now.run.flaky:  # such a run keeps no results that would say which test it was
        return NoProof("flaky")
    try:
        return _by_tests(sides, now.results) if now.results and now.tests else _by_exit_code(sides, now)
    except (ReadsCheckout, SetupFailed):
        return NoProof("cannot_run")


def _by_tests(sides: _Sides, now: Results) -> Noticed | NoProof:
    change, policy = sides.change, sides.policy
    base, own = change.result_without(sides.check, sides.checks).results, change.split(policy).tests
    if change.batch:  # without the tests that its other changes brought
        before, brought = by_id(base), ChangedTests(own)
        now = replace(now, tests=tuple(test for test in now.tests if test.id in before or brought.of(test)))
    found = _credited(witnesses(now, base, own, change.hidden_tests(policy)), policy)
    if not (candidates := [each for each in found if each.test.id not in policy.flaky]):
        return NoProof("flaky" if found else "unnoticed")

    again = by_id(sides.new(candidates).results)  # while its build is still warm
    if not (steady := [each for each in candidates if _status(each, again) == "passed"]):
        return NoProof("flaky" if any(each.test.id in again for each in candidates) else "unnoticed")
    old = sides.old("proof", steady)
    if not (failing := failing_without(steady, old.results)):
        return NoProof("unnoticed" if old.passed or old.tests else "cannot_run")
    versions = wrong_versions(change)
    is_explained = bool(versions) and _lack_names(failing, old.results)
    proving = failing if is_explained else _failing_again(sides, failing)
    strong = _noticing_wrong_code(sides, versions, proving) if versions and proving else proving
    if strong is None and is_explained:  # there was no failure on wrong code to be the second
        proving = _failing_again(sides, failing)
    if not proving:
        return NoProof("flaky")
    if strong == []:
        return NoProof("weak", tuple(each.test.id for each in proving))
    loaded = by_id(old.results)
    return strongest(
        Noticed(each.proof, (each.test.id,), each.test.id not in loaded, strong is None) for each in strong or proving
    )


def _failing_again(sides: _Sides, failing: Sequence[Witness]) -> list[Witness]:
    return failing_without(failing, sides.old("confirmation", failing).results)


def _lack_names(failing: Sequence[Witness], old: Results | None) -> bool:
    """Whether each names something that the old source does not have. Such a failure is no matter of chance."""
    results, unloaded = by_id(old), old.unloaded if old else ()
    causes = (results.get(each.test.id) or next((u for u in unloaded if u.covers(each.test)), None) for each in failing)
    return all(cause and missing_names(cause.message) for cause in causes)


def _noticing_wrong_code(sides: _Sides, versions: Sequence[Overlay], tests: Sequence[Witness]) -> list[Witness] | None:
    """Any test fails while a function is missing. None if the wrong code does not build, so that nothing was seen."""
    was_seen = False
    for overlay in versions:
        results = by_id(sides.wrong(overlay, tests).results)
        if noticing := [each for each in tests if _status(each, results) == "failed"]:
            return noticing
        was_seen |= any(each.test.id in results for each in tests)
    return [] if was_seen else None


def wrong_versions(change: Change) -> list[Overlay]:
    """Each different way in which the change's new functions can return something unrelated."""
    versions: list[Overlay] = []
    for overlay in with_wrong_bodies(change.old, change.new, change.paths):
        if overlay and overlay not in versions:
            versions.append(overlay)
    return versions


def _status(witness: Witness, results: Mapping[str, TestResult]) -> Status | None:
    return results[witness.test.id].status if witness.test.id in results else None


def _credited(found: Iterable[Witness], policy: Policy) -> list[Witness]:
    """A test that an agent wrote earlier in a revision's thread was not given by anyone."""
    earlier = ChangedTests(
        TestChange(path=path, name=name, kind="added", doctest=not name) for path, _, name in policy.leave.free_tests
    )
    return [
        replace(each, proof="own_test") if each.proof == "given_test" and earlier.of(each.test) else each
        for each in found
    ]


def _by_exit_code(sides: _Sides, now: Ran) -> Noticed | NoProof:
    if (proof := _what_it_could_show(sides)) is None or not sides.old("proof").failed:
        return NoProof("unnoticed")
    if now.run.flaky or not sides.old("confirmation").failed or not sides.new().passed:
        return NoProof("flaky")
    command = sides.check.command[:200]
    versions = wrong_versions(sides.change) if sides.check.type == "test" else []
    if versions and all(sides.wrong(overlay).passed for overlay in versions):
        return NoProof("weak", (command,))
    return Noticed(proof, (command,))


def _what_it_could_show(sides: _Sides) -> Proof | None:
    """For a check that reports no tests. It is given only if it must pass with its original scripts too."""
    change, policy, check = sides.change, sides.policy, sides.check
    split, base = change.split(policy), change.result_without(check, sides.checks)
    if check.fix:  # Charter can make it pass by itself
        return None
    if base.failed:
        if check.type in READS_CODE_ONLY and not any(
            path.removeprefix(base.folder) in base.output for path in change.paths
        ):
            return None
        is_rewritten = split.allowed_changes or (policy.approval and split.protected_changed)
        return "own_test" if is_rewritten or _brings_what_it_runs(sides) else "given_test"
    if check.type != "test":
        return None
    if policy.hidden:
        return "hidden_test"
    return "own_test" if split.proof else None


def _brings_what_it_runs(sides: _Sides) -> bool:
    """Then the base may fail only for want of the agent's own script."""
    change, policy, check = sides.change, sides.policy, sides.check
    scripts = Scripts(change.new, [check], change.repository.root)
    added = {path for path in change.paths if path not in change.old.entries}
    return bool(
        added & (scripts.programs | scripts.expected_output)
        or set(change.paths) & {*scripts.make_targets, *scripts.package_scripts}
        or change.new_tests_named_by(policy, check)
    )
