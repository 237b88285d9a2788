"""The checks on files that are no packet's work: the base, a person's commits, or what a target would become."""

from collections.abc import Sequence
from contextlib import suppress

from charter.events.errors import CharterError
from charter.events.ledger import BaseChecked
from charter.events.requests import CheckPurpose
from charter.events.work import Check
from charter.findings import Objection, in_words, of_kind
from charter.git.snapshots import snapshot
from charter.git.target import Target
from charter.harness.checkout import users_files
from charter.harness.context import Job, Run, RunListener, known_flaky
from charter.harness.workspace import Workspace
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy
from charter.judge.checks import Checks, Variant
from charter.judge.gates.results import BorneFailures, CheckFailed, listed
from charter.judge.ignored import LentFiles, ignored_in
from charter.judge.judging import Verdict, WrongFiles, judge
from charter.judge.red_tests import RedTests, find_red_tests
from charter.judge.right_tree import ReadsCheckout, is_plain
from charter.judge.trees import SetupFailed
from charter.ledger.core import Ledger
from charter.location import CONFIG_NAME
from charter.names import fenced, some_names, start_and_end
from charter.process.launcher import Ended
from charter.rules.attempts import all_checks

MAX_NAMED_TESTS = 20


def why_red(run: Run, before: str, after: str, checks: Sequence[Check]) -> str | None:
    """A person's commits are asked only whether the checks really ran and passed. A run runs each only once."""
    try:
        with _checks_for(run) as runner:
            verdict = _results(run, before, after, checks, runner)
    except SetupFailed as error:
        return f"`{error.command}` fails"
    return in_words(each for each in verdict.findings if isinstance(each, Objection | BorneFailures)) or None


def require_green_base(run: Run, target: Target | None) -> None:
    """Otherwise every packet would spend all of its attempts on a failure that is not its own."""
    ledger = run.ledger
    if not (required := [check for check in ledger.config.checks if check.required]):
        return
    tree = run.git.tree_of(target.tip()) if target else snapshot(run.git)
    with _checks_for(run, None if target else users_files(ledger, run.git)) as runner:
        if not all(runner.known(tree, check) for check in required):
            run.observer.notice("Running the project's checks on the base.")
        verdict = _results(run, tree, tree, required, runner)
        for wrong in of_kind(WrongFiles, verdict.findings):
            raise CharterError(wrong.problem, wrong.cure, code=ReadsCheckout.code)
        for failure in of_kind(CheckFailed, verdict.findings):
            _require_working_place(run, runner, tree, failure.ran)
            red = find_red_tests(failure.ran, lambda check: runner.run(tree, check, "base"))
            where = f"a fresh worktree of {target.branch}" if target else "the checkout"
            raise _red_base(ledger, where, failure.ran, red)


def what_already_fails(job: Job, workspace: Workspace) -> str:
    """For the first prompt. It stops the run if no agent could make the checks start."""
    run, packet, tree, parts = job.run, job.packet(), workspace.edits.base_tree, []
    checks = dict.fromkeys(all_checks(packet))
    if not (wanted := [each for each in checks if each.required and not is_plain(each.command)]):
        return ""
    with _checks_for(run, workspace.ignored_files()[0], job) as runner, suppress(ReadsCheckout):
        runner.minutes = packet.work.timeout_minutes
        for check in wanted:
            if check.paths and check in run.tried_checks and not runner.known(tree, check):
                continue  # the work may not touch its paths
            if not (ran := runner.run(tree, check, "base")).passed:
                _require_working_place(run, runner, tree, ran)
                failing = listed(ran.tests_that("failed")) or fenced(start_and_end(ran.output, 2000) or "(no output)")
                parts.append(f"`{check.command[:200]}` fails before your work:\n{failing}")
            run.tried_checks.add(check)
    return "\n\n".join(parts)


def _require_working_place(run: Run, runner: Checks, tree: str, failed: Ran) -> None:
    """A check that loads or starts only beside the checkout's ignored files is no agent's fault."""
    if _has_started(failed) or failed.run.exit_code is None or runner.has_lent_files:
        return
    if not (paths := ignored_in(run.git, run.machine.setup.build_caches)):
        return
    with suppress(ReadsCheckout):
        variant = Variant(beside=LentFiles(run.ledger.root, tuple(paths), only_missing=True))
        beside = runner.run(tree, failed.check, "ignored_files", variant)
        if beside.passed or _has_started(beside):
            raise CharterError(
                f"`{failed.check.command}` cannot load or start in a clean tree, but can beside the ignored files of "
                f"your checkout: {some_names(paths)}. `charter show {failed.run.output_blob[:12]}` prints its output.",
                f"Let `setup` under [worktree] in {CONFIG_NAME} install or copy what it needs. $CHARTER_CHECKOUT is "
                "your checkout there, and `charter init --detect` proposes a command. No attempt was spent.",
                code="broken_place",
            )


def _has_started(ran: Ran) -> bool:
    return bool(ran.results and ran.tests and not ran.results.unloaded)


def _results(run: Run, before: str, after: str, checks: Sequence[Check], runner: Checks) -> Verdict:
    required = tuple(check for check in checks if check.required)
    policy = Policy(
        checks=required, asks=frozenset({"results"}), purpose="base", every_check=True, flaky=known_flaky(run.ledger)
    )
    return judge(Change(run.repository, before, after), policy, runner)


class _BaseListener(RunListener):
    def __init__(self, run: Run, job: Job | None) -> None:
        super().__init__(run, lambda tree, _, check: BaseChecked(run=run.id, tree=tree, check=check))
        self._job = job

    def guard(self) -> None:
        (self._job or self._run).guard()

    def step(self, text: str) -> None:
        if self._job:
            self._job.step(text)

    def setup_ran(self, ended: Ended) -> None:
        if self._job:
            self._job.setup_ran(ended)

    def check_ran(self, tree: str, purpose: CheckPurpose, ran: Ran) -> None:
        if purpose == "base":  # a run beside ignored files says nothing of the tree
            super().check_ran(tree, purpose, ran)


def _checks_for(run: Run, lent: LentFiles | None = None, job: Job | None = None) -> Checks:
    return Checks(run.machine, _BaseListener(run, job), parent=run.git.resolve("HEAD"), lent=lent)


def _red_base(ledger: Ledger, where: str, ran: Ran, red: RedTests) -> CharterError:
    lines = [f"The project's own check `{ran.run.command}` already fails on {where}."]
    if not red.offer:
        lines.append(start_and_end(ran.output, 3000))
    if red.ids:
        lines += ["These tests are red:", *(f"  {name}" for name in red.ids[:MAX_NAMED_TESTS])]
    if unnamed := red.ids[MAX_NAMED_TESTS:]:
        lines.append(f"  and {len(unnamed):,} more")
    hint = "Mend that first, or go on with --allow-red. The queue is intact."
    if red.offer:
        hint += f"\nOr leave them out. This command passes, and can replace the check's in {CONFIG_NAME}:"
        hint += f"\n  {red.offer.check.command}"
    mask = ledger.masker.mask_text
    return CharterError(mask("\n".join(lines).strip()), mask(hint), code="base_red")
