"""Commands that list packets: `queue` and `work`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charter
from charter import BadInput, Packet
from charter.cli import output
from charter.cli.options import TABLE_ROWS, At, ForAgent, Limit, WithLabel, moment, rows, time_of
from charter.cli.session import session
from charter.presentation import choose
from charter.presentation.labels import age, local_time, proof_note, reason_of, state_of, thread_note, waits_for

_BY_ENDING = {".md": "markdown", ".markdown": "markdown", ".html": "html", ".htm": "html"}
_UNDER_STATE = " " * 13  # past an id, and the gap after it


def queue(
    which: Annotated[str | None, Argument(metavar="[next]", help="Only the first ready packet.")] = None,
    agent: ForAgent = None,
    label: WithLabel = None,
    limit: Limit = None,
    at: At = None,
) -> None:
    """List the queued packets in the order of their priority and age, and say what each waits for."""
    if which is not None:
        choose(which, ["next"], "The word after `queue`")
        packet = charter.next_packet(session.ledger(), agent=agent, label=label, at=moment(at))
        return output.emit(packet) if session.json else _queue_table([packet], time_of(at))
    page = charter.queue(session.ledger(), agent=agent, label=label, limit=rows(limit), at=moment(at))
    if session.json:
        return output.emit(page.items)
    if not page.items:
        return output.say('The queue is empty. Add work with `charter add "..."`, or see `charter work`.')
    _queue_table(page.items, time_of(at))
    return output.remaining(len(page), page.total)


def _queue_table(packets: Sequence[Packet], now: str | None) -> None:
    output.table(
        ["ID", "PRI", "AGENT", "AGE", "INSTRUCTION", "STATE"],
        (
            [
                (packet.id, "bold"),
                (packet.priority, "red" if packet.priority == "P0" else None),
                packet.agent,
                age(packet.created_at, now),
                packet.title,
                ("ready", "green") if packet.ready else (reason_of(packet), "yellow"),
            ]
            for packet in packets
        ),
        flexible=[4, 5],
    )


def work(
    every: Annotated[bool, Option("--all", help="Finished packets too, oldest first.")] = False,
    status: Annotated[
        list[str] | None, Option("--status", metavar="STATUS", help="A phase or status. Repeatable.")
    ] = None,
    agent: ForAgent = None,
    label: WithLabel = None,
    search: Annotated[str | None, Option(metavar="TEXT", help="In the instruction, the id or the source id.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Changed since a time, or an age such as 12h.")] = None,
    format: Annotated[
        str | None, Option("--format", metavar="markdown|html", help="Write a report, by default of the last 24h.")
    ] = None,
    file: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Where the report goes.")] = None,
    limit: Limit = None,
    at: At = None,
) -> None:
    """List active packets and those that need a person, each with its reason and the next command.

    --all, --status, --search and --since include finished packets. --format or --output writes a report instead. It
    says what needs you, what is done and how it is proven, what failed, and what it all cost.
    """
    is_filtered = status or agent or label or search
    if format is not None or file is not None:
        if every or is_filtered or limit is not None:
            raise BadInput(
                "A report is of all packets.", "Leave out --all, --status, --agent, --label, --search and --limit."
            )

        return _report(format, file, moment(since), moment(at))
    at = moment(at)
    page = charter.work(
        session.ledger(),
        all=every,
        status=status or (),
        agent=agent,
        label=label,
        search=search,
        since=moment(since),
        limit=rows(limit),
        at=at,
    )
    if session.json:
        return output.emit(page.items)
    concerns = [] if is_filtered else charter.concerns(session.ledger(), packets=False, at=at)
    _print_concerns(concerns, time_of(at))
    if at is None and not is_filtered:
        _print_trains(charter.trains(session.ledger()))
    if not page.items:
        is_search = is_filtered or every or since
        return output.say("No packet matches." if is_search else "Nothing is active, and nothing needs you.")
    work_table(page.items, time_of(at))
    return output.remaining(len(page), page.total)


def _report(format: str | None, file: Path | None, since: str | None, at: str | None) -> None:
    if format is None and file and (format := _BY_ENDING.get(file.suffix.lower())) is None:
        raise BadInput(f"The name {file.name} does not tell its format.", "End it in .md or .html, or give --format.")
    chosen = choose(format or "", ("markdown", "html"), "--format")
    digest = charter.digest(session.ledger(), since=since or "24h", at=at)
    page = charter.render_digest(digest, chosen)
    if file and str(file) != "-":
        from charter.presentation.audits import write_report

        write_report(file, page)
        output.note(f"Wrote {output.one_line(str(file))}.")
    elif not session.json:
        output.verbatim(page)
    if session.json:
        output.emit(digest)


def _print_concerns(concerns: Sequence["charter.Concern"], now: str | None) -> None:
    for concern in concerns[:TABLE_ROWS]:
        message = f"{concern.packet} is stuck: {concern.message}" if concern.packet else concern.message
        when = f"until {local_time(concern.until)}" if concern.until else f"{age(concern.since, now)} ago"
        output.say(f"{output.paint(output.one_line(message), 'yellow')} ({when})")
        if concern.next_command:
            output.say(output.paint(f"next: {concern.next_command}", "cyan"))
    if concerns:
        output.say()


def _print_trains(trains: Sequence["charter.TrainView"]) -> None:
    for train in trains:
        if train.line:
            output.say(f"Merge train to {output.one_line(train.target)}:")
            for place in train.line:
                output.say(f"  {output.paint(place.packet, 'bold')}  {place.sentence()}")
            output.say()


def work_table(packets: Sequence[Packet], now: str | None = None) -> None:
    """A row for each packet, and under it the reason and the next command where there are any."""
    header, *lines = output.table_lines(
        ["ID", "STATE", "PRI", "AGENT", "CHANGED", "INSTRUCTION"],
        ([(p.id, "bold"), state_of(p), p.priority, p.agent, age(p.updated_at, now), p.title] for p in packets),
        flexible=[5],
    )
    output.say(header)
    for packet, line in zip(packets, lines, strict=True):
        output.say(line)
        if note := proof_note(packet):
            output.say(_UNDER_STATE + output.paint(note, "dim"))
        if pull := packet.pull_request:
            output.say(_UNDER_STATE + output.one_line(f"{pull.url} ({pull.state})"))
        if packet.thread:
            output.say(_UNDER_STATE + output.paint(thread_note(packet), "dim"))
        is_settled = packet.verified and not packet.needs_person
        if not packet.ready and not is_settled:
            why = ": ".join(filter(None, [waits_for(packet), reason_of(packet)]))
            output.say(_UNDER_STATE + output.clip(output.one_line(why), 300))
            if packet.next_command:
                is_held = packet.phase == "BLOCKED" and packet.result and packet.result.held_files
                first = f"charter show {packet.id}, and then " if is_held else ""
                output.say(_UNDER_STATE + output.paint(f"next: {first}{packet.next_command}", "cyan"))
