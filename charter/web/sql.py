"""The SQL box."""

from msgspec.structs import asdict

import charter
from charter import BoundedResult, Ledger
from charter.presentation.formats import FORMATS
from charter.web.cards import Answer, View


class Query(View, kw_only=True):
    query: str = ""


def sql(ledger: Ledger, asked: Query) -> Answer:
    end = ledger.position(asked.at)
    result = charter.bounded_sql(ledger, asked.query, at=end.seq) if asked.query.strip() else None
    return {"seq": end.seq, "ts": end.ts, "result": result and _shown(result)}


def _shown(result: BoundedResult) -> Answer:
    csv = "".join(FORMATS["csv"](result.columns, result.rows))
    return {**asdict(result), "rows": _as_text(result.rows), "csv": csv}


def _as_text(rows: list[list[object]]) -> list[list[object]]:
    """A browser would round an integer past 2**53."""
    return [[str(value) if type(value) is int else value for value in row] for row in rows]


def schema(ledger: Ledger, asked: View) -> list[Answer]:
    return [
        {
            "name": view.name,
            "summary": view.description,
            "columns": {column.name: column.description for column in view.columns},
        }
        for view in charter.sql_schema(ledger)
    ]
