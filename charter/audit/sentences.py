"""One line of plain words for each event."""

import msgspec

from charter.events import ledger as lg
from charter.events import packets as p
from charter.events import requests as r
from charter.events import specs as s
from charter.events.envelope import Event, Person
from charter.events.requests import CommitPicked, PullRequestSeen
from charter.packets.views import title_of
from charter.projections.packets import approver

_NOT_NEWS = {*Event.__struct_fields__, "type", "packet", "request"}

_WHY_A_CHECK_RAN: dict[r.CheckPurpose, str] = {
    "verdict": "",
    "originals": "with the original protected files, ",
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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
            return _because(event.phase, event.reason)
        case p.PacketReleased():
            return _because("its claim was released", event.reason)
        case p.PacketRetried():
            return _because("only the checks run again" if event.checks_only else "retried", event.note)
        case p.PacketRevised():
            return f"its revision {event.revision} was cancelled" if event.dropped else f"revised by {event.revision}"
        case p.PacketKept():
            return _because("its commit is knowingly kept", event.reason)
        case p.CommandsHeld():
            return _because("held for approval", "; ".join(event.commands))
        case p.PacketApproved():
            verb = "signed an approval of" if event.signature else "approved"
            signer = f" as {approver(event)}" if event.signature else ""
            return _because(f"{verb} {_what_was_approved(event)}{signer}", event.reason)
        case p.ResultRecorded(verdict=verdict):
            trust = "verified" if verdict.verified else _because("unverified", verdict.unverified_reason or "")
            if verdict.verified and verdict.proof:
                trust += _because(", not proven" if verdict.proof == "none" else ", proven", verdict.proof_reason or "")
            # With a request, the summary is the agent's own, which need not be why the work stopped.
            stopped = _because(verdict.status, "" if event.request else verdict.summary)
            text = f"done, {trust}" if verdict.status == "done" else stopped
            return f"closed by hand as {text}" if verdict.manual else text
        case PullRequestSeen():
            held = f", with {event.unanswered} unanswered past the limit on rounds" if event.unanswered else ""
            return f"its pull request is {event.state}{held}: {event.url}"
        case p.PacketRechecked():
            verb = "holds" if event.holds else "DOES NOT HOLD"
            return _because(f"the verdict on tree {event.tree[:12]} {verb}", event.reason)
    return None


def _what_was_approved(event: p.PacketApproved) -> str:
    if event.subject == "commands":
        return "; ".join(event.commands).strip()
    tree = f"tree {event.tree[:12]}" if event.tree else ""
    if event.subject == "tree":
        return tree
    return f"the work at {tree}" if tree else "the work"


def _of_request(event: Event) -> str | None:
    match event:
        case r.RequestPlanned():
            specs = f", with {', '.join(map(pinned, event.pins))}" if event.pins else ""
            return f"attempt {event.attempt} as {event.agent}, prompt {event.prompt_blob[:12]}{specs}"
        case r.WorkspacePrepared():
            return f"works on branch {event.branch}" if event.branch else f"works in {event.directory}"
        case r.RequestStarted():
            if event.runner in ("claim", "manual"):
                return "no runner: the work is handed in"
            return f"runner {event.runner} started" + (f" with {event.model}" if event.model else "")
        case r.RequestReported(claim=report):
            via = "hand" if report.via == "manual" else report.via.replace("_", " ")
            return _because(f"reports {report.status} (by {via})", report.summary.strip())
        case r.RequestExited():
            ending = "ended" if event.exit_code is None else f"exited with {event.exit_code}"
            cost = "" if event.usage.cost_usd is None else f", ${event.usage.cost_usd:.4f}"
            # Recovery records 0 for the agent of a dead run, whose time nobody took.
            return ending + (f" after {event.duration_ms / 1000:.1f}s" if event.duration_ms else "") + cost
        case r.TreeRecorded():
            conflicts = f", conflicts in {', '.join(event.conflicts)}" if event.conflicts else ""
            return f"{counted(event.files_changed, 'file')} changed, tree {event.tree[:12]}{conflicts}"
        case r.CheckRan():
            return _WHY_A_CHECK_RAN[event.purpose] + _outcome(event.check)
        case CommitPicked():
            return f"taken to {event.branch} as {event.commit[:12]}"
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


def _outcome(check: r.CheckRun) -> str:
    failure = "TIMED OUT" if check.exit_code is None else f"FAILED with {check.exit_code}"
    word = "passed on a retry" if check.flaky else "passed" if check.passed else failure
    return f"{'' if check.required else 'optional '}{check.type} check {word}: {check.command}"
