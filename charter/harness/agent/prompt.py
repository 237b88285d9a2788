"""The prompt, as a pipeline: role, skills, packet, specs, enrichment, response shape."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from charter.events.packets import Comment
from charter.events.work import NEEDS_NO_FILES, Check, Prove, Work
from charter.harness.agent.roles import role_of, skills_of
from charter.harness.agent.thread import Round
from charter.ledger.core import Ledger
from charter.rules.names import fenced
from charter.specs.attach import SpecContext

MAX_SPEC_BYTES = 900_000  # in one prompt; Codex takes 1,048,576 characters in all

_EXAMPLE = """\
{
  "status": "done | failed | blocked",
  "summary": "<what you did, or what stopped you>",
  "output_files": ["<path>"],
  "criteria_met": {"<a success criterion, word for word>": true},
  "follow_up_packets": [{"key": "<name>", "agent": "dev", "instruction": "<more work>", "after": ["<another key>"]}]
}"""


class Brief(Struct, kw_only=True):
    """All that a prompt is made of."""

    packet: str
    request: str
    agent: str
    directory: Path
    work: Work
    checks: tuple[Check, ...]
    prove: Prove
    attempt: int
    attempts: int
    planning: bool  # the architect's turn at a split packet
    specs: SpecContext
    results: list[tuple[str, str]]  # of related packets: a heading and a text
    notes: list[str]
    earlier: list[str]
    feedback: str
    has_edits: bool
    comments: list[Comment]
    rounds: list[Round]  # for a revision, the work that it is to change
    rejection: str | None  # of its own earlier work


def charter_program() -> Path:
    """This Charter, by its absolute path: a login shell may lose PATH."""
    beside = Path(sys.executable).with_name("charter")
    if beside.exists():
        return beside
    from shutil import which

    return Path(os.path.abspath(which("charter") or sys.argv[0]))


def _listed(title: str, items: Iterable[str]) -> Iterator[str]:
    if lines := [f"- {item}" for item in items]:
        yield "\n".join([f"## {title}", "", *lines])


def _role(ledger: Ledger, brief: Brief) -> Iterator[str]:
    yield f"# Role: {brief.agent}"
    yield role_of(ledger.config, brief.agent).prompt or ""
    yield "Nobody is watching, so do not wait for an answer. If you cannot go on, report that you are blocked."


def _skills(ledger: Ledger, brief: Brief) -> Iterator[str]:
    for folder, text in skills_of(ledger.root, role_of(ledger.config, brief.agent)):
        place = folder.relative_to(ledger.root) if folder.is_relative_to(ledger.root) else folder
        yield f"# Skill: {folder.name}\n\nIts files are in {place}.\n\n{text.strip()}"


def _packet(ledger: Ledger, brief: Brief) -> Iterator[str]:
    work, context = brief.work, brief.work.context
    yield f"# Packet {brief.packet}"
    yield (
        f"Repository: {brief.directory}\nRequest: {brief.request}, attempt {brief.attempt} of {brief.attempts}\n"
        f"Priority: {work.priority}\nTime limit: {work.timeout_minutes} minutes"
    )
    yield f"## Instruction\n\n{work.instruction.strip()}"
    if brief.planning:
        yield (
            "## Your part\n\nDo not build this yourself. Divide it into follow-up packets for other agents, each "
            "with an instruction that stands alone, and with `after` where order matters. The checks below run once "
            "they are all done."
        )
    yield from _listed("Files to read", context.files)
    yield from _listed("Folders to explore", context.directories)
    yield from _listed("References", context.references)
    if context.notes:
        yield f"## Notes\n\n{context.notes}"
    if expected := ": ".join(filter(None, [work.expected_output.type, work.expected_output.description])):
        yield f"## Expected output\n\n{expected}"
    yield from _listed("Success criteria", work.success_criteria)
    if brief.checks:
        yield "## Checks\n\nCharter runs these itself when you finish. Changing or removing a test needs approval."
        for check in brief.checks:
            facts = [check.type, "required" if check.required else "optional", check.cwd and f"in {check.cwd}"]
            yield f"{', '.join(filter(None, facts))}:\n{fenced(check.command, 'sh')}"


def _quoted_comments(comments: Iterable[Comment]) -> Iterator[str]:
    """Whoever wrote them, they stay quoted text."""
    for comment in comments:
        place = f"{comment.file}:{comment.line}" if comment.line else comment.file or "the whole work"
        side = ", as it was before the work" if comment.removed else ""
        author = f", from {comment.author}" if comment.author else ""
        yield " ".join(f"On {place}{side}{author}:".split())
        yield fenced(f"> {comment.quote}\n\n{comment.text}" if comment.quote else comment.text)


def _review(ledger: Ledger, brief: Brief) -> Iterator[str]:
    if brief.comments:
        yield "## Review comments\n\nAct on each. A line after `>` is the code that it is about, which may have moved."
        yield from _quoted_comments(brief.comments)
    if brief.rounds:
        yield (
            "# The work to revise\n\nThis work is in the files already. Change it as asked above, and keep the rest. "
            "You may change or remove the tests that it added."
        )
    for each in brief.rounds:
        yield f"## {each.packet}\n\nIts instruction:\n{fenced(each.instruction.strip())}"
        yield from _quoted_comments(each.comments)
        if each.summary:
            yield f"Its agent said:\n{fenced(each.summary)}"
        if each.rejection:
            yield f"A person turned it down:\n{fenced(each.rejection)}"
        if each.diff:
            yield fenced(each.diff, "diff")


def _tests(ledger: Ledger, brief: Brief) -> Iterator[str]:
    work, notes = brief.work, []
    if brief.planning:
        return
    if brief.prove in ("ask", "require") and work.expected_output.type not in NEEDS_NO_FILES:
        notes.append(
            "A change to code needs a proof: a test that fails without it and passes with it. Unless one fails "
            "already, add it where the checks will run it."
        )
    if work.may_change:
        notes.append(f"You may change or remove the tests in: {', '.join(work.may_change)}. All others must stay.")
    if work.hidden_blob:
        notes.append("Hidden tests will judge the work too. You cannot see them, so do all that is asked.")
    yield from _listed("Tests", notes)


def _specs(ledger: Ledger, brief: Brief) -> Iterator[str]:
    room, drift = MAX_SPEC_BYTES, brief.specs.drift
    for attachment in brief.specs.attachments:
        yield f"# Spec {attachment.ref} ({attachment.pin.path})"
        if (size := len(attachment.text.encode())) <= room:
            room -= size
            yield fenced(attachment.text, "markdown")
        else:
            yield f"Too long to include. Read {attachment.pin.path}."
    for name in brief.specs.missing:
        yield f"# Spec {name}\n\nThis was attached, but no longer exists."
    if drift:
        yield "# Spec drift"
        yield from _listed("Changes that are not synced yet", drift)


def _enrichment(ledger: Ledger, brief: Brief) -> Iterator[str]:
    for heading, text in brief.results:
        yield f"# Result of {heading}\n\n{fenced(text)}"
    if brief.earlier or brief.notes:
        yield "# Earlier attempts"
    yield from _listed("How they ended", brief.earlier)
    if brief.has_edits:
        yield "Their edits are in the files. Go on from them."
    if brief.feedback:
        yield f"## What to fix\n\n{brief.feedback}"
    if brief.rejection:
        yield f"## A person turned the finished work down\n\n{fenced(brief.rejection)}"
    for note in brief.notes:
        yield f"## A person answered\n\n{note}"


def _response(ledger: Ledger, brief: Brief) -> Iterator[str]:
    charter = shlex.quote(str(charter_program()))
    yield "# Response"
    yield "Edit the files in the repository above, and leave committing to Charter. As your last step, run:"
    yield fenced(f"{charter} report --request {brief.request} --status done --message 'What you did'", "sh")
    yield (
        "Use `--status failed` if it cannot be done, or `--status blocked` with your question. "
        f"`{charter} add 'INSTRUCTION' --agent NAME` hands work to another agent. "
        "If you cannot run commands, end your final message with this block instead, filled in:"
    )
    yield fenced(_EXAMPLE, "workresult")


PIPELINE: tuple[Callable[[Ledger, Brief], Iterator[str]], ...] = (
    _role,
    _skills,
    _packet,
    _tests,
    _review,
    _specs,
    _enrichment,
    _response,
)


def render(ledger: Ledger, brief: Brief) -> str:
    return "\n\n".join(part for stage in PIPELINE for part in stage(ledger, brief)) + "\n"
