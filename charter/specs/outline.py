"""Parsing a text into its outline. Only a text that is not in the outline cache comes here."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from markdown_it import MarkdownIt

from charter.specs.documents import MAX_TITLE_CHARS, Outline, Section, Unreadable, slug_of

# The YAML between two `---` lines at the top of a document.

MAX_FRONT_MATTER_CHARS = 64 << 10

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_FIRST_FIELD = re.compile(r"\s*[\w-]+[ \t]*:")
_SINGLE_VALUES = ("id", "title", "kind", "status", "draft")


def read_front_matter(text: str) -> tuple[dict[str, str | list[str]], int]:
    """The fields that are a value or a list of values, by lower-case name, and where the Markdown starts."""
    if not (opening := _OPENING.match(text)):
        return {}, 0
    if not (closing := _CLOSING.search(text, opening.end())):
        if _FIRST_FIELD.match(text, opening.end()):
            raise _broken("has no closing `---` line")
        return {}, 0  # only a horizontal rule
    source = text[opening.end() : closing.start()]
    if len(source) > MAX_FRONT_MATTER_CHARS:
        raise _broken(f"is over the limit of {MAX_FRONT_MATTER_CHARS >> 10} KB")
    return _fields(source, first_line=opening[0].count("\n") + 1), closing.end()


def _fields(source: str, first_line: int) -> dict[str, str | list[str]]:
    import yaml

    try:
        # Nodes, not objects: nothing is run, no alias is expanded, and every value is the text that was typed.
        top = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        raise _broken(f"is not valid YAML at line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise _broken(f"is not valid YAML: {str(error).splitlines()[0]}") from None
    if top is None:
        return {}
    if not isinstance(top, yaml.MappingNode):
        raise _broken("is not a list of `name: value` lines")
    fields: dict[str, str | list[str]] = {}
    room = MAX_FRONT_MATTER_CHARS  # aliases could otherwise repeat a long value without end
    for key, node in top.value:
        name = _scalar(key).lower()
        if name in _SINGLE_VALUES and (name in fields or node.id != "scalar"):
            raise _broken(f"must give `{name}` one value (line {first_line + key.start_mark.line})")
        if name and node.id != "mapping":
            values = [_scalar(item) for item in node.value] if node.id == "sequence" else [_scalar(node)]
            if (room := room - sum(map(len, values)) - len(values)) < 0:
                raise _broken(f"is over the limit of {MAX_FRONT_MATTER_CHARS >> 10} KB")
            fields[name] = list(filter(None, values)) if node.id == "sequence" else values[0]
    return fields


def _scalar(node: Any) -> str:
    if node.id != "scalar" or node.tag.endswith(":null"):
        return ""
    # A quoted "\ud83d\ude00" comes as two surrogates, which UTF-8 cannot hold.
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _broken(problem: str) -> Unreadable:
    return Unreadable("front_matter", f"its front matter {problem}")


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
