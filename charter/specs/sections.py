"""Telling which section of an old text became which section of a new one."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from typing import Literal

from msgspec import Struct

from charter.specs.documents import Document, Section

ChangeKind = Literal["added", "changed", "renamed", "removed"]


class SectionChange(Struct, kw_only=True):
    change: ChangeKind
    section: str
    title: str
    old_section: str | None = None


def own_text(document: Document, section: Section) -> str:
    """The heading and what follows it, up to the first subsection."""
    return document.text[section.start : section.own_end].rstrip()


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
