"""Which format an event needs. Each type or field that an older Charter must not ignore declares its own."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, get_args, get_origin

from msgspec import Struct
from msgspec.structs import FieldInfo, fields

from charter.events.envelope import FIRST_FORMAT, Event, Since

_Probe = Callable[[Any], int]  # the format that a value needs


def format_needed(events: Iterable[Event]) -> int:
    """The oldest format that can hold these events. Each is as a reader decodes it."""
    needed = FIRST_FORMAT
    for event in events:
        if event.since_format > needed:
            needed = event.since_format
        if (of_fields := _format_of_records(event)) > needed:
            needed = of_fields
    return needed


@cache
def _field_probes(kind: type[Struct]) -> list[tuple[str, _Probe]]:
    """Only fields that lead to a declaration have a probe, so most events cost one look-up."""
    probes = []
    for field in fields(kind):
        hints = list(hints_within(field.type))
        probes += [(field.name, _declared(hint, field)) for hint in hints if isinstance(hint, Since)]
        if any(_is_record(hint) and _field_probes(hint) for hint in hints):
            probes.append((field.name, _format_of_records))
    return probes


def hints_within(hint: Any) -> Iterator[Any]:
    yield hint
    for argument in get_args(hint):
        yield from hints_within(argument)


def _is_record(hint: Any) -> bool:
    return get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, Struct)


def _declared(since: Since, field: FieldInfo) -> _Probe:
    default = field.default_factory() if callable(field.default_factory) else field.default

    def probe(value: Any) -> int:
        is_used = value in since.values if since.values else value != default
        return since.format if is_used else FIRST_FORMAT

    return probe


def _format_of_records(value: Any) -> int:
    """`value` is a record, a tuple or dictionary of them, or None."""
    if isinstance(value, Struct):
        needed = FIRST_FORMAT
        for name, probe in _field_probes(type(value)):
            if (of_field := probe(getattr(value, name))) > needed:
                needed = of_field
        return needed
    items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else ()
    return max(map(_format_of_records, items), default=FIRST_FORMAT)
