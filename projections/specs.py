"""The fold from a spec document's events to its state."""

from msgspec import Struct

from charter.events import specs as s


class SpecState(Struct, array_like=True, omit_defaults=True, gc=False):
    id: str
    path: str
    title: str
    version: str
    body_blob: str
    kind: str | None = None
    status: str | None = None
    removed: bool = False
    former_ids: dict[str, int] = {}  # each with the seq at which the document gave it up
    former_sections: dict[str, str] = {}  # each with the section's present name
    planned: s.SpecPlanned | None = None
    judged: tuple[s.SpecAccepted | s.SpecAcknowledged, ...] = ()


def evolve_specs(specs: dict[str, SpecState], event: s.SpecEvent) -> None:
    """`specs` holds every document that the log has seen, by its latest id."""
    match event:
        case s.SpecSynced():
            _record(specs, event)
        case s.SpecRenamed():
            spec = specs[event.spec] = specs.pop(event.old_spec)
            spec.id, spec.path = event.spec, event.path
            if event.old_spec != event.spec:
                spec.former_ids[event.old_spec] = event.seq
        case s.SpecRemoved():
            specs[event.spec].removed = True
        case s.SpecPlanned():
            specs[event.spec].planned = event
        case s.SpecAccepted() | s.SpecAcknowledged():
            specs[event.spec].judged += (event,)


def _record(specs: dict[str, SpecState], event: s.SpecSynced) -> None:
    spec = specs.setdefault(event.spec, SpecState(event.spec, "", "", "", ""))
    spec.path, spec.title, spec.version, spec.body_blob = event.path, event.title, event.version, event.body_blob
    spec.kind, spec.status, spec.removed = event.kind, event.status, False
    if renamed := {each.old_section: each.section for each in event.renamed_sections}:
        spec.former_sections = {old: renamed.get(name, name) for old, name in spec.former_sections.items()} | renamed
