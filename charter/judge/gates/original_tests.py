"""Work cannot be edited into passing: the base's tests, settings and scripts must pass on the new source."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from charter.events.work import Check
from charter.findings import Finding, Hold, Place
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks, Variant
from charter.judge.files.values import Split, TestChange
from charter.judge.frameworks.commands import command_for_files
from charter.judge.frameworks.results import RAN, Results, TestResult, by_id
from charter.judge.gates.results import MAX_LISTED_TESTS, READS_CODE_ONLY, ended_early, troubles_of
from charter.judge.matching import ChangedTests, is_named
from charter.names import some_names


class NeedsItsChanges(Hold, frozen=True):
    paths: tuple[str, ...]  # those to blame
    authors: tuple[str, ...]
    tests: tuple[str, ...]
    covered: tuple[Place, ...]  # all that an approval would cover

    def sentence(self) -> str:
        whose, names = ", ".join(self.authors), some_names(self.paths)
        return f"the checks pass only with changes that {whose} made to protected files: {names}"

    def advice(self) -> str:
        failing = "".join(f"\n- {test}" for test in self.tests[:MAX_LISTED_TESTS])
        return f"Put the tests back and mend the code, unless they are meant to change.{failing}"

    def places(self) -> Sequence[Place]:
        return self.covered

    def tests_concerned(self) -> Sequence[str]:
        return self.tests


class UncheckedTestsChanged(Hold, frozen=True):
    changes: tuple[TestChange, ...]

    def sentence(self) -> str:
        return f"it alters or removes tests that no check vouches for: {some_names(self.tests_concerned())}"

    def places(self) -> Sequence[Place]:
        return [Place(change.path, change.line) for change in self.changes]

    def tests_concerned(self) -> Sequence[str]:
        return [f"{change.path}::{change.name}" if change.name else change.path for change in self.changes]


class Silenced(Hold, frozen=True):
    command: str
    lines: tuple[Place, ...]

    def sentence(self) -> str:
        places = some_names([f"{path}:{line}" for path, line in self.lines])
        return f"it silences what `{self.command[:100]}` found, at {places}"

    def places(self) -> Sequence[Place]:
        return self.lines


def original_tests_pass(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    whole = change.with_inherited
    if not change.required_checks(policy) or not whole.split(policy).originals_needed:
        return
    runs = [_with_old_tests(change, policy, checks, check) for check in change.required_checks(policy)]
    objecting = {ran.check: _objecting(change, policy, checks, ran) for ran in runs}
    if any(objecting[ran.check] or _fails_as_a_whole(change, policy, checks, ran) for ran in runs):
        split, tests = whole.split(policy), [name for names in objecting.values() for name in names]
        paths = [
            path for path in split.protected_changed if any(path in test for test in tests)
        ] or split.protected_changed
        lines = {each.path: each.line for each in reversed(split.tests) if each.kind != "added"}
        covered = tuple(Place(path, lines.get(path)) for path in dict.fromkeys([*paths, *split.protected_changed]))
        authors = dict.fromkeys(change.authors.get(path, "it") for path in paths)
        yield NeedsItsChanges(tuple(paths), tuple(authors), tuple(tests), covered)
    elif unchecked := _not_vouched_for(change, policy, checks, runs):
        yield UncheckedTestsChanged(tuple(unchecked))


def nothing_is_silenced(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    """A new `noqa` or the like may not silence a finding which the base had."""
    whole = change.with_inherited
    if not change.required_checks(policy) or not (split := whole.split(policy)).suppressions:
        return
    tree, variant = whole.over_new(split.unsuppressed), Variant(setup_from=change.tree)
    for check in change.required_checks(policy):
        if (
            change.result_of(check, policy, checks).passed
            and not whole.result_without(check, checks).passed
            and not checks.run(tree, check, "suppressions", variant).passed
        ):
            yield Silenced(check.command, tuple(Place(*each) for each in split.suppressions))
            return


def _with_old_tests(change: Change, policy: Policy, checks: Checks, check: Check) -> Ran:
    """Setup sees the new tree, since a new dependency is no tampering."""
    whole, now = change.with_inherited, change.result_of(check, policy, checks)
    if check.type == "lint" and not _changes_rules(whole.split(policy)):
        return now  # it would only find fault with how the old tests are written
    if check.type not in READS_CODE_ONLY and _new_tests_stayed_apart(change, policy, checks):
        return now  # the old tests have passed by themselves already
    if (tree := whole.with_old_tests(policy, check)) == change.tree:
        return now
    if tree == whole.base_tree and (known := checks.known(tree, check)) and known.passed:
        return replace(known, check=check)  # only tests changed, so this is the base
    return checks.run(tree, check, "originals", Variant(setup_from=change.tree))


def _new_tests_stayed_apart(change: Change, policy: Policy, checks: Checks) -> bool:
    """In every check that runs code, since one check may use what another has left."""
    running = [check for check in change.checks(policy) if check.type not in READS_CODE_ONLY]
    results = [change.result_of(check, policy, checks).results for check in running]
    return bool(change.inert_new_tests(policy, checks.listener.guard)) and all(
        each and each.new_tests_apart for each in results
    )


def _changes_rules(split: Split) -> bool:
    return bool(split.scripts_changed or split.settings_changed or split.protected_by_pattern)


def _objecting(change: Change, policy: Policy, checks: Checks, ran: Ran) -> list[str]:
    """A test that fails with the change's own tests too says nothing of what it did to them."""
    if ran.results is None or ran is (now := change.result_of(ran.check, policy, checks)):
        return []
    names = objecting_tests(ran.results, change.result_without(ran.check, checks).results, change.split(policy))
    troubles = () if now.passed else troubles_of(now)
    return [name for name in names if name not in troubles]


def objecting_tests(originals: Results, base: Results | None, split: Split) -> list[str]:
    """The old tests that fail, do not load or no longer run. A test that the agent wrote cannot object.

    Nor can a file that it may change. That is in its new version, which may need helpers that the old judges lack.
    Nor can a test that its own thread added, unless that kept the others from running.
    """
    before = by_id(base)
    agents = ChangedTests(change for change in split.tests if change.allowed or change.kind == "added")
    free = set(split.allowed_changes) & {change.path for change in split.tests}
    objecting = []
    for test in originals.tests:
        changes = agents.of(test)
        if test.file in free or (any(_is_free(test, each) for each in changes) and not originals.stopped_early):
            continue
        ran_before = test.id in before and before[test.id].status in RAN
        is_bad = test.status == "failed" or (ran_before and test.status not in RAN)
        if is_bad and (ran_before or not changes):
            objecting.append(test.id)
    objecting += [each.path for each in originals.unloaded if each.path not in free]
    if not objecting and ended_early(base, originals) and not originals.stopped_early:
        objecting.append("(the run ended before its tests were complete)")
    return objecting


def _is_free(test: TestResult, change: TestChange) -> bool:
    """An older test may have the same name in another class."""
    return change.is_free and all(is_named(test, part) for part in change.scope)


def _fails_as_a_whole(change: Change, policy: Policy, checks: Checks, ran: Ran) -> bool:
    """Where tests are reported, only one of them can object, or else the scripts and settings around them."""
    if ran.passed or not change.result_of(ran.check, policy, checks).passed:
        return False
    if not (ran.results or change.result_of(ran.check, policy, checks).results) or ran.run.exit_code is None:
        return True
    had_no_tests = ran.results is not None and ran.results.complete and not ran.tests
    return _changes_rules(change.with_inherited.split(policy)) and not had_no_tests


def _not_vouched_for(change: Change, policy: Policy, checks: Checks, runs: Sequence[Ran]) -> list[TestChange]:
    """Rewritten tests that no check ran. They get a run by a check's own framework, if that can be had."""
    whole = change.with_inherited
    rewritten, own = rewritten_tests(whole.split(policy)), set(change.split(policy).tests)
    checked = ChangedTests(rewritten).results(test for ran in runs for test in ran.tests)
    opaque = " ".join(ran.check.command for ran in runs if not ran.results)
    unchecked = [each for each in rewritten if each.path not in opaque and each not in checked]
    removed_by_another = [each for each in rewritten if each.kind == "removed" and each not in own]
    altered = [each for each in unchecked if each.kind == "altered"]
    tried = ChangedTests(altered).results(
        _run_files(whole, policy, checks, runs, sorted({each.path for each in altered}))
    )
    vouched = {each for each, tests in tried.items() if all(test.status == "passed" for test in tests)}
    return [each for each in dict.fromkeys([*unchecked, *removed_by_another]) if each not in vouched]


def rewritten_tests(split: Split) -> list[TestChange]:
    """Tests that lost or changed a line, without a person's leave. Adding to a test cannot weaken it."""
    return [
        change
        for change in split.tests
        if change.name is not None and not change.allowed and (change.kind == "removed" or change.rewritten)
    ]


def _run_files(
    change: Change, policy: Policy, checks: Checks, runs: Sequence[Ran], files: Sequence[str]
) -> Iterator[TestResult]:
    for ran in runs:
        below = [file.removeprefix(ran.folder) for file in files if file.startswith(ran.folder)]
        if ran.results and below and (command := command_for_files(ran.results, ran.check.command, below)):
            other, tree = replace(ran.check, command=command), change.with_old_tests(policy)
            yield from checks.run(tree, other, "other_tests", Variant(setup_from=change.tree)).tests
