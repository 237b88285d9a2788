"""Parsing a text into its outline. Only a text that is not in the outline cache comes here."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec.structs import replace

from charter.specs.documents import MAX_TITLE_CHARS, Kind, Outline, Section, Unreadable, slug_of

MAX_FRONT_MATTER_CHARS = 64 << 10

_OPENING = re.compile(r"\s*^---[ \t]*\n", re.MULTILINE)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_FIRST_FIELD = re.compile(r"\s*[\w-]+[ \t]*:")
_SINGLE_VALUES = ("id", "title", "kind", "status", "draft")


_BLOCKS = MarkdownIt("commonmark").disable("inline")
_INLINE = MarkdownIt("commonmark")
_OWN_ANCHOR = re.compile(r"\{#([\w-]+)\}$")
_MAX_HEADING_CHARS = 2000  # a whole paragraph is a heading if `---` follows it
_NUMBERED = re.compile(r"(?:\*\*)?((?:FR|NFR|REQ|SC)-\d+[a-z]?)(?::\*\*|\*\*:?|:)")  # as in `- **FR-001**: ...`
_NUMBERED_LEVEL = 7  # below any heading
_NAMED = re.compile(r"Requirement(:| \d)|(FR|NFR|REQ)-\d")
_INFORMATIVE = re.compile(r"<!--\s*informative\s*-->", re.IGNORECASE)
_CODE_SPAN = re.compile(r"(`+)[^`]+\1")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_LINK = re.compile(r"\]\(\s*<?([^)>\s#]+)")


class _Heading(NamedTuple):
    level: int
    source: str
    start: int
    end: int


def parse(text: str) -> Outline:
    front_matter, start = read_front_matter(text)
    offsets = list(accumulate((len(line) + 1 for line in text[start:].split("\n")), initial=start))
    definitions: dict[str, Any] = {}
    tokens = _BLOCKS.parse(text[start:], definitions)
    sections = _nested([_Heading(0, "", 0, start), *_headings(text, tokens, offsets)], len(text))
    prose = [
        (offsets[token.map[0]], _CODE_SPAN.sub("", token.content))
        for token in tokens
        if token.type in ("inline", "html_block") and token.map
    ]
    marks = [at for at, words in prose if _INFORMATIVE.search(words)]
    links = [link for _, words in prose for link in _LINK.findall(words)]
    links += [each["href"].partition("#")[0] for each in definitions.get("references", {}).values()]
    lines = [line for each in sections for line in text[each.below_heading : each.own_end].split("\n") if line.strip()]
    is_only_links = bool(lines) and all(re.match(r"\s*([-*+]|\d+\.)\s+\**\[[^]]*\]\(", line) for line in lines)
    return Outline(front_matter, _with_kinds(text, sections, marks), list(dict.fromkeys(links)), is_only_links)


def _headings(text: str, tokens: list[Token], offsets: list[int]) -> Iterator[_Heading]:
    """One in a code block, quotation, list or comment is none. The number of a numbered requirement is its heading."""
    for token, inline in pairwise(tokens):
        if not token.map:
            continue
        start, end = offsets[token.map[0]], min(offsets[token.map[1]], len(text))
        if token.type == "heading_open" and token.level == 0:
            yield _Heading(int(token.tag[1]), inline.content, start, end)
        elif token.type == "paragraph_open" and token.level in (0, 2) and (number := _NUMBERED.match(inline.content)):
            yield _Heading(_NUMBERED_LEVEL, number[1], start, text.index(number[0], start) + number.end())


def _nested(headings: list[_Heading], length: int) -> list[Section]:
    starts = [heading.start for heading in headings] + [length]
    parents, ends, open_ = [-1], [length] * len(headings), [0]
    for index, heading in enumerate(headings[1:], 1):
        while headings[open_[-1]].level >= heading.level:
            ends[open_.pop()] = starts[index]
        parents.append(open_[-1])
        open_.append(index)
    names = [("", ""), *_names([heading.source for heading in headings[1:]])]
    return [
        Section(*names[index], parents[index], heading.start, heading.end, starts[index + 1], ends[index])
        for index, heading in enumerate(headings)
    ]


def _with_kinds(text: str, sections: list[Section], marks: list[int]) -> list[Section]:
    """A document that lists named requirements under "Requirements", as OpenSpec and spec-kit do, has no others."""
    in_list, in_named = [False], [False]
    for section in sections[1:]:
        in_list.append(in_list[section.parent] or "requirements" in section.title.lower())
        in_named.append(in_named[section.parent] or bool(_NAMED.match(section.title)))
    has_list = any(listed and named for listed, named in zip(in_list, in_named, strict=True))

    def kind(section: Section, is_named: bool) -> Kind:
        if bisect_left(marks, section.start) < bisect_left(marks, section.own_end):
            return "marked"
        if not _COMMENT.sub("", text[section.below_heading : section.own_end]).strip(" \t\n-*_"):
            return "heading"
        return "context" if has_list and not is_named else "requirement"

    return [
        replace(section, kind=kind(section, is_named), is_scenario=section.parent > 0 and in_named[section.parent])
        for section, is_named in zip(sections, in_named, strict=True)
    ]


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


def read_front_matter(text: str) -> tuple[dict[str, str | list[str]], int]:
    """The fields that are a value or a list of values, by lower-case name, and where the Markdown starts.

    Front matter is the YAML between two `---` lines at the top.
    """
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
