"""Commands that check and hand out evidence: `verify`, receipts, checkpoints, `blame` and `redact`."""

import os
import re
import sys
from getpass import getpass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Struct
from msgspec.structs import asdict
from typer import Argument, Exit, Option

import charter
from charter import Audit, ReceiptAudit
from charter.cli import output
from charter.cli.details import print_checks
from charter.cli.options import Id
from charter.cli.output import log_progress
from charter.cli.session import session
from charter.presentation import choose, last_runs, read_text
from charter.presentation.audits import checkpoint_file_name, counted, describe, pinned, who, writer_words
from charter.presentation.labels import (
    dollars,
    local_time,
    proof_explained,
    some_of,
    state_of,
    where_checked,
    with_proof,
)

if TYPE_CHECKING:
    from charter.presentation import CheckedReceipt, SignedApproval, Signer


APPROVALS_SHOWN = 10
MAX_SECRET_BYTES = 1 << 20

SignWith = Annotated[
    Path | None, Option(metavar="SSH_KEY", help="The key to sign with. By default, [checkpoints] key in charter.toml.")
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Where to write. By default, stdout.")]


def verify(
    checkpoint: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A checkpoint, or a folder of them. Repeatable.")
    ] = None,
    receipt: Annotated[
        Path | None, Option(metavar="FILE", help="A receipt. With no ledger here, it is checked alone.")
    ] = None,
    allowed_signers: Annotated[
        Path | None, Option(metavar="FILE", help="The keys to trust, in ssh-keygen's format.")
    ] = None,
    strict: Annotated[
        bool,
        Option("--strict", help="Exit 1 on any gap in the evidence, such as an unsigned approval."),
    ] = False,
) -> None:
    """Check that the ledger is intact. If it is not, name the first fault and exit 4.

    This checks the hash chain, the stored texts, each packet's history, the signatures and the caches. It also compares
    the log with the hashes recorded in Charter's commits and in your checkpoints.
    """
    if receipt and not checkpoint and not charter.has_ledger() and not os.environ.get("CHARTER_DIR"):
        alone = charter.verify_receipt(receipt, allowed_signers=allowed_signers, strict=strict)
        output.emit(alone) if session.json else _print_receipt_audit(alone)
        raise Exit(0 if alone.ok else 1)
    ledger = session.ledger()
    with log_progress(ledger, "Verifying") as progress:
        audit = charter.verify(
            ledger,
            checkpoints=checkpoint or (),
            receipt=receipt,
            allowed_signers=allowed_signers,
            progress=progress,
            strict=strict,
        )
    output.emit(audit) if session.json else _print_audit(audit)
    if not audit.ok:
        raise Exit(1)


def _print_verdict(what: str, *, ok: bool) -> None:
    if ok:
        output.say(f"{output.paint('OK', 'green')}  {what} is intact.\n")
    else:
        output.say(f"{output.paint('FAILED', 'red')}  {what} is intact, but --strict allows no gap.\n")


def _print_audit(audit: Audit) -> None:
    _print_verdict(f"The ledger {output.clean(audit.ledger)}", ok=audit.ok)
    anchor = audit.anchor
    output.fields(
        [
            ("Chain", f"{counted(audit.seq, 'event')}, ending in {audit.hash[:16]}"),
            ("Lifecycle", f"{counted(audit.packets, 'packet')}: each move was legal, each verified one has its checks"),
            ("Blobs", f"{audit.blobs:,} match their hashes"),
            ("Caches", "agree with the log"),
            ("Anchored", f"up to seq {anchor.seq}, by {anchor.label}{_by(anchor.signer)}" if anchor else ""),
            ("Receipt", f"{_summary(audit.receipt)}\n{_completeness(audit.receipt)}" if audit.receipt else ""),
            ("Approvals", _approvals(audit.signed_approvals)),
            *(
                (label, (f"seq {each.seq}, {who(each.actor, each.person)} {describe(each)}", "yellow"))
                for label, events in (("Redacted", audit.redactions), ("Lost", audit.losses))
                for each in events
            ),
            *(("Gap", (gap, "yellow" if audit.ok else "red")) for gap in audit.gaps),
            ("Not proved", "\n".join(audit.not_proved)),
        ]
    )


def _print_receipt_audit(audit: ReceiptAudit) -> None:
    receipt = audit.receipt
    _print_verdict("The receipt", ok=audit.ok)
    output.fields(
        [
            ("Receipt", _summary(receipt)),
            ("Asked", receipt.title),
            ("Proof", proof_explained(receipt.proof, receipt.proof_reason)),
            ("Checked", where_checked(receipt.checked_in, receipt.sandbox)),
            ("Head", f"{receipt.ledger} at seq {receipt.seq}, {receipt.hash[:16]}"),
            ("Approvals", _approvals(receipt.signed_approvals)),
            ("Redacted", (counted(len(receipt.redacted), "blob"), "yellow") if receipt.redacted else ""),
            *(("Gap", (gap, "yellow" if audit.ok else "red")) for gap in audit.gaps),
            ("Not proved", "\n".join(audit.not_proved)),
        ]
    )


def _summary(receipt: "CheckedReceipt") -> str:
    state = receipt.phase + (", verified" if receipt.verified else ", unverified" if receipt.phase == "DONE" else "")
    state += ", but a recheck failed" if receipt.recheck_holds is False else ""
    size = f"{counted(receipt.events, 'event')}, {counted(receipt.blobs, 'blob')}"
    return f"{receipt.packet} is {state}; {size}{_by(receipt.signer) or ', not signed'}"


def _completeness(receipt: "CheckedReceipt") -> str:
    later = f"; the packet has had {counted(receipt.later_events, 'event')} since" if receipt.later_events else ""
    return f"nothing up to seq {receipt.seq} was left out{later}"


def _approvals(approvals: "list[SignedApproval]") -> str:
    shown = [
        f"seq {each.seq}, {each.packet or f'commit {each.commit:.12}'}{_by(each.signer)}"
        for each in approvals[-APPROVALS_SHOWN:]
    ]
    if earlier := len(approvals) - len(shown):
        shown.insert(0, f"{earlier:,} earlier ones, which --json lists")
    return "\n".join(shown)


def _by(signer: "Signer | None") -> str:
    return f", signed by {signer.principal or f'the key {signer.key}'}" if signer else ""


def checkpoint(sign_with: SignWith = None, to: Output = None) -> None:
    """Sign the log as it is now, so that nobody can cut or rewrite it unnoticed.

    Keep the file where the ledger's writers cannot change it, and check it with `charter verify --checkpoint FILE`.
    --output may be a folder.
    """
    file, text = _file(to), BytesIO()
    made = charter.checkpoint(session.ledger(), file or text, key=sign_with)
    _hand_over(made, f"a checkpoint of seq {made.seq}", file, text, sign_with)


def receipt(
    which: Id,
    sign_with: SignWith = None,
    to: Output = None,
    format_: Annotated[
        str, Option("--format", metavar="charter|in-toto", help="in-toto is a statement with no prompt or output.")
    ] = "charter",
) -> None:
    """Write one file with all of a packet's events, prompts, diffs, check output and approvals.

    `charter verify --receipt FILE` checks it, also with no ledger.
    """
    file, text = _file(to), BytesIO()
    if choose(format_, ("charter", "in-toto"), "--format") == "in-toto":
        stated = charter.attest(session.ledger(), which, file or text, key=sign_with)
        _hand_over(stated, f"the in-toto statement of {stated.packet}", file, text, sign_with)
        return
    made = charter.receipt(session.ledger(), which, file or text, key=sign_with)
    _hand_over(made, f"the receipt of {made.packet}, {counted(made.events, 'event')}", file, text, sign_with)


def _file(to: Path | None) -> Path | None:
    return None if to == Path("-") else to


def _hand_over(made: Struct, what: str, file: Path | None, text: BytesIO, key: Path | None) -> None:
    signed = bool(key or session.ledger().config.checkpoints.key)
    if file and file.is_dir() and isinstance(made, charter.Checkpoint):
        file /= checkpoint_file_name(made)
    if session.json:
        output.emit({**asdict(made), "signed": signed, "file": file, "text": text.getvalue().decode() or None})
    elif file:
        output.say(f"Wrote {what}, to {output.clean(str(file))}")
    else:
        output.verbatim(text.getvalue().decode())
    if not signed:
        output.note("It is not signed, so it proves only as much as the place that keeps it. See --sign-with.")


def blame(place: Annotated[str, Argument(metavar="FILE[:LINE[-LINE]]")]) -> None:
    """Trace a line of code to its commit, packet, prompt, spec versions, agent, checks and approver.

    For a range of lines or a whole file, list the packet of each line.
    """
    if match := re.fullmatch(r"(.+?)(?::|#L)(\d{1,12})(?::\d+)?:?", place.strip()):
        _blame_line(match[1], int(match[2]))
    elif match := re.fullmatch(r"(.+?)(?::|#L)(\d{1,12})(?:-L?|,|\.\.)(\d{1,12})", place.strip()):
        _list_lines(charter.blame_lines(session.ledger(), match[1], int(match[2]), int(match[3])))
    else:
        _list_lines(charter.blame_lines(session.ledger(), place))


def _list_lines(lines: "list[charter.BlamedLine]") -> None:
    if session.json:
        return output.emit(lines)

    def row(line: charter.BlamedLine) -> list[output.Cell]:
        packet, state = (line.packet.id, state_of(line.packet)) if line.packet else ("none", "")
        return [(line.commit or "uncommitted")[:12], packet, state, line.via or "", str(line.line)]

    header, *rows = output.table_lines(["COMMIT", "PACKET", "STATE", "VIA", "LINE"], map(row, lines))
    output.say(header)
    for start, line in zip(rows, lines, strict=True):
        gap = " " * (len(str(lines[-1].line)) - len(str(line.line)))
        output.say(f"{start}{gap}  {output.clean(line.text)}".rstrip())
    return None


def _blame_line(file: str, line: int) -> None:
    found = charter.blame(session.ledger(), file, line)
    if session.json:
        return output.emit(found)
    packet, request, asked = found.packet, found.request, found.asked
    output.say(f"{output.paint(output.clean(f'{found.file}:{found.line}'), 'bold')}  {output.one_line(found.text)}\n")
    output.fields(
        [
            ("Commit", found.commit or "none yet"),
            ("Note", (found.note, "yellow") if found.note else ""),
            ("Packet", f"{packet.id}  {packet.title}"),
            ("State", with_proof(state_of(packet), packet.proof)),
            ("Asked by", f"{who(asked.actor, asked.person)}, {local_time(asked.ts)}"),
            ("Request", f"{request.id}, attempt {request.attempt}, {request.status}"),
            ("Written by", "\n".join(map(writer_words, found.written_by))),
            ("Cost", dollars(request.usage.cost_usd)),
            ("Prompt", f"sha256 {request.prompt_sha256}\ncharter requests {request.id} --prompt"),
            ("Specs", ", ".join(map(pinned, request.pins))),
            ("Approved", "\n".join(f"{who(s.actor, s.person)} {s.text}" for s in found.approvals) or "by nobody"),
        ]
    )
    if request.checks:
        output.heading("Checks")
        print_checks(last_runs(request.checks))
    return None


def recheck(which: Id) -> None:
    """Run a DONE packet's recorded checks on its recorded tree, and record whether the verdict holds.

    Exit 1 if it does not. The checks run the recorded code on this machine, in a sandbox only if
    [sandbox] in charter.toml asks for one.
    """
    from charter.cli.running import Lines

    done = charter.recheck(session.ledger(), which, observer=Lines(session.ledger()))
    if session.json:
        output.emit(done)
    else:
        print_checks(done.checks)
        verdict = output.paint("holds", "green") if done.holds else output.paint("does not hold", "red")
        output.say(f"\nThe verdict of {done.packet} {verdict}: {output.one_line(done.reason)}.")
    if not done.holds:
        raise Exit(1)


def redact(
    blobs: Annotated[list[str] | None, Argument(metavar="[BLOB]...", help="Six or more digits of its name.")] = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Why. It stays in the log.")] = "",
    containing: Annotated[
        str | None, Option(metavar="SECRET", help="Every blob that contains this. With -, it is read from stdin.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would go.")] = False,
) -> None:
    """Delete stored prompts, outputs or diffs for good, and record who did so and why.

    Each such text is a blob. Events and git's objects are not touched."""
    if containing == "-":
        containing = getpass("Secret: ") if sys.stdin.isatty() else read_text("-", MAX_SECRET_BYTES)
    done = charter.redact(session.ledger(), blobs or (), reason=reason, containing=containing, dry_run=dry_run)
    if session.json:
        return output.emit(done)
    verb = "Would remove" if dry_run else "Removed" if done.seq else "Already removed"
    record = f", as seq {done.seq} records" if done.seq else ""
    output.say(f"{verb} {counted(len(done.blobs), 'blob')}{record}." if done.blobs else "No blob contains it.")
    stuck = f"seq {some_of(list(map(str, done.still_in_events)))}, which cannot be changed"
    output.fields(
        [
            ("Blobs", some_of([name[:12] for name in done.blobs])),
            ("Packets", some_of(done.packets)),
            ("Still in", (stuck, "red") if done.still_in_events else ""),
            *(("Still in", (str(path), "red")) for path in done.still_in_files),
            ("Still in", (f"git, under {some_of(done.still_in_refs)}", "red") if done.still_in_refs else ""),
        ]
    )
    if done.still_in_events or done.still_in_files or done.still_in_refs:
        output.say("Charter cannot remove it from there, or from receipts and other copies. Replace the secret.")
    elif done.blobs:
        output.say("Git's trees and commits, receipts and other copies are untouched: replace a secret that leaked.")
    return None
