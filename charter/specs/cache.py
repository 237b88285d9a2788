"""What was parsed, by the hash of its text, so that an unchanged file is never parsed twice. It is disposable."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar
from zlib import crc32

from msgspec import DecodeError, msgpack

from charter.ledger.core import Ledger
from charter.specs.documents import Outline, Unreadable

PARSER_VERSION = 2  # raise this when a text would parse differently

T = TypeVar("T")


class ParseCache(Generic[T]):
    """With no ledger, it keeps nothing."""

    def __init__(self, ledger: Ledger | None, name: str, entries: Any) -> None:
        """`entries` is the type of a dictionary of them."""
        self._ledger, folder = ledger, ledger.projector.folder if ledger else None
        self._path = folder and folder / f"outlines-{name}-{PARSER_VERSION}.msgpack"
        self._saved: dict[str, T] = {}
        self._used: dict[str, T] = {}
        with suppress(OSError, DecodeError):
            content = self._path.read_bytes() if self._path else b""
            if content[:4] == crc32(content[4:]).to_bytes(4):
                self._saved = msgpack.decode(content[4:], type=entries)

    def get(self, key: str, parse: Callable[[], T]) -> T:
        if (entry := self._saved.get(key, self._used.get(key))) is None:
            entry = parse()
            words = repr(entry)
            if self._ledger and self._ledger.masker.mask_text(words) != words:
                return entry  # a secret stays out of the ledger's folder
        self._used[key] = entry
        return entry

    def save(self) -> None:
        """Keep just what was used. A reader that cannot write only parses again next time."""
        if self._path and self._used.keys() != self._saved.keys():
            content = msgpack.encode(self._used)
            partial = self._path.with_name(f".{os.urandom(8).hex()}.partial")
            with suppress(OSError):
                try:
                    partial.write_bytes(crc32(content).to_bytes(4) + content)
                    partial.replace(self._path)
                finally:
                    partial.unlink(missing_ok=True)


class OutlineCache(ParseCache[Outline | str]):
    """A text with broken front matter keeps its message."""

    def __init__(self, ledger: Ledger | None, name: str) -> None:
        super().__init__(ledger, name, dict[str, Outline | str])

    def outline(self, text: str, version: str) -> Outline:
        entry = self.get(f"{version}+{len(text)}", lambda: _parsed(text))  # a version leaves out the last blank lines
        if isinstance(entry, str):
            raise Unreadable("front_matter", entry)
        return entry


def _parsed(text: str) -> Outline | str:
    from charter.specs.outline import parse

    try:
        return parse(text)
    except Unreadable as error:
        return str(error.args[1])
