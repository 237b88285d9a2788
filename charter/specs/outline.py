"""Parsing a text into its outline. Only a text that is not in the outline cache comes here."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from markdown_it import MarkdownIt

from charter.specs.documents import MAX_TITLE_CHARS, Outline, Section, slug_of
from charter.specs.front_matter import read_front_matter

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_INLINE = MarkdownIt("commonmark")
_OWN_ANCHOR = re.compile(r"\{#([\w-]+)\}$")
_MAX_HEADING_CHARS = 2000  # a whole paragraph is a heading if `---` follows it


def parse(text: str) -> Outline:
    front_matter, start = read_front_matter(text)
    headings = [(0, "", 0, start), *_headings(text, start)]
    starts = [begin for _, _, begin, _ in headings] + [len(text)]
    parents, ends, open_ = [-1], [len(text)] * len(headings), [0]
    for index, (level, *_) in enumerate(headings[1:], 1):
        while headings[open_[-1]][0] >= level:
            ends[open_.pop()] = starts[index]
        parents.append(open_[-1])
        open_.append(index)
    names = [("", ""), *_names([source for _, source, _, _ in headings[1:]])]
    sections = [
        Section(*names[index], parents[index], begin, below, starts[index + 1], ends[index])
        for index, (_, _, begin, below) in enumerate(headings)
    ]
    return Outline(front_matter, sections)


def _headings(text: str, start: int) -> Iterator[tuple[int, str, int, int]]:
    """Each heading's level, source, start and end. One in a code block, quotation, list or comment is none."""
    body = text[start:]
    offsets = list(accumulate((len(line) + 1 for line in body.split("\n")), initial=start))
    tokens = _BLOCKS.parse(body)
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            first, after = token.map
            yield int(token.tag[1]), tokens[index + 1].content, offsets[first], min(offsets[after], len(text))


def _names(sources: list[str]) -> Iterator[tuple[str, str]]:
    """Each heading's slug and title. A repeated slug gets -1, -2 and so on, as on GitHub."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for source in sources:
        source = source[:_MAX_HEADING_CHARS]
        anchor = _OWN_ANCHOR.search(source)
        title = _plain(source[: anchor.start()] if anchor else source)
        slug = base = slug_of(anchor[1] if anchor else title)[:MAX_TITLE_CHARS] or "section"
        while slug in taken:
            repeats[base] += 1
            slug = f"{base}-{repeats[base]}"
        taken.add(slug)
        yield slug, title[:MAX_TITLE_CHARS]


def _plain(source: str) -> str:
    """A heading as it reads, without its emphasis, links or tags."""
    parts = _INLINE.parseInline(source)[0].children or []
    words = (" " if "break" in part.type else part.content for part in parts if part.type != "html_inline")
    return "".join(words).strip()
