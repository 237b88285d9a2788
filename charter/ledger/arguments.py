"""Holding a public function's arguments to its signature, so that a wrong call is BadInput and does nothing."""

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial, wraps
from pathlib import Path
from types import UnionType
from typing import IO, Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from charter.events.errors import BadInput
from charter.ledger.inputs import suggestion

_FROM_ZERO = msgspec.Meta(ge=0, lt=2**62)  # SQLite takes no more than the sum of two of these
_OPEN_TO_EVERY_AGENT = {"add", "add_many", "add_from", "report", "read_spec", "spec_names", "ledger_facts"}


def checked(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`function` as `charter.NAME`. What it takes as `**keywords`, it checks itself."""
    signature = inspect.signature(function)
    parameters = signature.parameters
    tests = {key: _test_of(parameter.annotation) for key, parameter in parameters.items()}

    @cache
    def check_names(count: int, keywords: tuple[str, ...]) -> None:
        try:
            signature.bind(*range(count), **dict.fromkeys(keywords))
        except TypeError as error:
            unknown = [key for key in keywords if key not in parameters]
            hint = suggestion(unknown[0], parameters) if unknown else f"It takes: {', '.join(parameters)}."
            raise BadInput(f"{name}(): {error}.", hint) from None

    def admitted(key: str, value: Any) -> Any:
        """The value, or the default in place of a None that the annotation does not allow."""
        parameter = parameters.get(key)
        if parameter is None or tests[key](value):
            return value
        if value is None and parameter.default is not parameter.empty:
            return parameter.default
        wanted = inspect.formatannotation(parameter.annotation)
        wanted = re.sub(r"\b(int|float)\b", r"\1 from 0", re.sub(r"(\w+\.)+", "", wanted))
        hint = "It takes a ledger, from charter.open(PATH)." if key == "ledger" else f"It takes {wanted}."
        raise BadInput(f"{name}(): {key} cannot be {reprlib.repr(value)}.", hint)

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        check_names(len(args), tuple(keywords))
        ledger: Any = args[0] if args else keywords.get("ledger")
        if name not in _OPEN_TO_EVERY_AGENT and hasattr(ledger, "require_sight"):
            ledger.require_sight()
        return function(*map(admitted, parameters, args), **{key: admitted(key, keywords[key]) for key in keywords})

    call.__module__ = "charter"  # with the name, this is how pickle finds it again
    call.__name__ = call.__qualname__ = name
    return call


@cache
def _test_of(hint: Any) -> Callable[[Any], bool]:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        tests = [_test_of(part) for part in parts if part is not str or Path not in parts]  # such text is a path
        return lambda value: any(test(value) for test in tests)
    if kind in (int, float, Literal):
        return partial(_converts, hint if kind is Literal else Annotated[kind, _FROM_ZERO])
    if kind is bool:
        return lambda value: value in (True, False, None)
    if kind is Path:
        return lambda value: isinstance(value, str | os.PathLike) and "\0" not in os.fsdecode(value)
    if kind is IO:
        return lambda value: hasattr(value, "write") and not hasattr(value, "encoding")
    if kind in (Sequence, Iterable):
        return partial(_holds_only, _test_of(parts[0]))
    if kind is Any or not isinstance(kind, type) or kind.__name__ == "Observer":  # any object with its methods will do
        return lambda value: True
    return lambda value: isinstance(value, kind)


def _converts(kind: Any, value: Any) -> bool:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return False
    return True


def _holds_only(test: Callable[[Any], bool], value: Any) -> bool:
    """One item of each type is tested. An iterator can be read only once, so its items are left to the function."""
    if not isinstance(value, Collection):
        return isinstance(value, Iterable)
    return not isinstance(value, str | bytes) and all(map(test, {type(item): item for item in value}.values()))
