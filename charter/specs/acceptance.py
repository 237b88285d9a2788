"""A person's word on the spec: that a text is built already, or that a change to it is harmless."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.specs import SpecAccepted, SpecAcknowledged, SpecTested
from charter.ledger.core import SHORT_CHARS, Ledger
from charter.projections.state import State
from charter.specs.attach import pin
from charter.specs.coverage import Coverage, Survey
from charter.specs.documents import Document, SpecProblem, spelled
from charter.specs.drift import Spec
from charter.specs.sync import SpecChange, status_of, sync_events, write


class Judgement(Struct, kw_only=True):
    """The `parts` that now count as built, and the `changes` that were synced with them."""

    parts: list[str]
    changes: list[SpecChange]
    problems: list[SpecProblem]


def spec_accept(ledger: Ledger, refs: Sequence[str] | str = (), *, reason: str = "") -> Judgement:
    """Sync, and record documents or sections as built already. With no `refs`, that is all but the drafts."""

    def parts(coverage: Coverage, span: range) -> Iterator[int]:
        is_open = any(coverage.own[index] in ("unbuilt", "claimed", "stale") for index in span)
        if is_open and (refs or not coverage.document.draft):
            yield span[0]

    return _judge(ledger, refs, SpecAccepted, parts, reason)


def spec_acknowledge(ledger: Ledger, refs: Sequence[str] | str, *, reason: str = "") -> Judgement:
    """Sync these documents, and record that what was built for their stale parts still stands."""
    if not refs:
        raise BadInput("Name the document or section whose change is harmless.", "`charter spec trace` lists them.")

    def parts(coverage: Coverage, span: range) -> Iterator[int]:
        index = span[0]
        while index in span:
            within = coverage.document.span(coverage.document.sections[index])
            if coverage.is_outdated(index) or (coverage.newest(index) and any(map(coverage.is_outdated, within))):
                yield index
                index = within.stop
            else:
                index += 1

    return _judge(ledger, refs, SpecAcknowledged, parts, reason)


def _judge(
    ledger: Ledger,
    refs: Sequence[str] | str,
    kind: type[SpecAccepted | SpecAcknowledged],
    parts: Callable[[Coverage, range], Iterator[int]],
    reason: str,
) -> Judgement:
    if len(reason) > SHORT_CHARS:
        raise BadInput(f"The reason is over the limit of {SHORT_CHARS:,} characters.", "Shorten it.")
    reason = ledger.masker.mask_text(reason)

    def prepare(spec: Spec) -> Callable[[State], tuple[Judgement, list[Event]]]:
        survey = Survey(spec)
        targets = survey.refs.selected(refs)
        judged = {}
        for document, section in targets:
            indexes = list(parts(survey.coverage(document), document.span(section)))
            if not indexes and kind is SpecAcknowledged:
                raise CharterError(
                    f"{document.ref(section)} is not stale, so there is no change to acknowledge.",
                    "For a part that was built without a packet, use `charter spec sync --accept`.",
                    code="not_stale",
                )
            for text in (pin(ledger, document, document.sections[index]) for index in indexes):
                judged[spelled(text.spec, text.section)] = kind(
                    spec=text.spec, section=text.section, version=text.version, text_blob=text.text_blob, reason=reason
                )
        names = {document.id for document, _ in targets}
        drift = spec.drift_of(names) if refs else spec.drift
        outcome = Judgement(parts=list(judged), changes=status_of(spec, drift).changes, problems=spec.problems)
        events = [*sync_events(spec, drift), *judged.values()]
        return lambda state: (outcome, events)

    return write(ledger, prepare)


def tested_events(survey: Survey, documents: Iterable[Document]) -> list[SpecTested]:
    """They keep the text of what only tests show to be built, so that an edit makes it stale. This stores blobs."""
    events = []
    for document in documents:
        coverage = survey.coverage(document)
        slugs = tuple(
            section.slug
            for index, section in enumerate(document.sections)
            if coverage.own[index] == "built" and not coverage.standing(index)
        )
        if slugs:
            text = survey.spec.ledger.put(document.text)
            events.append(SpecTested(spec=document.id, version=document.version, text_blob=text, sections=slugs))
    return events
