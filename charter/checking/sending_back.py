"""Which findings go back to an interactive agent, and in what words."""

import time
from collections.abc import Set

from msgspec import Struct

from charter.checking.outcome import Checked, FailsOnBaseToo
from charter.events.errors import CharterError
from charter.findings import Finding, Hold, feedback, of_kind
from charter.judge.gates.results import CheckFailed
from charter.judge.judging import Verdict, WrongFiles
from charter.judge.trees import Listener
from charter.names import clipped, start_and_end, without_controls

MAX_FEEDBACK_CHARS = 9000  # Claude Code cuts a hook's output at 10,000
MAX_TOLD = 5

_START = "Charter checked your work in a clean copy, and it is not done:"
_IF_MEANT = "If the task needs that change, keep it, say why, and stop again. The user will be told, and decides."


class Judged(Struct, frozen=True):
    checked: Checked
    verdict: Verdict

    @property
    def holds(self) -> set[str]:
        return {key for hold in of_kind(Hold, self.verdict.findings) for key in _keys(hold)}

    @property
    def summary(self) -> str:
        """For the person. Empty if it passed."""
        found = [each for each in self.checked.findings if each.level != "note"]
        lines = [
            "- "
            + ":".join(str(part) for part in (each.file, each.line, f" {clipped(each.message, 200)}") if part).strip()
            for each in found[:MAX_TOLD]
        ]
        return without_controls("\n".join([*lines, "`charter check` shows the whole verdict."])) if found else ""

    def reasons(self, raised: Set[str]) -> str:
        """What the agent is told. Empty if nothing is its fault, or if it has heard of each hold."""
        reasons = [
            each
            for each in self.verdict.obstacles
            if _is_its_doing(each) and not (isinstance(each, Hold) and _keys(each) <= raised)
        ]
        if not reasons:
            return ""
        text = start_and_end(feedback(reasons, self.verdict.findings, can_report=False), MAX_FEEDBACK_CHARS)
        return "\n\n".join([_START, without_controls(text), *([_IF_MEANT] if of_kind(Hold, reasons) else [])])


class Deadline(Listener):
    def __init__(self, seconds: float) -> None:
        self._seconds, self._start = seconds, time.monotonic()

    def guard(self) -> None:
        if time.monotonic() - self._start > self._seconds:
            raise CharterError(f"It ran out of time after {self._seconds:g} seconds.", "Run `charter check` yourself.")


def _is_its_doing(finding: Finding) -> bool:
    if isinstance(finding, CheckFailed):
        return finding.ran.failed  # and did not run out of time
    return not isinstance(finding, FailsOnBaseToo | WrongFiles)


def _keys(hold: Hold) -> set[str]:
    """What it is about, in terms that stay the same while the agent goes on editing."""
    names = [*hold.tests_concerned(), *(place.path for place in hold.places())]
    return {f"{hold.cause} {name!a}" for name in names} or {hold.kind}
