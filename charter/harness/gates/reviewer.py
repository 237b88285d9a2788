"""The reviewer: a role that judges the criteria which no check proves, in a scratch copy that it cannot harm."""

from collections.abc import Iterator

from charter.events.requests import ReviewRecorded
from charter.harness.agent.execution import Execution, Live
from charter.harness.agent.intake import report_of
from charter.harness.agent.roles import role_of, skills_of
from charter.harness.context import Interrupted, Job
from charter.harness.gates import criteria as gate
from charter.harness.gates.submission import Submission
from charter.ledger.core import whole_work
from charter.packets.inbox import Reply, WorkResult, result_in
from charter.rules.criteria import checks_of
from charter.rules.evidence import Evidence
from charter.rules.findings import Objection
from charter.rules.names import fenced

MAX_DIFF_BYTES = 200_000

_EXAMPLE = """\
{"status": "done", "summary": "<what is wrong, and where>", "criteria_met": {"<a criterion, word for word>": true}}"""


def reviewer(submission: Submission) -> Iterator[Objection]:
    evidence, agent = submission.evidence, submission.policy.reviewer
    unproven = [each for each in submission.packet.work.success_criteria if not checks_of(each, evidence.checks)]
    if agent and unproven and not evidence.by_hand:
        submission.review = submission.review or _review(submission, agent, unproven)
        evidence.review = submission.review
        yield from gate.criteria(submission)


def _review(submission: Submission, agent: str, criteria: list[str]) -> ReviewRecorded:
    job, runners, packet, evidence = submission.job, submission.runners, submission.packet, submission.evidence
    assignment = runners.assigner.assign(agent, packet.work.complexity, own_runner_first=True)
    runners.pauses.wait_for(assignment.name, job.guard)
    prompt = job.ledger.masker.mask_text(_prompt(job, agent, criteria, evidence))
    prompt_blob = job.ledger.put(prompt)
    reports: list[WorkResult] = []
    live = Live(job.ledger, f"{job.request_id}-review")
    live.create(job.run.id)
    execution = Execution(job, live, assignment, agent, prompt_blob)

    def read_inbox() -> bool:
        before = len(reports)
        for name, message in execution.inbox.unread():
            reports.extend(filter(None, [message.result]))
            execution.inbox.reply(
                name, Reply(error=(1, "refused", "A reviewer cannot add packets.", "Object instead."))
            )
        return len(reports) > before

    try:
        copy = submission.station.review_tree
        copy.prepare(evidence.tree, job.run.git.commit(evidence.tree), with_setup=False)
        minutes = packet.work.timeout_minutes
        execution.run(copy.site("agent"), (), minutes, lambda _: job.step(f"{agent} is reviewing"), read_inbox)
        read_inbox()
        output_blob = live.blobs()["output_blob"]
    finally:
        live.remove()
    result = reports[-1] if reports else result_in(execution.outcome.final_message, prompt)
    if result is None and (fault := execution.outcome.fault):
        runners.pauses.note_fault(assignment.name, fault)
        raise Interrupted(f"the reviewer's runner, {assignment.name}: {fault.message}")
    runners.note_success(assignment.name, execution.usage)
    if result is None:
        job.run.observer.warn(f"{job.packet_id}: the reviewer gave no verdict, so it confirmed nothing.")
    said = report_of(job.ledger, result or WorkResult(status="done"), "block")
    objects_to_all = said.status == "failed" and False not in said.criteria_met.values()
    recorded = ReviewRecorded(
        **job.ids,
        agent=agent,
        runner=assignment.name,
        tree=evidence.tree,
        prompt_blob=prompt_blob,
        output_blob=output_blob,
        criteria_met=dict.fromkeys(criteria, False) if objects_to_all else said.criteria_met,
        summary=said.summary,
        model=execution.model,
        usage=execution.usage,
        actor=agent,
    )
    job.record(recorded)
    return recorded


def _prompt(job: Job, agent: str, criteria: list[str], evidence: Evidence) -> str:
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
            f"## Spec {pin.spec}\n\n{fenced(ledger.excerpt(pin.text_blob, MAX_DIFF_BYTES))}"
            for pin in request.planned.pins
        ),
        f"## What it says it did\n\n{fenced(evidence.report.summary)}",
        f"## What it changed\n\n{fenced(ledger.excerpt(request.recorded.diff_blob, MAX_DIFF_BYTES), 'diff')}",
        "# Response\n\nEnd your final message with this block. Give true, false, or null where you cannot tell.",
        fenced(_EXAMPLE, "workresult"),
    ]
    return "\n\n".join(parts) + "\n"
