"""Outlines by the hash of their text, so that an unchanged document is never parsed twice. It is disposable."""

import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from msgspec import DecodeError, msgpack

from charter.specs.documents import Outline, Unreadable

CACHE_NAME = "outlines-1.msgpack"  # raise the number when a text would parse differently

_Entry = Outline | str  # a text with broken front matter keeps its message
_decode = msgpack.Decoder(dict[str, _Entry]).decode


class OutlineCache:
    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / CACHE_NAME
        self._stored: dict[str, _Entry] = {}
        self._used: dict[str, _Entry] = {}
        with suppress(OSError, DecodeError):
            content = self._path.read_bytes() if self._path else b""
            if content[:4] == crc32(content[4:]).to_bytes(4):
                self._stored = _decode(content[4:])

    def outline(self, text: str, version: str) -> Outline:
        key = f"{version}+{len(text)}"  # a version leaves out the blank lines at the end
        entry = self._used[key] = self._stored.get(key) or self._used.get(key) or _parsed(text)
        if isinstance(entry, str):
            raise Unreadable("front_matter", entry)
        return entry

    def save(self) -> None:
        """Keep what was used, if anything was new. A reader that cannot write only parses again next time."""
        if self._path and not self._used.keys() <= self._stored.keys():
            content = msgpack.encode(self._used)
            partial = self._path.with_name(f".{os.urandom(8).hex()}.partial")
            with suppress(OSError):
                try:
                    partial.write_bytes(crc32(content).to_bytes(4) + content)
                    partial.replace(self._path)
                finally:
                    partial.unlink(missing_ok=True)


def _parsed(text: str) -> _Entry:
    from charter.specs.outline import parse

    try:
        return parse(text)
    except Unreadable as error:
        return str(error.args[1])
