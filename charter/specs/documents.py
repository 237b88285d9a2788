"""A spec document and its sections, and how two texts of one document differ."""

import os
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from difflib import unified_diff
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import Literal

from msgspec import Struct

MAX_DOCUMENT_BYTES = 8 << 20
MAX_TITLE_CHARS = 200
MAX_DIFFLIB_LINES = 1000  # difflib needs no process, but its time grows with the square of the lines, or faster

# What a section's own text is. "marked" is marked as informative, and "context" lies around named requirements.
Kind = Literal["requirement", "marked", "context", "heading"]
ChangeKind = Literal["added", "changed", "renamed", "removed"]


class Section(Struct, array_like=True, frozen=True, gc=False):
    """A heading and all below it, as offsets into the text. The whole document is the section with no slug."""

    slug: str
    title: str
    parent: int  # an index into the document's sections; -1 for the whole document
    start: int
    below_heading: int
    own_end: int  # where its first subsection starts
    end: int
    kind: Kind = "requirement"
    is_scenario: bool = False  # of a named requirement, for which its tests count too


class Outline(Struct, array_like=True, frozen=True, gc=False):
    """All that parsing a text yields. Front matter is kept as it was written, so a date or `007` stays as it is."""

    front_matter: dict[str, str | list[str]]
    sections: list[Section]
    links: list[str] = []  # to other files, as they are written
    is_only_links: bool = False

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
        return range(self.index_of(section), bisect_left(self.sections, section.end, 1, key=attrgetter("start")))

    def index_of(self, section: Section) -> int:
        return bisect_left(self.sections, section.start, 1, key=attrgetter("start")) if section.slug else 0

    def ref(self, section: Section) -> str:
        return spelled(self.id, section.slug)


class SectionChange(Struct, kw_only=True):
    change: ChangeKind
    section: str
    title: str
    old_section: str | None = None


class SpecProblem(Struct, frozen=True):
    """A file or folder that was left out, and why."""

    path: str
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}"


class Unreadable(Exception):
    """A file cannot be a document. The arguments are a `SpecProblem`'s code and message."""


def spelled(spec: str, section: str | None) -> str:
    return f"{spec}#{section}" if section else spec


def own_text(document: Document, section: Section) -> str:
    """The heading and what follows it, up to the first subsection."""
    return document.text[section.start : section.own_end].rstrip()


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


def text_diff(before: str, after: str, old_path: str | None, new_path: str | None) -> str:
    """A unified diff. Like a version, it leaves out the blank lines at the end."""
    old, new = (text.rstrip().split("\n") if text.strip() else [] for text in (before, after))
    short = max(len(old), len(new)) <= MAX_DIFFLIB_LINES or not old or not new
    hunks = list(unified_diff(old, new, lineterm=""))[2:] if short else _git_hunks(old, new)
    names = f"--- a/{old_path}" if old_path else "--- /dev/null", f"+++ b/{new_path}" if new_path else "+++ /dev/null"
    return "".join(f"{line}\n" for line in (*names, *hunks)) if hunks else ""


def _git_hunks(old: list[str], new: list[str]) -> list[str]:
    from tempfile import TemporaryDirectory

    from charter.git.repository import Git

    plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIFF_OPTS": "-u3"}
    with TemporaryDirectory() as folder:
        for name, lines in (("old", old), ("new", new)):
            Path(folder, name).write_bytes("".join(f"{line}\n" for line in lines).encode())
        flags = "--no-index", "--no-ext-diff", "--no-color", "--text"
        patch = Git(Path(folder)).run("diff", *flags, "old", "new", ok=(0, 1), env=plain).stdout
    hunks = re.sub(rb"(?m)^(@@ .*? @@).*", rb"\1", patch)  # git quotes an earlier line there, and may cut a letter
    return hunks.decode().split("\n")[4:-1]


def _trail(document: Document, section: Section) -> tuple[str, ...]:
    return (*_trail(document, document.sections[section.parent]), section.title) if section.slug else ()


def _below(document: Document, section: Section, end: int) -> str:
    return document.text[section.below_heading : end].strip()


# From the surest sign of being the same section to the weakest. An empty key is no sign.
_SIGNS: tuple[Callable[[Document, Section], Hashable], ...] = (
    lambda document, section: (_trail(document, section), own_text(document, section)),
    _trail,
    lambda document, section: document.text_of(section).rstrip(),
    lambda document, section: _below(document, section, section.end),
    lambda document, section: _below(document, section, section.own_end),
    lambda document, section: section.title,
    lambda document, section: section.slug,
)


def pair_sections(old: Document, new: Document, among: range | None = None) -> dict[int, int]:
    """For each of the new sections (all, or those `among`) that the old text had, its index there."""
    pairs: dict[int, int] = {}
    unpaired = [index for index in among or range(len(new.sections)) if index]
    for sign in _SIGNS:
        taken, free = set(pairs.values()), defaultdict[Hashable, deque[int]](deque)
        for index, section in enumerate(old.sections):
            if index and index not in taken and (key := sign(old, section)):
                free[key].append(index)
        for index in unpaired:
            if candidates := free.get(sign(new, new.sections[index])):
                pairs[index] = candidates.popleft()
        unpaired = [index for index in unpaired if index not in pairs]
    return pairs


def section_changes(old: Document, new: Document) -> list[SectionChange]:
    """A change is put down to the innermost section that has it."""
    pairs, changes = pair_sections(old, new), []
    for index, section in enumerate(new.sections[1:], 1):
        before = old.sections[pairs[index]] if index in pairs else None
        if before is None:
            changes.append(SectionChange(change="added", section=section.slug, title=section.title))
        elif before.title != section.title and before.slug != section.slug:
            changes.append(
                SectionChange(change="renamed", section=section.slug, title=section.title, old_section=before.slug)
            )
        elif own_text(old, before) != own_text(new, section):
            changes.append(SectionChange(change="changed", section=section.slug, title=section.title))
    kept = {0, *pairs.values()}
    gone = (section for index, section in enumerate(old.sections) if index not in kept)
    return changes + [SectionChange(change="removed", section=each.slug, title=each.title) for each in gone]
