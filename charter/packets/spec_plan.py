"""Queueing one packet for each document that is not built as it now stands."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.specs import SpecPlanned
from charter.events.work import Work
from charter.ledger.core import Ledger, whole_work
from charter.packets.authoring import stored
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import creation, steering
from charter.rules.creation import Draft, Origin, commands_of
from charter.rules.names import backticks_for
from charter.rules.validation import validate_work
from charter.specs.coverage import Build, Coverage, histories
from charter.specs.documents import Document, Problem, text_diff
from charter.specs.drift import Spec, read_spec_folders
from charter.specs.refs import Refs
from charter.specs.sync import Overtaken, status_of, sync_events, write

# What a packet from `spec plan` tells its agent. The document itself is attached.

MAX_DIFF_CHARS = 100_000
MAX_LISTED_SECTIONS = 50


def instruction_for(spec: Spec, coverage: Coverage, running: Build | None) -> str:
    """`running` is a packet that is building an older text, from which this one will go on."""
    document = coverage.document
    name = f"{document.id} ({document.title})" if document.title != document.id else document.id
    if running and running.packet:
        opening = f"{document.path} changed while {running.packet.id} was building it."
        return _update(name, opening, [_diff_since(spec, coverage, running)])
    outdated = [coverage.newest(index) for index, state in enumerate(coverage.at_rest) if state == "stale"]
    diffs = [_diff_since(spec, coverage, build) for build in dict.fromkeys([*outdated, *coverage.lost]) if build]
    if coverage.newest(0):
        return _update(name, f"{document.path} has changed since it was built.", diffs)
    paragraphs = [
        f"Implement spec {name}",
        f"Make the project do what {document.path} says. Keep what already does, and leave the spec as it is.",
    ]
    built = [
        section.title
        for index, section in enumerate(document.sections)
        if coverage.at_rest[index] == "built" and coverage.at_rest[section.parent] != "built"
    ]
    if built:
        paragraphs.append("These sections are built already: " + "; ".join(built[:MAX_LISTED_SECTIONS]) + ".")
    record = spec.records.get(document.id)
    if not diffs and record and record.version != document.version and (old := spec.stored.text(record.body_blob)):
        diffs = [text_diff(old, spec.ledger.masker.mask_text(document.text), record.path, document.path)]
    return "\n\n".join([*paragraphs, *_shown(diffs)])


def _update(name: str, opening: str, diffs: list[str]) -> str:
    task = "Make the project do what it says now, and leave the spec as it is."
    return "\n\n".join([f"Implement the changes to spec {name}", f"{opening} {task}", *_shown(diffs)])


def _diff_since(spec: Spec, coverage: Coverage, build: Build) -> str:
    document, old = coverage.document, spec.stored.text(build.blob)
    if old is None:
        return ""
    new = spec.ledger.masker.mask_text(document.text_of(build.section)) if build.section else ""
    place = f"{document.path}#{build.section.slug}" if build.section and build.section.slug else document.path
    return text_diff(old, new, place, place)


def _shown(diffs: list[str]) -> list[str]:
    if not (diff := "".join(diffs)):
        return []
    kept = diff[:MAX_DIFF_CHARS].removesuffix("\n")
    fence = backticks_for(kept, 3)
    paragraphs = [f"What changed:\n\n{fence}diff\n{kept}\n{fence}"]
    if len(diff) > MAX_DIFF_CHARS:
        paragraphs.append(f"The diff is cut after {MAX_DIFF_CHARS:,} characters: go by the document.")
    return paragraphs


Action = Literal["queued", "updated", "withdrawn", "skipped"]

UNBUILT = "it is unbuilt"


class PlanStep(Struct, kw_only=True):
    """What happens to one document. In a dry run, a packet that would be queued has no id."""

    spec: str
    action: Action
    reason: str
    packet: str | None = None
    instruction: str | None = None


class SpecPlan(Struct, kw_only=True):
    """`steps` leaves out documents that are built. `checks` are the project's, which judge every packet."""

    dry_run: bool
    steps: list[PlanStep]
    checks: list[str]
    problems: list[Problem]
    hint: str | None


class _Step(Struct):
    shown: PlanStep
    packet: PacketState | None = None  # the one that was last planned for the document, as it was seen
    draft: Draft | None = None
    version: str = ""


def spec_plan(ledger: Ledger, refs: Sequence[str] | str = (), *, dry_run: bool = False) -> SpecPlan:
    """Sync, and queue or update a packet for each document that needs work, as one command."""
    checks = list(commands_of(ledger.config.checks))

    def outcome(spec: Spec, steps: list[_Step]) -> SpecPlan:
        shown, hint = [step.shown for step in steps], status_of(spec, []).hint
        return SpecPlan(dry_run=dry_run, steps=shown, checks=checks, problems=spec.problems, hint=hint)

    def prepare(spec: Spec) -> Callable[[State], tuple[SpecPlan, list[Event]]]:
        names = _selected(spec, refs)
        steps = list(_steps(spec, names))
        synced = sync_events(spec, [each for each in spec.drift if each.subject.id in names])
        stored(ledger, [step.draft for step in steps if step.draft])
        return lambda state: (outcome(spec, steps), [*synced, *_events(state, steps, ledger.actor, frozenset(checks))])

    if dry_run:
        spec = read_spec_folders(ledger)
        return outcome(spec, list(_steps(spec, _selected(spec, refs))))
    return write(ledger, prepare)


def _selected(spec: Spec, refs: Sequence[str] | str) -> dict[str, None]:
    names = [document.id for document, _ in Refs(spec).selected(refs)]
    if not refs:
        names += [record.id for record in spec.recorded.values() if record.removed]
        names += [each.subject.id for each in spec.drift]
    return dict.fromkeys(names)


def _steps(spec: Spec, names: dict[str, None]) -> Iterator[_Step]:
    records = spec.recorded | spec.records
    planned = {name: event for name in names if name in records and (event := records[name].planned)}
    packets = spec.ledger.read(lambda state: {name: state.packet(event.packet) for name, event in planned.items()})
    by_document = histories(spec)
    for name in names:
        packet, document = packets.get(name), spec.documents.get(name)
        coverage = document and Coverage(document, by_document[name], spec.stored)
        if coverage and not coverage.document.draft and coverage.at_rest[0] != "built":
            yield _needing_work(spec, coverage, packet, planned[name].version if packet else None)
            continue
        reason = "it was removed" if document is None else "it is a draft" if document.draft else "it is built"
        if packet and packet.phase == "PENDING" and not packet.worked:
            yield _Step(PlanStep(spec=name, action="withdrawn", reason=reason, packet=packet.id), packet)
        elif document.draft if document else not records[name].removed:
            yield _Step(PlanStep(spec=name, action="skipped", reason=reason))


def _needing_work(spec: Spec, coverage: Coverage, packet: PacketState | None, planned_version: str | None) -> _Step:
    """`packet` is the one that was last planned for the document, for `planned_version`."""
    document = coverage.document
    queued = packet if packet and packet.phase == "PENDING" else None
    dead_ends = _dead_ends(spec, document, queued) if queued else []

    def step(action: Action, reason: str, by: PacketState | None, work: Work | None = None) -> _Step:
        shown = PlanStep(spec=document.id, action=action, reason=reason, packet=by.id if by else None)
        shown.instruction = work.instruction if work else None
        return _Step(shown, packet, Draft(work) if work else None, document.version)

    # A packet that failed or was cancelled is a person's to retry. Queueing it again would never end.
    if packet and planned_version == document.version and not dead_ends and not _spent(packet):
        return step("skipped", f"its packet is {'queued' if queued else packet.phase}", packet)
    others = [build for build in coverage.history.working if build.packet and build.packet.id != (queued and queued.id)]
    whole = [build for build in others if build.section is document.sections[0]]
    running = next((build for build in reversed(whole) if build.version), None)
    if queued and not queued.worked and running and running.version == document.version:
        return step("withdrawn", "a running packet has this text", queued)
    if not queued and (attached := [build for build in whole if build.version in (None, document.version)]):
        return step("skipped", "a packet has it attached", attached[0].packet)
    if not (queued or whole) and coverage.newest(0) and coverage.states[0] == "in_progress":
        return step("skipped", "packets have its changed sections attached", others[0].packet)

    # A person may have changed a queued packet's other fields.
    work = whole_work(spec.ledger, queued) if queued else Work(instruction="", specs=(document.id,))
    after = [each for each in work.after if each not in dead_ends]
    after += [running.packet.id] if running and running.packet else []
    work = replace(work, instruction=instruction_for(spec, coverage, running), after=tuple(after))
    validate_work(work)
    if queued:
        return step("updated", "the packet before it stopped" if dead_ends else "it changed again", queued, work)
    reason = "it changed again" if running else "it is stale" if coverage.at_rest[0] == "stale" else UNBUILT
    return step("queued", reason, None, work)


def _spent(packet: PacketState) -> bool:
    """Whether nothing more is expected of a packet, even by a person."""
    return packet.phase == "DONE" or packet.withdrawn


def _dead_ends(spec: Spec, document: Document, packet: PacketState) -> list[str]:
    """Earlier packets for the same document that this one waits for in vain."""
    waiting, refs = spec.ledger.read(lambda state: state.waiting_for(packet)), Refs(spec)
    return [
        each.id
        for each in waiting
        if each.phase in ("FAILED", "CANCELLED")
        and any(refs.document(ref, each.seq) is document for ref in each.work.specs)
    ]


def _events(state: State, steps: list[_Step], actor: str, trusted: frozenset[str]) -> list[Event]:
    events: list[Event] = []
    new = [step for step in steps if step.shown.action == "queued"]
    if new:
        ids, events = creation.create(state, [step.draft for step in new if step.draft], Origin(invoked_by=actor))
        for step, packet_id in zip(new, ids, strict=True):
            step.shown.packet = packet_id
    for step in steps:
        shown, packet, draft = step.shown, step.packet, step.draft
        if packet and shown.action in ("updated", "withdrawn"):
            if state.packet(packet.id).last_seq != packet.last_seq:
                raise Overtaken
            if draft:
                events += creation.edit(state, packet, draft.work, draft.work_blob, trusted)
            else:
                events += steering.cancel(state, packet, "its spec needs no work any more", withdrawn=True)
        if draft and shown.packet:
            events.append(SpecPlanned(spec=shown.spec, packet=shown.packet, version=step.version))
    return events
