"""What a process is given, and the sandbox around it, by bubblewrap. docs/guarantees.md says what each mode stops."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from charter.events.errors import CharterError
from charter.events.packets import SandboxMode
from charter.location import Location, jobs_folder, state_folder, trees_folder
from charter.masking import holds_secret

TAG = "CHARTER_PROCESS_TAG"  # ledger:run[:command], inherited by all that a run starts

REQUEST_VARIABLES = (
    "CHARTER_REQUEST_ID",
    "CHARTER_PACKET_ID",
    "CHARTER_PROMPT_FILE",
    "CHARTER_PROMPT_SHA256",
    "CHARTER_INBOX",
    "CHARTER_RUN_LEDGER",
    "CHARTER_ACTOR",
)

ProcessRole = Literal["agent", "check", "setup", "publish"]


class Site(Struct, kw_only=True, frozen=True):
    """Where a process runs, and as what."""

    role: ProcessRole
    folder: Path  # the files that it works on
    scratch: Path  # a folder of its own, for caches and reports
    variables: Mapping[str, str]
    borrows_from: Path | None = None  # the folder whose ignored files are lent to a check, some of them by link
    inbox: Path | None = None  # an agent's, with the request that it is for
    request: str = ""


# Root keeps what it needs to act as root on files, and to start a sandbox of its own. It cannot undo this one.
_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETUID")


@cache
def why_unavailable() -> str | None:
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    if not shutil.which("bwrap"):
        return "bubblewrap (bwrap) is not installed"
    trial = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", *_capabilities(), "true"]
    done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        return f"bubblewrap cannot make its namespaces here ({' '.join(done.stderr.split())})"
    return None


def mode_in_force(wanted: SandboxMode) -> SandboxMode:
    if wanted == "off" or not (reason := why_unavailable()):
        return wanted
    if wanted == "auto":
        return "off"
    raise CharterError(
        f'The sandbox is set to "strict", but {reason}.',
        'Install bubblewrap and allow user namespaces, or set `mode` under [sandbox] to "auto".',
        code="no_sandbox",
    )


def sandbox_command(mode: SandboxMode, site: Site, location: Location, unreadable: Iterable[Path]) -> list[str]:
    """What to put before a command. A later mount covers an earlier one, so each comes after the folders above it."""
    if is_strict(mode, site):
        words = ["--ro-bind", "/", "/", "--dev", "/dev", "--bind", "/proc", "/proc", "--unshare-net"]
        writable = dict.fromkeys((Path("/tmp"), Path("/var/tmp"), Path(tempfile.gettempdir())), True)
        writable[Path.home()] = False
    else:
        words = ["--dev-bind", "/", "/"]
        writable = {}
    writable |= dict.fromkeys(_guarded(location), False)
    writable |= dict.fromkeys(filter(None, (site.folder, site.scratch, site.inbox)), True)
    if site.borrows_from:
        writable[site.borrows_from] = False
    mounts = {
        real: ["--bind" if may_write else "--ro-bind", str(real), str(real)]
        for path, may_write in writable.items()
        if (real := path.resolve()).exists()
    }
    trees = str(trees_folder())
    mounts[Path(trees)] = ["--tmpfs", trees]  # so it sees no tree but its own. Hidden tests lie in check trees.
    words += [*(word for path in sorted(mounts) for word in mounts[path]), "--remount-ro", trees]
    for path in sorted(unreadable, reverse=True):  # what is inside a folder goes before the folder
        if path.is_dir():
            words += ["--tmpfs", str(path), "--remount-ro", str(path)]
        elif path.exists():
            words += ["--ro-bind", os.devnull, str(path)]
    return ["bwrap", *words, *_capabilities(), "--"]


def is_strict(mode: SandboxMode, site: Site) -> bool:
    return mode == "strict" and site.role == "check"


def strict_environment(variables: Mapping[str, str], site: Site) -> dict[str, str]:
    """No secrets, and the tools' caches in a folder that the check may write."""
    cache_folder = site.scratch / "cache"
    caches = {"XDG_CACHE_HOME": "", "GOCACHE": "go-build", "npm_config_cache": "npm", "UV_CACHE_DIR": "uv"}
    kept = {name: value for name, value in variables.items() if not holds_secret(name, value)}
    users_cache = Path(variables.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept.setdefault("COREPACK_HOME", str(users_cache / "node/corepack"))  # it cannot download pnpm or Yarn again
    return kept | {name: str(cache_folder / folder) for name, folder in caches.items()}


def _guarded(location: Location) -> list[Path]:
    """The ledger, the user's repository with the git settings that Charter itself obeys, and all jobs' folders."""
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    users = Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
    git = [location.root / ".git", location.git_common_dir, users if users.is_file() else None, settings / "git"]
    if location.git_common_dir and location.git_common_dir.name == ".git":
        git.append(location.git_common_dir.parent)  # the main checkout, for a run from a linked worktree
    return [location.directory, location.root, *filter(None, git), state_folder(), jobs_folder()]


def _capabilities() -> list[str]:
    if os.geteuid():
        return []
    return ["--cap-drop", "ALL", *(word for name in _ROOT_KEEPS for word in ("--cap-add", f"CAP_{name}"))]
