"""The limits that docs/guarantees.md states, at and just past each. A packet's own are in test_packets.py."""

import json
import os
import resource
import sys

import pytest

import charter
from tests.harness.scripts import block, requests_of, run

MB = 1 << 20

at_and_past = pytest.mark.parametrize("past", [0, 1], ids=["at", "past"])
capped = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on memory")


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1200 * MB,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def assert_refused_only(past, repo, command, cause):
    before = repo.events()
    process = repo.start(*command.split(), preexec_fn=cap)
    stderr = process.communicate()[1]
    assert (process.returncode, cause in stderr) == ((2, True) if past else (0, False)), stderr
    assert (repo.events() == before) == bool(past)


@capped
@pytest.mark.parametrize(
    ("past", "name", "megabytes", "command"),
    [
        (0, "packets.json", 256, "import packets.json"),  # `add --from` reads its file in the same way
        (1, "packets.json", 256, "import packets.json"),
        (1, "packets.json", 256, "add --from packets.json"),
        (0, "charter.toml", 1, "add Dig"),
        (1, "charter.toml", 1, "add Dig"),
    ],
)
def test_a_file(repo, past, name, megabytes, command):
    text = b"#" if name == "charter.toml" else b'[{"instruction": "Dig"}]'
    repo.write({name: text if past else text.ljust(megabytes * MB)})
    os.truncate(repo.path / name, megabytes * MB + past)
    try:
        assert_refused_only(past, repo, command, f"limit of {megabytes} MB")
    finally:
        (repo.path / name).unlink()


@capped
@at_and_past
def test_a_skill(repo, past):
    repo.commit({"charter.toml": '[agents.dev]\nskills = ["dig"]\n', "dig/SKILL.md": "x" * (MB + past)})
    repo.add()
    assert_refused_only(past, repo, "agent next", "limit of 1 MB")


@capped
@pytest.mark.parametrize(("past", "size"), [(0, 8 * MB - 1000), (1, 8 * MB)], ids=["under", "past"])
def test_a_report(repo, past, size):
    repo.write({"report.json": json.dumps({"status": "done", "summary": "x" * size})})
    assert_refused_only(past, repo, f"report --packet {repo.add()} --from report.json", "limit of 8 MB")


@at_and_past
def test_a_spec_document(repo, past):
    repo.write({"spec/big.md": "x" * (8 * MB + past)})
    synced = charter.spec_sync(repo.ledger)
    assert (len(synced.changes), ["8 MB" in each.message for each in synced.problems]) == (1 - past, [True] * past)


@at_and_past
def test_specs_in_one_prompt(repo, past):
    repo.commit({"spec/big.md": "x" * (900_000 + past)})
    packet = repo.add(specs=["big"])
    charter.plan(repo.ledger)
    prompt = requests_of(repo, packet)[0].prompt
    assert ("x" * 900_000 in prompt, "Read spec/big.md." in prompt) == (not past, bool(past))


@at_and_past
def test_jobs(repo, past):
    packet = repo.add()
    done = repo.run("agent", "--exec", "--agent-command", "touch made", "--jobs", 64 + past, status=2 * past)
    assert ("from 1 to 64" in done.stderr, repo.packet(packet).phase) == (bool(past), "PENDING" if past else "DONE")


def test_files_listed_in_a_result(repo):
    packet = repo.add()
    run(repo, "touch " + " ".join(f"file-{n}" for n in range(201)), packet)
    assert len(repo.packet(packet).result.output_files) == 200
    assert charter.diff(repo.ledger, packet).count("new file") == 201


def test_follow_ups_of_one_packet(repo):
    packet = repo.add()
    charter.add_many(repo.ledger, [{"instruction": "An earlier part", "parent": packet}] * 450)
    for count, children in [(49, 499), (2, 499), (1, 500)]:
        run(repo, block(status="failed", follow_up_packets=[f"Part {n} of {count}" for n in range(count)]), packet)
        result = repo.packet(packet).result
        assert ("500 children" in result.summary, len(result.follow_up_packets)) == (count == 2, children)
        charter.retry(repo.ledger, packet)


def test_one_commands_events(repo, monkeypatch):
    """The limit is scaled down to the size of one add."""
    (segment,) = (repo.directory / "events").glob("*.jsonl")
    before = segment.stat().st_size
    repo.add("x")
    monkeypatch.setattr("charter.events.log.MAX_COMMAND_BYTES", segment.stat().st_size - before)
    repo.add("y")
    with pytest.raises(charter.BadInput, match="One command may write"):
        repo.add("zz")
    assert len(repo.events("packet.created")) == 2
