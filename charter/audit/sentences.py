"""One line of plain words for each event."""

import msgspec

from charter.events import ledger as lg
from charter.events import packets as p
from charter.events import requests as r
from charter.events import specs as s
from charter.events.envelope import Event, Person
from charter.findings import PROOF_WORDS, opinion_in_words
from charter.names import counted, some_names
from charter.packets.views import title_of
from charter.projections.packets import signer_of

HANDED_IN = ("claim", "manual")  # what stands for the runner of work that none did
_NOT_NEWS = {*Event.__struct_fields__, "type", "packet", "request"}

_WHY_A_CHECK_RAN: dict[r.CheckPurpose, str] = {
    "verdict": "",
    "originals": "with the original tests, ",
    "recheck": "on a recheck, ",
    "revert": "on the revert, ",
    "land": "for another branch, ",
    "ignored_files": "to see if ignored files matter, ",
    "base": "on the base, ",
    "proof": "without the change, ",
    "confirmation": "to confirm a proof, ",
    "suppressions": "without its new suppressions, ",
    "other_tests": "on original tests that no check runs, ",
    "hidden": "with the hidden tests, ",
    "batch": "for its batch, ",
    "wrong_code": "with its new functions replaced, ",
    "second_opinion": "with a second agent's tests, ",
}


def who(actor: str, person: Person | None) -> str:
    """The actor, with the person at the keyboard if there was one."""
    name = person and (person.email or person.user)
    return f"{actor} ({name})" if name else actor


def describe(event: Event) -> str:
    if text := _of_packet(event) or _of_request(event) or _of_ledger(event) or _of_spec(event):
        return text
    fields = msgspec.to_builtins(event)
    return ", ".join(f"{name} {value}" for name, value in fields.items() if name not in _NOT_NEWS)


def _because(text: str, reason: str) -> str:
    return f"{text}: {reason}" if reason else text


def _of_packet(event: Event) -> str | None:
    match event:
        case p.PacketCreated():
            origin = f"imported from {event.source.tool} as {event.phase}," if event.source else "created"
            origin += f" to revise {event.revises}," if event.revises else ""
            return f"{origin} for {event.work.agent}: {title_of(event.work)}"
        case p.PacketEdited():
            return f"edited: {title_of(event.work)}"
        case p.PacketClaimed(owner=owner):
            return f"claimed by {owner.name}" + (f" on {owner.host}" if owner.host else "")
        case p.PhaseChanged():
            return _because(f"{event.phase} ({event.cause})" if event.cause else event.phase, event.reason)
        case p.PacketReleased():
            return _because("its claim was released", event.reason)
        case p.PacketRetried():
            return _because("only the checks run again" if event.checks_only else "retried", event.note)
        case p.PacketRevised():
            return f"its revision {event.revision} was cancelled" if event.dropped else f"revised by {event.revision}"
        case p.PacketKept():
            return _because("its commit is knowingly kept", event.reason)
        case p.PacketLost():
            return "its target has its work again" if event.found else _because("its work is lost", event.reason)
        case p.CommandsHeld():
            return _because("held for approval", "; ".join(event.commands))
        case p.PacketApproved():
            verb = "signed an approval of" if event.signature else "approved"
            signer = f" as {signer_of(event.key_owner, event.signature)}" if event.signature else ""
            return _because(f"{verb} {_what_was_approved(event)}{signer}", event.reason)
        case p.ResultRecorded():
            return _result(event)
        case p.SetupRan():
            return f"setup {'passed' if event.passed else 'FAILED'} after {event.duration_ms / 1000:.1f}s"
        case r.PullRequestSeen():
            news = [
                f"its pull request is {event.state}",
                "ejected from the merge queue" if event.ejected else "",
                f"approved by {', '.join(event.approved_by)}" if event.approved_by else "",
                f"merged by {event.merged_by}" if event.merged_by else "",
                f"with {event.unanswered} unanswered past the limit on rounds" if event.unanswered else "",
            ]
            return f"{', '.join(filter(None, news))}: {event.url}"
        case p.PacketRechecked():
            verb = "holds" if event.holds else "DOES NOT HOLD"
            return _because(f"the verdict on tree {event.tree[:12]} {verb}", event.reason)
    return None


def _result(event: p.ResultRecorded) -> str:
    verdict = event.verdict
    if verdict.status != "done":  # with a request, the summary is the agent's own, and need not be why the work stopped
        text = _because(verdict.status, "" if event.request else verdict.summary)
    elif not verdict.verified:
        text = _because("done, unverified", verdict.unverified_reason or "")
    elif verdict.proof:
        text = _because(f"done, verified, {PROOF_WORDS[verdict.proof]}", verdict.proof_reason or "")
    else:
        text = "done, verified"
    if second := verdict.second_opinion:
        text += f"; {opinion_in_words(second)}"
    if verdict.exit_code_only:
        text += f"; only an exit code from {', '.join(verdict.exit_code_only)}"
    if verdict.uncovered_files:
        text += f"; no check covers {some_names(verdict.uncovered_files)}"
    return f"closed by hand as {text}" if verdict.manual else text


def _what_was_approved(event: p.PacketApproved) -> str:
    if event.subject == "commands":
        return "; ".join(event.commands).strip()
    tree = f"tree {event.tree[:12]}" if event.tree else ""
    if event.subject == "tree":
        return f"the second agent's work, {tree}" if event.second else tree
    return f"the work at {tree}" if tree else "the work"


def _of_request(event: Event) -> str | None:
    match event:
        case r.RequestPlanned():
            specs = f", with {', '.join(map(pinned, event.pins))}" if event.pins else ""
            return f"attempt {event.attempt} as {event.agent}, prompt {event.prompt_blob[:12]}{specs}"
        case r.WorkspacePrepared():
            return f"works on branch {event.branch}" if event.branch else f"works in {event.directory}"
        case r.RequestStarted():
            if event.runner in HANDED_IN:
                return "no runner: the work is handed in"
            return f"runner {event.runner} started" + (f" with {event.model}" if event.model else "")
        case r.RequestReported(claim=report):
            via = "hand" if report.via == "manual" else report.via.replace("_", " ")
            text = _because(f"reports {report.status} (by {via})", report.summary.strip())
            text += "; says that behaviour is the same" if report.same_behaviour else ""
            return text + (f"; changed tests: {report.changed_tests}" if report.changed_tests else "")
        case r.RequestExited():
            ending = "ended" if event.exit_code is None else f"exited with {event.exit_code}"
            # Recovery records 0 for the agent of a dead run, whose time nobody took.
            return (
                ending + (f" after {event.duration_ms / 1000:.1f}s" if event.duration_ms else "") + _cost(event.usage)
            )
        case r.TreeRecorded():
            conflicts = f", conflicts in {', '.join(event.conflicts)}" if event.conflicts else ""
            return f"{counted(event.files_changed, 'file')} changed, tree {event.tree[:12]}{conflicts}"
        case r.CheckRan():
            return _WHY_A_CHECK_RAN[event.purpose] + _outcome(event.check)
        case r.CommitPicked():
            return f"taken to {event.branch} as {event.commit[:12]}"
        case r.SecondAttempted():
            agent = f"{event.agent} ({', '.join(filter(None, [event.runner, event.model]))})"
            left = f"tree {event.tree[:12]}" if event.tree else "nothing to use"
            text = f"{agent} worked alone for {event.duration_ms / 1000:.1f}s and left {left}{_cost(event.usage)}"
            return _because(text, event.summary)
        case r.ReviewRecorded():
            met = sum(value is True for value in event.criteria_met.values())
            return _because(f"{event.agent} found {met} of {len(event.criteria_met)} criteria met", event.summary)
        case r.ApprovalsCounted():
            counts = (f"{len(each.approvers)} of {each.count} from {each.signers}" for each in event.tallies)
            return f"signed approvals of tree {event.tree[:12]}: {', '.join(counts)}"
        case r.LandingStarted():
            return f"moving {event.target} from {event.old_commit[:12]} to {event.commit[:12]}"
        case r.LandingFinished():
            return f"{'reverted' if event.revert else 'landed'} on {event.target} as {event.commit[:12]}"
        case r.LandingAbandoned():
            return _because("not landed", event.reason)
        case r.BranchPublished():
            return f"published {event.branch} at {event.commit[:12]}"
        case r.RequestClosed():
            return _because(f"the attempt ended {event.status}", event.reason)
    return None


def _of_ledger(event: Event) -> str | None:
    match event:
        case lg.LedgerCreated():
            return f"{event.ledger}, format {event.format}"
        case lg.LedgerUpgraded():
            return f"raised to format {event.format}"
        case lg.CommitApproved():
            signer = signer_of(event.key_owner, event.signature)
            return _because(
                f"signed an approval of commit {event.commit[:12]} after the fact, as {signer}", event.reason
            )
        case lg.ChangeChecked():
            asker = f" for {event.client}" if event.client else ""
            verdict = f"{event.outcome}, {'verified' if event.verified else 'unverified'}, {PROOF_WORDS[event.proof]}"
            found = "; ".join(finding.message for finding in event.findings)
            return _because(f"checked tree {event.tree[:12]}{asker} ({verdict})", found)
        case lg.LossAccepted():
            extent = f" that had reached seq {event.lost_seq}" if event.lost_seq else ""
            return _because(f"accepted the loss of history{extent}", event.reason)
        case lg.BlobsRedacted(blobs=blobs):
            names = ", ".join(name[:12] for name in blobs[:5]) + (", ..." if blobs[5:] else "")
            return _because(f"removed {counted(len(blobs), 'blob')} ({names})", event.reason)
        case lg.GarbageCollected(dropped_refs=refs):
            archived, packets = sum(each.archived for each in refs), ", ".join(event.named_packets)
            work = f", with {counted(len(event.dropped_trees), 'tree')} of {packets}" if packets else ""
            return f"archived {counted(archived, 'ref')} and dropped {len(refs) - archived:,}{work}"
        case lg.RunStarted():
            return f"{event.run} began with {counted(event.jobs, 'job')}, Charter {event.version}"
        case lg.BaseChecked():
            return f"before any work, {_outcome(event.check)}"
        case lg.RunnerPaused():
            return _because(f"{event.runner} is paused until {event.until}", event.reason)
        case lg.RunEnded():
            return _because(f"{event.run} ended", event.reason)
    return None


def _of_spec(event: Event) -> str | None:
    match event:
        case s.SpecSynced():
            return f"{event.spec} is now version {event.version[:12]} ({event.path})"
        case s.SpecRenamed():
            return f"{event.old_spec} ({event.old_path}) is now {event.spec} ({event.path})"
        case s.SpecTested():
            return f"tests hold {len(event.sections)} requirements of {event.spec}@{event.version[:12]}"
        case s.SpecEdited():
            return f"the work of {event.packet} edits {event.spec}"
        case s.SpecRan():
            return f"the spec's linked tests ran on tree {event.tree[:12]}"
        case s.SpecPlanned():
            return f"{event.packet} is to build {event.spec}@{event.version[:12]}"
        case s.SpecJudged():
            word = "was built already" if isinstance(event, s.SpecAccepted) else "changed harmlessly"
            return _because(f"{pinned(event)} {word}", event.reason)
        case s.SpecRemoved():
            return f"{event.spec} is gone"
    return None


def pinned(pin: r.SpecPin | s.SpecJudged) -> str:
    return f"{pin.spec}{f'#{pin.section}' if pin.section else ''}@{pin.version[:12]}"


def _cost(usage: r.Usage) -> str:
    return "" if usage.cost_usd is None else f", ${usage.cost_usd:.4f}"


def _outcome(check: r.CheckRun) -> str:
    failure = "TIMED OUT" if check.exit_code is None else f"FAILED with {check.exit_code}"
    word = "passed on a retry" if check.flaky else "passed" if check.passed else failure
    return f"{'' if check.required else 'optional '}{check.type} check {word}: {check.command}"
