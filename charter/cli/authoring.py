from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charter
from charter import BadInput
from charter.cli import output
from charter.cli import packet_options as o
from charter.cli.options import Id
from charter.cli.session import session
from charter.presentation.inputs import MAX_PACKET_BYTES, read_text


def add(
    instruction: Annotated[str | None, Argument(metavar="INSTRUCTION", help="What to do; - reads stdin.")] = None,
    agent: o.Agent = None,
    priority: o.Priority = None,
    complexity: o.Complexity = None,
    timeout: o.Timeout = None,
    test: o.Test = None,
    check: o.Checks = None,
    optional_check: o.Optional = None,
    criterion: o.Criteria = None,
    file: o.Files = None,
    directory: o.Directories = None,
    ref: o.References = None,
    note: o.Notes = None,
    expect: o.Expect = None,
    spec: o.Specs = None,
    after: o.After = None,
    protect: o.Protect = None,
    prove: o.Prove = None,
    hidden: o.Hidden = None,
    may_change: o.MayChange = None,
    key: o.Key = None,
    source: Annotated[
        str | None, Option("--from", metavar="FILE", help="Packets as JSON or JSON Lines; - reads stdin.")
    ] = None,
) -> None:
    """Queue a packet, and print its id. With --from, queue all the packets in a file, or none."""
    fields = o.packet_fields(locals())
    if source is not None and (instruction is not None or fields):
        raise BadInput("--from takes everything from the file.", "Leave out the instruction and the other options.")
    ledger = session.ledger()
    if source is not None:
        ids = charter.add_from(ledger, source)
    elif instruction is None:
        raise BadInput("Say what to do.", 'As in: charter add "Add JWT auth" --test "pytest -q"')
    else:
        text = read_text("-", MAX_PACKET_BYTES) if instruction == "-" else instruction
        ids = [charter.add(ledger, text, **fields)]
        if (test or check or file or directory) and Path.cwd() != ledger.root:
            output.note(f"Checks and paths start from {output.one_line(str(ledger.root))}, not from this folder.")
    if session.json:
        packets = [charter.get_packet(ledger, each) for each in ids]
        output.emit(packets if source is not None else packets[0])
    else:
        output.say("\n".join(ids))


def edit(
    packet: Id,
    text: Annotated[str | None, Argument(metavar="[INSTRUCTION]", help="The same as --instruction.")] = None,
    instruction: Annotated[str | None, Option(metavar="TEXT", help="A new instruction.")] = None,
    agent: o.Agent = None,
    priority: o.Priority = None,
    complexity: o.Complexity = None,
    timeout: o.Timeout = None,
    test: o.Test = None,
    check: o.Checks = None,
    optional_check: o.Optional = None,
    criterion: o.Criteria = None,
    file: o.Files = None,
    directory: o.Directories = None,
    ref: o.References = None,
    note: o.Notes = None,
    expect: o.Expect = None,
    spec: o.Specs = None,
    after: o.After = None,
    protect: o.Protect = None,
    prove: o.Prove = None,
    hidden: o.Hidden = None,
    may_change: o.MayChange = None,
) -> None:
    """Change a packet that is not running or done.

    An option replaces the old value, even if that is a list. To clear one, give an empty value, as in --after ''.
    --check replaces the required checks, and --optional-check the optional ones.
    """
    given = dict(locals())
    changes = o.packet_fields(given)
    if "verification_spec" in changes:
        before = charter.get_packet(session.ledger(), packet).verification_spec
        changes["verification_spec"] = [*o.checks_kept(before, given), *changes["verification_spec"]]
    if instruction is not None or text is not None:
        changes["instruction"] = instruction if instruction is not None else text
    if not changes:
        raise BadInput("Say what to change.", f"As in: charter edit {packet} --priority P0")
    edited = charter.edit(session.ledger(), packet, **changes)
    if session.json:
        output.emit(edited)
    else:
        output.say(
            f"Edited {edited.id}." + (f" Its commands wait: {edited.next_command}" if edited.held_commands else "")
        )
