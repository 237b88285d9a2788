"""What users stored with a release opens, whole, in every later one.

Each `format-N` folder is a ledger of scripted work that holds every event type of that format, with the output that
its commands gave. Nothing in one may ever be edited. `python -m tools.freeze` writes the next.
"""

import json
import shutil
import sys
from pathlib import Path

import jsonschema
import pytest

import charter
from charter.cli.app import run
from charter.events.catalog import EVENT_TYPES
from charter.events.envelope import NEWEST_FORMAT
from charter.events.formats import as_today
from tests.support import Repo, need
from tools.freeze import freeze

HERE = Path(__file__).parent
FROZEN = sorted(HERE.glob("format-*"))


@pytest.fixture(scope="module")
def frozen_today(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen") / "today"
    freeze(folder)
    return folder


@pytest.fixture(params=[*(folder.name for folder in FROZEN), "today"])
def frozen(request, tmp_path):
    folder = request.getfixturevalue("frozen_today") if request.param == "today" else HERE / request.param
    shutil.copytree(folder / "ledger", tmp_path / ".charter")
    shutil.copy(folder / "charter.toml", tmp_path)
    repo = Repo(tmp_path)
    repo.expected = json.loads((folder / "expected.json").read_text())
    yield repo
    repo.close()


def as_far_as(expected, actual):
    """`actual` without the fields that later versions added."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: as_far_as(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(as_far_as, expected, actual))
    return actual


def test_commands_give_what_they_gave(frozen, monkeypatch, capfd):
    monkeypatch.chdir(frozen.path)
    for args, expected in frozen.expected:
        assert run([*args, "--json"]) == 0
        assert as_far_as(expected, json.loads(capfd.readouterr().out)) == expected, args


@pytest.mark.parametrize("frozen", [folder.name for folder in FROZEN], indirect=True)
def test_it_takes_new_work(frozen):
    before = frozen.events()
    packet = frozen.add(test_command="true")
    charter.run(frozen.ledger, packet, agent_command="touch new")
    assert frozen.packet(packet).verified and charter.verify(frozen.ledger).ok
    assert frozen.events()[: len(before)] == before
    assert frozen.events("ledger.upgraded")[-1]["format"] == NEWEST_FORMAT


@pytest.mark.parametrize("frozen", [folder.name for folder in FROZEN], indirect=True)
def test_its_queued_and_held_packets_can_be_finished(frozen):
    need("make")  # a held command
    (held,) = [each.id for each in charter.work(frozen.ledger) if each.cause == "commands"]
    waiting = [held, *(each.id for each in charter.queue(frozen.ledger))]
    for stuck in (each for each in waiting if frozen.packet(each).waiting_for):  # for cancelled or unmerged work
        charter.edit(frozen.ledger, stuck, after=[])
    charter.approve(frozen.ledger, held)
    charter.run(frozen.ledger, agent_command="touch $CHARTER_PACKET_ID; echo all: > Makefile")
    assert [frozen.packet(each).phase for each in waiting] == ["DONE"] * len(waiting)


@pytest.mark.parametrize("frozen", ["today"], indirect=True)
def test_a_new_frozen_ledger_has_every_event_type_and_the_newest_format(frozen):
    assert {event["type"] for event in frozen.events()} == set(EVENT_TYPES)
    assert frozen.events("ledger.upgraded")[-1]["format"] == NEWEST_FORMAT


def test_a_new_frozen_ledger_names_no_path_of_this_machine(frozen_today):
    content = b"".join(path.read_bytes() for path in frozen_today.rglob("*") if path.is_file())
    assert sys.prefix.encode() not in content
    assert bytes(HERE.parents[1]) not in content


def test_a_frozen_ledger_is_never_written_again():
    with pytest.raises(SystemExit, match="exists"):
        freeze(FROZEN[0])


@pytest.mark.parametrize(
    ("frozen", "evidence"), [(file.stem, file.name) for file in sorted(HERE.glob("evidence/*"))], indirect=["frozen"]
)
def test_evidence_from_a_release_still_verifies(frozen, evidence):
    assert frozen.json("verify", f"--{evidence.partition('.')[2]}", HERE / "evidence" / evidence)["ok"]


def test_every_frozen_event_fits_its_schema():
    files = [file for folder in FROZEN for file in folder.glob("ledger/events/*.jsonl")]
    events = [json.loads(line) for file in files for line in as_today(file.read_bytes()).split(b"\n")[:-1]]
    for kind in {event["type"] for event in events}:
        schema = jsonschema.Draft202012Validator(
            json.loads((HERE.parents[1] / f"spec/schemas/{kind}.json").read_text())
        )
        for event in (each for each in events if each["type"] == kind):
            schema.validate(event)
            assert not schema.is_valid({**event, "seq": "one"})
