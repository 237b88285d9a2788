"""From an agent's "done" to a verdict: check the recorded tree, then land it, send it back, or stop."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from charter.events.requests import AgentReport, CheckRan, CheckRun, ReviewRecorded
from charter.events.work import Policy
from charter.git.repository import printable, some_names
from charter.git.target import Unmovable
from charter.harness.agent.prompt import fenced
from charter.harness.context.job import Job
from charter.harness.gates.originals import why_approval_is_needed
from charter.harness.landing import land as landing
from charter.harness.workspace.checkout import Workspace
from charter.harness.workspace.checks import Planned, checks_for, run_checks
from charter.harness.workspace.worktree import Worktree
from charter.projections.requests import last_runs
from charter.projections.state import Selection, State
from charter.rules import verdict as rules
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.verdict import Evidence
from charter.specs.attach import outdated_pins

Review = Callable[[Evidence], ReviewRecorded | None]

MAX_FEEDBACK_BYTES = 24_000  # of all failing output in one prompt
CONFLICT = "merge conflict"
_NO_CLAIM = AgentReport(status="done", via="exit_code", summary="Checked at a person's request.")


class Verification:
    """The packet is VERIFYING, and its request's tree is recorded and in the workspace."""

    def __init__(self, job: Job, workspace: Workspace, review: Review | None = None) -> None:
        self.job, self.workspace, self.review = job, workspace, review
        self.packet, request = job.packet(), job.request()
        assert request.recorded
        self.work, self.policy = self.packet.work, self.packet.policy or Policy()
        self.claim, self.pins = request.report or _NO_CLAIM, request.planned.pins
        self.own_tree = request.recorded.tree
        self.idle = request.recorded.idle or not request.recorded.files_changed
        self.changed = not self.idle or job.ledger.read(self._children_changed_files)
        self.may_fix = request.closed is None or request.status == "interrupted"  # or else only checks were asked for
        self.reviewed: ReviewRecorded | None = None

    def run(self) -> bool:
        """Returns whether the packet went back for fixing."""
        tree = self.own_tree
        with ExitStack() as turn:
            has_turn = False
            while True:
                if combined := self.workspace.catch_up(tree):
                    self._record(tree := combined)
                if conflicts := self.workspace.conflicts:
                    return self._send_back_conflicts(tree, conflicts, is_new=bool(combined))
                evidence = self._examine(tree)
                tree = evidence.tree
                if objections := rules.objections(self.work, evidence):
                    return self._send_back(evidence, objections)
                if reason := self._needs_approval(evidence):
                    verdict = rules.verdict(self.work, evidence, "blocked")
                    self.job.stop("BLOCKED", reason, verdict=verdict, cause="protected")
                    return False
                evidence.review = self.reviewed = self.reviewed or (self.review(evidence) if self.review else None)
                if objections := rules.objections(self.work, evidence):
                    return self._send_back(evidence, objections)
                if not has_turn and isinstance(self.workspace, Worktree):
                    # If the tip has moved by now, the turn is held through the next checks, so they are the last.
                    has_turn = turn.enter_context(landing.turn(self.workspace.target, self.job.guard))
                if self._finish(evidence):
                    return False

    def _needs_approval(self, evidence: Evidence) -> str | None:
        if self.claim.via == "manual":
            return None
        return why_approval_is_needed(
            self.job, self.workspace, self.own_tree, evidence.tree, self._checks(evidence.files)
        )

    def _finish(self, evidence: Evidence) -> bool:
        """This is where a packet becomes DONE. False if the target moved first."""
        verdict, workspace = rules.verdict(self.work, evidence, "done"), self.workspace
        verdict = replace(verdict, outdated_specs=tuple(outdated_pins(self.job.ledger, self.pins)))
        if not isinstance(workspace, Worktree) or evidence.tree == workspace.base_tree:
            self.job.stop("DONE", rules.done_reason(verdict), verdict=verdict, crashes=0)
            return True
        try:
            if self.work.expected_output.type == "pr":
                return landing.publish(self.job, workspace, verdict)
            return landing.land(self.job, workspace, verdict)
        except Unmovable as error:
            blocked = rules.verdict(self.work, evidence, "blocked")
            self.job.stop("BLOCKED", f"{error.message} {error.hint}", verdict=blocked, cause="landing")
            return True

    def _record(self, tree: str) -> None:
        self.job.record(self.workspace.record(self.job.request_id, tree, idle=self.idle))

    def _examine(self, tree: str) -> Evidence:
        """Run the checks. If they change a recorded file, record that and run them once more."""
        job, workspace = self.job, self.workspace
        doubt = None
        for last_chance in (False, True):
            files = self._files(tree)
            runs = []
            for run in run_checks(
                job.run,
                self._checks(files),
                workspace.directory,
                job.guard,
                minutes=self.work.timeout_minutes,
                announce=job.step,
            ):
                runs.append(run)
                job.record(CheckRan(**job.ids, tree=tree, purpose="verdict", check=run))
            if not runs or (after := workspace.after_checks(tree)) == tree:
                break
            if last_chance:
                moved = some_names([change.path for change in workspace.git.changes(tree, after)])
                doubt = f"files kept changing while the checks ran: {moved}"
            else:
                self._record(tree := after)
        return Evidence(
            tree=tree, claim=self.claim, checks=last_runs(runs), files=files, changed=self.changed, doubt=doubt
        )

    def _files(self, tree: str) -> list[str]:
        return [printable(change.path) for change in self.workspace.git.changes(self.workspace.base_tree, tree)]

    def _checks(self, files: Sequence[str]) -> list[Planned]:
        return checks_for(self.work, self.policy.checks, None if self.packet.split else files)

    def _children_changed_files(self, state: State) -> bool:
        children = state.packets(Selection(parent=self.packet.id)) if self.packet.split else ()
        last = (state.request(child.worked).recorded for child in children if child.worked and child.settled)
        return any(recorded and recorded.files_changed and not recorded.idle for recorded in last)

    def _send_back_conflicts(self, tree: str, conflicts: Sequence[str], *, is_new: bool) -> bool:
        evidence = Evidence(tree=tree, claim=self.claim, files=self._files(tree), changed=self.changed)
        advice = (
            "Other work landed while you worked, and your edits now lie on top of it. Resolve the conflicts in "
            "these files, keeping what both sides meant, and remove every marker. A file with no marker is binary, "
            f"or was deleted or moved on one side; your own version is on the branch {self.workspace.branch}.\n\n"
        )
        listing = "\n".join(f"- {path}" for path in conflicts[:200])
        # An agent that resolved the last conflict and was beaten again has not failed. Each time, other work landed.
        is_free = is_new and self.packet.fix_iteration > 0 and self.packet.sent_back_for_conflict
        return self._send_back(evidence, [f"{CONFLICT} in {some_names(conflicts)}"], advice + listing, is_free=is_free)

    def _send_back(self, evidence: Evidence, objections: list[str], advice: str = "", *, is_free: bool = False) -> bool:
        failing = [check for check in evidence.checks if not check.passed]
        parts = ["\n".join(f"- {objection}" for objection in objections), advice]
        parts += [self._excerpt(check, MAX_FEEDBACK_BYTES // len(failing)) for check in failing]
        if evidence.review and evidence.review.summary:
            parts.append(f"The reviewer said:\n{fenced(evidence.review.summary)}")
        feedback = self.job.ledger.put("\n\n".join(filter(None, parts)))
        reason, spent = "; ".join(objections), self.packet.fix_iteration + (not is_free)
        if self.claim.via == "manual":
            self.job.stop("PENDING", f"not closed: {reason}", feedback_blob=feedback)
            return False
        if self.may_fix and spent < MAX_ATTEMPTS[self.work.complexity]:
            self.job.stop("FIXING", reason, feedback_blob=feedback, fix_iteration=spent, keep=True, crashes=0)
            self.job.step(f"sent back: {reason}")
            return True
        verdict = rules.verdict(self.work, evidence, "failed")
        reason = f"gave up after {spent} attempts: {reason}" if self.may_fix else reason
        self.job.stop("FAILED", reason, verdict=verdict, feedback_blob=feedback)
        return False

    def _excerpt(self, check: CheckRun, limit_bytes: int) -> str:
        said = self.job.ledger.excerpt(check.output_blob, limit_bytes) or "(no output)"
        kind = check.type if check.required else f"optional {check.type}"
        return f"Output of the {kind} check `{check.command[:200]}`:\n{fenced(said)}"
