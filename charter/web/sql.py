"""The SQL box."""

from msgspec.structs import asdict

from charter.analysis.bounded import bounded_sql
from charter.analysis.definitions import VIEWS, column_notes, definition, summary
from charter.ledger.core import Ledger
from charter.web.cards import Answer, View


class Query(View, kw_only=True):
    query: str = ""


def sql(ledger: Ledger, asked: Query) -> Answer:
    end = ledger.position(asked.at)
    result = bounded_sql(ledger, asked.query, at=end.seq) if asked.query.strip() else None
    return {"seq": end.seq, "ts": end.ts, "result": result and {**asdict(result), "rows": _as_text(result.rows)}}


def _as_text(rows: list[list[object]]) -> list[list[object]]:
    """A browser would round an integer past 2**53."""
    return [[str(value) if type(value) is int else value for value in row] for row in rows]


def schema(ledger: Ledger, asked: View) -> list[Answer]:
    return [{"name": name, "summary": summary(definition(name)), "columns": column_notes(name)} for name in VIEWS]
