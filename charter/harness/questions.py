"""What is asked of a packet beyond the judge's questions: does it merge, meet its criteria, and have its approvals?"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import ClassVar

from msgspec.structs import replace

from charter.events.packets import Cause
from charter.events.requests import AgentReport, ApprovalTally, ReviewRecorded
from charter.events.work import OutputType
from charter.findings import Doubt, Finding, Hold, Objection, Place, of_kind
from charter.harness.context import Interrupted, Job
from charter.harness.execution import Consultation
from charter.harness.intake import report_of
from charter.harness.roles import role_of, skills_of
from charter.harness.runners import RunnerPool
from charter.harness.workspace import Edits, Workspace
from charter.judge.frameworks.results import TestResult
from charter.judge.gates.results import CheckFailed
from charter.judge.slots import Slot
from charter.ledger.core import whole_work
from charter.location import CONFIG_NAME
from charter.names import fenced, some_names
from charter.packets.inbox import WorkResult
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState
from charter.rules.evidence import Evidence, Testimony, checks_of, decisive, reworded_denials
from charter.rules.outcome import Conflict
from charter.signing.approval_rules import count_approvals, is_met, read_rulebook, shortfall

MAX_REVIEWED_BYTES = 200_000
_REVIEW_EXAMPLE = """\
{"status": "done", "summary": "<what is wrong, and where>", "criteria_met": {"<a criterion, word for word>": true}}"""


class LeftBehind(Hold, frozen=True):
    cause: ClassVar[Cause] = "unrecordable"
    submodules: tuple[str, ...]
    folder: str

    def sentence(self) -> str:
        return (
            f"its edits inside the submodule {some_names(self.submodules)} cannot be recorded, so they cannot land. "
            f"They are kept in {self.folder}"
        )


class NotRecorded(Doubt, frozen=True):
    submodules: tuple[str, ...]

    def sentence(self) -> str:
        return f"edits inside the submodule {some_names(self.submodules)} cannot be recorded"


class UndoesLandedWork(Hold, frozen=True):
    topic: ClassVar[str] = "undone"
    paths: tuple[str, ...]

    def sentence(self) -> str:
        return f"while settling a conflict it undid landed work in {some_names(self.paths)}"

    def advice(self) -> str:
        return "Those files were not in conflict. Put back what other work changed in them: `git diff` shows it."

    def places(self) -> Sequence[Place]:
        return list(map(Place, self.paths))


class CriterionUnmet(Objection, frozen=True):
    testimony: Testimony
    review: str = ""

    def sentence(self) -> str:
        return f"not met, says the {self.testimony.who}: {self.testimony.criterion}"

    def advice(self) -> str:
        return f"The reviewer said:\n{fenced(self.review)}" if self.review else ""


class NoOutput(Objection, frozen=True):
    expected: OutputType

    def sentence(self) -> str:
        return f"the packet asks for {self.expected} as its output, but no file changed"


class NeedsApprovals(Hold, frozen=True):
    cause: ClassVar[Cause] = "approvals"
    unmet: tuple[ApprovalTally, ...]

    def sentence(self) -> str:
        return "; ".join(map(shortfall, self.unmet)) + ". Approve it with --sign-with KEY"


def about_the_edits(evidence: Evidence, own: Edits, now: Edits, request: RequestState) -> Iterator[Finding]:
    """`own` is the work as its agent left it, and `now` is that on the base on which it is judged."""
    assert request.workspace
    if now.unrecordable:  # a person who then asks for the checks alone has chosen to go on without those edits
        is_left_behind = now.base_commit and evidence.may_fix
        yield (
            LeftBehind(now.unrecordable, request.workspace.directory)
            if is_left_behind
            else NotRecorded(now.unrecordable)
        )
    if now.conflicts:
        yield Conflict(now.conflicts, is_new=not own.conflicts, branch=request.workspace.branch)
    if now.undone and not evidence.is_approved:
        yield UndoesLandedWork(now.undone)


def about_the_packet(packet: PacketState, evidence: Evidence) -> Iterator[Finding]:
    """What it asked for in words: its success criteria, and the kind of its output."""
    yield from _criteria(packet, evidence)
    expected = packet.work.expected_output.type
    if (expected == "files" or expected == "pr") and not evidence.changed and not evidence.by_hand:
        yield NoOutput(expected)


def _criteria(packet: PacketState, evidence: Evidence) -> Iterator[CriterionUnmet]:
    for testimony in (*decisive(packet.work, evidence), *reworded_denials(packet.work, evidence)):
        is_said_already = testimony.witness == "check" and of_kind(CheckFailed, evidence.findings)
        if not testimony.met and not is_said_already:
            yield CriterionUnmet(testimony, evidence.review.summary if evidence.review else "")


def confirmed_tests(named: Mapping[str, Sequence[str]], passed: Sequence[TestResult]) -> dict[str, tuple[str, ...]]:
    """For each criterion, the tests that its agent named, if every one of them ran and passed."""

    def tests_called(name: str) -> list[str]:
        whole_words = re.compile(rf"(^|[:./ ]){re.escape(name)}($|\[)")
        return [test.id for test in passed if whole_words.search(test.id) or name == test.name]

    found = {criterion: list(map(tests_called, names)) for criterion, names in named.items()}
    return {criterion: tuple(chain(*tests)) for criterion, tests in found.items() if tests and all(tests)}


def approvals(job: Job, workspace: Workspace, edits: Edits, hidden: Collection[str]) -> Iterator[NeedsApprovals]:
    """In a checkout, the base has edits that nobody committed, and an agent can move HEAD. So both have a say."""
    git = workspace.git
    if job.ledger.config.approvals and not read_rulebook(git, edits.base_tree).rules:
        job.run.warn_once(
            f"The approval rules in {CONFIG_NAME} do not apply until the work's base has them. Commit them."
        )
    head = None if edits.base_commit else git.resolve("HEAD", "tree")
    trees = edits.base_tree, edits.tree
    counted = count_approvals(
        job.ledger,
        git,
        job.packet_id,
        job.request_id,
        *trees,
        also_paths=hidden,
        also_rules_of=head,
        obtain=workspace.obtain,
    )
    if counted:
        job.record(counted)
        if unmet := tuple(each for each in counted.tallies if not is_met(each)):
            yield NeedsApprovals(unmet)


def with_review(job: Job, runners: RunnerPool, evidence: Evidence, earlier: ReviewRecorded | None) -> Evidence:
    """The reviewer judges the criteria that nothing else confirms. It is asked once, however often the target moves."""
    packet = job.packet()
    agent = packet.policy.reviewer if packet.policy else None
    unproven = [each for each in packet.work.success_criteria if not checks_of(each, evidence.checks)]
    if not agent or not unproven or evidence.by_hand:
        return evidence
    earlier = earlier or (job.request().review if evidence.may_fix else None)
    evidence = replace(evidence, review=earlier or _review(job, runners, agent, unproven, evidence.report))
    return replace(evidence, findings=(*evidence.findings, *_criteria(packet, evidence)))


def _review(job: Job, runners: RunnerPool, agent: str, criteria: list[str], report: AgentReport) -> ReviewRecorded:
    """In a scratch copy that it cannot harm."""
    work, recorded = job.packet().work, job.request().recorded
    assert recorded
    assignment = runners.assigner.assign(agent, work.complexity, own_runner_first=True)
    runners.pauses.wait_for(assignment.name, job.guard)
    prompt_blob = job.ledger.put(_review_prompt(job, agent, criteria, report))
    with closing(Slot(job.run.machine, "review", job)) as slot:
        slot.tree.prepare(recorded.tree, job.run.git.commit(recorded.tree), with_setup=False)
        job.step(f"{agent} is reviewing")
        answer = Consultation(job, assignment, agent, prompt_blob)
        answer.run(slot.tree.site("agent"), work.timeout_minutes)
    execution = answer.execution
    if answer.result is None and (fault := execution.outcome.fault):
        runners.pauses.note_fault(assignment.name, fault)
        raise Interrupted(f"the reviewer's runner, {assignment.name}: {fault.message}")
    runners.note_success(assignment.name, execution.usage)
    if answer.result is None:
        job.run.observer.warn(f"{job.packet_id}: the reviewer gave no verdict, so it confirmed nothing.")

    said = report_of(job.ledger, answer.result or WorkResult(status="done"), "block")
    objects_to_all = said.status == "failed" and False not in said.criteria_met.values()
    review = ReviewRecorded(
        **job.ids,
        agent=agent,
        runner=assignment.name,
        tree=recorded.tree,
        prompt_blob=prompt_blob,
        output_blob=answer.output_blob,
        criteria_met=dict.fromkeys(criteria, False) if objects_to_all else said.criteria_met,
        summary=said.summary,
        model=execution.model,
        usage=execution.usage,
        actor=agent,
    )
    job.record(review)
    return review


def _review_prompt(job: Job, agent: str, criteria: list[str], report: AgentReport) -> str:
    ledger, request, role = job.ledger, job.request(), role_of(job.ledger.config, agent)
    assert request.recorded
    parts = [
        f"# Role: {agent}\n\n{role.prompt}",
        *(f"# Skill: {folder.name}\n\n{text.strip()}" for folder, text in skills_of(ledger.root, role)),
        f"# Review of {job.packet_id}",
        "Another agent did this work, and its checks pass. The working folder is a copy of the result. Change nothing.",
        f"## Instruction that it had\n\n{whole_work(ledger, job.packet()).instruction.strip()}",
        "## Criteria to judge\n\n" + "\n".join(f"- {each}" for each in criteria),
        *(
            f"## Spec {pin.spec}\n\n{fenced(ledger.excerpt(pin.text_blob, MAX_REVIEWED_BYTES))}"
            for pin in request.planned.pins
        ),
        f"## What it says it did\n\n{fenced(report.summary)}",
        f"## What it changed\n\n{fenced(ledger.excerpt(request.recorded.diff_blob, MAX_REVIEWED_BYTES), 'diff')}",
        "# Response\n\nEnd your final message with this block. Give true, false, or null where you cannot tell.",
        fenced(_REVIEW_EXAMPLE, "workresult"),
    ]
    return "\n\n".join(parts) + "\n"
