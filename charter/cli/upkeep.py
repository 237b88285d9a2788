"""Commands that keep a ledger well: `doctor`, `gc`, `remote` and `export`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Struct, to_builtins
from typer import Argument, Exit, Option

import charter
from charter import BadInput, Collection, LedgerDamaged, Leftover, Remote
from charter.cli import output
from charter.cli.options import At, moment
from charter.cli.output import log_progress
from charter.cli.session import session
from charter.presentation import choose
from charter.presentation.audits import counted, describe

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


SHOWN_OF_A_KIND = 10


def gc(
    packets: Annotated[
        list[str] | None,
        Argument(metavar="[ID]...", help="Packets whose unlanded work and ignored files are to go too."),
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Remove without asking.")] = False,
) -> None:
    """List the trees, branches and refs that finished work no longer needs, and remove them if you agree.

    All that an audit needs is kept. So are unlanded work and agents' ignored files, unless you name their packet.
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


def set_(
    url: Annotated[
        str, Argument(metavar="URL", help="postgresql://USER@HOST/DATABASE. Add ?ledger=NAME for one of several.")
    ],
) -> None:
    """Upload this ledger to an empty database, or join the one that is there. Safe to repeat.

    To join, this ledger must be new, or an earlier state of the server's. Put the password in ~/.pgpass or in
    PGPASSWORD.
    """
    remote = charter.set_remote(url, progress=_progress)
    if session.json:
        return output.emit(remote)
    verb = "Uploaded {} to {}." if remote.action == "uploaded" else "Joined {} at {}."
    output.say(output.clean(verb.format(_named(remote), remote.url)))
    if remote.password_file:
        output.say(f"The password is kept in {output.clean(str(remote.password_file))}, which only you can read.")
    return None


def unset(
    force: Annotated[
        bool, Option("--force", help="Leave even if the server or the git remote cannot be read.")
    ] = False,
) -> None:
    """Fetch every event, blob and recorded tree, and go on with local files. The server's ledger stays as it is."""
    remote = charter.unset_remote(force=force, progress=_progress)
    if session.json:
        return output.emit(remote)
    return output.say(output.clean(f"Left {remote.url}. {_named(remote)} is in local files."))


def _named(remote: Remote) -> str:
    return f"{remote.ledger} ({counted(remote.seq, 'event')})"


def _progress(text: str) -> None:
    output.note(output.paint(output.one_line(text), "dim", err=True))


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the files go.")],
    format: Annotated[str, Option("--format", metavar="board|parquet|ledger", help="What to write.")] = "board",
    at: At = None,
) -> None:
    """Write the ledger out: as a board (packets.json and results.json), as Parquet tables, or as a backup."""
    format = choose(format, ("board", "parquet", "ledger"), "--format")
    if at is not None and format == "ledger":
        raise BadInput("A backup has the whole history, so it takes no --at.", "Leave it out.")
    written: Struct
    if format == "board":
        written = charter.export_board(session.ledger(), folder, at=moment(at))
    elif format == "parquet":
        written = charter.export_parquet(session.ledger(), folder, at=moment(at))
    else:
        written = charter.export_ledger(session.ledger(), folder)
    if session.json:
        output.emit(written)
    else:
        values = to_builtins(written, enc_hook=str)
        output.fields((name.replace("_", " ").capitalize(), _plain(value)) for name, value in values.items())


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_plain(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return "\n".join(map(_plain, value))
    return "" if value is None else str(value)
