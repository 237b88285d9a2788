from typing import Annotated

from typer import Exit, Option

from charter.audit import losses
from charter.audit.sentences import describe
from charter.cli import output
from charter.cli.progress import log_progress
from charter.cli.session import session
from charter.events.errors import LedgerDamaged
from charter.ledger.core import open_ledger
from charter.project import doctor as checkup

_STYLES = {"ok": "green", "mended": "cyan", "warning": "yellow", "problem": "red", "damaged": "red"}


def doctor(
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Record that missing events or blobs are lost, and go on from what is left.")
    ] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="Why the loss is accepted, for the record.")] = "",
) -> None:
    """Check git, the settings, the runners and the ledger, and clear up after runs that died."""
    with open_ledger(actor=session.actor) as ledger:
        findings = []
        if accept_loss:
            for loss in losses.accept_loss(ledger, reason):
                findings.append(checkup.Finding("ledger", "mended", f"Seq {loss.seq} {describe(loss)}"))
        with log_progress(ledger, "Verifying") as progress:
            findings += checkup.doctor(ledger, progress)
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
