"""Watching what tests share in one Python process, while new tests run ahead of older ones.

The project's own modules are followed through every reference. Of other modules and their classes, only the attributes
themselves count. Nothing here calls the project's code.
"""

from __future__ import annotations

import contextvars
import gc
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import is_
from types import FunctionType, ModuleType
from typing import Any

from .record import Recorder  # noqa: TID252

MAX_FOLLOWED = 200_000  # objects
_PLAIN = {type(None), bool, int, float, complex, str, bytes}
_NOT_FOLLOWED = {"_pytest", "pluggy", "logging", "_frozen_importlib"}  # through their objects, the whole run is reached
# Python and the frameworks write these into modules and classes as they go.
_BOOKKEEPING = {"__warningregistry__", "__slotnames__", "_abc_impl", "_classSetupFailed", "tearDown_exceptions"}


def to_watch(ranks: dict[str, int]) -> dict[str, int]:
    """Of all tests in their order, those up to the last that runs ahead of an older one."""
    tests, oldest_behind = list(ranks.items()), float("inf")
    while tests and tests[-1][1] <= oldest_behind:
        oldest_behind = tests.pop()[1]
    return dict(tests)


class Watch:
    """Reports each stretch of new tests of one rank after which all was as before, up to the first that left a mark."""

    def __init__(self, recorder: Recorder, fixtures: Callable[[], Iterable[object]] = tuple) -> None:
        self._recorder = recorder
        self._fixtures = fixtures
        self._rank = 0
        self._before: Fingerprint | None = None
        self._has_given_up = False

    def prepare_for(self, rank: int) -> None:
        """Before the fixtures of a test are set up."""
        if rank and not self._rank and not self._has_given_up:
            self._rank = rank
            with suppress(Exception):
                self._before = Fingerprint(self._recorder.tree, self._fixtures)
            self._recorder.write("watching")

    def reach(self, rank: int) -> None:
        """Once the fixtures of the test before are torn down."""
        if self._rank in (0, rank):
            return
        before, self._before, self._rank, self._has_given_up = self._before, None, 0, True
        with suppress(Exception):
            if before and before.still_holds():
                self._recorder.write("unchanged")
                self._has_given_up = False
                if rank:
                    self._before, self._rank = before, rank
                    self._recorder.write("watching")


class Unseen(Exception):
    """There is state that a fingerprint cannot hold."""


class Fingerprint:
    """What each shared object refers to. It keeps them all alive, so that comparing identities is safe."""

    def __init__(self, tree: str, fixtures: Callable[[], Iterable[object]]) -> None:
        self._tree, self._fixtures = tree, fixtures
        self._names = _module_names(tree) | _module_names(os.path.join(tree, "src"))
        self._roots = self._roots_now()
        self._parts = {id(each): (each, _parts(each)) for each in self._surface()}
        self._follow([*self._roots, *filter(self._is_own, list(sys.modules.values()))])
        self._settings = self._settings_now()

    def still_holds(self) -> bool:
        return (
            self._settings == self._settings_now()
            and _same(self._roots, self._roots_now())
            and all(_same(parts, _parts(each)) for each, parts in self._parts.values())
        )

    def _roots_now(self) -> list[object]:
        return [*self._fixtures(), *contextvars.copy_context().values()]

    def _settings_now(self) -> list[object]:
        """A folder's time shows a file that was made there, even if it is gone by the end of the run."""
        random = sys.modules.get("random")
        folders = [os.stat(folder).st_ctime_ns for folder in (self._tree, ".")]
        return [os.getcwd(), dict(os.environ), folders, sys.getrecursionlimit(), random and random.getstate()]

    def _surface(self) -> Iterable[object]:
        """Every module, with its classes, its functions and its public containers, such as sys.path and sys.modules."""
        for module in list(sys.modules.values()):
            if issubclass(type(module), ModuleType):
                yield module
                for name, value in list(_attributes(module).items()):
                    is_container = type(value) in (dict, list, set) and not name.startswith("_")
                    if is_container or issubclass(type(value), (type, FunctionType)):
                        yield value

    def _follow(self, waiting: list[Any]) -> None:
        seen = {id(stream) for stream in (sys.stdin, sys.stdout, sys.stderr)}
        while waiting:
            each = waiting.pop()
            kind = type(each)
            if kind in _PLAIN or id(each) in seen or str(kind.__module__).partition(".")[0] in _NOT_FOLLOWED:
                continue
            seen.add(id(each))
            if len(seen) > MAX_FOLLOWED or _is_opaque(kind):
                raise Unseen
            self._parts[id(each)] = each, _parts(each)
            if not issubclass(kind, (ModuleType, type)) or self._is_own(each):
                waiting += self._parts[id(each)][1]

    def _is_own(self, module_or_class: Any) -> bool:
        """A copy that was installed from the tree counts too."""
        if issubclass(type(module_or_class), type):
            module_or_class = sys.modules.get(str(_attributes(module_or_class).get("__module__")))
        attributes = _attributes(module_or_class)
        file, package = str(attributes.get("__file__")), str(attributes.get("__name__")).partition(".")[0]
        return package in self._names or (file.startswith(self._tree + os.sep) and "-packages" not in file)


def _module_names(folder: str) -> set[str]:
    return {os.path.splitext(name)[0] for name in os.listdir(folder)} if os.path.isdir(folder) else set()


def _is_opaque(kind: type) -> bool:
    """Such as a file, an iterator or a connection that is written in C."""
    methods = (vars(base).get(name) for base in kind.__mro__ for name in ("__next__", "close"))
    return any(type(method).__name__ in ("wrapper_descriptor", "method_descriptor") for method in methods)


def _attributes(value: Any) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind is FunctionType:
        return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, *vars(value).values()]
    if issubclass(kind, (ModuleType, type)):
        attributes = _attributes(value).copy()
        for name in (*_BOOKKEEPING, "__builtins__"):
            attributes.pop(name, None)
        return [kind, *attributes, *attributes.values(), *(value.__bases__ if issubclass(kind, type) else ())]
    keys = dict.keys(value) if issubclass(kind, dict) else ()
    parts = [*_attributes(value), *keys, *gc.get_referents(value)]
    with suppress(TypeError, ValueError, BufferError):
        parts.append(hash(memoryview(value).tobytes()))
    if kind.__name__ == "Context" and kind.__module__ == "decimal":
        parts.append(repr(value))
    return parts


def _same(before: Sequence[object], now: Sequence[object]) -> bool:
    return len(before) == len(now) and (all(map(is_, before, now)) or all(map(_is_same_value, before, now)))


def _is_same_value(before: object, now: object) -> bool:
    return before is now or (type(before) is type(now) and type(now) in _PLAIN and before == now)
