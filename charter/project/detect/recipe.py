"""What one language says about preparing and checking one project."""

from collections.abc import Sequence

from msgspec import Struct

from charter.events.work import Check, CheckType
from charter.project.detect.tools import Call


class Candidate(Struct, frozen=True):
    """A check that is yet to be tried. If it fails in a clean tree, it is tried after each of `builds` in turn."""

    check: Check
    runs: frozenset[str]  # the tools and programs whose work it does
    builds: tuple[str, ...] = ()
    needs: str | None = None  # such as "a browser". Then it is never tried.


class Recipe(Struct, kw_only=True):
    """Commands run in `folders[0]`, and patterns, which are as in .gitignore, start there."""

    language: str
    manager: str = ""
    folders: list[str]  # its own, and then those of its workspace's members
    programs: list[str]  # which must be installed
    setup: list[str] = []
    lock: str | None = None
    inputs: list[str] = []
    caches: list[str] = []
    packages: set[str] = set()  # what it depends on
    checks: list[Candidate] = []
    notes: list[str] = []

    @property
    def kind(self) -> str:
        """As a person would say it: "Python (uv) in backend"."""
        manager, folder = self.manager and f" ({self.manager})", self.folders[0] and f" in {self.folders[0]}"
        return self.language + manager + folder


def candidate(check_type: CheckType, command: str, folder: str, *runs: str) -> Candidate:
    return Candidate(Check(type=check_type, command=command, cwd=folder or None), frozenset(runs))


def candidate_for_calls(check: Check, calls: list[Call], builds: Sequence[str] = ()) -> Candidate:
    """`calls` are what the check's command comes down to."""
    runs = frozenset(call.name for call in calls if not call.is_plumbing)
    return Candidate(check, runs, tuple(builds), next((call.needs for call in calls if call.needs), None))


def candidate_for_tool(call: Call, prefix: str = "", target: str = ".") -> Candidate:
    assert call.tool
    command, fix = call.commands(prefix, target)
    return candidate_for_calls(Check(type=call.tool.type, command=command, cwd=call.folder or None, fix=fix), [call])
