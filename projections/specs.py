"""The fold from a spec document's events to its state."""

from msgspec import Struct

from charter.events.specs import SpecEvent, SpecRemoved, SpecSynced


class SpecState(Struct, kw_only=True):
    id: str
    path: str
    title: str
    version: str
    body_blob: str
    removed: bool = False


def evolve_specs(specs: dict[str, SpecState], event: SpecEvent) -> None:
    """`specs` holds every document that the log has seen, by id."""
    match event:
        case SpecSynced():
            specs[event.spec] = SpecState(
                id=event.spec, path=event.path, title=event.title, version=event.version, body_blob=event.body_blob
            )
        case SpecRemoved():
            specs[event.spec].removed = True
