"""Documents as the ledger holds them: in blobs, with secrets masked."""

from functools import cached_property

from charter.ledger.core import Ledger
from charter.specs.documents import Document, Outline, Section, Unreadable, text_from, version_of
from charter.specs.outline_cache import OutlineCache


class Stored:
    """Each reader gives None for a blob that was redacted."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @cached_property
    def outlines(self) -> OutlineCache:
        return OutlineCache(self._ledger, "stored")

    def content(self, blob: str | None) -> bytes | None:
        path = self._ledger.log.blobs.find(blob) if blob else None
        return path.read_bytes() if path else None

    def text(self, blob: str | None) -> str | None:
        content = self.content(blob)  # a mask may have cut a letter in two
        return None if content is None else text_from(content.decode(errors="replace").encode())

    def document(self, blob: str | None) -> Document | None:
        text = self.text(blob)
        return None if text is None else self.parsed(text)

    def masked(self, document: Document) -> Document:
        """A present document as it would be stored, so that a secret in it is no difference from a stored one."""
        text = self._ledger.masker.mask_text(document.text)
        return document if text == document.text else self.parsed(text)

    def parsed(self, text: str) -> Document:
        version = version_of(text)
        try:
            outline = self.outlines.outline(text, version)
        except Unreadable:  # a mask can break front matter
            outline = Outline({}, [Section("", "", -1, 0, 0, len(text), len(text))])
        return Document("", "", b"", text, version, outline)
