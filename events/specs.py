"""Events that record the spec documents, and what is planned, accepted or tested of them."""

from charter.events.envelope import Event, Record, Text
from charter.events.requests import CheckRun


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
    """`packet` was queued, or updated, for this version of the document."""

    packet: str
    version: str


class SpecJudged(SpecEvent, kw_only=True):
    """What is known of one exact text of the document, or of one section."""

    section: str | None = None
    version: str
    text_blob: str
    reason: Text = ""


class SpecAccepted(SpecJudged, tag="spec.accepted", kw_only=True):
    """This text was built already, without a packet."""


class SpecAcknowledged(SpecJudged, tag="spec.acknowledged", kw_only=True):
    """The change that led to this text is harmless: what was built before still stands."""


class SpecTested(SpecJudged, tag="spec.tested", kw_only=True):
    """No packet built these sections, but their linked tests passed while the document had this text."""

    sections: tuple[str, ...]


class SpecEdited(SpecEvent, tag="spec.edited", kw_only=True):
    """The work of `packet` edits the document, so these edits are no person's."""

    packet: str
    written: tuple[str, ...] = ()  # the version of each new text of a section, without its subsections
    removed_sections: tuple[str, ...] = ()


class SpecRan(Event, tag="spec.ran", kw_only=True):
    """`spec trace --run` ran the linked tests on `tree`. That is `commit`, or `commit` with uncommitted edits."""

    tree: str
    commit: str | None = None
    checks: tuple[CheckRun, ...]


AnySpecEvent = (
    SpecSynced
    | SpecRenamed
    | SpecRemoved
    | SpecPlanned
    | SpecAccepted
    | SpecAcknowledged
    | SpecTested
    | SpecEdited
    | SpecRan
)
