"""Where a process stands: its ledger and checkout, Charter's own folders, and the run that started it, if one did.

This reads git's files itself, since starting git would cost more.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from charter.events.errors import BadInput, CharterError

LINK_NAME = ".charter"
CONFIG_NAME = "charter.toml"
LEDGER_NAME = "charter"  # in git's directory. In a job's own repository it is a file with the ledger's path.
MARK = "charter-supervisor"
_MARK_AT = 4  # in a supervisor's command line, after `python -I -S supervisor.py`


class Location(Struct, frozen=True):
    directory: Path  # the ledger
    root: Path  # the top of the checkout, or of the project outside git
    git_dir: Path | None  # this checkout's own git directory
    git_common_dir: Path | None  # the one that all worktrees share

    @property
    def has_ledger(self) -> bool:
        return (self.directory / "head").exists() or (self.directory / "events").is_dir()

    @property
    def is_copy(self) -> bool:
        """Whether the ledger is a backup, or another copy, and not the one that this repository's runs write to."""
        if self.git_common_dir is None:
            return False
        own = [_ledger_in(self.git_common_dir), self.root / LINK_NAME]
        if any(self.directory.resolve() == each.resolve() for each in own):
            return False
        has_had_runs = (self.directory / "runs").is_dir()
        return not has_had_runs or any(_is_ledger(each) for each in own)

    def require_outside(self, path: Path | str) -> None:
        """For a path that a caller wants written. Inside the ledger it could replace the log."""
        real = Path(path).expanduser().resolve()
        if self.directory.exists() and any(up.exists() and up.samefile(self.directory) for up in (real, *real.parents)):
            raise BadInput(f"{path} is inside the ledger.", "Choose a path outside it.")


def locate(start: Path | str | None = None) -> Location:
    here = Path(start or ".").resolve()
    override = Path(os.environ["CHARTER_DIR"]).expanduser().resolve() if os.environ.get("CHARTER_DIR") else None
    for folder in (here, *here.parents):
        own = folder / LINK_NAME
        plain = own if not own.is_symlink() and (own / "events").is_dir() else None  # also one made before `git init`
        if git_dir := _git_dir(folder / ".git"):
            common = git_dir / "commondir"
            common_dir = (git_dir / _first_line(common)).resolve() if common.exists() else git_dir
            return Location(override or plain or _ledger_in(common_dir), folder, git_dir, common_dir)
        if plain:
            return Location(override or plain, folder, None, None)
    root = next((folder for folder in (here, *here.parents) if (folder / CONFIG_NAME).exists()), here)
    return Location(override or root / LINK_NAME, root, None, None)


def locate_named(path: Path | str) -> Location:
    """As `locate`, for a path that a caller gave. It may also be a ledger's own folder, as a backup is."""
    folder = Path(path).expanduser().resolve()
    if not folder.exists():
        raise BadInput(f"There is nothing at {path}.", "Name a checkout, or a backup's folder.", code="no_ledger")
    around = locate(folder)
    return replace(around, directory=folder) if _is_ledger(folder) else around


def _is_ledger(folder: Path) -> bool:
    return (folder / "events" / f"{1:012d}.jsonl").is_file()


def _ledger_in(git_dir: Path) -> Path:
    path = git_dir / LEDGER_NAME
    return Path(_first_line(path)) if path.is_file() else path


def _git_dir(marker: Path) -> Path | None:
    if marker.is_file():
        return (marker.parent / _first_line(marker).removeprefix("gitdir: ")).resolve()
    return marker.resolve() if (marker / "HEAD").exists() else None


def _first_line(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).rstrip("\r\n")


def no_ledger(location: Location) -> CharterError:
    if os.environ.get("CHARTER_DIR"):
        message, hint = f"CHARTER_DIR is {location.directory}, which has no ledger.", "Check it, or run `charter init`."
    elif (location.root / CONFIG_NAME).exists():
        message = f"This checkout has a {CONFIG_NAME} but no ledger. A ledger is not part of a clone."
        hint = (
            "Run `charter init` to start a new one, then `charter remote set URL` to join your team's; "
            "or point CHARTER_DIR at a backup."
        )
    else:
        message, hint = "There is no ledger here.", "Run `charter init`."
    return CharterError(message, hint, code="no_ledger")


def state_folder() -> Path:
    """This user's private place for what belongs to no project, such as a shared ledger's password."""
    from platformdirs import user_state_path

    folder = user_state_path("charter")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


def copy_id(location: Location) -> str:
    """Names this copy of a ledger on this machine. A backup has the same id, but none of its processes."""
    return sha256(os.fsencode(location.directory)).hexdigest()[:10]


def jobs_folder() -> Path:
    """Where jobs' trees and inboxes go. On macOS too it is where Linux has it: a space in it would break scripts."""
    from platformdirs.unix import Unix

    folder = Unix("charter").user_state_path
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve() if os.access(folder, os.W_OK) else _temporary_jobs_folder()


def trees_folder() -> Path:
    """The trees of all jobs, of every ledger."""
    return jobs_folder() / "trees"


def _temporary_jobs_folder() -> Path:
    """For a read-only home, as when a project's tests run Charter inside a sandbox."""
    from tempfile import gettempdir

    folder = Path(gettempdir()).resolve() / f"charter-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.geteuid():
        raise CharterError(f"{folder} is another user's.", "Set XDG_STATE_HOME to a folder that you can write.")
    return folder


def live_folder(location: Location, name: str = "") -> Path:
    """A running request's output so far, a link to its inbox, and the id of its run."""
    return location.directory / "live" / name


def slots_folder(location: Location) -> Path:
    """This ledger's trees."""
    return trees_folder() / copy_id(location)


def ignored_folder(location: Location, packet: str = "") -> Path:
    """Copies of the ignored files that a packet's agents made."""
    return location.directory / "ignored" / packet


class Ancestor(Struct, frozen=True):
    """What a supervisor says of the process under it. Only an agent has an inbox and a request."""

    ledger: str = ""
    inbox: str = ""
    request: str = ""

    def words(self) -> list[str]:
        return [MARK, self.ledger, self.inbox, self.request]


def started_by(ledger: Path | None) -> Ancestor | None:
    """The nearest run of this ledger above this process, or with None, of any ledger.

    A run starts everything under a supervisor, which adopts orphans and has the ledger on its command line. So a
    process's ancestors tell, whatever it has done to its environment. The environment counts too, since a client's
    own sandbox can hide the ancestors.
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
