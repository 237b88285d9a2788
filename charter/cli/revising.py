from typing import Annotated

from typer import Option

import charter
from charter.cli import output
from charter.cli.options import Id
from charter.cli.session import session
from charter.presentation.labels import place_of


def revise(
    packet: Id,
    note: Annotated[str, Option(metavar="TEXT", help="What should change. It becomes the instruction.")] = "",
    comment: Annotated[
        list[str] | None, Option(metavar="FILE:LINE:TEXT", help="A comment on one line of the work. Repeatable.")
    ] = None,
) -> None:
    """Queue a packet that changes DONE or rejected work, and print its id.

    Its agent gets the work's instruction, checks and diff, your comments, and the reason for a rejection.
    """
    ledger = session.ledger()
    revision = charter.get_packet(ledger, charter.revise(ledger, packet, note=note, comments=comment or ()))
    if session.json:
        return output.emit(revision)
    for each in revision.comments:  # so that a wrong line number is seen at once
        output.note(output.one_line(f"On {place_of(each)}: {each.quote or ''}"))
    return output.say(revision.id)
