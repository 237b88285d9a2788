import json
import shutil
import sys
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import Annotated

from typer import Option

import charter
from charter import BadInput, Entry, EventFilter
from charter.cli import output
from charter.cli.options import At, Limit, complete_ids, moment, rows
from charter.cli.session import session
from charter.presentation.labels import local_time
from charter.presentation.sentences import describe
from charter.presentation.vocabulary import type_of

FOLLOW_BACKLOG = 10
TEXT_COLUMNS = 300


def events(
    packet: Annotated[
        str | None, Option(metavar="ID", help="Only one packet's, or one request's.", autocompletion=complete_ids)
    ] = None,
    types: Annotated[
        list[str] | None, Option("--type", metavar="TYPE", help="check.ran, packet or 'landing.*'. Repeatable.")
    ] = None,
    since: Annotated[str | None, Option(metavar="SEQ|TIME", help="Only what followed this moment.")] = None,
    tail: Annotated[int | None, Option(min=1, metavar="N", help="Only the last N.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    limit: Limit = None,
    at: At = None,
) -> None:
    """Print the log's events, oldest first.

    For this command, --actor picks the events of one name or e-mail address. --json prints the events as they are
    stored: in an array, or with --follow one on each line.
    """
    ledger = session.ledger()
    wanted = EventFilter(packet=packet, types=types or (), actor=session.actor, since=moment(since), at=moment(at))
    if follow:
        if at or limit:
            raise BadInput("--follow has no end, so it cannot take --at or --limit.", "--tail N sets where it starts.")
        backlog = tail or (None if since or packet else FOLLOW_BACKLOG)
        return _print_live(charter.follow_events(ledger, wanted, backlog=backlog))
    count = tail or rows(limit)
    if session.json:
        return _print_array(
            charter.list_events(ledger, wanted, limit=count, last=bool(tail))
            if count
            else charter.read_events(ledger, wanted)
        )
    if not count:
        return _print_live(charter.read_events(ledger, wanted))  # a whole log is too long to hold for aligning
    page = charter.list_events(ledger, wanted, limit=count, last=bool(tail))
    if not page.items:
        return output.say("No event matches.")
    output.table(["SEQ", "TIME", "ACTOR", "TYPE", "PACKET", "WHAT"], map(_cells, page), flexible=[5])
    if not tail and page.total > len(page):
        hint = f"... and {page.total - len(page):,} more. --limit 0 shows all, and --tail N the last."
        output.say(output.paint(hint, "dim"))
    return None


def _cells(entry: Entry) -> list[tuple[str, str | None]]:
    event = entry.event
    return [
        (str(event.seq), "dim"),
        (local_time(event.ts), "dim"),
        (event.actor, None),
        (type_of(event), "cyan"),
        (getattr(event, "packet", ""), "bold"),
        (output.clip(output.one_line(describe(event)), TEXT_COLUMNS), None),
    ]


def _print_live(entries: Iterable[Entry]) -> None:
    for entry in entries:
        if session.json:
            output.say(_json(entry))
        else:
            sized = zip(_cells(entry), (6, 0, 8, 20, 11, 0), strict=True)
            output.say("  ".join(output.paint(output.one_line(text).ljust(n), style) for (text, style), n in sized))
        sys.stdout.flush()


def _print_array(entries: Iterable[Entry]) -> None:
    # Spooled, so that damage found half-way gives an error object alone, and never half an array before it.
    with SpooledTemporaryFile(16 << 20) as spool:
        spool.write(b"[")
        for index, entry in enumerate(entries):
            spool.write((b",\n" if index else b"") + _json(entry).encode())
        spool.write(b"]\n")
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)


def _json(entry: Entry) -> str:
    """The stored line, with escapes for the control characters that JSON allows raw."""
    text = entry.line[:-1].decode()
    return text if text.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
