"""Whatever a file holds, it is read whole or refused by name."""

import json
from contextlib import suppress

import msgspec
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from charter.specs.coverage import Build, BuildHistory, Coverage
from charter.specs.documents import (
    Document,
    Unreadable,
    own_text,
    pair_sections,
    section_changes,
    text_from,
    version_of,
)
from charter.specs.drift import Stored
from charter.specs.outline import parse

YAML_PIECES = st.sampled_from(
    [
        *"\n\n\n\t :-[]{},?&*!|>'\"#%@`\\",
        *["id: ", "title: ", "status: ", "draft: ", "  ", "&a ", "*a", "<<: ", "!!python/name:os.getcwd ", "!!binary "],
        *[
            "2026-13-45",
            '"\\ud83d"',
            '"\\UFFFFFFFF"',
            "---",
            "...",
            "\x85",
            "\u2028",
            "\ufeff",
            "\x1b",
            "%YAML 9.9",
            "~",
        ],
    ]
)
LINES = st.sampled_from(
    ["# A", "## A", "## B", "### C", "#", "A", "text", "", "---", "===", "```", "> # D", "- x", "\r"]
)
MARKDOWN = st.lists(LINES | st.text(max_size=4), max_size=14).map("\n".join)


def document(source):
    text = text_from(source.encode())
    return Document("a", "a.md", b"", text, version_of(text), parse(text))


@settings(max_examples=200)
@given(st.lists(YAML_PIECES | st.text(max_size=3), max_size=16).map("".join))
def test_any_front_matter_is_read_or_refused(source):
    try:
        read = document(f"---\n{source}\n---\n# Title\n")
    except Unreadable as error:
        assert error.args[0] in ("front_matter", "not_utf8")
    else:
        assert json.loads(msgspec.json.encode(read.outline.front_matter)) == read.outline.front_matter


@given(st.dictionaries(st.text("abc", min_size=1), st.text(max_size=20) | st.dates(), max_size=4))
def test_values_come_back_as_they_were_written(fields):
    read = document(f"---\n{yaml.safe_dump(fields)}---\n# Title\n")
    assert read.outline.front_matter == {name: str(value) for name, value in fields.items()}
    assert [section.slug for section in read.sections] == ["", "title"]


@settings(max_examples=200)
@given(MARKDOWN)
def test_sections_tile_the_text_and_have_names_of_their_own(source):
    with suppress(Unreadable):
        read = document(source)
        assert "".join(read.text[each.start : each.own_end] for each in read.sections) == read.text
        assert len({each.slug for each in read.sections}) == len(read.sections)
        for index, each in enumerate(read.sections[1:], 1):
            assert read.span(each)[0] == index
            assert index in read.span(read.sections[each.parent])
        assert section_changes(read, read) == []


@settings(max_examples=200)
@given(MARKDOWN, MARKDOWN)
def test_every_section_is_accounted_for_in_a_change(before, after):
    with suppress(Unreadable):
        old, new = document(before), document(after)
        kinds = [change.change for change in section_changes(old, new)]
        assert len(old.sections) + kinds.count("added") - kinds.count("removed") == len(new.sections)
        assert len(set(pair_sections(old, new).values())) == len(pair_sections(old, new))


def test_a_requirement_is_built_only_while_its_text_is_the_accepted_one():
    stored = Stored(None)
    stored.content = str.encode  # a blob goes by its own text

    @settings(max_examples=150)
    @given(st.lists(LINES, max_size=9), st.data())
    def holds(lines, data):
        other = data.draw(st.permutations(lines) | st.lists(LINES, max_size=9))
        with suppress(Unreadable):
            old, new = document("\n".join(lines)), document("\n".join(other))
            built = Build(section=new.sections[0], version=old.version, blob=old.text, seq=1, basis="accepted")
            coverage = Coverage(new, BuildHistory([built]), stored)
            before, after = ([own_text(each, section) for section in each.sections] for each in (old, new))
            assert before != after or coverage.states()[0] == "built"
            assert all(text in before for text, state in zip(after, coverage.own, strict=True) if state == "built")

    holds()
