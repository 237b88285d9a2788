"""`spec trace --run`: running the tests that are linked to the spec, on the checkout as it is. It needs no ledger."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from charter.checking.checking import CheckRequest, Progress, ledger_if_any, lent_files, machine_for, settings_for
from charter.checking.span import Span
from charter.checking.store import Store, open_store
from charter.events.blobs import Blobs
from charter.events.envelope import Event, timestamp
from charter.events.errors import CharterError
from charter.events.requests import TreeRecorded
from charter.events.specs import SpecRan
from charter.git.snapshots import snapshot
from charter.harness.context import as_recorded
from charter.harness.workspace import lacked_by
from charter.judge.answers import Ran
from charter.judge.checks import Checks, Variant
from charter.judge.frameworks.results import TestResult
from charter.judge.trees import SetupFailed
from charter.ledger.config import load_config
from charter.ledger.core import Ledger
from charter.location import CONFIG_NAME, locate
from charter.names import some_names, start_and_end
from charter.specs.acceptance import tested_events
from charter.specs.coverage import Survey, packets_with_specs
from charter.specs.documents import SpecProblem
from charter.specs.drift import Spec, Stored, read_spec_folders, spec_without_ledger
from charter.specs.links import LinkedTests, LinkInCode, Tested, links_in_checkout, with_results
from charter.specs.refs import Refs
from charter.specs.sync import sync_events, write
from charter.specs.trace import Trace, trace_of

MAX_FAILURES_SHOWN = 5
_BY_FILE = ("jest", "vitest", "mocha", "node")


def spec_run(
    path: Path | str | None = None,
    refs: Sequence[str] | str = (),
    *,
    actor: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Trace:
    """Run the linked tests in the checkout that holds `path`, and trace its spec. A ledger, if any, records the run."""
    location, notes = locate(path), list[str]()
    if location.git_dir is None:
        raise CharterError("The tests can be run only in a git repository.", "Run `git init`.", code="no_repository")
    config = load_config(location.root)
    with open_store(location) as git, ledger_if_any(git, CheckRequest(actor=actor), config, notes) as ledger:

        def read() -> Spec:
            return read_spec_folders(ledger) if ledger else spec_without_ledger(location, config.spec_folders)

        spec, say = read(), progress or str
        Refs(spec).selected(refs)  # a mistyped name is refused before the tests run
        links = links_in_checkout(spec) if spec.documents else []
        tests, lacking, awaited = LinkedTests(), set[str](), list[str]()
        if links:
            tree, head = snapshot(git), git.resolve("HEAD")
            lacking = set(_lacking(git, ledger, head, tree) if ledger else ())
            runs = _run(git, Span("HEAD", head, tree, tree, head), ledger, links, say)
            tests = with_results(Refs(spec), links, [ran.results for ran in runs if ran.results])
            tests.problems += _without_results(runs)
            tests.tested = Tested(tree=tree, commit=head, edited=not head or git.tree_of(head) != tree, at=timestamp())
            awaited = Survey(spec, tests=tests, lacking=lacking).awaited()
            try:
                if ledger and not awaited:  # or these results would take the place of that work's own
                    _record(ledger, Blobs(git.folder), runs, tests)
            except CharterError as error:
                notes.append(f"The results are not recorded. {error.message}")
        for note in notes:
            say(note)
        traced = trace_of(Survey(read(), tests=tests, lacking=lacking), refs)
        if awaited:
            traced.hint = (
                f"The checkout lacks the work of {some_names(awaited)}, so these results are not recorded. "
                "Take it with `charter land`, or merge its branch."
            )
        return traced


def _lacking(git: Store, ledger: Ledger, head: str | None, tree: str) -> Iterator[str]:
    """The finished packets whose work `tree` does not have. It is `head`, with any edits."""
    finished = [
        (packet, request.recorded)
        for packet, request in ledger.read(packets_with_specs)
        if packet.phase == "DONE" and request and request.recorded
    ]
    committed = [packet for packet, _ in finished if packet.commit] if head else []
    in_history = {each.id for each in committed} - {each.id for each in lacked_by(git, head or "", committed)}
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    for packet, recorded in finished:
        if packet.id in in_history:
            continue
        commit = packet.commit
        if commit and not is_shallow and (before := git.resolve(f"{commit}^", "tree")):
            if git.transplant(before, git.tree_of(commit), tree) != (tree, ()):
                yield packet.id
        elif _still_applies(git, Stored(ledger), recorded, tree):
            yield packet.id


def _still_applies(git: Store, stored: Stored, work: TreeRecorded, tree: str) -> bool:
    """The sign of missing work where no history tells. A diff that only adds files is none: they may have moved."""
    diff = stored.content(work.diff_blob) or b""
    if b"\n--- a/" not in diff:
        return False
    with git.private_index() as env:
        git.run("read-tree", tree, env=env)
        forward, backward = (
            git.run("apply", "--cached", "--check", "--whitespace=nowarn", *flags, stdin=diff, ok=None, env=env)
            for flags in ((), ("--reverse",))
        )
    return forward.returncode == 0 and backward.returncode != 0


def _run(
    git: Store, span: Span, ledger: Ledger | None, links: list[LinkInCode], say: Callable[[str], object]
) -> list[Ran]:
    settings = settings_for(git, span, has_checks=False)
    config, only = settings.config, Variant(only=tuple(dict.fromkeys(_selectors(links))))
    for note in settings.notes:
        say(note)
    machine = machine_for(git, config, ledger)
    machine.launcher.masker.refuse_secrets(config.checks)
    with Checks(machine, Progress(say), parent=span.commit, lent=lent_files(git, span, config)) as checks:
        try:
            # A build comes along, since tests may need what it leaves.
            wanted = [
                check for check in dict.fromkeys(config.checks) if check.type in ("build", "test") or check.report
            ]
            runs = [checks.run(span.tree, check, "recheck", only) for check in wanted]
        except SetupFailed as error:
            hint = f"Mend `setup` under [worktree] in {CONFIG_NAME}."
            raise CharterError(f"Setup fails: {error.command}\n{error.output}".strip(), hint, code=error.code) from None
    failures = [(each.path, each.message) for ran in runs if ran.results for each in ran.results.unloaded]
    failures += [(test.id, test.message) for ran in runs for test in ran.tests_that("failed")]
    for name, message in failures[:MAX_FAILURES_SHOWN]:
        say(machine.launcher.masker.mask_text(f"{name} fails:\n{start_and_end(message.strip(), 600)}"))
    return runs


def _selectors(links: Sequence[LinkInCode]) -> Iterator[TestResult]:
    """The linked tests as each framework would name them. One that is told of none runs all of its tests."""
    for link in links:
        for scope, name in link.tests:
            if link.path.endswith(".py"):
                selectors = {"pytest": "::".join([link.path, *scope, name or ""])}
            elif link.path.endswith(".go"):
                selectors = {"go": name or ""}
            else:
                selectors = dict.fromkeys(_BY_FILE, "")
            for framework, selector in selectors.items():
                yield TestResult("", "passed", link.path, "", framework=framework, selector=selector)


def _without_results(runs: Sequence[Ran]) -> Iterator[SpecProblem]:
    """A run that says nothing of its tests must not pass for one in which nothing fails."""
    for ran in runs:
        is_cut_short = ran.results is not None and not ran.results.complete and not ran.results.stopped_early
        if is_cut_short or (ran.results is None and not ran.passed):
            ending = " ".join(start_and_end(ran.output, 400).split())
            yield SpecProblem(ran.check.command, "no_results", f"it ended before its tests did: {ending}")
    if all(ran.results is None and ran.passed for ran in runs):
        yield SpecProblem(
            CONFIG_NAME, "no_results", "no check reports its tests. One that writes JUnit XML needs `report`"
        )


def _record(ledger: Ledger, outputs: Blobs, runs: Sequence[Ran], tests: LinkedTests) -> None:
    ledger.require_writable()
    assert tests.tested
    for name in filter(None, (ran.run.output_blob for ran in runs)):
        ledger.log.blobs.put_file(outputs.path(name))
    checks = tuple(as_recorded(ledger, ran) for ran in runs)
    ran = SpecRan(tree=tests.tested.tree, commit=tests.tested.commit, checks=checks)

    def prepare(spec: Spec) -> Callable[[object], tuple[None, list[Event]]]:
        """A document is synced for the first time here, since its tested text needs a record."""
        moved = {each.subject.id for each in spec.drift if each.change == "renamed"}
        documents = [each for each in spec.documents.values() if each.id in tests.statuses and each.id not in moved]
        tested = tested_events(Survey(spec, tests=tests), documents)
        new = [each for each in spec.drift_of({event.spec for event in tested}) if each.old is None]
        events = [*sync_events(spec, new), *tested, ran]
        return lambda state: (None, events)

    write(ledger, prepare)
