"""What one ecosystem says about preparing and checking a project."""

import posixpath
import re

from msgspec import Struct

from charter.events.work import CheckType

_UNFIT = {
    "watches for changes": r"--watch(All)?(=true|(?![\w=-]))|\btsc\b[^&;|\n]* -w\b|\bnodemon\b|\bvitest watch",
    "rewrites files": (
        r"--(fix|write|apply|apply-unsafe|updateSnapshot|update-snapshots)(?![\w-])|\b(jest|vitest)\b[^&;|\n]* -u\b"
        r"|\b(prettier|gofmt|goimports)\b[^&;|\n]* -w\b|\bclang-format\b[^&;|\n]* -i\b|\bpre-commit run\b|\bgo fmt\b"
        r"|\b(black|isort|ruff format|cargo fmt)\b(?![^&;|\n]*--(check|diff))"
    ),
    "needs the network": (
        r"\b(curl|wget|docker|dlx|uvx)\b|\bnpx (-y|--yes|-p|--package)\b|\b(npm|pnpm|yarn) (audit|ci|install)\b"
        r"|\b(pip3?|go|playwright) install\b"
    ),
}


class Candidate(Struct, frozen=True):
    """A check that is yet to be tried. If it fails in a clean tree, it is tried after each of `builds` in turn."""

    type: CheckType
    command: str
    builds: tuple[str, ...] = ()
    cwd: str | None = None


class Recipe(Struct, kw_only=True):
    kind: str  # as a person would say it: "Python (uv)"
    programs: list[str]  # which must be installed
    setup: list[str] = []  # commands, in order
    inputs: list[str] = []  # patterns, as in .gitignore
    caches: list[str] = []
    checks: list[Candidate] = []
    tools: list[str] = []  # a Make target that runs one of these repeats this recipe's checks
    is_workspace: bool = False  # the packages below it cannot be installed alone
    notes: list[str] = []


def why_unfit(script: str) -> str | None:
    """Why these commands cannot be a check, if they cannot."""
    return next((why for why, pattern in _UNFIT.items() if re.search(pattern, script)), None)


def frozen_if_possible(frozen: str, resolving: str) -> str:
    """An agent that adds a dependency is often not allowed to run the tool that updates the lock file."""
    return f"{frozen} || {resolving}"


def exactly(path: str) -> str:
    """The pattern for one file, or for all that is in one folder."""
    path = posixpath.normpath(path)
    return "*" if path == "." else "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", path)
