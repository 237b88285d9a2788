from pathlib import Path
from typing import Annotated

from typer import Option

from charter.audit import verification
from charter.audit.sentences import counted, describe, who
from charter.audit.signing import Signer
from charter.audit.verification import Audit
from charter.cli import output
from charter.cli.progress import log_progress
from charter.cli.session import session


def verify(
    checkpoint: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A checkpoint, or a folder of them. Repeatable.")
    ] = None,
    allowed_signers: Annotated[
        Path | None, Option(metavar="FILE", help="The keys to trust, in ssh-keygen's format.")
    ] = None,
) -> None:
    """Check the chain, every blob, the lifecycle, the signatures and the caches. Exit 4 names the first fault.

    The log is also held to the heads in this repository's commit trailers, and in the configured checkpoint folder.
    """
    ledger = session.ledger()
    with log_progress(ledger, "Verifying") as progress:
        audit = verification.verify(
            ledger, checkpoints=checkpoint or (), allowed_signers=allowed_signers, progress=progress
        )
    return output.emit(audit) if session.json else _print_audit(audit)


def _print_audit(audit: Audit) -> None:
    output.say(f"{output.paint('OK', 'green')}  The ledger {output.clean(audit.ledger)} is intact.\n")
    anchor = audit.anchor
    output.fields(
        [
            ("Chain", f"{counted(audit.seq, 'event')}, ending in {audit.hash[:16]}"),
            ("Lifecycle", f"{counted(audit.packets, 'packet')}: each move was legal, each verified one has its checks"),
            ("Blobs", f"{audit.blobs:,} match their hashes"),
            ("Caches", "agree with the log"),
            ("Anchored", f"up to seq {anchor.seq}, by {anchor.label}{_by(anchor.signer)}" if anchor else ""),
            ("Approvals", "\n".join(f"seq {a.seq}, {a.packet}{_by(a.signer)}" for a in audit.signed_approvals)),
            *(("Redacted", (f"seq {e.seq}, {who(e)} {describe(e)}", "yellow")) for e in audit.redactions),
            *(("Lost", (f"seq {e.seq}, {who(e)} {describe(e)}", "yellow")) for e in audit.losses),
            *(("Note", (note, "yellow")) for note in audit.notes),
            ("Not proved", "\n".join(audit.not_proved)),
        ]
    )


def _by(signer: Signer | None) -> str:
    return f", signed by {signer.principal or f'the key {signer.key}'}" if signer else ""
