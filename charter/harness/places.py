"""Where a run keeps things while it lasts, and how its processes are marked."""

import os
from hashlib import sha256
from pathlib import Path

from charter.location import Location, state_folder

TAG = "CHARTER_PROCESS_TAG"  # place:run[:command], inherited by all that a run starts


def place_of(location: Location) -> str:
    """Names this copy of a ledger on this machine. A backup has the same id, but none of its processes."""
    return sha256(os.fsencode(location.directory)).hexdigest()[:10]


def worktrees_folder(location: Location) -> Path:
    """Each name in it ends with the id of the run that made it."""
    return state_folder() / "worktrees" / place_of(location)


def live_folder(location: Location, name: str = "") -> Path:
    """A running request's output so far, a link to its inbox, and the id of its run."""
    return location.directory / "live" / name
