"""The spec: a page of documents, and the text, states and tests of the one that is open."""

from collections import Counter
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

import charter
from charter import Ledger
from charter.web.cards import Answer, PageNumber, ViewQuery, page_within

if TYPE_CHECKING:
    from charter.presentation import Part

DOCUMENT_ROWS = 50
MAX_SECTIONS = 500
MAX_TEXT_CHARS = 10_000  # of one section
MAX_TESTS = 200
MAX_PROBLEMS = 10


class SpecQuery(ViewQuery, kw_only=True):
    spec: str | None = None
    page: PageNumber | None = None


def specs(ledger: Ledger, asked: SpecQuery) -> Answer:
    end, trace = ledger.position(asked.at), charter.spec_trace(ledger, at=asked.at, text_of=asked.spec)
    documents = trace.documents
    opened = next((index for index, each in enumerate(documents) if each.ref == asked.spec), 0)
    page = page_within(asked.page or opened // DOCUMENT_ROWS + 1, len(documents), DOCUMENT_ROWS)
    shown = documents[(page - 1) * DOCUMENT_ROWS :][:DOCUMENT_ROWS]
    return {
        "seq": end.seq,
        "ts": end.ts,
        "counts": trace.requirements,
        "tested": trace.tested,
        "documents": [_document(each, is_open=each.ref == asked.spec) for each in shown],
        "paging": {"page": page, "size": DOCUMENT_ROWS, "total": len(documents)},
        "unsynced": len(trace.unsynced),
        "problems": [str(problem) for problem in trace.problems[:MAX_PROBLEMS]],
        "hint": trace.hint,
    }


def _document(document: "Part", *, is_open: bool) -> Answer:
    parts = [document, *document.sections]
    rows = [part for part in parts if part.text or part.own_state or part.title != document.title or part.depth > 1]
    return {
        **asdict(document),
        "counts": Counter(part.own_state for part in parts if part.own_state),
        "sections": [_section(part, document) for part in rows[:MAX_SECTIONS]] if is_open else None,
        "cut": len(rows) > MAX_SECTIONS,
    }


def _section(part: "Part", document: "Part") -> "Part":
    """The row shows its own text, and so its own state. Tests that did not pass come first."""
    tests = dict.fromkeys((*part.failed_tests, *part.tests_not_run, *part.tests))
    return replace(
        part,
        title="Introduction" if part.title == document.title and part.depth < 2 else part.title,
        state=part.own_state or part.state,
        basis="informative" if part.text and not part.own_state else part.basis,
        text=(part.text or "")[:MAX_TEXT_CHARS],
        tests=list(tests)[:MAX_TESTS],
        sections=[],
    )
