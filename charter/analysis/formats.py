"""Rows as CSV, JSON or Markdown, a piece at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from charter.analysis.queries import Column
from charter.events.envelope import timestamp

Row = Sequence[Any]
Format = Callable[[list[Column], Iterable[Row]], Iterator[str]]

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode
_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
_NEEDS_QUOTES = re.compile(r'[,;"\t\r\n]|^$')  # some spreadsheets split on semicolons or tabs
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")


def is_number(column: Column) -> bool:
    return bool(_NUMBER.fullmatch(column.type))


def as_text(value: Any) -> str:
    """One value that is not null. Lists and structs are JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple | dict):
        return _encode(_plain(value)).decode()
    if isinstance(value, bytes):
        return repr(value)[2:-1]
    if isinstance(value, datetime):
        return timestamp(value) if value.tzinfo else value.isoformat()
    if isinstance(value, timedelta) and value.days < 0:
        return f"-{-value}"
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def for_reading(value: Any) -> str:
    """As `as_text`, without the noise in a sum of floats."""
    return f"{value:.12g}" if isinstance(value, float) else as_text(value)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float | Decimal):
        return value
    if isinstance(value, dict):
        return {as_text(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else as_text(value)


def json_values(columns: list[Column], row: Row) -> list[Any]:
    """A row that msgspec can encode. A JSON column stays JSON, and does not become a string."""
    return [
        _embedded(value) if column.type == "JSON" and value is not None else _plain(value)
        for column, value in zip(columns, row, strict=True)
    ]


def _embedded(text: str) -> msgspec.Raw | str:
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:  # DuckDB's JSON may hold NaN
        return text


def json_row(columns: list[Column], row: Row, *, text: bool) -> bytes:
    return _encode([None if value is None else as_text(value) for value in row] if text else json_values(columns, row))


def as_json(columns: list[Column], rows: Iterable[Row]) -> Iterator[str]:
    """An array with one object on each line."""
    names, before = [column.name for column in columns], "[\n"
    for row in rows:
        yield before + _encode(dict(zip(names, json_values(columns, row), strict=True))).decode()
        before = ",\n"
    yield "[]\n" if before == "[\n" else "\n]\n"


def as_csv(columns: list[Column], rows: Iterable[Row]) -> Iterator[str]:
    """Null is an empty field, and empty text is a pair of quotes."""
    yield ",".join(_csv_field(column.name) for column in columns) + "\n"
    numeric = [is_number(column) for column in columns]
    for row in rows:
        yield ",".join(map(_csv_field, row, numeric)) + "\n"


def _csv_field(value: Any, numeric: bool = False) -> str:
    if value is None:
        return ""
    text = as_text(value)
    if numeric or isinstance(value, int | float | Decimal):
        return text
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def as_markdown(columns: list[Column], rows: Iterable[Row]) -> Iterator[str]:
    yield _markdown_line(column.name for column in columns)
    yield "| " + " | ".join("--:" if is_number(column) else "---" for column in columns) + " |\n"
    for row in rows:
        yield _markdown_line("" if value is None else for_reading(value) for value in row)


def _markdown_line(cells: Iterable[str]) -> str:
    return "| " + " | ".join("<br>".join(_MARKUP.sub(r"\\\g<0>", cell).splitlines()) for cell in cells) + " |\n"


FORMATS: dict[str, Format] = {"csv": as_csv, "json": as_json, "markdown": as_markdown}
