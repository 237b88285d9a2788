from typing import Annotated

from typer import Argument, Option

import charter
from charter import Remote
from charter.cli import output
from charter.cli.session import session
from charter.presentation.sentences import counted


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
