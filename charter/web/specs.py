"""Spec coverage: a page of documents, and the sections of the one that is open."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

import charter
from charter import Ledger
from charter.web.cards import Answer, PageNumber, View, page_within

if TYPE_CHECKING:
    from charter.presentation.result_types import Part

DOCUMENT_ROWS = 50
MAX_SECTIONS = 500
MAX_PROBLEMS = 10


class Reading(View, kw_only=True):
    spec: str | None = None
    page: PageNumber | None = None


def specs(ledger: Ledger, asked: Reading) -> Answer:
    end, trace = ledger.position(asked.at), charter.spec_trace(ledger, at=asked.at)
    documents = trace.documents
    opened = next((index for index, each in enumerate(documents) if each.ref == asked.spec), 0)
    page = page_within(asked.page or opened // DOCUMENT_ROWS + 1, len(documents), DOCUMENT_ROWS)
    shown = documents[(page - 1) * DOCUMENT_ROWS :][:DOCUMENT_ROWS]
    return {
        "seq": end.seq,
        "ts": end.ts,
        "counts": trace.counts,
        "documents": [_document(each, is_open=each.ref == asked.spec) for each in shown],
        "paging": {"page": page, "size": DOCUMENT_ROWS, "total": len(documents)},
        "unsynced": len(trace.unsynced),
        "problems": [str(problem) for problem in trace.problems[:MAX_PROBLEMS]],
        "hint": trace.hint,
    }


def _document(document: "Part", *, is_open: bool) -> Answer:
    parts = list(_with_introductions(document))
    innermost = [part for part, below in zip(parts, [*parts[1:], document], strict=True) if below.depth <= part.depth]
    if len(parts) > 1 and all(part.depth > parts[0].depth for part in parts[1:]):
        parts = parts[1:]  # a heading over all the rest would repeat the document's own row
    return {
        **asdict(document),
        "counts": Counter(part.state for part in innermost),
        "sections": parts[:MAX_SECTIONS] if is_open else None,
        "cut": len(parts) > MAX_SECTIONS,
    }


def _with_introductions(document: "Part") -> "Iterator[Part]":
    """Its sections. The text above a first subsection has no heading, so when it needs work it gets a row too."""
    parts = [document, *document.sections]
    for index, part in enumerate(parts):
        if part is not document or not document.sections:
            yield part
        within = {each.state for each in _within(parts, index)}
        if part.stale_introduction or (within == {"built"} and part.state in ("unbuilt", "in_progress")):
            state = "stale" if part.stale_introduction else part.state
            yield replace(part, title="Introduction", depth=part.depth + 1, state=state, sections=[])


def _within(parts: "list[Part]", index: int) -> "Iterator[Part]":
    later = (parts[at] for at in range(index + 1, len(parts)))
    return takewhile(lambda each: each.depth > parts[index].depth, later)
