"""Outlines by the hash of their text, so that an unchanged document is never parsed twice. It is disposable."""

import os
from contextlib import suppress
from zlib import crc32

from msgspec import DecodeError, msgpack

from charter.ledger.core import Ledger
from charter.specs.documents import Outline, Unreadable

PARSER_VERSION = 1  # raise this when a text would parse differently

_Entry = Outline | str  # a text with broken front matter keeps its message
_decode = msgpack.Decoder(dict[str, _Entry]).decode


class OutlineCache:
    def __init__(self, ledger: Ledger, name: str) -> None:
        self._ledger, folder = ledger, ledger.projector.folder
        self._path = folder and folder / f"outlines-{name}-{PARSER_VERSION}.msgpack"
        self._saved: dict[str, _Entry] = {}
        self._used: dict[str, _Entry] = {}
        with suppress(OSError, DecodeError):
            content = self._path.read_bytes() if self._path else b""
            if content[:4] == crc32(content[4:]).to_bytes(4):
                self._saved = _decode(content[4:])

    def outline(self, text: str, version: str) -> Outline:
        key = f"{version}+{len(text)}"  # a version leaves out the blank lines at the end
        if entry := self._saved.get(key) or self._used.get(key):
            self._used[key] = entry
        else:
            entry = _parsed(text)
            if self._ledger.masker.mask_text(text) == text:  # a secret stays out of the ledger's folder
                self._used[key] = entry
        if isinstance(entry, str):
            raise Unreadable("front_matter", entry)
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


def _parsed(text: str) -> _Entry:
    from charter.specs.outline import parse

    try:
        return parse(text)
    except Unreadable as error:
        return str(error.args[1])
