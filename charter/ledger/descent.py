"""Whether a run started this process. Its ancestors say so, whatever it has done to its environment.

A run starts everything under a supervisor, which adopts orphans and has the ledger on its command line.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

MARK = "charter-supervisor"
_MARK_AT = 4  # after `python -I -S supervisor.py`


class Ancestor(Struct, frozen=True):
    """What a supervisor says of the process under it. Only an agent has an inbox and a request."""

    ledger: str = ""
    inbox: str = ""
    request: str = ""

    def words(self) -> list[str]:
        return [MARK, self.ledger, self.inbox, self.request]


def started_by(ledger: Path | None) -> Ancestor | None:
    """The nearest run of this ledger above this process, or with None, of any ledger.

    The environment counts too, since a client's own sandbox can hide a process's ancestors from it.
    """
    for ancestor in _ancestors(look=ledger is None or _has_runs(ledger)):
        if ancestor.ledger and (ledger is None or ancestor.ledger == str(ledger)):
            return ancestor
    return None


def is_supervisor(words: list[str]) -> bool:
    return words[_MARK_AT : _MARK_AT + 1] == [MARK]


def _has_runs(ledger: Path) -> bool:
    """A dead run's mark stays until recovery has ended its processes."""
    try:
        return bool(os.listdir(ledger / "runs"))
    except OSError:
        return False


def _ancestors(*, look: bool) -> Iterator[Ancestor]:
    for words in _command_lines() if look else ():
        if is_supervisor(words):
            yield Ancestor(*words[_MARK_AT + 1 : _MARK_AT + 4])
    if inbox := os.environ.get("CHARTER_INBOX"):
        yield Ancestor(os.environ.get("CHARTER_RUN_LEDGER", ""), inbox, os.environ.get("CHARTER_REQUEST_ID", ""))


def _command_lines() -> Iterator[list[str]]:
    """On Linux this reads /proc itself, since loading psutil would slow every command."""
    if sys.platform != "linux":
        import psutil

        for parent in psutil.Process().parents():
            with suppress(psutil.Error):
                yield parent.cmdline()
        return
    pid = os.getppid()
    with suppress(OSError):
        while pid > 1:
            yield os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
