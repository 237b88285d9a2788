"""Recording the spec in the ledger."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.specs import SectionRename, SpecRemoved, SpecRenamed, SpecSynced
from charter.ledger.core import Ledger
from charter.projections.state import State
from charter.specs.drift import Drift, Spec, read_spec_folders
from charter.specs.status import SpecStatus, selected_drift, status_of

T = TypeVar("T")
MAX_TRIES = 20


class Overtaken(Exception):
    """Another command changed what a decision rests on, so it must be made again."""


def write(ledger: Ledger, prepare: Callable[[Spec], Callable[[State], tuple[T, Sequence[Event]]]]) -> T:
    """Read files and store blobs in `prepare`, outside the lock. What it returns decides the outcome and the events."""
    ledger.require_writable()
    for _ in range(MAX_TRIES):
        try:
            return _write_once(read_spec_folders(ledger), prepare)
        except Overtaken:
            continue
    raise CharterError("Others keep changing the spec's record.", "Try again.", code="changed_meanwhile")


def _write_once(spec: Spec, prepare: Callable[[Spec], Callable[[State], tuple[T, Sequence[Event]]]]) -> T:
    conclude, outcomes = prepare(spec), []

    def decide(state: State) -> Sequence[Event]:
        if state.specs() != spec.recorded:
            raise Overtaken
        outcome, events = conclude(state)
        outcomes.append(outcome)
        return events

    spec.ledger.transact(decide)
    return outcomes[-1]


def spec_sync(ledger: Ledger, refs: Sequence[str] | str = ()) -> SpecStatus:
    """Record every change, or those of some documents, as one command. Returns what was recorded."""

    def prepare(spec: Spec) -> Callable[[State], tuple[SpecStatus, list[Event]]]:
        drift = selected_drift(spec, refs)
        outcome = status_of(spec, drift), sync_events(spec, drift)
        return lambda state: outcome

    return write(ledger, prepare)


def sync_events(spec: Spec, drift: Sequence[Drift]) -> list[Event]:
    """This stores each new version's blob."""
    events: list[Event] = []
    for each in drift:
        old, new = each.old, each.new
        if new is None:
            events.append(SpecRemoved(spec=each.subject.id))
            continue
        if old and each.change == "renamed":
            events.append(SpecRenamed(spec=new.id, path=new.path, old_spec=old.id, old_path=old.path))
        if each.edited:
            renamed = (
                SectionRename(old_section=change.old_section, section=change.section)
                for change in spec.section_changes(each)
                if change.old_section
            )
            events.append(
                SpecSynced(
                    spec=new.id,
                    path=new.path,
                    title=new.title,
                    version=new.version,
                    body_blob=spec.ledger.put(new.content),
                    kind=new.outline.field("kind"),
                    status=new.outline.field("status"),
                    renamed_sections=tuple(renamed),
                )
            )
    return events
