"""The columns that the SQL views read a line into. They come from the event types.

A field's name has one JSON type across all events, so one wide row fits them all.
"""

from collections.abc import Iterable
from typing import Any

from msgspec import inspect

from charter.events.envelope import Event

Column = str | list[Any] | dict[str, Any]  # as DuckDB's `json_transform` spells a scalar, a list and a struct

_SCALARS: dict[type, str] = {
    inspect.StrType: "VARCHAR",
    inspect.IntType: "BIGINT",
    inspect.FloatType: "DOUBLE",
    inspect.BoolType: "BOOLEAN",
}


def columns_of(kinds: Iterable[type[Event]]) -> dict[str, Column]:
    columns: dict[str, Column] = {"type": "VARCHAR"}
    for kind in inspect.multi_type_info(kinds):
        assert isinstance(kind, inspect.StructType)
        for name, column in _fields(kind).items():
            if columns.setdefault(name, column) != column:
                raise TypeError(f"`{name}` has another type in {kind.tag} than in an earlier event.")
    return columns


def _fields(kind: inspect.StructType) -> dict[str, Column]:
    return {
        field.name: "TIMESTAMPTZ" if field.name == "ts" or field.name.endswith("_at") else _column(field.type)
        for field in kind.fields
    }


def _column(kind: inspect.Type) -> Column:
    match kind:
        case inspect.Metadata():
            return _column(kind.type)
        case inspect.StructType():
            return _fields(kind)
        case inspect.VarTupleType():
            return [_column(kind.item_type)]
        case inspect.DictType():
            return f"MAP(VARCHAR, {_spelled(_column(kind.value_type))})"
        case inspect.LiteralType():
            return "VARCHAR" if isinstance(kind.values[0], str) else "BIGINT"
        case inspect.UnionType():
            choices = [_column(each) for each in kind.types if not isinstance(each, inspect.NoneType)]
            return "DOUBLE" if "DOUBLE" in choices else choices[0]
    return _SCALARS[type(kind)]


def _spelled(column: Column) -> str:
    """The column's type in SQL, which is the only way to write a map's values."""
    if isinstance(column, list):
        return f"{_spelled(column[0])}[]"
    if isinstance(column, dict):
        members = ", ".join(f'"{name}" {_spelled(member)}' for name, member in column.items())
        return f"STRUCT({members})"
    return column
