import sys
from typing import Annotated

from typer import Exit, Option, confirm

import charter
from charter import Landed, Picked
from charter.cli import output
from charter.cli.details import print_checks
from charter.cli.options import Ids
from charter.cli.session import session
from charter.cli.watching import Lines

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
