"""Commands that read the log: `events` and `replay`."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import charter
from charter import BadInput, Changes, Entry, EventFilter, Replayed, Story
from charter.cli import output
from charter.cli.details import print_headline
from charter.cli.options import At, Limit, complete_ids, moment, rows
from charter.cli.output import log_progress
from charter.cli.session import session
from charter.presentation import STATUSES, type_of
from charter.presentation.audits import counted, describe, who
from charter.presentation.labels import STYLES, dollars, done_state, local_time, reason_of, some_of, with_proof

if TYPE_CHECKING:
    from charter.presentation import PacketChange, Spending, StoryStep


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


def replay(
    which: Annotated[
        str | None, Argument(metavar="[ID]", help="Tell this packet's story.", autocompletion=complete_ids)
    ] = None,
    since: Annotated[
        str | None, Option("--from", metavar="SEQ|TIME", help="Show what changed after this moment.")
    ] = None,
    until: Annotated[str | None, Option("--to", "--at", metavar="SEQ|TIME", help="Stop at this moment.")] = None,
    limit: Limit = None,
) -> None:
    """Tell what happened, from the log alone.

    With an ID, it tells that packet's story. With --from, it shows what has changed since then. With neither, it
    rebuilds the state of every packet."""
    ledger, since, until = session.ledger(), moment(since), moment(until)
    if which is not None:
        story = charter.story(ledger, which, since=since, at=until)
        return output.emit(story) if session.json else _print_story(story)
    if since is not None:
        changes = charter.changes(ledger, since=since, at=until)
        return output.emit(changes) if session.json else _print_changes(changes, rows(limit))
    with log_progress(ledger, "Replaying") as progress:
        replayed = charter.replay(ledger, at=until, progress=progress)
    return output.emit(replayed) if session.json else _print_replayed(replayed)


def _print_replayed(replayed: Replayed) -> None:
    output.say(f"Replayed {counted(replayed.seq, 'event')} from the log alone.\n")
    phases = ", ".join(f"{replayed.phases[phase]:,} {phase}" for phase in STATUSES if phase in replayed.phases)
    output.fields(
        [
            ("Ledger", replayed.ledger),
            ("Span", f"{local_time(replayed.first_ts)} to {local_time(replayed.last_ts)}" if replayed.seq else ""),
            ("Head", replayed.hash),
            ("Packets", f"{replayed.packets:,}" + (f": {phases}" if phases else "")),
            ("Requests", f"{replayed.requests:,}"),
            ("Specs", f"{replayed.specs:,}"),
        ]
    )


def _print_story(story: Story) -> None:
    packet, asked = story.packet, story.asked
    print_headline(packet)
    files = packet.result.output_files if packet.result else ()
    asker = who(asked.actor, asked.person) + ("" if packet.invoked_by == asked.actor else f", for {packet.invoked_by}")
    output.fields(
        [
            ("Asked by", f"{asker}, {local_time(asked.ts)}"),
            ("Parent", packet.parent),
            ("Outcome", reason_of(packet)),
            ("Changed", some_of(files)),
            ("Commit", packet.commit),
            ("Signed off", packet.signed_off_by),
            ("Cost", _cost(story.spending)),
        ]
    )
    output.say()
    attempts = {request.id: request for request in story.requests}
    for step, line in zip(story.steps, _step_lines(story.steps), strict=True):
        if step.type == "request.planned" and step.request:
            request = attempts[step.request]
            status = output.paint(request.status, STYLES.get(request.status))
            output.say(f"\n{output.paint(f'Attempt {request.attempt}, {request.id}', 'bold')}  {status}")
        output.say(line)
    if story.requests:
        hint = "\n`charter requests ID --prompt` prints a prompt, and `charter show ID --diff` what it changed."
        output.say(output.paint(hint, "dim"))


def _step_lines(steps: "Sequence[StoryStep]") -> list[str]:
    """The last column is left to wrap, since a story must not lose the end of a reason."""
    cells: list[list[output.Cell]] = [[(str(s.seq), "dim"), (local_time(s.ts), "dim"), s.actor] for s in steps]
    lines = output.table_lines(["", "", "", ""], ([*row, "|"] for row in cells))[1:]
    return [line[:-1] + _words(step) for line, step in zip(lines, steps, strict=True)]


def _words(step: "StoryStep") -> str:
    text = output.paint(output.one_line(step.text), "bold" if step.type == "packet.phase_changed" else None)
    email = step.person and step.type != "packet.created" and step.person.email
    return text + (output.paint(f"  ({output.one_line(email)})", "dim") if email else "")


def _print_changes(changes: Changes, limit: int) -> None:
    if not changes.types:
        return output.say(f"Nothing happened between those moments: both are at seq {changes.to_seq}.")
    packets = changes.packets
    output.fields(
        [
            ("Span", f"after seq {changes.from_seq}, up to seq {changes.to_seq}"),
            ("Packets", f"{len(packets):,} changed, of which {sum(not each.before for each in packets):,} are new"),
            ("Requests", f"{changes.types.get('request.planned', 0):,} planned"),
            ("Checks", f"{changes.types.get('check.ran', 0):,} ran"),
            ("Cost", _cost(changes.spending)),
        ]
    )
    if shown := packets[: limit or None]:
        output.say()
        cells: list[list[output.Cell]] = [
            [(each.id, "bold"), each.before or "(new)", _after(each), str(each.events), each.title] for each in shown
        ]
        output.table(["ID", "WAS", "BECAME", "EVENTS", "INSTRUCTION"], cells, flexible=[4])
        output.remaining(len(shown), len(packets))
    if others := changes.others[: limit or None]:
        output.heading("Specs, runs and the ledger")
        output.say("\n".join(_step_lines(others)))
        output.remaining(len(others), len(changes.others))
    return None


def _after(change: "PacketChange") -> output.Cell:
    if change.after != "DONE":
        return change.after, STYLES.get(STATUSES[change.after][0])
    return with_proof(done_state(verified=change.verified, recheck_holds=change.recheck_holds), change.proof)


def _cost(spending: "Spending") -> str:
    if not spending.runs:
        return ""
    known, unknown = spending.runs - spending.unknown_cost, spending.unknown_cost
    parts = [f"{dollars(spending.cost_usd)} for {counted(known, 'agent run')}"] if known else []
    parts += [f"unknown for {counted(unknown, 'agent run')}"] if unknown else []
    if spending.input_tokens or spending.output_tokens:
        parts.append(f"{spending.input_tokens:,} tokens in, {spending.output_tokens:,} out")
    return "; ".join(parts)
