"""The spec's requirements: each needs a linked test that passes, and a new one a test that fails without the change."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import ClassVar

from charter.events.errors import BadInput
from charter.events.packets import Requirement
from charter.findings import Finding, Hold, Linked, Note, Place
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy, Requirements
from charter.judge.checks import Checks, Variant
from charter.judge.files.links import linked_tests, links_in
from charter.judge.files.values import TestKey, Unlinked
from charter.judge.frameworks.results import TestResult
from charter.judge.linked import ResultIndex
from charter.judge.matching import failing_without, witnesses
from charter.judge.right_tree import ReadsCheckout
from charter.judge.trees import SetupFailed
from charter.names import some_names

MAX_LISTED = 50
HOW_TO_LINK = "Link a test to a requirement with a comment above it, in the file's own syntax: `# spec: {ref}`."


class RequirementsUntested(Note, frozen=True):
    topic: ClassVar[str] = "requirements"

    untested: tuple[str, ...]
    unnoticed: tuple[str, ...]  # new or changed ones whose tests pass without the change too

    def sentence(self) -> str:
        clauses = [
            self.untested and f"no linked test passes for {some_names(self.untested)}",
            self.unnoticed and f"no linked test fails without the change for {some_names(self.unnoticed)}",
        ]
        return ", and ".join(clause for clause in clauses if clause)

    def advice(self) -> str:
        lines = [f"- {ref} has no test that ran and passed" for ref in self.untested[:MAX_LISTED]]
        lines += [f"- {ref} has only tests that pass on the old code too" for ref in self.unnoticed[:MAX_LISTED]]
        how = HOW_TO_LINK.format(ref=(self.untested or self.unnoticed)[0])
        return "\n".join([f"Build and test each requirement. {how} If one cannot be tested, say why.", *lines])


class LinkToNothing(Note, frozen=True):
    topic: ClassVar[str] = "requirements"

    place: Place
    problem: str

    def sentence(self) -> str:
        return f"the link at {self.place.path}:{self.place.line} names nothing. {self.problem.rstrip('.')}"

    def places(self) -> Sequence[Place]:
        return [self.place]


class LinksRemoved(Hold, frozen=True):
    topic: ClassVar[str] = "tests"

    links: tuple[Unlinked, ...]

    def sentence(self) -> str:
        links = [f"{each.ref} from {each.name or each.path}" for each in self.links]
        return f"it takes links to the spec from tests: {some_names(links)}"

    def advice(self) -> str:
        return "Removing a `spec:` comment is like removing the test. Put it back, or a person will decide."

    def places(self) -> Sequence[Place]:
        return [Place(each.path, each.line) for each in self.links]


def no_link_is_removed(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    whole = change.with_inherited
    if whole.paths and (links := whole.split(policy).unlinked):
        yield LinksRemoved(tuple(links))


def requirements_have_tests(change: Change, policy: Policy, checks: Checks) -> Iterator[Finding]:
    if (spec := policy.requirements) is None:
        return
    yield from _new_links_to_nothing(change, spec)
    linked = tests_by_requirement(change, change.tree, spec.held_by) if spec.to_build else {}
    runs = [ran for check in change.checks(policy) if (ran := change.result_of(check, policy, checks)).results]
    index = ResultIndex(ran.results for ran in runs if ran.results)
    passed = {ref: _passed(index, linked.get(ref, [])) for ref in spec.to_build}
    candidates = {test.id for ref in spec.to_prove for test in passed[ref]} - policy.flaky
    noticing = {name for ran in runs for name in _failing_without(change, policy, checks, ran, candidates)}
    found = [
        Requirement(ref=ref, tests=ids[:MAX_LISTED], noticed=not noticing.isdisjoint(ids))
        for ref, tests in passed.items()
        for ids in [tuple(dict.fromkeys(test.id for test in tests))]
    ]
    yield from map(Linked, found)
    untested = tuple(each.ref for each in found if not each.tests)
    unnoticed = tuple(each.ref for each in found if each.tests and not each.noticed and each.ref in spec.to_prove)
    if runs and (untested or unnoticed):  # where no check reports its tests, no link could help
        yield RequirementsUntested(untested, unnoticed)


def links_of(change: Change, tree: str) -> Iterator[tuple[TestKey, str]]:
    """Each linked test of a tree, with each of its links as it is written."""
    files, paths = change.repository.files(tree), change.repository.files_that_may_link(tree)
    files.load(paths)
    for path in paths:
        yield from linked_tests(path, files.read(path))


def tests_by_requirement(
    change: Change, tree: str, held_by: Callable[[str], Sequence[str]]
) -> dict[str, list[TestKey]]:
    found = defaultdict(list)
    for test, written in links_of(change, tree):
        with suppress(BadInput):
            for ref in held_by(written):
                found[ref].append(test)
    return found


def _new_links_to_nothing(change: Change, spec: Requirements) -> Iterator[Finding]:
    change.new.load(change.paths)
    for path in change.paths:
        links = [link for link in links_in(path, change.new.read(path) or b"") if link.tests != ()]
        old = {link.ref for link in links_in(path, change.old.read(path) or b"")} if links else set()
        for link in links:
            try:
                if link.ref not in old:
                    spec.held_by(link.ref)
            except BadInput as error:
                yield LinkToNothing(Place(path, link.line), f"{error.message} {error.hint}")


def _passed(index: ResultIndex, tests: Sequence[TestKey]) -> list[TestResult]:
    return [result for test in tests for result in index.of(*test) if result.status == "passed"]


def _failing_without(change: Change, policy: Policy, checks: Checks, now: Ran, candidates: set[str]) -> list[str]:
    """Those of the candidates that fail on the old source."""
    if not (now.results and change.paths and any(test.id in candidates for test in now.tests)):
        return []
    with suppress(ReadsCheckout, SetupFailed):
        base, split = change.result_without(now.check, checks).results, change.split(policy)
        found = [each for each in witnesses(now.results, base, split.tests, ()) if each.test.id in candidates]
        if found and not split.rename_only:
            only = Variant(only=tuple(each.test for each in found), setup_from=change.tree)
            old = checks.run(change.with_old_source(policy), now.check, "proof", only)
            return [each.test.id for each in failing_without(found, old.results)]
    return []
