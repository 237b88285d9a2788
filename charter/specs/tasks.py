"""Dividing a document's work into tasks of a few requirements, and putting each into words for an agent."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from charter.events.work import Work
from charter.names import clipped, fenced
from charter.specs.coverage import Build, Coverage
from charter.specs.documents import spelled, text_diff

MAX_REQUIREMENTS = 5  # in one task, not counting their scenarios
MAX_WITH_SCENARIOS = 16
MAX_DIFF_CHARS = 100_000
MAX_TITLE_CHARS = 72
MAX_LISTED_TESTS = 50


class SpecTask(Struct):
    """One packet's share of a document, by the indexes of sections."""

    coverage: Coverage
    attached: list[int]
    needed: list[int]

    @property
    def refs(self) -> tuple[str, ...]:
        """A section that lies within another needs no attachment of its own."""
        document = self.coverage.document
        within = {each for index in self.attached for each in document.span(document.sections[index])[1:]}
        return tuple(document.ref(document.sections[index]) for index in self.attached if index not in within)

    @property
    def requirements(self) -> list[str]:
        document = self.coverage.document
        return [document.ref(document.sections[each]) for each in self.needed if self.coverage.is_requirement(each)]

    @property
    def is_update(self) -> bool:
        return any(map(self.coverage.is_outdated, self.needed))

    @property
    def reason(self) -> str:
        return "it is stale" if self.is_update else "it is unbuilt"

    @property
    def is_small(self) -> bool:
        sections = self.coverage.document.sections
        requirements = sum(not sections[index].is_scenario for index in self.needed)
        return requirements <= MAX_REQUIREMENTS and len(self.needed) <= MAX_WITH_SCENARIOS


def divided(coverage: Coverage, needed: set[int], *, is_whole: bool) -> list[SpecTask]:
    """With `is_whole`, no other packet has work in the document, so a single task gets all of its text."""
    tasks: list[SpecTask] = []
    for piece in _pieces(coverage, needed, 0):
        joined = tasks and SpecTask(coverage, tasks[-1].attached + piece.attached, tasks[-1].needed + piece.needed)
        if joined and joined.is_small:
            tasks[-1] = joined
        else:
            tasks.append(piece)
    return [replace(tasks[0], attached=[0])] if len(tasks) == 1 and is_whole else tasks


def _pieces(coverage: Coverage, needed: set[int], index: int) -> Iterator[SpecTask]:
    """A requirement stays with its scenarios. The text above a large section's first subsection comes after them."""
    sections = coverage.document.sections
    span = coverage.document.span(sections[index])
    whole = SpecTask(coverage, [index], [each for each in span if each in needed])
    children = [each for each in span[1:] if sections[each].parent == index]
    if not whole.needed:
        return
    if (index in needed and whole.is_small) or any(sections[each].is_scenario for each in children):
        yield whole
        return
    for child in children:
        yield from _pieces(coverage, needed, child)
    if index in needed:
        yield SpecTask(coverage, [index], [index])


def work_for(task: SpecTask, work: Work, running: Build | None, *, for_tests: bool) -> Work:
    """`running` is a packet that is building an older text, from which this one will go on."""
    path = task.coverage.document.path
    if for_tests:
        title = _title("Test", task)
        paragraphs = [
            f"The project should already do what {path} says. For each requirement that is listed below, link the "
            "tests that hold it, or write one where there is none. Change no other code. If the code breaks a "
            "requirement, leave that one without a test, and say so."
        ]
    else:
        title = _title("Update" if task.is_update else "Implement", task)
        opening = f"{path} has changed since it was built. " if task.is_update else ""
        if running and running.packet:
            opening = f"{path} changed while {running.packet.id} was building it. "
        rest = "" if task.attached == [0] else " Read all of it, but build only the requirements that are listed below."
        paragraphs = [
            f"{opening}Make the project do what {path} says.{rest}",
            "Keep what already does, and leave the spec as it is.",
            *_what_changed([task], running),
        ]
    return replace(work, title=title, instruction="\n\n".join([title, *paragraphs]), specs=task.refs)


def repair_of(tasks: Sequence[SpecTask]) -> Work:
    failing = [
        f"- {test}, for {task.coverage.document.ref(task.coverage.document.sections[index])}"
        for task in tasks
        for index in task.needed
        for test, status in task.coverage.tests[index].items()
        if status == "failed"
    ]
    title = _title("Repair", tasks[0]) if len(tasks) == 1 else f"Repair the failing parts of {len(tasks)} documents"
    opening = "The code no longer does what the spec says. Mend it, and leave the spec as it is. These tests fail:"
    paragraphs = [title, opening, "\n".join(failing[:MAX_LISTED_TESTS]), *_what_changed(tasks, None)]
    refs = tuple(ref for task in tasks for ref in task.refs)
    return Work(title=title, instruction="\n\n".join(paragraphs), specs=refs)


def _title(verb: str, task: SpecTask) -> str:
    document, coverage = task.coverage.document, task.coverage
    sections = [document.sections[index] for index in task.needed]
    named = [each for each in sections if not each.is_scenario] or sections
    is_all = len(task.needed) >= sum(map(coverage.is_requirement, range(len(document.sections))))
    if is_all or not named[0].title:
        return clipped(f"{verb} {document.id}", MAX_TITLE_CHARS)
    first, more = (
        re.sub(r"^(Requirement|Scenario): *", "", named[0].title),
        f" and {len(named) - 1} more" * bool(named[1:]),
    )
    return clipped(f"{verb} {document.id}: {first}", MAX_TITLE_CHARS - len(more)) + more


def _what_changed(tasks: Sequence[SpecTask], running: Build | None) -> Iterator[str]:
    diffs = []
    for task in tasks:
        for index in task.needed:
            since = running if running in task.coverage.working[index] else None
            for slug, old, new in task.coverage.changes(index, since):
                place = spelled(task.coverage.document.path, slug)
                diffs.append(text_diff(old, new, place if old else None, place if new else None))
    if diff := "".join(diffs):
        yield f"What changed:\n\n{fenced(diff[:MAX_DIFF_CHARS], 'diff')}"
    if len(diff) > MAX_DIFF_CHARS:
        yield f"The diff is cut after {MAX_DIFF_CHARS:,} characters: go by the document."
