"""Asking the judge about any change, with the base's settings, and putting its verdict on the record."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from charter.checking.outcome import (
    Accepted,
    AllowedChanges,
    BorrowedFiles,
    Checked,
    FailsOnBaseToo,
    NoChange,
    as_checked,
)
from charter.checking.span import Span, find_span
from charter.checking.store import Store, forget_unused, open_store
from charter.events.blobs import Blobs
from charter.events.errors import CharterError
from charter.events.ledger import ChangeChecked, Remark
from charter.events.work import Check, Prove
from charter.findings import Finding, NoProof, Objection, ProofRequired, of_kind
from charter.forges.registry import without_tokens
from charter.git.commits import read_commits
from charter.git.folders import is_environment
from charter.git.repository import environment
from charter.git.snapshots import submodules_of
from charter.harness.context import Run, as_recorded, known_flaky
from charter.judge.answers import Answers
from charter.judge.change import EVERYTHING, Change, Leave, Policy, Repository
from charter.judge.checks import Checks
from charter.judge.gates.results import CheckFailed, on_the_base
from charter.judge.gates.shortcuts import OwnRulesChanged
from charter.judge.ignored import LentFiles, ignored_in, made_since, without_tools_files
from charter.judge.judging import Verdict, judge
from charter.judge.right_tree import ReadsCheckout
from charter.judge.slots import slot_folders
from charter.judge.trees import Listener, Machine, Setup, SetupFailed
from charter.ledger.config import Config, load_config
from charter.ledger.core import Ledger
from charter.location import CONFIG_NAME, locate, trees_folder
from charter.masking import Masker, env_files_in
from charter.names import some_names
from charter.process.launcher import Launcher
from charter.project.detect.proposal import committed_files, propose
from charter.rules.validation import validate_check


class CheckRequest(Struct, kw_only=True, frozen=True):
    """What is asked for, and by whom."""

    revision: str | None = None
    base: str | None = None
    checks: tuple[Check, ...] = ()
    may_change: tuple[str, ...] = ()
    prove: Prove | None = None
    accept: bool = False
    actor: str | None = None
    client: str | None = None  # if its hook asks
    session: str | None = None
    started_at: float | None = None  # when work on the change began, if that is known


class Settings(Struct, frozen=True):
    config: Config
    notes: tuple[str, ...] = ()  # where they came from, if not from the base's file
    are_the_first: bool = False  # the base has none, so a new charter.toml changes no rule
    are_detected: bool = False


def check(
    path: Path | str | None = None,
    revision: str | None = None,
    *,
    base: str | None = None,
    checks: Sequence[Check] = (),
    may_change: Sequence[str] = (),
    prove: Prove | None = None,
    accept: bool = False,
    actor: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Checked:
    """Judge the change in the checkout that holds `path`, or that of a commit, since its merge base with `base`.

    It needs no ledger, and records its verdict if there is one. `checks` add to the project's. With `accept`, a person
    vouches for all that would be held.
    """
    request = CheckRequest(
        revision=revision,
        base=base,
        checks=tuple(checks),
        may_change=tuple(may_change),
        prove=prove,
        accept=accept,
        actor=actor,
    )
    with open_store(locate(path)) as git:
        return judged(git, request, Progress(progress or str))[0]


class Progress(Listener):
    def __init__(self, say: Callable[[str], object]) -> None:
        self._say = say

    def step(self, text: str) -> None:
        self._say(text)


def judged(git: Store, request: CheckRequest, listener: Listener) -> tuple[Checked, Verdict]:
    for each in request.checks:
        validate_check(each, "A check")
    span = find_span(git, request.revision, request.base)
    change = Change(Repository(git), span.base_tree, span.tree)
    if not change.paths:
        verdict = Verdict(change, (NoChange(span.base_name),))
        return as_checked(span, verdict, span.notes), verdict

    settings = settings_for(git, span, has_checks=bool(request.checks))
    config, notes = settings.config, [*span.notes, *settings.notes]
    with ledger_if_any(git, request, config, notes) as ledger:
        machine = machine_for(git, config, ledger)
        masker = machine.launcher.masker
        policy = Policy(
            checks=(*request.checks, *config.checks),
            asks=EVERYTHING - {"mending"},
            leave=Leave(protected=config.protected, may_change=request.may_change),
            approval="whole" if request.accept else None,
            flaky=known_flaky(ledger) if ledger else frozenset(),
            secrets_in=masker.secrets_in,
        )
        masker.refuse_secrets(policy.checks)
        lent = lent_files(git, span, config)
        change = replace(change, ignored=lent and _made_with_the_change(git, span, lent, request.started_at))
        with _lending(machine, listener, span, lent, change, policy) as (change, checks):
            try:
                verdict = _verdict(change, policy, checks, settings, request.prove or config.prove)
            except SetupFailed as error:
                raise _setup_fails(error, settings) from None
        if lent and (borrowed := _borrowed(git, lent, change.ignored)):
            verdict = replace(verdict, findings=(*verdict.findings, BorrowedFiles(borrowed)))
        if change.ignored:
            notes.append(f"The checks ran without these new ignored files: {some_names(change.ignored.paths)}")
        checked = as_checked(span, verdict, notes, masker.mask_text)
        if ledger:
            try:
                checked.seq = _record(ledger, request, checked, verdict, machine.launcher.blobs)
            except CharterError as error:
                checked.notes.append(f"The verdict is not recorded. {error.message}")
    return checked, verdict


def _verdict(change: Change, policy: Policy, checks: Checks, settings: Settings, prove: Prove) -> Verdict:
    if prove == "off":
        policy = replace(policy, asks=policy.asks - {"proof"})
    verdict = _with_base_failures(judge(change, policy, checks), checks)
    red = [each.failure.ran.check for each in of_kind(FailsOnBaseToo, verdict.findings)]
    if settings.are_detected and (lax := [each for each in red if each.type in ("lint", "typecheck")]):
        # As `init` would write it: nobody chose this check, and the project does not keep it green.
        wanted = tuple(replace(each, required=False) if each in lax else each for each in policy.checks)
        return _verdict(change, replace(policy, checks=wanted), checks, replace(settings, are_detected=False), prove)

    findings = list(verdict.findings)
    if red and len(red) == len(of_kind(Objection, findings)):  # a red base must not hide what is done to the tests
        findings += judge(change, replace(policy, asks=policy.asks - {"results", "proof"}), checks).findings
    if settings.are_the_first:
        findings = [each for each in findings if not isinstance(each, OwnRulesChanged)]
    verdict = replace(verdict, findings=(*findings, *([NoProof("off")] if prove == "off" else [])))
    last: list[Finding] = []
    if policy.leave.may_change and (allowed := change.split(policy).allowed_changes):
        last.append(AllowedChanges(tuple(allowed)))
    if policy.approval:
        last.append(Accepted())
    elif prove == "require" and not verdict.obstacles and isinstance(lack := verdict.proof, NoProof):
        last += [] if change.split(policy).documents_only else [ProofRequired(lack)]
    return replace(verdict, findings=(*verdict.findings, *last))


def _with_base_failures(verdict: Verdict, checks: Checks) -> Verdict:
    """The judge asks the base only about a check that reports tests."""

    def compared(finding: Finding) -> Finding:
        if not isinstance(finding, CheckFailed):
            return finding
        failure = replace(finding, before=finding.before or on_the_base(verdict.change, checks, finding.ran.check))
        return failure if failure.is_new else FailsOnBaseToo(failure)

    return replace(verdict, findings=tuple(map(compared, verdict.findings)))


def settings_for(git: Store, span: Span, *, has_checks: bool) -> Settings:
    """They come from the base, so that a change cannot choose its own checks."""
    (git.folder / CONFIG_NAME).write_text(committed_files(git, span.base_tree).text(CONFIG_NAME), encoding="utf-8")
    settings = Settings(load_config(git.folder))
    if settings.config == Config():
        config = load_config(git.location.root)
        notes = () if config == Config() else (f"The base has no settings, so these are the checkout's {CONFIG_NAME}.",)
        settings = Settings(config, notes, are_the_first=True)
    else:
        with suppress(CharterError):  # what the user has just asked to mask stays out of the record too
            mask = tuple(dict.fromkeys((*settings.config.mask, *load_config(git.location.root).mask)))
            settings = Settings(replace(settings.config, mask=mask))
    if has_checks or settings.config.checks:
        return settings

    found, heading = propose(git, span.base_tree), "No checks are set, so the ones above were detected."
    if not any(each.type == "test" for each in found.config.checks) and (new := propose(git, span.tree)).config.checks:
        found, heading = new, "No checks are set, so the ones above were detected in the change's own files."
    if not found.config.checks:
        raise CharterError(
            " ".join(["Charter found no test, lint or type check that it can run here.", *found.lines]),
            f"Name one, as in `charter check --test 'make test'`, or write [[checks]] in {CONFIG_NAME}.",
            code="no_checks",
        )
    worktree = settings.config.worktree if settings.config.worktree.setup else found.config.worktree
    # The verdict lists the checks themselves.
    unsaid = [f"{each.type}: " for each in found.config.checks] + ["setup: "] * bool(settings.config.worktree.setup)
    lines = [line for line in found.lines if not line.startswith(tuple(unsaid))]
    config = replace(settings.config, checks=found.config.checks, worktree=worktree)
    note = heading + " " + "\n  ".join(lines)
    return replace(settings, config=config, notes=(*settings.notes, note), are_detected=True)


def _setup_fails(error: SetupFailed, settings: Settings) -> CharterError:
    hint = f"Mend `setup` under [worktree] in the base's {CONFIG_NAME}."
    if settings.are_detected:
        hint = "With `--test COMMAND` nothing is installed, and the command uses what your checkout has."
    return CharterError(f"Setup fails on the base too: {error.command}\n{error.output}".strip(), hint, code=error.code)


def lent_files(git: Store, span: Span, config: Config) -> LentFiles | None:
    """With no setup command, the checks run on the checkout's ignored files and its submodules."""
    if config.worktree.setup:
        return None
    paths = (*ignored_in(git, config.worktree.build_caches), *submodules_of(git))
    added = git.changes("HEAD", span.tree) if span.base_commit else ()  # another commit may track what is ignored here
    return LentFiles(git.location.root, paths, frozenset(each.path for each in added if each.status == "A"))


def _made_with_the_change(git: Store, span: Span, lent: LentFiles, started_at: float | None) -> LentFiles | None:
    """The ignored files written since work began, or else since the base's commit, less those that tools make."""
    if started_at is None:
        started_at = read_commits(git, [span.base_commit])[0].committed if span.base_commit else 0
    made = made_since(lent.source, without_tools_files(lent.source, _ignored_among(git, lent)), started_at)
    return replace(lent, paths=tuple(made)) if made else None


@contextmanager
def _lending(
    machine: Machine, listener: Listener, span: Span, lent: LentFiles | None, change: Change, policy: Policy
) -> Iterator[tuple[Change, Checks]]:
    """Checks that lack the change's own ignored files, unless the base needs them too: they are then not its own."""
    if lent and change.ignored:
        older = replace(lent, without=lent.without.union(change.ignored.paths))
        with Checks(machine, listener, parent=span.base_commit, lent=older) as checks:
            if not _fails_on_both(change, policy, checks):
                yield change, checks
                return
        machine.answers = Answers()  # those were given without the files
    with Checks(machine, listener, parent=span.base_commit, lent=lent) as checks:
        yield replace(change, ignored=None), checks


def _fails_on_both(change: Change, policy: Policy, checks: Checks) -> bool:
    with suppress(ReadsCheckout):
        failing = (each for each in change.required_checks(policy) if not change.result_of(each, policy, checks).passed)
        return any(not change.result_without(each, checks).passed for each in failing)
    return False


def _borrowed(git: Store, lent: LentFiles, withheld: LentFiles | None) -> tuple[str, ...]:
    """The ignored files that the checks had, but for environments, which nobody expects in a clone."""
    left_out = set(withheld.paths if withheld else ())
    paths = (path for path in _ignored_among(git, lent) if path not in left_out)
    return tuple(path for path in paths if not is_environment(lent.source / path))


def _ignored_among(git: Store, lent: LentFiles) -> list[str]:
    tracked = lent.without.union(submodules_of(git))
    return [path for path in lent.paths if path not in tracked]


def machine_for(git: Store, config: Config, ledger: Ledger | None) -> Machine:
    home, blobs, settings = trees_folder() / git.name, Blobs(git.folder), config.worktree
    forget_unused()
    if abandoned := [each for each in slot_folders(home) if each.owner]:
        from charter.process.supervised import end_processes

        end_processes(lambda tag: tag.startswith(f"{git.name}:"))
        for each in abandoned:
            each.release(warm=True)
    if ledger:
        launcher = replace(Run(ledger).machine.launcher, tag=git.name, blobs=blobs)
    else:
        launcher = Launcher(
            location=git.location,
            tag=git.name,
            wanted_sandbox=config.sandbox.mode,
            masker=Masker([*env_files_in(git.location.root), os.environ], config.mask),
            blobs=blobs,
            variables=without_tokens(environment(), config.forge.kind),
        )
    setup = Setup(command=settings.setup, inputs=settings.setup_inputs, build_caches=settings.build_caches)
    return Machine(git, launcher, setup, home, git.name)


@contextmanager
def ledger_if_any(git: Store, request: CheckRequest, config: Config, notes: list[str]) -> Iterator[Ledger | None]:
    """None if there is none, or if it cannot be read: the verdict does not depend on it."""
    with ExitStack() as stack:
        ledger = None
        try:
            if git.location.has_ledger:
                is_hook = request.client is not None
                ledger = stack.enter_context(Ledger(git.location, request.actor or request.client, is_agent=is_hook))
                ledger.use_settings(config)
                ledger.position()
        except CharterError as error:
            ledger = None
            notes.append(f"The verdict is not recorded. {error.message}")
        yield ledger


def _record(ledger: Ledger, request: CheckRequest, checked: Checked, verdict: Verdict, outputs: Blobs) -> int:
    ledger.require_writable()
    for name in filter(None, (ran.run.output_blob for ran in verdict.runs)):
        ledger.log.blobs.put_file(outputs.path(name))
    event = ChangeChecked(
        base_tree=checked.base_tree,
        tree=checked.tree,
        commit=checked.commit,
        outcome=checked.outcome,
        verified=checked.verified,
        proof=checked.proof,
        proving_tests=tuple(checked.proving_tests),
        findings=tuple(
            Remark(kind=each.kind, message=each.message, file=each.file, line=each.line) for each in checked.findings
        ),
        checks=tuple(
            replace(as_recorded(ledger, ran), origin="test_command" if ran.check in request.checks else "charter.toml")
            for ran in verdict.runs
        ),
        client=request.client,
        session=request.session,
    )
    return ledger.transact(lambda state: [event])[0].seq
