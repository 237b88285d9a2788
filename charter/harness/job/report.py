"""The first evidence of an attempt: what its agent said, and the tree that it left."""

from typing import ClassVar

from charter.events.packets import Cause
from charter.events.requests import AgentReport
from charter.harness.context import Job
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts, phases
from charter.rules.evidence import Evidence
from charter.rules.findings import Divided, Failure, Finding, Hold
from charter.rules.names import printable

_NO_REPORT = AgentReport(status="done", via="exit_code", summary="Checked at a person's request.")


class GaveUp(Failure, frozen=True):
    summary: str

    def sentence(self) -> str:
        return self.summary or "the agent reported failed, and gave no reason"


class Question(Hold, frozen=True):
    cause: ClassVar[Cause] = "question"
    summary: str

    def sentence(self) -> str:
        return self.summary or "the agent reported blocked, and gave no reason"


def take_report(job: Job) -> Evidence:
    """For a request with a report and a tree. The packet becomes VERIFYING, unless the report stops it."""
    evidence = first_evidence(job)
    if finding := _finding_in(job, evidence.report):
        evidence.findings.append(finding)
    else:
        job.record(phases.begin_checks(job.packet_id, job.request_id, evidence.report))
    return evidence


def first_evidence(job: Job) -> Evidence:
    packet, request = job.packet(), job.request()
    recorded = request.recorded
    assert recorded and request.workspace
    files = [printable(change.path) for change in job.run.git.changes(recorded.base_tree, recorded.tree)]
    changed = bool(files) and not recorded.idle
    return Evidence(
        tree=recorded.tree,
        report=request.report or _NO_REPORT,
        files=files,
        changed=changed or job.ledger.read(lambda state: _children_changed_files(state, packet)),
        must_land=bool(request.workspace.target and files),
        may_fix=request.closed is None or request.status == "interrupted",
        denied=request.exited.denied if request.exited else (),
    )


def _finding_in(job: Job, report: AgentReport) -> Finding | None:
    if report.status == "failed":
        return GaveUp(report.summary)
    if report.status == "blocked":
        return Question(report.summary)
    if attempts.is_planning(job.packet()) and job.ledger.read(lambda state: state.children(job.packet_id)):
        return Divided()
    return None


def _children_changed_files(state: State, packet: PacketState) -> bool:
    children = state.packets(Selection(parent=packet.id)) if packet.split else ()
    last = (state.request(child.worked).recorded for child in children if child.worked and child.settled)
    return any(recorded and recorded.files_changed and not recorded.idle for recorded in last)
