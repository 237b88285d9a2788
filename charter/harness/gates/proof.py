"""The proof: does some test fail without the change, and pass with it?

Both sides run in the check tree, on trees that differ by this packet alone, and each side is seen twice.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from charter.events.packets import Proof
from charter.events.requests import CheckPurpose
from charter.harness.gates.hidden import hidden_changes, run_with_hidden
from charter.harness.gates.submission import Submission
from charter.harness.workspace.check_results import Tested
from charter.harness.workspace.checks import PlannedCheck
from charter.harness.workspace.prepared_tree import SetupFailed
from charter.harness.workspace.right_tree import ReadsCheckout
from charter.judge.files import TestChange
from charter.judge.frameworks import Results, TestResult
from charter.judge.languages import language_of
from charter.proof.matching import by_id, is_result_of
from charter.proof.witnesses import Witness, failing_without, without_others_tests, witnesses
from charter.rules.findings import Finding
from charter.rules.proof import NoProof, Proven, Why, prove_mode, strongest
from charter.rules.verdict import why_unverified


def proof(submission: Submission) -> Iterable[Finding]:
    """It only adds to the evidence. What becomes of work with no proof is for `outcome` to say."""
    evidence = submission.evidence
    if evidence.files:
        split = submission.change.split
        evidence.documents_only = split.documents_only
        evidence.changes_code = split.code_changed and any(map(language_of, evidence.files))
    evidence.proof = NoProof(why) if (why := _why_not_to_look(submission)) else _look(submission)
    return ()


def _why_not_to_look(submission: Submission) -> Why | None:
    work, evidence = submission.packet.work, submission.evidence
    if prove_mode(work, submission.policy) == "off":
        return "off"
    if why_unverified(work, evidence):
        return "unverified"
    if not evidence.files:
        return "no_change"
    split = submission.change.split
    if not split.source_changed and not split.documents_only:
        return "tests_only"
    return "rename" if split.rename_only else None


def _look(submission: Submission) -> Proven | NoProof:
    found: list[Proven | NoProof] = []
    try:
        for planned in submission.required_checks():
            now = submission.with_hidden.get(planned.check) or submission.tested[planned.check]
            if submission.hidden and now.run.flaky:  # such a run keeps no results that would say which test it was
                found.append(NoProof("flaky"))
            elif now.results and now.results.tests:
                found.append(_by_tests(submission, planned, now.results))
            else:
                found.append(_by_exit_code(submission, planned, now))
    except (ReadsCheckout, SetupFailed):
        found.append(NoProof("cannot_run"))
    best = strongest(found)
    return NoProof("documents") if best == NoProof("unnoticed") and submission.evidence.documents_only else best


def _by_tests(submission: Submission, planned: PlannedCheck, now: Results) -> Proven | NoProof:
    change, base = submission.change, submission.on_base(planned).results
    hidden = hidden_changes(submission) if submission.hidden else []
    if submission.batch:
        now = without_others_tests(now, base, change.split.tests)
    known_flaky = set(submission.job.ledger.read(lambda state: state.ledger().flaky_tests))
    found = [_credited(each, change.thread.tests) for each in witnesses(now, base, change.split.tests, hidden)]
    if not (candidates := [each for each in found if each.test.id not in known_flaky]):
        return NoProof("flaky" if found else "unnoticed")
    submission.job.step("looking for a proof")
    again = by_id(_on_new(submission, planned, _tests(candidates), now).results)  # while its build is still warm
    steady = [each for each in candidates if each.test.id in again and again[each.test.id].status == "passed"]
    if not steady:
        return NoProof("flaky" if any(each.test.id in again for each in candidates) else "unnoticed")
    same_as_base = not submission.hidden and change.old_source_with_new_judges == submission.checked_base
    old = base if same_as_base else _on_old(submission, planned, "proof", _tests(steady)).results
    if not (failing := failing_without(steady, old)):
        return NoProof("unnoticed")
    old_again = _on_old(submission, planned, "confirmation", _tests(failing), old).results
    if not (proving := failing_without(failing, old_again)):
        return NoProof("flaky")
    ran_on_old = by_id(old)
    return strongest([Proven(each.proof, (each.test.id,), each.test.id not in ran_on_old) for each in proving])


def _credited(witness: Witness, of_thread: Sequence[TestChange]) -> Witness:
    """A test that an agent wrote earlier in a revision's thread was not given by anyone."""
    is_own = witness.proof == "given_test" and any(is_result_of(witness.test, each) for each in of_thread)
    return replace(witness, proof="own_test") if is_own else witness


def _by_exit_code(submission: Submission, planned: PlannedCheck, now: Tested) -> Proven | NoProof:
    if (kind := _what_it_could_prove(submission, planned)) is None:
        return NoProof("unnoticed")
    if not _fails(_on_old(submission, planned, "proof")):
        return NoProof("unnoticed")
    is_steady = not now.run.flaky and (kind == "given_test" or _fails(_on_old(submission, planned, "confirmation")))
    if not is_steady or not _on_new(submission, planned).run.passed:
        return NoProof("flaky")
    return Proven(kind, (planned.check.command[:200],))


def _what_it_could_prove(submission: Submission, planned: PlannedCheck) -> Proof | None:
    """For a check that reports no tests. It is given only if it must pass with its original scripts too."""
    change, split = submission.change, submission.change.split
    is_rewritten = split.allowed_changes or (submission.is_approved and split.judges_changed)
    if _fails(submission.on_base(planned)):
        return "own_test" if is_rewritten or change.new_judges_named_by(planned.check.command) else "given_test"
    if planned.check.type != "test":
        return None
    if submission.hidden:
        return "hidden_test"
    return "own_test" if split.proof else None


def _fails(tested: Tested) -> bool:
    """Running out of time says more of the machine than of the code."""
    return not tested.run.passed and tested.run.exit_code is not None


def _tests(candidates: Sequence[Witness]) -> list[TestResult]:
    return [each.test for each in candidates]


def _on_new(
    submission: Submission, planned: PlannedCheck, only: Sequence[TestResult] = (), earlier: Results | None = None
) -> Tested:
    return _run(submission, planned, submission.change.new.tree, "confirmation", only, earlier)


def _on_old(
    submission: Submission,
    planned: PlannedCheck,
    question: CheckPurpose,
    only: Sequence[TestResult] = (),
    earlier: Results | None = None,
) -> Tested:
    change = submission.change
    try:
        return _run(submission, planned, change.old_source_with_new_judges, question, only, earlier)
    except SetupFailed:  # the new tests' dependencies do not fit the old lock file
        return _run(submission, planned, change.old_source_with_new_judges, question, only, earlier, change.new.tree)


def _run(
    submission: Submission,
    planned: PlannedCheck,
    tree: str,
    question: CheckPurpose,
    only: Sequence[TestResult],
    earlier: Results | None,
    setup_from: str | None = None,
) -> Tested:
    if submission.hidden:
        return run_with_hidden(submission, planned, tree, question, only=only, setup_from=setup_from)
    place = submission.clean_place(tree, setup_from=setup_from)
    return submission.run(place, planned, tree, question, only=only, earlier=earlier)
