"""Tests that live inside source files: takes them out of one version of a file, and puts in those of another."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache

from charter.judges.languages.language import Docs, Language, Scope
from charter.judges.text import Replacement, replace

DocsKey = tuple[Scope, int]  # an item, and which of those with that name it is


@lru_cache(maxsize=32)
def docs_by_item(language: Language, data: bytes) -> Mapping[DocsKey, Docs]:
    seen: Counter[Scope] = Counter()
    found = {}
    for docs in language.docs(data):
        found[docs.item, seen[docs.item]] = docs
        seen[docs.item] += 1
    return found


def doctests(language: Language, data: bytes) -> dict[DocsKey, tuple[Docs, bytes]]:
    """The documentation that has doctests, with its text."""
    if not language.has_doctests(data):
        return {}
    found = docs_by_item(language, data).items()
    return {key: (docs, data[docs.start : docs.end]) for key, docs in found if docs.examples}


def graft(language: Language, source: bytes, judges: bytes, moved: Mapping[DocsKey, tuple[Docs, bytes]]) -> bytes:
    """`source` with the tests of `judges`. `moved` has the doctests of items that came from other files."""
    grafted = language.with_tests_of(source, judges)
    wanted = {**moved, **doctests(language, judges)}
    if not wanted and not language.has_doctests(grafted):
        return grafted
    replacements = []
    for key, docs in docs_by_item(language, grafted).items():
        if key in wanted and wanted[key][0].examples != docs.examples:
            replacements.append(Replacement(docs.start, docs.end, wanted[key][1] + docs.separator))
        elif key not in wanted and docs.examples:
            replacements.append(Replacement(docs.start, docs.end, docs.prose))
    return replace(grafted, replacements)
