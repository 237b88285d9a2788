"""Queueing the work that the spec needs: a repair first, then each document after those that it links to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.specs import SpecPlanned
from charter.events.work import Work
from charter.ledger.core import Ledger, whole_work
from charter.packets.authoring import stored
from charter.projections.packets import ACTIVE, PacketState
from charter.projections.state import State
from charter.rules import creation, steering
from charter.rules.creation import Draft, Origin, commands_of
from charter.rules.validation import validate_work
from charter.specs.acceptance import tested_events
from charter.specs.coverage import REPAIR_LABEL, TESTS_LABEL, Build, Coverage, Survey, is_for_tests
from charter.specs.documents import Document, SpecProblem
from charter.specs.drift import Spec, read_spec_folders
from charter.specs.sync import RecordChanged, status_of, sync_events, write
from charter.specs.tasks import SpecTask, divided, repair_of, work_for

Action = Literal["queued", "updated", "withdrawn", "skipped"]


class PlanStep(Struct, kw_only=True):
    """One packet, or why a document gets none. In a dry run, a packet that would be queued has no id."""

    spec: str
    action: Action
    reason: str
    packet: str | None = None
    title: str | None = None
    requirements: list[str] = []
    instruction: str | None = None


class SpecPlan(Struct, kw_only=True):
    """`steps` leaves out documents that are built. `checks` are the project's, which judge every packet.

    `claimed` counts the requirements for which no packet is queued, though no test holds them.
    """

    dry_run: bool
    steps: list[PlanStep]
    checks: list[str]
    claimed: int
    problems: list[SpecProblem]
    hint: str | None


class _Step(Struct):
    shown: PlanStep
    packet: PacketState | None = None  # as it was seen
    draft: Draft | None = None
    documents: Sequence[Document] = ()

    @property
    def name(self) -> str:
        """What a later packet's `after` calls it."""
        return self.packet.id if self.packet else (self.draft and self.draft.label) or ""


def spec_plan(
    ledger: Ledger,
    refs: Sequence[str] | str = (),
    *,
    dry_run: bool = False,
    tests: bool = False,
    second_opinion: bool | None = None,
) -> SpecPlan:
    """Sync, and queue or update the packets that the spec needs, as one command.

    With `tests`, the code is there already, and the packets link or write tests for the requirements that have none.
    """
    checks = list(commands_of(ledger.config.checks))

    def outcome(plan: _Plan) -> SpecPlan:
        return SpecPlan(
            dry_run=dry_run,
            steps=[step.shown for step in plan.steps],
            checks=checks,
            claimed=sum(
                each.shown(at) == "claimed" for each in plan.coverages for at in range(len(each.own)) if not tests
            ),
            problems=[*plan.spec.problems, *plan.survey.tests.problems],
            hint=status_of(plan.spec, []).hint,
        )

    def prepare(spec: Spec) -> Callable[[State], tuple[SpecPlan, list[Event]]]:
        plan = _Plan(spec, refs, tests, second_opinion)
        recorded = [
            *sync_events(spec, spec.drift_of(plan.names)),
            *tested_events(plan.survey, (each.document for each in plan.coverages)),
        ]
        stored(ledger, [step.draft for step in plan.steps if step.draft])
        planned = outcome(plan)
        return lambda state: (planned, [*recorded, *_events(state, plan.steps, ledger.actor, frozenset(checks))])

    return outcome(_Plan(read_spec_folders(ledger), refs, tests, second_opinion)) if dry_run else write(ledger, prepare)


class _Plan:
    def __init__(self, spec: Spec, refs: Sequence[str] | str, tests: bool, second_opinion: bool | None) -> None:
        self.spec, self.survey, self._tests, self._second_opinion = spec, Survey(spec), tests, second_opinion
        selected = [document for document, _ in self.survey.refs.selected(refs)]
        documents = _linked_ones_first(selected, self.survey.refs.mentioned_by)
        gone = [] if refs else [record.id for record in spec.recorded.values() if record.removed]
        gone += [] if refs else [each.subject.id for each in spec.drift if each.new is None]
        self.names = dict.fromkeys([*(document.id for document in documents), *gone])
        self.coverages = [self.survey.coverage(each) for each in documents if not each.draft]

        records = spec.recorded | spec.records
        self._versions = {name: records[name].planned_packets for name in records}
        wanted = {name: self._versions.get(name, {}) for name in (*self.names, *spec.documents)}
        self._planned = spec.ledger.read(
            lambda state: {name: [*map(state.packet, ids)] for name, ids in wanted.items()}
        )
        self.steps: list[_Step] = []
        self._last = {name: last.id for name in spec.documents for last in self._active(name)[-1:]}
        self._repair = self._plan_repair()
        for name in self.names:
            document = spec.documents.get(name)
            if document and not document.draft:
                self._plan_document(self.survey.coverage(document))
                continue
            reason = "it is a draft" if document else "it was removed"
            if not self._withdraw(name, self._queued(name), reason) and (document or not records[name].removed):
                self._skip(name, reason)

    def _active(self, name: str) -> list[PacketState]:
        return [each for each in self._planned[name] if each.phase in ACTIVE]

    def _queued(self, name: str) -> list[PacketState]:
        return [each for each in self._active(name) if each.phase == "PENDING" and REPAIR_LABEL not in each.work.labels]

    def _stopped(self, document: Document, *, for_this_text: bool) -> list[PacketState]:
        """A packet that failed or was cancelled is a person's to retry. Queueing it again would never end."""
        return [
            each
            for each in self._planned[document.id]
            if each.phase not in ("DONE", *ACTIVE) and not each.withdrawn and each.cause != "children"
            if (self._versions[document.id][each.id] == document.version) == for_this_text
        ]

    def _plan_repair(self) -> list[str]:
        """One packet takes all failing parts, since a check is red until the last is mended. Returns its name."""
        tasks = [
            SpecTask(each, failing, failing)
            for each in self.coverages
            if (failing := [index for index, state in enumerate(each.own) if state == "failing"])
        ]
        repairs = {
            each.id: (coverage.document.id, each)
            for coverage in self.coverages
            for each in (*self._active(coverage.document.id), *self._stopped(coverage.document, for_this_text=True))
            if REPAIR_LABEL in each.work.labels
        }
        for name, packet in repairs.values():
            if tasks:
                self._skip(name, f"its repair is {_phase(packet)}", packet)
            elif packet.phase == "PENDING":
                self._withdraw(name, [packet], "its tests pass again")
        if not tasks or repairs:
            return [packet.id for _, packet in repairs.values() if tasks and packet.phase in ACTIVE]
        work = replace(repair_of(tasks), priority="P0", labels=(REPAIR_LABEL,))
        return [self._add("queued", "its tests fail", tasks, work).name]

    def _plan_document(self, coverage: Coverage) -> None:
        document, name = coverage.document, coverage.document.id
        for_tests = self._tests and "stale" not in coverage.own
        queued = [each for each in self._queued(name) if for_tests or not is_for_tests(each)]
        needed = {
            index
            for index, state in enumerate(coverage.own)
            if (coverage.lacks_test(index) if for_tests else state in ("unbuilt", "stale"))
        }
        if not needed:
            reason = f"it is {coverage.why_no_spec or 'built'}"
            if not self._withdraw(name, queued, reason) and coverage.why_no_spec:
                self._skip(name, reason)
            return

        own = {each.id for each in queued}
        others = [build for build in coverage.history.working if build.packet and build.packet.id not in own]
        left = self._not_in_hand(coverage, needed, others, for_tests)
        dead_ends = {each.id for each in self._stopped(document, for_this_text=False)}
        if all(self._stands(document, each, for_tests, dead_ends) for each in queued) and left <= {
            index for each in queued for index in self._attached(document, each)
        }:
            for packet in queued:
                if left & self._attached(document, packet):
                    self._skip(name, "its packet is queued", packet)
                else:
                    self._withdraw(name, [packet], "it needs no work any more")
            return

        running = next((build for build in reversed(others) if build.version), None)
        earlier = [running.packet.id] if running and running.packet else []
        linked = [self._last[each.id] for each in self.survey.refs.mentioned_by(document) if each.id in self._last]
        is_whole = left == needed and not others
        for task, packet in zip_longest(divided(coverage, left, is_whole=is_whole), queued):
            if task is None:
                self._withdraw(name, [packet], "another packet has its work")
                continue
            # A person may have changed a queued packet's other fields.
            work = whole_work(self.spec.ledger, packet) if packet else Work(instruction="")
            after = [each for each in work.after if each not in dead_ends] + earlier
            after += [] if packet else [*self._repair, *linked]
            work = _for_tests(work_for(task, work, running, for_tests=for_tests), for_tests)
            work = replace(work, after=tuple(dict.fromkeys(after)))
            if packet:
                reason = "the packet before it stopped" if dead_ends & {*packet.work.after} else "it changed again"
            else:
                reason = "it changed again" if running else "it has no tests" if for_tests else task.reason
            step = self._add("updated" if packet else "queued", reason, [task], work, packet)
            self._last[name], earlier, linked = step.name, [step.name], []

    def _not_in_hand(self, coverage: Coverage, needed: set[int], others: list[Build], for_tests: bool) -> set[int]:
        """What is left of the work once other packets have theirs. Each of those gets a step that says so."""
        document, left = coverage.document, set(needed)
        for build in others:
            assert build.packet
            taken = {
                index
                for index in left
                if build in coverage.working[index] and (build.version is None or coverage.has_same_text(build, index))
                if not (is_for_tests(build.packet) and coverage.own[index] == "stale")
            }
            if taken and not any(step.packet is build.packet for step in self.steps[-1:]):
                is_planned = build.packet.id in self._versions.get(document.id, ())
                reason = f"its packet is {_phase(build.packet)}" if is_planned else "a packet has it attached"
                self._skip(document.id, reason, build.packet)
            left -= taken
        for packet in self._stopped(document, for_this_text=True):
            if is_for_tests(packet) == for_tests and (taken := left & self._attached(document, packet)):
                self._skip(document.id, f"its packet is {packet.phase}", packet)
                left -= taken
        return left

    def _stands(self, document: Document, packet: PacketState, for_tests: bool, dead_ends: set[str]) -> bool:
        return (
            self._versions[document.id][packet.id] == document.version
            and is_for_tests(packet) == for_tests
            and self._second_opinion in (None, packet.work.second_opinion)
            and dead_ends.isdisjoint(packet.work.after)
        )

    def _attached(self, document: Document, packet: PacketState) -> set[int]:
        targets = filter(None, (self.survey.refs.stored(ref, packet.seq) for ref in packet.work.specs))
        return {index for found, section in targets if found is document for index in document.span(section)}

    def _add(
        self, action: Action, reason: str, tasks: Sequence[SpecTask], work: Work, packet: PacketState | None = None
    ) -> _Step:
        if self._second_opinion is not None:
            work = replace(work, second_opinion=self._second_opinion)
        validate_work(work)
        documents = [task.coverage.document for task in tasks]
        shown = PlanStep(
            spec=documents[0].id,
            action=action,
            reason=reason,
            packet=packet.id if packet else None,
            title=work.title,
            requirements=[ref for task in tasks for ref in task.requirements],
            instruction=work.instruction,
        )
        self.steps.append(_Step(shown, packet, Draft(work, label=f"step {len(self.steps)}"), documents))
        return self.steps[-1]

    def _skip(self, name: str, reason: str, packet: PacketState | None = None) -> None:
        shown = PlanStep(spec=name, action="skipped", reason=reason)
        if packet:
            shown.packet, shown.title = packet.id, packet.work.title
        self.steps.append(_Step(shown, packet))

    def _withdraw(self, name: str, packets: Iterable[PacketState], reason: str) -> bool:
        """Those that have not started."""
        unstarted = [each for each in packets if not each.worked]
        for each in unstarted:
            shown = PlanStep(spec=name, action="withdrawn", reason=reason, packet=each.id, title=each.work.title)
            self.steps.append(_Step(shown, each))
        return bool(unstarted)


def _phase(packet: PacketState) -> str:
    return "queued" if packet.phase == "PENDING" else packet.phase


def _for_tests(work: Work, is_so: bool) -> Work:
    """Tests of code that is there already cannot fail without the change."""
    return replace(work, labels=tuple(dict.fromkeys((*work.labels, TESTS_LABEL))), prove="off") if is_so else work


def _linked_ones_first(documents: Sequence[Document], links: Callable[[Document], list[Document]]) -> list[Document]:
    """In a cycle, the link that would close it does not count."""
    waiting, ordered = {document.id: document for document in documents}, []
    for first in documents:
        path = [(first, iter(links(first)))] if waiting.pop(first.id, None) else []
        while path:
            following = next((each for each in path[-1][1] if waiting.pop(each.id, None)), None)
            if following:
                path.append((following, iter(links(following))))
            else:
                ordered.append(path.pop()[0])
    return ordered


def _events(state: State, steps: list[_Step], actor: str, trusted: frozenset[str]) -> Iterator[Event]:
    changing = {step.packet.id: step.packet for step in steps if step.packet and step.shown.action != "skipped"}
    if any(state.packet(each.id).last_seq != each.last_seq for each in changing.values()):
        raise RecordChanged
    withdrawn = [step.packet for step in steps if step.packet and step.shown.action == "withdrawn"]

    def freed(work: Work) -> Work:
        """Nothing is left waiting for a withdrawn packet."""
        return replace(work, after=tuple(each for each in work.after if all(each != gone.id for gone in withdrawn)))

    new = [step for step in steps if step.draft and not step.packet]
    drafts = [replace(step.draft, work=freed(step.draft.work)) for step in new if step.draft]
    ids, created = creation.create(state, drafts, Origin(invoked_by=actor)) if drafts else ([], [])
    yield from created
    for step, packet_id in zip(new, ids, strict=True):
        step.shown.packet = packet_id
    for step in steps:
        if step.packet and step.draft:
            yield from creation.edit(state, step.packet, freed(step.draft.work), step.draft.work_blob, trusted)
        for document in step.documents:
            assert step.shown.packet
            yield SpecPlanned(spec=document.id, packet=step.shown.packet, version=document.version)
    for packet in withdrawn:
        yield from steering.cancel(state, packet, "its spec needs no work any more", withdrawn=True)
    for waiting in {each.id: each for packet in withdrawn for each in state.dependants(packet.id)}.values():
        if waiting.phase == "PENDING" and waiting.id not in changing:
            yield from creation.edit(state, waiting, freed(waiting.work), waiting.work_blob, trusted)
