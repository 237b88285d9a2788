from pathlib import Path
from typing import Annotated

from msgspec import Struct, to_builtins
from typer import Argument, Option

import charter
from charter import BadInput
from charter.cli import output
from charter.cli.options import At, moment
from charter.cli.session import session
from charter.presentation.inputs import choose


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
