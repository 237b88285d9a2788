import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

import charter
from charter import Audit, ReceiptAudit
from charter.cli import output
from charter.cli.progress import log_progress
from charter.cli.session import session
from charter.presentation.labels import where_checked
from charter.presentation.proofs import proof_explained
from charter.presentation.sentences import counted, describe, who

if TYPE_CHECKING:
    from charter.presentation.result_types import CheckedReceipt, SignedApproval, Signer

APPROVALS_SHOWN = 10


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
                ("Redacted", (f"seq {e.seq}, {who(e.actor, e.person)} {describe(e)}", "yellow"))
                for e in audit.redactions
            ),
            *(("Lost", (f"seq {e.seq}, {who(e.actor, e.person)} {describe(e)}", "yellow")) for e in audit.losses),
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
    shown = [f"seq {each.seq}, {each.packet}{_by(each.signer)}" for each in approvals[-APPROVALS_SHOWN:]]
    if earlier := len(approvals) - len(shown):
        shown.insert(0, f"{earlier:,} earlier ones, which --json lists")
    return "\n".join(shown)


def _by(signer: "Signer | None") -> str:
    return f", signed by {signer.principal or f'the key {signer.key}'}" if signer else ""
