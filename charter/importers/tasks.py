"""What every reader returns: tasks in one shape, and an account of the records that are not tasks."""

from collections import Counter
from typing import Literal

from msgspec import Struct, field

from charter.events.packets import Cause, Source, Verdict
from charter.events.work import Work

Standing = Literal["open", "done", "deferred", "blocked", "failed", "cancelled"]


class Posted(Struct, kw_only=True):
    """What a board knows of a packet, beyond a task."""

    invoked_by: str | None
    key: str | None
    source: Source | None
    reason: str
    cause: Cause | None
    verdict: Verdict | None
    result_text: str


class Task(Struct, kw_only=True, eq=False):
    """One record of another tool. A link is the id that the file gives, or the task itself where the reader knows."""

    id: str
    place: str  # where a person finds it, such as "line 7"
    scope: str  # the list in which `id` means something: a file or project, then any `#tag`
    work: Work  # without `after` and `parent`
    standing: Standing = "open"
    status: str = ""  # in the tool's own word
    created_at: str | None = None
    summary: str = ""  # what came of it, if it is done
    after: "list[Task | str]" = []
    parent: "Task | str | None" = None
    posted: Posted | None = None


class Skip(Struct):
    """A record that added no packet. `packet` is the one that an earlier import made of it."""

    place: str
    source_id: str | None
    reason: str
    packet: str | None = None


class Reading(Struct):
    """All of one file or folder. Each record is in `tasks` or in `skips`."""

    format: str
    tasks: list[Task] = []
    skips: list[Skip] = []
    warnings: list[str] = []
    dropped_links: Counter[str] = field(default_factory=Counter)

    def add(self, task: Task) -> bool:
        """False if it is skipped, for having no title."""
        if not task.work.instruction.strip():
            self.skip(task.place, task.id, "no title")
            return False
        self.tasks.append(task)
        return True

    def skip(self, place: str, source_id: str, reason: str) -> None:
        self.skips.append(Skip(place, source_id or None, reason))

    def warn(self, place: str, problem: str) -> None:
        self.warnings.append(f"{place}: {problem}.")
