"""Commands that decide on work: `cancel`, `retry`, `approve` and `land`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, confirm

import charter
from charter import BadInput, Landed, Ledger, Packet, Picked
from charter.cli import output
from charter.cli.details import print_checks
from charter.cli.options import Id, Reason, complete_ids
from charter.cli.running import Lines
from charter.cli.session import session
from charter.presentation.labels import reason_of, state_of, with_proof

_WHY = {
    "thread": "in the thread of {}",
    "part": "a part of {}",
    "dependency": "{} depends on it",
    "overlap": "{} changes its lines",
}


def land(
    packets: Annotated[
        list[str] | None,
        Argument(metavar="[ID]...", help="By default, all accepted work.", autocompletion=complete_ids),
    ] = None,
    into: Annotated[
        str | None, Option(metavar="BRANCH", help="In place of the current branch. A new one starts at your HEAD.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what it would bring.")] = False,
) -> None:
    """Bring accepted work to your branch, if the checks pass there.

    It shows the work first, and on a terminal it asks. Rejected work stays behind. A packet that you name brings its
    revisions, and if it needs other packets too, a script must give --yes.
    """
    ledger, can_ask = session.ledger(), not (yes or session.json) and sys.stdin.isatty()
    shown: list[Landed] = []

    def show_and_ask(planned: Landed) -> bool:
        _print_plan(planned)
        shown.append(planned)
        is_as_asked = packets and not any(each.extra for each in planned.picked)
        if can_ask and not is_as_asked and not confirm(f"Bring this to {output.one_line(planned.branch)}?", err=True):
            output.note("Nothing was brought.")
            raise Exit(1)
        return True

    shows_first = can_ask or (not session.json and (yes or not packets))
    landed = charter.land(
        ledger,
        packets or None,
        into=into,
        yes=yes,
        dry_run=dry_run,
        confirm=show_and_ask if shows_first else None,
        observer=Lines(ledger),
    )
    if session.json:
        output.emit(landed)
    else:
        if not shown:
            _print_plan(landed)
        _print_landed(landed, is_everything=not packets)
    if not dry_run and any(each.code == "conflict" for each in landed.left_out):
        raise Exit(1)


def _print_plan(planned: Landed) -> None:
    rows: list[list[output.Cell]] = [
        [(each.packet, "bold"), each.title, ("its revert" if each.revert else _why(each), "yellow")]
        for each in planned.picked
    ]
    if rows:
        output.table(["ID", "TITLE", "WHY" if any(row[2][0] for row in rows) else ""], rows, flexible=[1])
    for each in planned.left_out:
        output.say(f"{output.paint('Left out:', 'yellow')} {output.one_line(f'{each.reason} {each.hint}')}")


def _why(picked: Picked) -> str:
    return _WHY.get(picked.why, "").format(picked.needed_by)


def _print_landed(landed: Landed, *, is_everything: bool) -> None:
    branch = output.one_line(landed.branch)
    print_checks(landed.checks)
    if landed.picked and landed.commit:
        trust = "verified" if landed.verified else "unverified, since there is no required check"
        output.say(f"{branch} {'was created' if landed.created else 'is now'} at {landed.commit[:12]}, {trust}.")
    elif landed.left_out and not landed.picked:
        output.say("There is nothing else to bring.")
    elif not landed.picked:
        where = f"{branch} would start at a commit that" if landed.created and not landed.commit else branch
        output.say(f"There is nothing to bring: {where} has {'all accepted' if is_everything else 'that'} work.")


Later = Annotated[bool, Option("--later", help="Run nothing now. The next run will.")]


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
    follow_ups = cancelled.result.follow_up_packets if cancelled.result else []
    for child in (charter.get_packet(session.ledger(), each) for each in follow_ups):
        if child.rejected_on_target:
            print_state(child)
    if cancelled.rejected_on_target:
        output.say(output.paint(f"  or: charter revise {cancelled.id}", "cyan"))
        output.say(output.paint(f"  or: charter cancel {cancelled.id} --keep", "cyan"))
    if revert:
        output.say(f"Reverted in {cancelled.revert_commit[:12]}." if cancelled.revert_commit else "Already reverted.")
        if cancelled.still_on:
            names = output.one_line(", ".join(cancelled.still_on))
            output.say(f"These branches still have the work: {names}. There, `charter land` brings the revert.")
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
        ledger,
        packet,
        note=note,
        keep=keep,
        checks_only=checks_only,
        check_now=not later,
        observer=StepsOnly(ledger, [packet]),
    )
    output.emit(retried) if session.json else print_state(retried)
    if not (session.json or keep or checks_only):
        _mention_edits(retried)
    if checks_only and retried.phase in ("FAILED", "BLOCKED"):
        raise Exit(1)


def approve(
    packets: Annotated[list[str] | None, Argument(metavar="[ID]...", autocompletion=complete_ids)] = None,
    reason: Reason = "",
    sign_with: Annotated[Path | None, Option(metavar="SSH_KEY", help="Sign what is approved.")] = None,
    second: Annotated[bool, Option("--second", help="Take the second agent's work in place of the first's.")] = False,
    later: Later = False,
    commit: Annotated[
        str | None, Option(metavar="REV", help="Approve a commit that no packet made. It needs a reason and a key.")
    ] = None,
) -> None:
    """Let packets that wait for you go on, or sign off work that is DONE.

    Read each first with `charter show`. Held work is checked again and landed, and the packets that waited for it
    are run. A packet that waits because an agent or an import wrote its checks joins the queue.
    """
    if bool(packets) == (commit is not None) or (commit is not None and second):
        raise BadInput("Name the packets to approve, or else one commit with --commit.", "See `charter work`.")
    ledger = session.ledger()
    if not packets:
        from charter.cli.audit import print_approved_commit

        print_approved_commit(charter.approve_commit(ledger, commit or "", reason=reason, sign_with=sign_with))
        return
    approved = charter.approve(
        ledger,
        packets,
        reason=reason,
        sign_with=sign_with,
        second=second,
        check_now=not later,
        observer=StepsOnly(ledger, packets),
    )
    if session.json:
        output.emit(approved[0] if len(packets) == 1 else approved)
    else:
        for packet in approved:
            print_state(packet, "Approved. ")
        if ready := _ready_after(ledger, approved):
            output.say(output.paint(f"To run what waited: charter agent {' '.join(ready)} --exec", "cyan"))
    if any(packet.phase == "FAILED" or packet.cause not in (None, "children") for packet in approved):
        raise Exit(1)


def _ready_after(ledger: Ledger, approved: list[Packet]) -> list[str]:
    def query(now: charter.Snapshot) -> list[str]:
        waiting = dict.fromkeys(name for each in approved for name in now.dependants(each.id, 0))
        return [name for name in waiting if now.packet(name).ready]

    return charter.read(ledger, query)


def _mention_edits(packet: Packet) -> None:
    if packet.edits_in_checkout:
        output.say(f"Its edits stay in the checkout. To undo them: charter show {packet.id} --diff | git apply -R")


class StepsOnly(Lines):
    """The command itself prints the outcome of the packets that it names."""

    def __init__(self, ledger: Ledger, names: list[str]) -> None:
        super().__init__(ledger, several=len(names) > 1)
        self._names = names

    def finished(self, packet: str) -> None:
        if all(charter.get_packet(self._ledger, each).id != packet for each in self._names):
            super().finished(packet)


def print_state(packet: Packet, before: str = "") -> None:
    why = output.one_line(reason_of(packet))
    state = f"{before}{output.paint(packet.id, 'bold')} is {output.paint(*with_proof(state_of(packet), packet.proof))}"
    output.say(f"{state}: {why}" if why else state)
    if packet.phase == "FAILED" and packet.result:
        print_checks([check for check in packet.result.verification_result.checks if not check.passed])
    if packet.next_command and not packet.owner:
        output.say(output.paint(f"next: {packet.next_command}", "cyan"))
