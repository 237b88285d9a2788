"""What users stored with a release opens, whole, in every later one.

Each `format-N` folder is a ledger of scripted work that holds every event type of that format, with the output that
its commands gave. Nothing in one may ever be edited.
"""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

import charter
from charter.events.catalog import EVENT_TYPES
from tests.support import Repo

HERE = Path(__file__).parent
FROZEN = sorted(HERE.glob("format-*"))


@pytest.fixture(params=FROZEN, ids=lambda folder: folder.name)
def frozen(request, tmp_path):
    shutil.copytree(request.param / "ledger", tmp_path / ".charter")
    shutil.copy(request.param / "charter.toml", tmp_path)
    repo = Repo(tmp_path)
    repo.expected = json.loads((request.param / "expected.json").read_text())
    yield repo
    repo.close()


def as_far_as(expected, actual):
    """`actual` without the fields that later versions added."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: as_far_as(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(as_far_as, expected, actual))
    return actual


def test_commands_give_what_they_gave(frozen):
    for args, expected in frozen.expected:
        assert as_far_as(expected, frozen.json(*args)) == expected, args


def test_it_takes_new_work(frozen):
    before = frozen.events()
    packet = frozen.add(test_command="true")
    charter.run(frozen.ledger, packet, agent_command="touch new")
    assert frozen.packet(packet).verified and charter.verify(frozen.ledger).ok
    assert frozen.events()[: len(before)] == before


def test_every_event_type_is_frozen_and_fits_its_schema():
    files = [file for folder in FROZEN for file in folder.glob("ledger/events/*.jsonl")]
    events = [json.loads(line) for file in files for line in file.read_bytes().split(b"\n")[:-1]]
    assert {event["type"] for event in events} == set(EVENT_TYPES)
    for kind in EVENT_TYPES:
        schema = jsonschema.Draft202012Validator(
            json.loads((HERE.parents[1] / f"spec/schemas/{kind}.json").read_text())
        )
        for event in (each for each in events if each["type"] == kind):
            schema.validate(event)
            assert not schema.is_valid({**event, "seq": "one"})
