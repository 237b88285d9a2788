"""Commands that decide on work: `cancel`, `retry`, `approve` and `land`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, confirm

import charter
from charter import Landed, Packet, Picked
from charter.cli import output
from charter.cli.details import print_checks
from charter.cli.options import Id, Ids, Reason
from charter.cli.running import Lines
from charter.cli.session import session
from charter.presentation.labels import reason_of, state_of, with_proof

_WHY = {
    "named": "",
    "thread": "in the thread of {}",
    "part": "a part of {}",
    "dependency": "{} depends on it",
    "overlap": "{} changes its lines",
}


def land(
    packets: Ids,
    into: Annotated[str, Option(metavar="BRANCH", help="A local branch. A new one starts at your HEAD.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Bring the other packets that it needs, without asking.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would bring.")] = False,
) -> None:
    """Bring only these packets to a branch, if the checks pass there.

    Their revisions come with them. If they need other packets too, it asks first. The branch gets all of them or none.
    """
    ledger = session.ledger()
    if not (yes or dry_run or session.json) and sys.stdin.isatty():
        packets += _agreed_extras(charter.land(ledger, packets, into=into, dry_run=True))
    landed = charter.land(ledger, packets, into=into, yes=yes, dry_run=dry_run, observer=Lines(ledger))
    if session.json:
        return output.emit(landed)
    if not landed.picked:
        where = f"{into} would start at a commit that" if landed.created and dry_run else into
        return output.say(f"{output.one_line(where)} has that work already.")
    output.say("\n".join(_table(landed.picked)))
    print_checks(landed.checks)
    if landed.commit:
        trust = "verified" if landed.verified else "unverified, since there is no required check"
        verb = "was created" if landed.created else "is now"
        output.say(f"{output.one_line(into)} {verb} at {landed.commit[:12]}, {trust}.")
    return None


def _agreed_extras(planned: Landed) -> list[str]:
    extras = [each for each in planned.picked if each.extra]
    if extras:
        output.note("\n".join(["It must also bring:", *_table(extras)]))
        if not confirm("Bring them too?", err=True):
            output.note("Nothing was brought.")
            raise Exit(1)
    return [each.packet for each in extras]


def _table(picked: list[Picked]) -> list[str]:
    rows: list[list[output.Cell]] = [
        [(each.packet, "bold"), (each.commit or "")[:12], each.title, (_WHY[each.why].format(each.needed_by), "yellow")]
        for each in picked
    ]
    return output.table_lines(["ID", "COMMIT", "INSTRUCTION", "WHY"], rows, flexible=[2])


Later = Annotated[bool, Option("--later", help="Do not run the checks now. The next run will.")]


def cancel(
    packet: Id,
    reason: Reason = "",
    revert: Annotated[bool, Option("--revert", help="Undo its commit, if the checks pass without it.")] = False,
    keep: Annotated[bool, Option("--keep", help="Record that its commit stays on purpose.")] = False,
) -> None:
    """Stop a packet and its agent, or reject work that is DONE.

    Rejecting does not remove a commit that has landed. Add --revert to undo it or --keep to leave it, or else run
    `charter revise`.
    """
    cancelled = charter.cancel(session.ledger(), packet, reason=reason, revert=revert, keep=keep)
    if session.json:
        return output.emit(cancelled)
    print_state(cancelled)
    if cancelled.rejected_on_target:
        output.say(output.paint(f"  or: charter revise {cancelled.id}", "cyan"))
        output.say(output.paint(f"  or: charter cancel {cancelled.id} --keep", "cyan"))
    if revert:
        output.say(f"Reverted in {cancelled.revert_commit[:12]}." if cancelled.revert_commit else "Already reverted.")
    elif keep and cancelled.commit:
        output.say(
            f"Its commit {cancelled.commit[:12]} stays landed. To undo it: charter cancel {cancelled.id} --revert"
        )
    if (pull := cancelled.pull_request) and pull.state == "open":
        output.say(f"Its pull request stays open until you close it: {output.one_line(pull.url)}")
    _mention_edits(cancelled)
    if cancelled.dependants:
        output.say(f"These depend on it: {', '.join(cancelled.dependants)}")
    return None


def retry(
    packet: Id,
    note: Annotated[str, Option(metavar="TEXT", help="An answer or advice for the agent.")] = "",
    keep: Annotated[bool, Option("--keep", help="Go on from the last attempt's edits.")] = False,
    checks_only: Annotated[bool, Option("--checks-only", help="Run no agent, and check those edits again.")] = False,
    later: Later = False,
) -> None:
    """Queue a failed, blocked or cancelled packet again, with a fresh count of attempts."""
    ledger = session.ledger()
    retried = charter.retry(
        ledger, packet, note=note, keep=keep, checks_only=checks_only, check_now=not later, observer=StepsOnly(ledger)
    )
    output.emit(retried) if session.json else print_state(retried)
    if not (session.json or keep or checks_only):
        _mention_edits(retried)
    if checks_only and retried.phase in ("FAILED", "BLOCKED"):
        raise Exit(1)


def approve(
    packets: Ids,
    reason: Reason = "",
    sign_with: Annotated[Path | None, Option(metavar="SSH_KEY", help="Sign what is approved.")] = None,
    second: Annotated[bool, Option("--second", help="Take the second agent's work in place of the first's.")] = False,
    later: Later = False,
) -> None:
    """Let a packet that waits for you go on, or sign off work that is DONE.

    Read it first with `charter show`. If it waits because it changed a test, it is then checked again and
    landed. If it waits because an agent or an import wrote its checks, it joins the queue.
    """
    ledger = session.ledger()
    approved = charter.approve(
        ledger,
        packets,
        reason=reason,
        sign_with=sign_with,
        second=second,
        check_now=not later,
        observer=StepsOnly(ledger),
    )
    if session.json:
        output.emit(approved[0] if len(packets) == 1 else approved)
    else:
        for packet in approved:
            print_state(packet, "Approved. ")
    if any(packet.phase == "FAILED" or packet.cause not in (None, "children") for packet in approved):
        raise Exit(1)


def _mention_edits(packet: Packet) -> None:
    if packet.edits_in_checkout:
        output.say(f"Its edits stay in the checkout. To undo them: charter show {packet.id} --diff | git apply -R")


class StepsOnly(Lines):
    """The command prints the outcome itself."""

    def finished(self, packet: str) -> None:
        pass


def print_state(packet: Packet, before: str = "") -> None:
    why = output.one_line(reason_of(packet))
    state = f"{before}{output.paint(packet.id, 'bold')} is {output.paint(*with_proof(state_of(packet), packet.proof))}"
    output.say(f"{state}: {why}" if why else state)
    if packet.phase == "FAILED" and packet.result:
        print_checks([check for check in packet.result.verification_result.checks if not check.passed])
    if packet.next_command and not packet.owner:
        output.say(output.paint(f"next: {packet.next_command}", "cyan"))
