"""Options that several commands have."""

from typing import Annotated

from typer import Argument, Option

from charter.cli import output
from charter.cli.session import session
from charter.presentation.inputs import assumed_zone, is_seq, parse_time

TABLE_ROWS = 50


def complete_ids(incomplete: str) -> list[tuple[str, str]]:
    from charter.cli.completion import ids

    return ids(incomplete)


def complete_specs(incomplete: str) -> list[str]:
    from charter.cli.completion import specs

    return specs(incomplete)


Id = Annotated[str, Argument(metavar="ID", help="An id, or any unique start of it.", autocompletion=complete_ids)]
Ids = Annotated[
    list[str], Argument(metavar="ID...", help="Ids, or any unique start of each.", autocompletion=complete_ids)
]
Reason = Annotated[str, Option(metavar="TEXT", help="Why, for the record.")]
ForAgent = Annotated[str | None, Option(metavar="NAME", help="Only this role's packets.")]
Limit = Annotated[int | None, Option(min=0, metavar="N", help="Rows to show, 0 for all. A table shows 50 by default.")]
At = Annotated[
    str | None, Option(metavar="SEQ|TIME", help="Go back to an event's number, a date, a time or an age like 2h.")
]


def rows(limit: int | None) -> int:
    """How many rows to fetch; 0 is all."""
    if limit is not None:
        return limit
    return 0 if session.json else TABLE_ROWS


def time_of(at: str | None) -> str | None:
    """The time that ages are counted from under --at."""
    if at is None:
        return None
    return session.ledger().position(at).ts if is_seq(at) else parse_time(at)


def moment(text: str | None) -> str | None:
    """Pass on a typed moment, saying which zone is assumed if it names none."""
    if text and (zone := assumed_zone(text)):
        output.note(f"Reading {output.one_line(text)} as local time, {zone}.")
    return text
