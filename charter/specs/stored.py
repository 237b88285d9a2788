"""Documents as the ledger holds them: in blobs, with secrets masked."""

from charter.ledger import Ledger
from charter.specs.documents import Document, Outline, Section, Unreadable, text_from, version_of


def stored_content(ledger: Ledger, blob: str) -> bytes | None:
    """None if the blob was redacted."""
    path = ledger.log.blobs.find(blob)
    return path.read_bytes() if path else None


def stored_text(ledger: Ledger, blob: str) -> str | None:
    content = stored_content(ledger, blob)
    return None if content is None else text_from(content.decode(errors="replace").encode())  # a mask may cut a letter


def stored_document(ledger: Ledger, blob: str, spec: str = "", path: str = "") -> Document | None:
    text = stored_text(ledger, blob)
    return None if text is None else _document(spec, path, text)


def as_stored(ledger: Ledger, document: Document) -> Document:
    """A present document, masked, so that a secret in it is no difference from a stored one."""
    text = ledger.masker.mask_text(document.text)
    return document if text == document.text else _document(document.id, document.path, text)


def _document(spec: str, path: str, text: str) -> Document:
    from charter.specs.outline import parse

    try:
        outline = parse(text)
    except Unreadable:  # a mask can break front matter
        outline = Outline({}, [Section("", "", -1, 0, 0, len(text), len(text))])
    return Document(spec, path, text.encode(), text, version_of(text), outline)
