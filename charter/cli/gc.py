import sys
from collections import Counter
from typing import Annotated

import typer
from typer import Argument, Option

import charter
from charter import Collection, Leftover
from charter.cli import output
from charter.cli.session import session
from charter.presentation.sentences import counted

SHOWN_OF_A_KIND = 10


def gc(
    packets: Annotated[
        list[str] | None,
        Argument(metavar="[ID]...", help="Failed or cancelled packets whose unlanded work is to go too."),
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Remove without asking.")] = False,
) -> None:
    """List the trees, branches and refs that finished work no longer needs, and remove them if you agree.

    All that an audit needs is kept. So is work that has not landed, unless you name its packet.
    """
    asks = not (yes or session.json) and sys.stdin.isatty() and sys.stdout.isatty()
    found = charter.gc(session.ledger(), packets or (), yes=yes, confirm=_ask if asks else None)
    if session.json:
        output.emit(found)
        return
    if found.is_empty or not asks:
        _print(found)
    if found.done:
        output.say(f"Freed {_size(found.freed_bytes)}.")
    elif found.is_empty:
        output.say("There is nothing to remove.")
    else:
        output.say("Nothing was removed." if asks else "Nothing was removed. Add --yes to go ahead.")


def _ask(found: Collection) -> bool:
    _print(found)
    return typer.confirm("Go ahead?")


def _print(found: Collection) -> None:
    _print_list("Removed" if found.done else "To remove", found.removed)
    _print_list("Kept", found.kept)
    if found.archived_refs:
        verb = "were" if found.done else "will be"
        output.say(f"{counted(found.archived_refs, 'ref')} {verb} archived: what they hold stays, under few refs.")
    if not found.done and not found.is_empty:
        folders = f"frees {_size(found.freed_bytes)} of folders, and " if found.freed_bytes else ""
        output.say(f"This {folders}packs up to {_size(found.loose_bytes)} of git's loose objects.")
        if found.raises_format_to:
            output.say(
                f"Recording it raises the ledger to format {found.raises_format_to}, which older Charters refuse."
            )


def _print_list(title: str, leftovers: list[Leftover]) -> None:
    if not leftovers:
        return
    output.say(f"{title}:")
    seen: Counter[str] = Counter()
    for each in leftovers:
        seen[each.kind] += 1
        if seen[each.kind] <= SHOWN_OF_A_KIND:
            where = f" on {each.remote}" if each.remote else ""
            size = f" ({_size(each.bytes)})" if each.bytes else ""
            reason = f": {each.reason}" if each.reason else ""
            output.say(output.one_line(f"  {each.kind} {each.name}{where}{size}{reason}"))
    if more := sum(max(0, count - SHOWN_OF_A_KIND) for count in seen.values()):
        output.say(f"  and {more:,} more, which --json lists")


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} KB"
