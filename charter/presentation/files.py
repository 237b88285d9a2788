"""The files that a command writes: their names, and where they may go."""

from pathlib import Path

from charter.events.errors import BadInput
from charter.ledger.location import locate
from charter.signing.checkpoints import file_name as checkpoint_file_name

__all__ = ["checkpoint_file_name", "require_outside_ledger"]


def require_outside_ledger(path: Path) -> None:
    if path.resolve().is_relative_to(locate().directory.resolve()):
        raise BadInput(f"{path} is inside the ledger.", "Choose a path outside it.")
