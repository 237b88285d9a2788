"""The prompt: gathering a packet's brief, putting it into words, and storing it as a request. This claims nothing."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.packets import Comment
from charter.events.requests import RequestPlanned
from charter.events.work import NEEDS_NO_FILES, Check, Prove, Work
from charter.harness.roles import SECOND, agent_for, role_of, skills_of
from charter.ledger.core import Ledger, whole_work
from charter.names import fenced
from charter.packets.queries import first_ready, phases_named
from charter.packets.views import Request, request_view, title_of, whole_comment
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules import attempts
from charter.rules.creation import drop_plan
from charter.rules.ids import draw_request_id, packet_named
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.threads import work_so_far
from charter.specs.attach import SpecContext, requirements_in_words, spec_context
from charter.specs.coverage import is_for_tests

MAX_SPEC_BYTES = 900_000  # in one prompt; Codex takes 1,048,576 characters in all
MAX_RELATED = 50
MAX_RESULT_BYTES = 8000  # of each related packet's report
MAX_EARLIER = 10
MAX_DIFF_BYTES = 120_000  # of all the rounds together
MAX_ROUNDS = 20


_EXAMPLE = """\
{
  "status": "done | failed | blocked",
  "summary": "<what you did, or what stopped you>",
  "title": "<a short commit subject>",
  "output_files": ["<path>"],
  "criteria_met": {"<a success criterion, word for word>": true},
  "follow_up_packets": [{"key": "<name>", "agent": "dev", "instruction": "<more work>", "after": ["<another key>"]}]
}"""


class Round(Struct, kw_only=True):
    """One finished packet of a thread."""

    packet: str
    instruction: str
    comments: Sequence[Comment]
    summary: str
    rejection: str | None
    diff: str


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
    answers: list[tuple[str, str]]  # a question, if one was asked, and what a person said
    already_failing: str = ""
    signatures: Sequence[str] = ()  # for a second agent
    earlier: list[str]
    feedback: str
    has_edits: bool
    comments: list[Comment]
    rounds: list[Round]  # for a revision, the work that it is to change
    rejection: str | None  # of its own earlier work


def plan(
    ledger: Ledger, packets: Sequence[str] | str = (), *, status: Sequence[str] | str = (), agent: str | None = None
) -> list[Request]:
    """Build and store a request for each selected packet: `next`, some ids, or by default all that are ready."""
    ledger.require_writable()
    names, statuses = ([each] if isinstance(each, str) else each for each in (packets, status))
    chosen = ledger.read(lambda state: [state.packet(each) for each in select(state, names, statuses, agent)])
    for packet in chosen:
        if packet.phase != "PENDING" and not attempts.claimed_by_hand(packet):
            raise CharterError(f"{packet.id} is {packet.phase}, not queued.", f"See `charter show {packet.id}`.")
    prepared = [prepare_request(ledger, packet, ledger.root) for packet in chosen]

    def decide(state: State) -> list[Event]:
        for packet in chosen:
            attempts.require_unchanged(state, packet)
        return [event for planned in prepared for event in planning_events(state, planned)]

    ledger.transact(decide)
    return ledger.read(lambda state: [request_view(ledger, state.request(each.request)) for each in prepared])


def select(state: State, names: Sequence[str], status: Sequence[str] = (), agent: str | None = None) -> list[str]:
    """The packets that `next`, some ids, or nothing at all select."""
    phases = phases_named(status)
    if [name.lower() for name in names] == ["next"] and phases in ([], ["PENDING"]):
        return [first_ready(state, agent)]
    if names and [name.lower() for name in names] != ["next"]:
        return list(dict.fromkeys(packet_named(state, name).id for name in names))
    if not set(phases) <= {"PENDING", "ACCEPTED", "FIXING"}:
        raise BadInput("--status can select queued or claimed packets.", "`charter retry ID` queues a stopped one.")
    found = state.packet_ids(Selection(ready=True, agent=agent)) if not phases or "PENDING" in phases else []
    if set(phases) - {"PENDING"}:
        claimed = state.packets(Selection(phases=("ACCEPTED", "FIXING"), agent=agent))
        found += [packet.id for packet in claimed if attempts.claimed_by_hand(packet)]
    return found[:1] if names else found


def prepare_request(ledger: Ledger, packet: PacketState, directory: Path, already_failing: str = "") -> RequestPlanned:
    """The next request for work in `directory`, with its prompt stored. An identical planned one is reused."""
    specs = spec_context(ledger, packet.work.specs, tests_only=is_for_tests(packet))

    def gather(state: State) -> tuple[Brief, RequestPlanned | None, str]:
        last = state.request(packet.request) if packet.request else None
        planned = last.planned if last and last.status == "planned" else None
        return _brief(ledger, state, packet, directory, specs), planned, draw_request_id(state)

    brief, planned, fresh_id = ledger.read(gather)
    brief.request, brief.already_failing = planned.request if planned else "", already_failing
    if planned and sha256(_prompt(ledger, brief)).hexdigest() == planned.prompt_blob:
        return planned
    brief.request = fresh_id
    return RequestPlanned(
        packet=packet.id,
        request=fresh_id,
        attempt=brief.attempt,
        agent=brief.agent,
        prompt_blob=ledger.log.blobs.put(_prompt(ledger, brief)),
        pins=tuple(each.pin for each in specs.attachments),
    )


def second_prompt(
    ledger: Ledger, packet: PacketState, request: str, directory: Path, signatures: Sequence[str]
) -> bytes:
    """It has nothing of the first agent's attempts."""
    specs = spec_context(ledger, packet.work.specs, tests_only=is_for_tests(packet))
    brief = ledger.read(lambda state: _brief(ledger, state, packet, directory, specs))
    answers = [("", answer) for _, answer in brief.answers]
    return _prompt(
        ledger,
        replace(
            brief,
            request=request,
            agent=SECOND,
            attempt=1,
            attempts=1,
            prove="require",
            signatures=signatures,
            answers=answers,
            earlier=[],
            feedback="",
            has_edits=False,
        ),
    )


def planning_events(state: State, planned: RequestPlanned) -> list[Event]:
    """What records a prepared request, and cancels the one that it replaces."""
    packet = state.packet(planned.packet)
    if planned.seq and packet.request == planned.request and state.request(planned.request).status == "planned":
        return []
    if state.find_request(planned.request):
        raise attempts.ChangedMeanwhile(packet.id)
    return [*drop_plan(state, packet, "a newer request replaced it"), planned]


def _brief(ledger: Ledger, state: State, packet: PacketState, directory: Path, specs: SpecContext) -> Brief:
    work, planning = whole_work(ledger, packet), attempts.is_planning(packet)
    project_checks = packet.policy.checks if packet.owner and packet.policy else ledger.config.checks
    requests = [state.request(each) for each in packet.requests[-2 * MAX_EARLIER :]]
    ran = [each.closed for each in requests if each.closed and (each.started or each.recorded)][-MAX_EARLIER:]
    feedback = next((each.feedback_blob for each in reversed(ran) if each.status != "interrupted"), None)
    return Brief(
        packet=packet.id,
        request="",
        agent=agent_for(packet),
        directory=directory,
        work=work,
        checks=tuple(dict.fromkeys((*work.checks(), *project_checks))),
        prove=work.prove or (packet.policy.prove if packet.owner and packet.policy else ledger.config.prove),
        attempt=packet.fix_iteration + 1,
        attempts=MAX_ATTEMPTS[work.complexity],
        planning=planning,
        specs=specs,
        results=list(_related_results(ledger, state, packet)),
        answers=[(_whole(ledger, each.question), _whole(ledger, each.text)) for each in packet.notes],
        earlier=[f"{each.request}, {each.status}: {' '.join(each.reason.split())}" for each in ran],
        feedback=ledger.text(feedback) if feedback else "",
        has_edits=bool(packet.worked) and (packet.keep or (packet.left_edits and directory == ledger.root)),
        comments=[whole_comment(ledger, comment) for comment in packet.comments],
        rounds=list(_earlier_rounds(ledger, state, packet)),
        rejection=packet.rejection,
    )


def _whole(ledger: Ledger, text: tuple[str, str | None]) -> str:
    return ledger.text(text[1]) if text[1] else text[0]


def _related_results(ledger: Ledger, state: State, packet: PacketState) -> Iterator[tuple[str, str]]:
    work = packet.work
    names = [*work.after, *work.context.references, *filter(None, [work.parent])]
    names += state.children(packet.id) if packet.split else []
    related = {}
    for name in names[:MAX_RELATED]:
        if name.strip().lower().startswith("wp-"):
            try:
                other = packet_named(state, name)
            except BadInput:
                continue
            related[other.id] = other
    for other in related.values():
        said = other.verdict or (state.request(other.request).report if other.request else None)
        if said and other.id != packet.id:
            text = ledger.excerpt(said.text_blob, MAX_RESULT_BYTES) if said.text_blob else said.summary
            files = f"\n\nFiles: {', '.join(said.output_files[:50])}" if said.output_files else ""
            state_word = other.phase if other.phase != "DONE" or other.verified else "DONE, unverified"
            yield f"{other.id} ({state_word}): {title_of(other.work)}", text + files


def _earlier_rounds(ledger: Ledger, state: State, revision: PacketState) -> Iterator[Round]:
    packets = work_so_far(state, revision)
    if len(packets) > MAX_ROUNDS:
        packets = [packets[0], *packets[1 - MAX_ROUNDS :]]
    for packet in packets:
        recorded = state.request(packet.worked).recorded if packet.worked else None
        yield Round(
            packet=packet.id,
            instruction=whole_work(ledger, packet).instruction,
            comments=[whole_comment(ledger, comment) for comment in packet.comments],
            summary=packet.verdict.summary if packet.verdict else "",
            rejection=packet.rejection,
            diff=ledger.excerpt(recorded.diff_blob, MAX_DIFF_BYTES // len(packets)) if recorded else "",
        )


def _prompt(ledger: Ledger, brief: Brief) -> bytes:
    stages = (_role, _skills, _packet, _tests, _review, _specs, _enrichment, _response)
    text = "\n\n".join(part for stage in stages for part in stage(ledger, brief)) + "\n"
    return ledger.masker.mask(text.encode(errors="replace"))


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
    yield from requirements_in_words([each.pin for each in brief.specs.attachments])
    yield from _listed(
        "Names to use where you need such things, so that your tests fit", (f"`{each}`" for each in brief.signatures)
    )
    if brief.already_failing:
        yield f"## What already fails\n\n{brief.already_failing}"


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
    if brief.earlier or brief.answers:
        yield "# Earlier attempts"
    yield from _listed("How they ended", brief.earlier)
    if brief.has_edits:
        yield "Their edits are in the files. Go on from them."
    if brief.feedback:
        yield f"## What to fix\n\n{brief.feedback}"
    if brief.rejection:
        yield f"## A person turned the finished work down\n\n{fenced(brief.rejection)}"
    for question, answer in brief.answers:
        if question:
            yield f"## The question\n\n{fenced(question)}"
        yield f"## A person answered\n\n{answer}"


def _response(ledger: Ledger, brief: Brief) -> Iterator[str]:
    charter = shlex.quote(str(charter_program()))
    title = "" if brief.work.title else " --title 'A short commit subject'"
    yield "# Response"
    yield "Edit the files in the repository above, and leave committing to Charter. As your last step, run:"
    yield fenced(f"{charter} report --request {brief.request} --status done --message 'What you did'{title}", "sh")
    yield (
        "Use `--status failed` if it cannot be done, or `--status blocked` with your question. Add `--same-behaviour` "
        "for a refactoring or a version bump, `--changed-tests 'why'` if tests had to change or go, and "
        "`--criterion-test 'CRITERION=TEST'` for each test that shows a success criterion. "
        f"`{charter} add 'INSTRUCTION' --agent NAME` hands work to another agent. "
        "If you cannot run commands, end your final message with this block instead, filled in:"
    )
    yield fenced(_EXAMPLE, "workresult")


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
