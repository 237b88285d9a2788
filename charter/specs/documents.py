"""A spec document and its sections."""

import re
import unicodedata
from bisect import bisect_left
from hashlib import sha256
from operator import attrgetter

from msgspec import Struct

MAX_DOCUMENT_BYTES = 8 << 20
MAX_TITLE_CHARS = 200


class Section(Struct, array_like=True, frozen=True, gc=False):
    """A heading and all below it, as offsets into the text. The whole document is the section with no slug."""

    slug: str
    title: str
    parent: int  # an index into the document's sections; -1 for the whole document
    start: int
    below_heading: int
    own_end: int  # where its first subsection starts
    end: int


class Outline(Struct, array_like=True, frozen=True, gc=False):
    """All that parsing a text yields. Front matter is kept as it was written, so a date or `007` stays as it is."""

    front_matter: dict[str, str | list[str]]
    sections: list[Section]

    def field(self, name: str) -> str | None:
        value = self.front_matter.get(name)
        return value.strip()[:MAX_TITLE_CHARS] or None if isinstance(value, str) else None


class Document(Struct, gc=False):
    id: str
    path: str  # from the top of the checkout
    content: bytes  # the file
    text: str
    version: str
    outline: Outline

    @property
    def sections(self) -> list[Section]:
        return self.outline.sections

    @property
    def title(self) -> str:
        return self.outline.field("title") or next((each.title for each in self.sections if each.title), self.id)

    @property
    def draft(self) -> bool:
        status, flag = self.outline.field("status") or "", self.outline.field("draft") or ""
        return status.lower() == "draft" or flag.lower() in ("true", "yes")

    def text_of(self, section: Section) -> str:
        return self.text[section.start : section.end]

    def version_of(self, section: Section) -> str:
        return version_of(self.text_of(section)) if section.slug else self.version

    def span(self, section: Section) -> range:
        """The indexes of a section and of all within it."""
        if not section.slug:
            return range(len(self.sections))
        first, after = (
            bisect_left(self.sections, at, 1, key=attrgetter("start")) for at in (section.start, section.end)
        )
        return range(first, after)

    def ref(self, section: Section) -> str:
        return spelled(self.id, section.slug)


class Problem(Struct, frozen=True):
    """A file or folder that was left out, and why."""

    path: str
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class Unreadable(Exception):
    """A file cannot be a document. The arguments are a `Problem`'s code and message."""


def spelled(spec: str, section: str | None) -> str:
    return f"{spec}#{section}" if section else spec


def text_from(content: bytes) -> str:
    """The same text however the file was saved: no byte-order mark, and LF at the end of each line."""
    try:
        text = content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise Unreadable("not_utf8", f"it is not UTF-8 text (byte {error.start})") from None
    if "\0" in text:
        raise Unreadable("not_utf8", "it is not UTF-8 text (it has NUL bytes, as UTF-16 does)")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def version_of(text: str) -> str:
    """Blank lines at the end do not count, or adding a section would change the one before it."""
    return sha256(text.rstrip().encode()).hexdigest()


def slug_of(title: str) -> str:
    """A heading's anchor as GitHub spells it: lower case, hyphens for spaces, and no punctuation."""
    lower = unicodedata.normalize("NFC", title.strip().lower())
    kept = re.sub(r"[^\w -]", lambda match: match[0] if unicodedata.category(match[0])[0] == "M" else "", lower)
    return kept.replace(" ", "-")
