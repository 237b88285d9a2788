from typing import Annotated

from typer import Exit, Option

import charter
from charter import LedgerDamaged
from charter.cli import output
from charter.cli.progress import log_progress
from charter.cli.session import session
from charter.presentation.sentences import describe

_STYLES = {"ok": "green", "mended": "cyan", "warning": "yellow", "problem": "red", "damaged": "red"}


def doctor(
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Record that missing events or blobs are lost, and go on from what is left.")
    ] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="Why the loss is accepted, for the record.")] = "",
) -> None:
    """Check git, the settings, the runners and the ledger, and clear up after runs that died."""
    with charter.open(actor=session.actor) as ledger:
        findings = []
        if accept_loss:
            for loss in charter.accept_loss(ledger, reason):
                findings.append(charter.Finding("ledger", "mended", f"Seq {loss.seq} {describe(loss)}"))
        with log_progress(ledger, "Verifying") as progress:
            findings += charter.doctor(ledger, progress)
    if session.json:
        output.emit(findings)
    else:
        size = max(len(finding.subject) for finding in findings)
        for finding in findings:
            status = output.paint(finding.status.ljust(7), _STYLES[finding.status])
            output.say(f"{status}  {output.one_line(finding.subject).ljust(size)}  {output.one_line(finding.message)}")
            if finding.hint:
                output.say(" " * (size + 11) + output.paint(output.one_line(finding.hint), "dim"))
    statuses = {finding.status for finding in findings}
    if statuses & {"damaged", "problem"}:
        raise Exit(LedgerDamaged.exit_status if "damaged" in statuses else 1)
