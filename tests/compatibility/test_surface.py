"""A program written against a release keeps working."""

from collections import defaultdict
from pathlib import Path

import msgspec
import pytest

from charter.events.catalog import EVENT_TYPES
from tools.surface import SNAPSHOT, surface

RELEASED = set((Path(__file__).parents[2] / SNAPSHOT).read_text().splitlines())


@pytest.fixture(scope="module")
def present():
    return surface()


def test_no_name_flag_or_field_has_gone(present):
    assert sorted(RELEASED - present) == []


def test_what_is_new_is_in_the_snapshot(present):
    assert sorted(present - RELEASED) == [], "run `make docs`"


def test_a_field_name_has_one_json_type_across_all_events():
    found = defaultdict(set)
    for kind in EVENT_TYPES.values():
        for name, field in msgspec.json.schema(kind)["$defs"][kind.__name__]["properties"].items():
            forms = field.get("anyOf", [field])
            found[name] |= {form.get("$ref") or form.get("type", "string") for form in forms} - {"null"}
    assert {name: kinds for name, kinds in found.items() if len(kinds) > 1} == {}
