"""Which format an event needs. Each type or field that an older Charter must not ignore declares its own."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any, get_args

from msgspec import Struct, StructMeta
from msgspec.structs import fields

from charter.events.envelope import FIRST_FORMAT, Event, Since

# How to read a field, its default, and what it declares. With no `Since`, it may hold records that declare something.
_Watched = tuple[Callable[[Struct], Any], object, Since | None]


def format_needed(events: Iterable[Event]) -> int:
    """The oldest format that can hold these events. Each is as a reader decodes it."""
    needed = FIRST_FORMAT
    for event in events:
        if event.since_format > needed:
            needed = event.since_format
        needed = _raised_by_fields(needed, event)
    return needed


def _raised_by_fields(needed: int, record: Struct) -> int:
    for value_of, default, since in _watched(type(record)):
        if (value := value_of(record)) == default:
            continue
        if since is None:
            for inner in _records_in(value):
                needed = _raised_by_fields(needed, inner)
        elif not since.values or value in since.values:
            needed = max(needed, since.format)
    return needed


def _records_in(value: Any) -> Iterable[Struct]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, tuple) else [value]


@cache
def _watched(kind: type[Struct], path: str = "") -> list[_Watched]:
    """Only the fields that lead to a declaration, so most events cost one look-up."""
    watched: list[_Watched] = []
    for field in fields(kind):
        if isinstance(field.type, StructMeta):
            watched += _watched(field.type, f"{path}{field.name}.")
            continue
        default = field.default_factory() if callable(field.default_factory) else field.default
        for hint in hints_within(field.type):
            if isinstance(hint, Since):
                watched.append((attrgetter(path + field.name), default, hint))
            elif isinstance(hint, StructMeta) and _watched(hint):
                watched.append((attrgetter(path + field.name), None, None))
    return watched


def hints_within(hint: Any) -> Iterator[Any]:
    yield hint
    for argument in get_args(hint):
        yield from hints_within(argument)
