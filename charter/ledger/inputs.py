"""Turning what users write into typed values, with errors that name the place."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from charter.events.errors import BadInput

T = TypeVar("T")
_Tidy = Callable[[Any, str], Any]


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A hint that names the nearest choice, or else lists them."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[close[0]]!r}?"
    listed = list(by_lower.values())
    return f"Choose from: {', '.join(listed[:30])}{', ...' if listed[30:] else '.'}" if listed else ""


def choose(word: str, choices: Iterable[str], what: str) -> Any:
    """One of `choices`, in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if (chosen := by_lower.get(word.strip().lower())) is None:
        raise BadInput(f"{what} cannot be {word!r}.", suggestion(word, by_lower.values()))
    return chosen


def read_text(path: Path | str, limit_bytes: int) -> str:
    """A UTF-8 file, or stdin for `-`, refused past a limit."""
    name = "stdin" if path == "-" else str(path)
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            content = file.read(limit_bytes + 1)
        if len(content) > limit_bytes:
            raise BadInput(f"{name} is larger than the limit of {limit_bytes >> 20} MB.", "Split or shorten it.")
        return content.decode().removeprefix("\N{BYTE ORDER MARK}")
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"{name} is not UTF-8 text (byte {error.start}).", "Save it as UTF-8.") from None


def typed(data: Any, kind: type[T], where: str) -> T:
    """Convert parsed JSON or TOML. Keys and enumerations take any letter case, and an unknown key is an error."""
    try:
        return msgspec.convert(_tidier(kind)(data, ""), kind, strict=False)  # type: ignore[arg-type]
    except BadInput as error:
        raise BadInput(f"{where}: {error.message}", error.hint) from None
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInput(f"{where}: {str(error).replace('`$.', '`')}.", "Mend that field.") from None


def bare(key: str) -> str:
    """A key without its case and separators, so that `verificationSpec` is `verification_spec`."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


@cache
def _tidier(kind: Any) -> _Tidy:
    origin, args = get_origin(kind), get_args(kind)
    if origin in (Annotated, Union, UnionType):
        return _tidier(args[0])
    if origin is Literal:
        return lambda value, path: choose(value, args, path) if isinstance(value, str) and value not in args else value
    if origin is tuple:
        return _sequence_tidier(_tidier(args[0]))
    if origin is dict:
        key, item = _tidier(args[0]), _tidier(args[1])
        return lambda value, path: (
            {key(k, f"A key of {path}"): item(v, f"{path}.{k}") for k, v in value.items()}
            if isinstance(value, Mapping)
            else value
        )
    if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
        return _struct_tidier(kind)
    return lambda value, path: value


def _sequence_tidier(item: _Tidy) -> _Tidy:
    def tidy(value: Any, path: str) -> Any:
        if isinstance(value, str):
            value = [value]
        if isinstance(value, list | tuple):
            return [item(each, f"{path}[{index}]") for index, each in enumerate(value)]
        return value

    return tidy


def _struct_tidier(kind: type[msgspec.Struct]) -> _Tidy:
    kinds = {field.name: field.type for field in msgspec.structs.fields(kind)}
    names = {bare(name): name for name in kind.__struct_fields__}

    def tidy(value: Any, path: str) -> Any:
        if isinstance(value, kind):
            value = msgspec.to_builtins(value)
        if not isinstance(value, Mapping):
            return value
        tidied = {}
        for key, item in value.items():
            name = key if key in kinds else names.get(bare(str(key)))
            place = f"{path}.{key}" if path else str(key)
            if name is None:
                raise BadInput(f"unknown key {place!r}.", suggestion(str(key), names.values()))
            if name in tidied:
                raise BadInput(f"{place!r} is given twice.", "Keep one.")
            if item is not None:
                tidied[name] = _tidier(kinds[name])(item, place)
        return tidied

    return tidy
