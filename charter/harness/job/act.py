"""Acting on a claim, whether it came through a run, `charter report` or recovery."""

from charter.events.packets import Cause, Phase, PhaseChanged
from charter.events.requests import AgentReport, TreeRecorded
from charter.git.repository import printable
from charter.harness.context.job import Job
from charter.rules import attempts
from charter.rules.verdict import Evidence, verdict


def act_on_claim(job: Job, claim: AgentReport, recorded: TreeRecorded) -> bool:
    """Returns whether the packet is now VERIFYING."""
    reason = claim.summary or f"the agent reported {claim.status}, and gave no reason"
    if claim.status == "failed":
        stop_with(job, "FAILED", reason, recorded, claim)
    elif claim.status == "blocked":
        stop_with(job, "BLOCKED", reason, recorded, claim, cause="question")
    elif attempts.is_planning(job.packet()) and job.ledger.read(lambda state: state.children(job.packet_id)):
        job.stop("BLOCKED", attempts.WAITS_FOR_CHILDREN, cause="children", keep=True, crashes=0)
    else:
        how = {"exit_code": "the agent exited 0", "manual": "closed by hand"}.get(claim.via, "the agent reported done")
        job.record(PhaseChanged(**job.ids, phase="VERIFYING", reason=how, crashes=0))
        return True
    return False


def stop_with(
    job: Job,
    phase: Phase,
    reason: str,
    recorded: TreeRecorded,
    claim: AgentReport | None = None,
    cause: Cause | None = None,
) -> None:
    """Stop as FAILED or BLOCKED, with no check run."""
    files = [printable(change.path) for change in job.run.git.changes(recorded.base_tree, recorded.tree)]
    claim = claim or AgentReport(status="failed", via="exit_code", summary=reason)
    evidence = Evidence(tree=recorded.tree, claim=claim, files=files, changed=bool(files))
    job.stop(phase, reason, verdict=verdict(job.packet().work, evidence, phase.lower()), cause=cause)
