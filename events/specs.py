"""Events that record the spec documents, and what is planned or accepted for them."""

from charter.events.envelope import Event, Record, Text


class SectionRename(Record, kw_only=True, frozen=True):
    """A heading changed over the same text, so references to `old_section` lead to `section`."""

    old_section: str
    section: str


class SpecEvent(Event, kw_only=True):
    """An event about one document."""

    spec: str


class SpecSynced(SpecEvent, tag="spec.synced", kw_only=True):
    """A version of a document was recorded. `body_blob` is the file; `kind` and `status` are its front matter's."""

    path: str
    title: Text
    version: str
    body_blob: str
    kind: str | None = None
    status: str | None = None
    renamed_sections: tuple[SectionRename, ...] = ()


class SpecRenamed(SpecEvent, tag="spec.renamed", kw_only=True):
    """The document has another id or path, and keeps its history. If its text changed too, `spec.synced` follows."""

    path: str
    old_spec: str
    old_path: str


class SpecRemoved(SpecEvent, tag="spec.removed", kw_only=True):
    """The document's file is gone."""


class SpecPlanned(SpecEvent, tag="spec.planned", kw_only=True):
    """`packet` was queued, or updated, to build this version of the document."""

    packet: str
    version: str


class SpecJudged(SpecEvent, kw_only=True):
    """A person's word on one exact text of the document, or of one section."""

    section: str | None = None
    version: str
    text_blob: str
    reason: Text = ""


class SpecAccepted(SpecJudged, tag="spec.accepted", kw_only=True):
    """This text was built already, without a packet."""


class SpecAcknowledged(SpecJudged, tag="spec.acknowledged", kw_only=True):
    """The change that led to this text is harmless: what was built before still stands."""


AnySpecEvent = SpecSynced | SpecRenamed | SpecRemoved | SpecPlanned | SpecAccepted | SpecAcknowledged
