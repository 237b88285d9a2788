"""Did the checks really run, and pass? An exit code alone does not say: the tests' own results must agree with it."""

import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse

from charter.events.work import Check
from charter.findings import Doubt, ExitCodeOnly, Finding, Note, Objection, Place, Uncovered
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks, Variant
from charter.judge.frameworks.results import Results, TestResult, by_id
from charter.judge.right_tree import ReadsCheckout
from charter.judge.trees import SetupFailed
from charter.names import fenced, matcher, some_names
from charter.shell import commands

MAX_LISTED_TESTS = 30
READS_CODE_ONLY = ("lint", "typecheck", "security")

# The tools that read only one kind of source. A check that runs none of them may read any.
_LANGUAGES = {
    ".py .pyi": "python python3 pytest unittest ruff mypy pyright flake8 pylint black tox nox uv poetry",
    ".js .mjs .cjs .jsx .ts .mts .cts .tsx .vue .svelte": "node npm npx pnpm yarn bun jest vitest mocha tsc eslint",
    ".rs": "cargo",
    ".go": "go gofmt golangci-lint",
}
_SOURCE = tuple(" ".join(_LANGUAGES).split())


class CheckFailed(Objection, frozen=True):
    ran: Ran
    before: Ran | None = None  # on the base, if it was asked
    flaky: frozenset[str] = frozenset()

    @property
    def is_new(self) -> bool:
        """False if the base fails in the same way."""
        if self.before is None or self.before.passed:
            return True
        return not troubles_of(self.ran) <= troubles_of(self.before)

    def sentence(self) -> str:
        exit_code = self.ran.run.exit_code
        return f"`{self.ran.check.command[:200]}` {'ran out of time' if exit_code is None else f'exited {exit_code}'}"

    def advice(self) -> str:
        """It leads with the failing tests."""
        before, groups = by_id(self.before.results if self.before else None), dict[str, list[TestResult]]()
        for test in self.ran.tests_that("failed"):
            groups.setdefault(self._heading(test, before.get(test.id)), []).append(test)
        listings = [f"{heading}\n{listed(tests)}" for heading, tests in sorted(groups.items(), reverse=True)]
        return "\n\n".join([*listings, output_of(self.ran)])

    def _heading(self, test: TestResult, on_base: TestResult | None) -> str:
        if test.id in self.flaky:
            return "Known flaky (these have both passed and failed on one tree):"
        if on_base is None:
            return "New tests that fail:"
        if on_base.status == "failed":
            return "Already failing before your work:"
        return "You broke these tests, which passed before your work:"

    def places(self) -> Sequence[Place]:
        return files_of(self.ran.tests_that("failed"))

    def tests_concerned(self) -> Sequence[str]:
        return [test.id for test in self.ran.tests_that("failed")]


class OptionalCheckFailed(Note, frozen=True):
    ran: Ran

    def sentence(self) -> str:
        return f"the optional check `{self.ran.check.command[:200]}` fails"

    def advice(self) -> str:
        return output_of(self.ran)


class NeedsIgnoredFiles(Objection, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"the checks pass only beside ignored files: {some_names(self.paths)}"

    def advice(self) -> str:
        return (
            "The checks run on the files that git does not ignore, after the project's setup command. Move what they "
            "need into such files, and declare any dependency where that command will install it."
        )

    def places(self) -> Sequence[Place]:
        return list(map(Place, self.paths))


class EndedEarly(Objection, frozen=True):
    command: str

    def sentence(self) -> str:
        return f"`{self.command[:200]}` ended before its tests were complete"


class FailedUnseen(Objection, frozen=True):
    command: str
    tests: tuple[TestResult, ...]

    def sentence(self) -> str:
        return f"`{self.command[:200]}` exited 0, but tests failed: {some_names(self.tests_concerned())}"

    def advice(self) -> str:
        return f"These tests fail:\n{listed(self.tests)}"

    def places(self) -> Sequence[Place]:
        return files_of(self.tests)

    def tests_concerned(self) -> Sequence[str]:
        return [test.id for test in self.tests]


class NeverStarted(Doubt, frozen=True):
    command: str

    def sentence(self) -> str:
        return f"`{self.command[:200]}` exited 0 before any of its tests had a result, as it does without the change"


class BorneFailures(Doubt, frozen=True):
    command: str
    tests: tuple[str, ...]

    def sentence(self) -> str:
        return (
            f"`{self.command[:200]}` exits 0 though tests fail, as they do without the change: {some_names(self.tests)}"
        )


class NothingChecked(Doubt, frozen=True):
    def sentence(self) -> str:
        return "no required check ran"


def checks_pass(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    runs = [change.result_of(check, policy, checks) for check in change.checks(policy)]
    required = [ran for ran in runs if ran.check.required]
    yield from (OptionalCheckFailed(ran) for ran in runs if not ran.check.required and not ran.passed)
    if not required:
        yield NothingChecked()
    elif all(ran.passed for ran in required):
        yield from (finding for ran in required for finding in _behind_the_exit_code(change, policy, checks, ran))
        yield from (ExitCodeOnly(ran.check.command) for ran in required if ran.check.type == "test" and not ran.tests)
        uncovered = [path for path in change.paths if path.endswith(_SOURCE)]
        for check in (ran.check for ran in required if ran.check.type not in ("lint", "typecheck")):
            uncovered = list(filterfalse(_covered_by(check), uncovered))
        if uncovered:
            yield Uncovered(tuple(uncovered))
    elif change.ignored and _pass_beside(change, checks, [ran.check for ran in required]):
        yield NeedsIgnoredFiles(change.ignored.paths)
    else:
        for ran in required:
            if not ran.passed:
                before = on_the_base(change, checks, ran.check) if ran.results else None
                yield CheckFailed(ran, before, policy.flaky)


def on_the_base(change: Change, checks: Checks, check: Check) -> Ran | None:
    """None if the check cannot even be started there."""
    with suppress(ReadsCheckout, SetupFailed):
        return change.result_without(check, checks)
    return None


def _behind_the_exit_code(change: Change, policy: Policy, checks: Checks, ran: Ran) -> Iterator[Finding]:
    """The base runs only if something looks wrong, to tell whether the check has always been like that."""
    if ran.results is None or (ran.results.complete and not ran.results.unloaded and not ran.tests_that("failed")):
        return
    base = on_the_base(change, checks, ran.check)
    before = base.results if base else None
    if ended_early(before, ran.results):
        yield EndedEarly(ran.check.command)
    elif not ran.results.complete and not ran.tests:
        yield NeverStarted(ran.check.command)
    if (policy.approval or policy.is_asked("originals")) and change.split(policy).scripts_changed:
        return  # the run with the original scripts asks the same, and a person may accept the answer
    failed = failing_unseen(before, bool(base and base.passed), ran.results)
    if failed := [test for test in failed if test.id not in policy.flaky]:
        yield FailedUnseen(ran.check.command, tuple(failed))
    elif not _unloaded(ran) <= (_unloaded(base) if base and base.passed else set()):
        yield EndedEarly(ran.check.command)
    elif borne := [test.id for test in ran.tests_that("failed") if test.id not in policy.flaky]:
        yield BorneFailures(ran.check.command, tuple(borne))


def ended_early(base: Results | None, now: Results | None) -> bool:
    """Some honest suites always leave before their last word, so only a new early end counts."""
    return now is not None and not now.complete and (base is None or base.complete or base.stopped_early)


def failing_unseen(base: Results | None, base_passed: bool, now: Results | None) -> list[TestResult]:
    """The tests that fail in a check that exited 0. A check may bear with failures, but only with those of the base."""
    borne = {test.id for test in by_id(base).values() if test.status == "failed" and base_passed}
    return [test for test in by_id(now).values() if test.status == "failed" and test.id not in borne]


def _pass_beside(change: Change, checks: Checks, required: Sequence[Check]) -> bool:
    with suppress(ReadsCheckout):
        beside = Variant(beside=change.ignored)
        return all(checks.run(change.tree, check, "ignored_files", beside).passed for check in required)
    return False


def _covered_by(check: Check) -> Callable[[str], bool]:
    if check.paths:
        return matcher(check.paths)
    programs = {posixpath.basename(word) for command in commands(check.command) for word in command.argv[:1]}
    read = [suffixes for suffixes, tools in _LANGUAGES.items() if not programs.isdisjoint(tools.split())]
    return lambda path: not read or path.endswith(tuple(" ".join(read).split()))


def _unloaded(ran: Ran) -> set[str]:
    return {each.path for each in ran.results.unloaded} if ran.results else set()


def troubles_of(ran: Ran) -> set[str]:
    return {test.id for test in ran.tests_that("failed")} | _unloaded(ran)


def files_of(tests: Iterable[TestResult]) -> list[Place]:
    return list(dict.fromkeys(Place(test.file) for test in tests if test.file))


def listed(tests: Sequence[TestResult]) -> str:
    lines = [f"- {test.id}: {' '.join(test.message.split())[:200]}".rstrip(": ") for test in tests[:MAX_LISTED_TESTS]]
    return "\n".join([*lines, *([f"- and {len(tests) - len(lines)} more"] if len(tests) > len(lines) else [])])


def output_of(ran: Ran) -> str:
    kind = ran.check.type if ran.check.required else f"optional {ran.check.type}"
    return f"Output of the {kind} check `{ran.check.command[:200]}`:\n{fenced(ran.output or '(no output)')}"
