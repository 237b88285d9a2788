"""Queueing one packet for each document that is not built as it now stands."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.authoring import stored
from charter.events.envelope import Event
from charter.events.specs import SpecPlanned
from charter.events.work import Work
from charter.ledger import Ledger
from charter.long_text import whole_work
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules import creation, steering
from charter.rules.creation import Draft, Origin, commands_of
from charter.rules.validation import validate_work
from charter.specs.builds import histories
from charter.specs.coverage import Coverage
from charter.specs.documents import Problem
from charter.specs.drift import Spec, read_spec_folders
from charter.specs.instruction import instruction_for
from charter.specs.refs import Refs
from charter.specs.status import status_of
from charter.specs.sync import Overtaken, sync_events, write

WITHDRAWN = "its spec needs no work any more"


class PlanStep(Struct, kw_only=True):
    """What happens to one document. In a dry run, a packet that would be queued has no id."""

    spec: str
    action: Literal["queued", "updated", "withdrawn", "skipped"]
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
    document = coverage.document

    def skipped(by: PacketState, reason: str) -> _Step:
        return _Step(PlanStep(spec=document.id, action="skipped", reason=reason, packet=by.id), packet)

    queued = packet if packet and packet.phase == "PENDING" else None
    if packet and planned_version == document.version and packet.phase != "DONE" and WITHDRAWN not in packet.reason:
        # A packet that failed or was cancelled is a person's to retry. Queueing it again would never end.
        stuck = queued and spec.ledger.read(lambda state: _dead_ends(state, queued))
        if not stuck:
            return skipped(packet, f"its packet is {'queued' if queued else packet.phase}")
    others = [
        build for build in coverage.history.working if not (queued and build.packet and build.packet.id == queued.id)
    ]
    whole = [build for build in others if build.section is document.sections[0]]
    for build in [] if queued else whole:
        if build.packet and build.packet.phase != "BLOCKED" and build.version in (None, document.version):
            return skipped(build.packet, "a packet has it attached")
    if not (queued or whole) and coverage.newest(0) and coverage.states[0] == "in_progress" and others[0].packet:
        return skipped(others[0].packet, "packets have its changed sections attached")
    running = next((build for build in reversed(whole) if build.version), None)
    instruction = instruction_for(spec, coverage, running)
    after = (running.packet.id,) if running and running.packet else ()
    work = Work(instruction=instruction, specs=(document.id,), after=after)
    if queued:  # a person may have changed its other fields
        dead = spec.ledger.read(lambda state: _dead_ends(state, queued))
        kept = [each for each in queued.work.after if each not in dead]
        work = replace(whole_work(spec.ledger, queued), instruction=instruction, after=(*kept, *after))
    validate_work(work)
    reason = (
        "it changed again"
        if queued or running
        else "it is stale"
        if coverage.at_rest[0] == "stale"
        else "it is unbuilt"
    )
    shown = PlanStep(
        spec=document.id,
        action="updated" if queued else "queued",
        reason=reason,
        packet=queued.id if queued else None,
        instruction=instruction,
    )
    return _Step(shown, packet, Draft(work), document.version)


def _dead_ends(state: State, packet: PacketState) -> list[str]:
    """Earlier packets for the same document that this one waits for in vain."""
    stopped = (each for each in state.waiting_for(packet) if each.phase in ("FAILED", "CANCELLED"))
    return [each.id for each in stopped if set(each.work.specs) & set(packet.work.specs)]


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
                events += steering.cancel(state, packet, WITHDRAWN)
        if draft and shown.packet:
            events.append(SpecPlanned(spec=shown.spec, packet=shown.packet, version=step.version))
    return events
