"""Events that record the spec documents."""

from charter.events.envelope import Event


class SpecEvent(Event, kw_only=True):
    """An event about one document."""

    spec: str


class SpecSynced(SpecEvent, tag="spec.synced", kw_only=True):
    """A new version of a document was recorded."""

    path: str
    title: str
    version: str
    body_blob: str


class SpecRemoved(SpecEvent, tag="spec.removed", kw_only=True):
    """The document's file is gone."""


AnySpecEvent = SpecSynced | SpecRemoved
