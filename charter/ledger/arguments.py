"""Holding a public function's arguments to its signature, so that a wrong call is BadInput and does nothing."""

import inspect
import os
import reprlib
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, wraps
from io import TextIOBase
from pathlib import Path
from types import NoneType, UnionType
from typing import IO, Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from charter.events.errors import BadInput
from charter.ledger.inputs import suggestion

MAX_NUMBER = 2**62  # SQLite takes no more than the sum of two of these
_WORDS = {
    str: "text",
    int: "a whole number from 0",
    float: "a number from 0",
    bool: "True or False",
    NoneType: "None",
    Path: "a path",
    IO: "a binary file",
    Callable: "a function",
    Mapping: "a dict",
}


def checked(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`function` as `charter.NAME`. What it takes as `**keywords`, it checks itself."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        bound = _bind(signature, name, args, keywords)
        for key, value in bound.arguments.items():
            parameter = signature.parameters[key]
            if parameter.kind is parameter.VAR_KEYWORD or value is parameter.default:
                continue
            hint = _resolved(parameter.annotation, function.__module__)
            if value is None and parameter.default is not parameter.empty and not _fits(None, hint):
                bound.arguments[key] = parameter.default
            else:
                _check(value, hint, f"{name}(): {key}")
        return function(*bound.args, **bound.kwargs)

    call.__module__ = "charter"  # with the name, this is how pickle finds it again
    call.__name__ = call.__qualname__ = name
    return call


def _bind(
    signature: inspect.Signature, name: str, args: tuple[Any, ...], keywords: dict[str, Any]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **keywords)
    except TypeError as error:
        parameters = signature.parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        unknown = [key for key in keywords if key not in parameters]
        if unknown and not takes_any:
            raise BadInput(f"{name}() has no argument {unknown[0]!r}.", suggestion(unknown[0], parameters)) from None
        raise BadInput(f"{name}(): {error}.", f"It takes: {', '.join(parameters)}.") from None


@cache
def _resolved(hint: Any, module: str) -> Any:
    """A quoted annotation names a public type that its module is too early or too quick to import."""
    if not isinstance(hint, str):
        return hint
    return eval(hint, vars(sys.modules[module]), _PublicNames())


class _PublicNames(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        package = sys.modules["charter"]
        if name not in package.__all__:
            raise KeyError(name)
        return getattr(package, name)


def _check(value: Any, hint: Any, what: str) -> None:
    if not _fits(value, hint):
        raise BadInput(f"{what} cannot be {reprlib.repr(value)}.", f"Give {_spelled(hint)}.")
    if isinstance(value, msgspec.Struct) and type(value) is hint:  # a struct does not check what it is built from
        for field in msgspec.structs.fields(value):
            if (given := getattr(value, field.name)) is not None:
                _check(given, field.type, f"{what}.{field.name}")


@cache
def _taken_apart(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(hint) or hint, get_args(hint)


def _fits(value: Any, hint: Any) -> bool:
    kind, parts = _taken_apart(hint)
    if kind in (Union, UnionType):
        if Path in parts and isinstance(value, str):
            return _fits(value, Path)
        return any(_fits(value, part) for part in parts)
    if kind is Annotated:
        return _fits(value, parts[0])
    if kind is Literal:
        return value in parts
    if kind is bool:
        return value is None or (isinstance(value, int) and value in (0, 1))
    if kind in (int, float):
        return isinstance(value, int | kind) and not isinstance(value, bool) and 0 <= value < MAX_NUMBER
    if kind is Path:
        return isinstance(value, str | os.PathLike) and "\0" not in os.fsdecode(value)
    if kind is IO:
        return hasattr(value, "write") and not isinstance(value, TextIOBase)
    if kind in (Sequence, Iterable):
        return _holds_only(value, parts[0])
    if kind is Any or not isinstance(kind, type):
        return True
    if kind.__name__ == "Observer":  # any object with its methods will do
        return hasattr(value, "step") and not isinstance(value, type)
    return isinstance(value, kind)


def _holds_only(value: Any, item: Any) -> bool:
    """An iterator can be read only once, so its items are left to the function."""
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return False
    if not isinstance(value, Collection):
        return True
    one_of_each_type = {type(each): each for each in value}
    return all(_fits(each, item) for each in one_of_each_type.values())


def _spelled(hint: Any) -> str:
    kind, parts = _taken_apart(hint)
    if kind in (Union, UnionType):
        return ", or ".join(map(_spelled, parts))
    if kind is Literal:
        return f"one of {', '.join(map(repr, parts))}"
    if kind in (Sequence, Iterable):
        return f"a list of which each is {_spelled(parts[0])}"
    if kind.__name__ == "Ledger":
        return "a Ledger, which charter.open(PATH) returns"
    return _WORDS.get(kind, f"an instance of {kind.__name__}")
