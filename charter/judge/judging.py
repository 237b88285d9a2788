"""The judge: it asks the gates about a change, in order, and returns what they found."""

from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.packets import Cause
from charter.findings import Doubt, Finding, Hold, NoProof, Noticed, Objection, in_words, obstacles, of_kind, strongest
from charter.judge.answers import Ran
from charter.judge.change import Change, Policy, Question
from charter.judge.checks import Checks
from charter.judge.gates.hidden_tests import hidden_tests_pass
from charter.judge.gates.original_tests import nothing_is_silenced, original_tests_pass
from charter.judge.gates.proof import some_test_notices
from charter.judge.gates.requirements import no_link_is_removed, requirements_have_tests
from charter.judge.gates.results import CheckFailed, checks_pass
from charter.judge.gates.second_opinion import second_agent_agrees
from charter.judge.gates.shortcuts import no_secret_is_added, no_shortcut_is_taken, own_rules_stand
from charter.judge.gates.vanished_tests import no_test_vanishes
from charter.judge.right_tree import ReadsCheckout
from charter.judge.trees import SetupFailed
from charter.names import fenced, some_names, start_and_end

Gate = Callable[[Change, Policy, Checks], Iterable[Finding]]

# After a line that objects, no later one is asked. A hold stops nothing, so a person sees all that they would approve.
GATES: list[list[tuple[Question, Gate]]] = [
    [("results", checks_pass)],
    [("hidden", hidden_tests_pass)],
    [
        ("rules", no_secret_is_added),
        ("tests_kept", no_test_vanishes),
        ("rules", own_rules_stand),
        ("originals", original_tests_pass),
        ("originals", nothing_is_silenced),
        ("rules", no_shortcut_is_taken),
        ("rules", no_link_is_removed),
        ("requirements", requirements_have_tests),
        ("proof", some_test_notices),
        ("second_opinion", second_agent_agrees),
    ],
]


class Verdict(Struct, frozen=True):
    """`change` is what was judged, with any mending. `runs` has the last try of each of its checks."""

    change: Change
    findings: tuple[Finding, ...]
    runs: tuple[Ran, ...] = ()

    @property
    def obstacles(self) -> list[Finding]:
        return obstacles(self.findings)

    @property
    def verified(self) -> bool:
        return not self.obstacles and not of_kind(Doubt, self.findings)

    @property
    def proof(self) -> Noticed | NoProof:
        return strongest(self.findings) if self.verified else NoProof("unverified")


class BreaksSetup(Objection, frozen=True):
    setting: Literal["setup", "lock"]
    command: str
    output: str

    def sentence(self) -> str:
        return f"the {self.setting} command `{self.command[:200]}` fails on its files"

    def advice(self) -> str:
        return f"Output of the {self.setting} command:\n{fenced(self.output)}"


class WrongFiles(Hold, frozen=True):
    cause: ClassVar[Cause] = "environment"
    problem: str
    cure: str

    def sentence(self) -> str:
        return f"{self.problem} {self.cure}"


class FilesKeptChanging(Doubt, frozen=True):
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"files kept changing while the checks ran: {some_names(self.paths)}"


def judge(change: Change, policy: Policy, checks: Checks) -> Verdict:
    """Raises SetupFailed if `setup` or `lock` fails on the base too, since the change is then not to blame."""
    findings: list[Finding] = []
    runs: list[Ran] = []
    try:
        if "mending" in policy.asks:
            change = _mended(change, policy, checks)
        runs = [change.result_of(check, policy, checks) for check in change.checks(policy)]
        if "mending" in policy.asks and (left := _left_by(runs)):
            findings.append(FilesKeptChanging(tuple(change.repository.changed_paths(change.tree, left))))
        for line in GATES:
            for question, gate in line:
                if policy.is_asked(question) and not (question in _ONLY_IF_VERIFIED and of_kind(Doubt, findings)):
                    findings += gate(change, policy, checks)
            if of_kind(Objection, findings):
                break
    except ReadsCheckout as error:
        findings.append(WrongFiles(error.message, error.hint))
    except SetupFailed as error:
        is_lock = error.command == checks.setup.lock
        if is_lock:
            checks.lock(change.base_tree)
        else:
            checks.prepare(change.base_tree)
        findings.append(BreaksSetup("lock" if is_lock else "setup", error.command, error.output))
    return Verdict(change, tuple(findings), tuple(runs))


_ONLY_IF_VERIFIED: tuple[Question, ...] = ("proof", "second_opinion")


def _mended(change: Change, policy: Policy, checks: Checks) -> Change:
    """The mechanical part costs no attempt: current lock files, a formatter's output, and what the checks rewrite."""
    if checks.setup.lock and checks.setup.needs_lock(change.paths):
        change = replace(change, tree=checks.lock(change.tree))
    for check in change.checks(policy):
        if check.fix and not change.result_of(check, policy, checks).passed:
            fixed = change.repository.files(checks.mend(change.tree, check))
            own = set(change.paths).intersection(change.repository.changed_paths(change.tree, fixed.tree))
            fixed.load(own)
            overlay = {path: fixed.read(path) for path in own}
            change = replace(change, tree=change.repository.laid_over(change.new, overlay, fixed))
    left = _left_by([change.result_of(check, policy, checks) for check in change.checks(policy)])
    return replace(change, tree=left) if left else change


def _left_by(runs: Sequence[Ran]) -> str | None:
    """The checks follow each other in one folder, so the last one's tree has the edits of all."""
    return next((ran.left_tree for ran in reversed(runs) if ran.left_tree and not ran.check.fix), None)


def why_refused(verdict: Verdict) -> str | None:
    """For a person: what stands in the way, and what the first failing check printed."""
    outputs = [start_and_end(each.ran.output, 2000) for each in of_kind(CheckFailed, verdict.findings)]
    return "\n".join([f"{in_words(verdict.obstacles)}.", *outputs[:1]]).strip() if verdict.obstacles else None
