"""Holding a public function's arguments to its signature, so that a wrong call is BadInput and does nothing."""

import inspect
import os
import reprlib
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial, reduce, wraps
from io import TextIOBase
from pathlib import Path
from types import NoneType, UnionType
from typing import IO, Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from charter.events.errors import BadInput
from charter.ledger.inputs import suggestion

_Test = Callable[[Any], bool]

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
    gates = {key: _Gate(each, function.__module__, name) for key, each in signature.parameters.items()}
    in_order = list(gates.values())

    @lru_cache(maxsize=64)
    def check_names(count: int, keywords: tuple[str, ...]) -> None:
        _bind(signature, name, (None,) * count, dict.fromkeys(keywords))

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        check_names(len(args), tuple(keywords))
        values = tuple(map(_Gate.admit, in_order, args))
        for key, value in keywords.items():
            if key in gates:
                keywords[key] = gates[key].admit(value)
        return function(*values, **keywords)

    call.__module__ = "charter"  # with the name, this is how pickle finds it again
    call.__name__ = call.__qualname__ = name
    return call


class _Gate:
    """One parameter. Its annotation is read when a value first needs it."""

    def __init__(self, parameter: inspect.Parameter, module: str, function: str) -> None:
        self._parameter, self._module, self._what = parameter, module, f"{function}(): {parameter.name}"
        self._default = parameter.default

    @cached_property
    def _hint(self) -> Any:
        parameter = self._parameter
        return Any if parameter.kind is parameter.VAR_KEYWORD else _resolved(parameter.annotation, self._module)

    @cached_property
    def _fits(self) -> _Test:
        return _test_of(self._hint)

    @cached_property
    def _is_record(self) -> bool:
        return isinstance(self._hint, msgspec.StructMeta)

    def admit(self, value: Any) -> Any:
        """The value, or the default in place of a None that the annotation does not allow."""
        if value is self._default:
            return value
        if self._fits(value):
            if self._is_record and type(value) is self._hint:
                _check_fields(value, self._what)
            return value
        if value is None and self._default is not self._parameter.empty:
            return self._default
        raise _refusal(value, self._hint, self._what)


def _bind(signature: inspect.Signature, name: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    try:
        signature.bind(*args, **keywords)
    except TypeError as error:
        parameters = signature.parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        unknown = [key for key in keywords if key not in parameters]
        if unknown and not takes_any:
            raise BadInput(f"{name}() has no argument {unknown[0]!r}.", suggestion(unknown[0], parameters)) from None
        raise BadInput(f"{name}(): {error}.", f"It takes: {', '.join(parameters)}.") from None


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


def _check_fields(record: msgspec.Struct, what: str) -> None:
    """A struct does not check what it is built from."""
    for field in msgspec.structs.fields(record):
        value, its_name = getattr(record, field.name), f"{what}.{field.name}"
        if value is not None and not _test_of(field.type)(value):
            raise _refusal(value, field.type, its_name)
        if isinstance(value, msgspec.Struct) and type(value) is field.type:
            _check_fields(value, its_name)


def _refusal(value: Any, hint: Any, what: str) -> BadInput:
    return BadInput(f"{what} cannot be {reprlib.repr(value)}.", f"Give {_spelled(hint)}.")


def _test_of(hint: Any) -> _Test:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        tests = [_test_of(part) for part in parts if part is not str or Path not in parts]  # such text is a path
        return reduce(_either, tests)
    if kind is Annotated:
        return _test_of(parts[0])
    if kind is Literal:
        return lambda value: value in parts
    if kind is bool:
        return lambda value: value is None or (isinstance(value, int) and value in (0, 1))
    if kind in (int, float):
        return lambda value: isinstance(value, int | kind) and not isinstance(value, bool) and 0 <= value < MAX_NUMBER
    if kind is Path:
        return lambda value: isinstance(value, str | os.PathLike) and "\0" not in os.fsdecode(value)
    if kind is IO:
        return lambda value: hasattr(value, "write") and not isinstance(value, TextIOBase)
    if kind in (Sequence, Iterable):
        return partial(_holds_only, _test_of(parts[0]))
    if kind is Any or not isinstance(kind, type):
        return lambda value: True
    if kind.__name__ == "Observer":  # any object with its methods will do
        return lambda value: hasattr(value, "step") and not isinstance(value, type)
    return lambda value: isinstance(value, kind)


def _either(first: _Test, second: _Test) -> _Test:
    return lambda value: first(value) or second(value)


def _holds_only(test: _Test, value: Any) -> bool:
    """An iterator can be read only once, so its items are left to the function."""
    if type(value) is not list:  # which is the usual one, and these tests are slow
        if not isinstance(value, Collection):
            return isinstance(value, Iterable)
        if isinstance(value, str | bytes):
            return False
    passed = set()
    for each in value:
        if type(each) not in passed:
            if not test(each):
                return False
            passed.add(type(each))
    return True


def _spelled(hint: Any) -> str:
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return ", or ".join(map(_spelled, parts))
    if kind is Literal:
        return f"one of {', '.join(map(repr, parts))}"
    if kind in (Sequence, Iterable):
        return f"a list of which each is {_spelled(parts[0])}"
    if kind.__name__ == "Ledger":
        return "a Ledger, which charter.open(PATH) returns"
    return _WORDS.get(kind, f"an instance of {kind.__name__}")
