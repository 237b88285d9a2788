"""The limits that docs/guarantees.md states, at and just past each. A packet's own are in test_packets.py."""

import json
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
@at_and_past
@pytest.mark.parametrize(
    ("name", "text", "megabytes", "command"),
    [
        ("packets.json", '{"instruction": "Dig"}', 256, "add --from packets.json"),
        ("tasks.json", '{"tasks": [{"id": 1, "title": "Dig"}]}', 256, "import tasks.json"),
        ("charter.toml", "#", 1, "add Dig"),
    ],
    ids=["add", "import", "config"],
)
def test_a_file(repo, past, name, text, megabytes, command):
    repo.write({name: text.ljust(megabytes * MB + past)})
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


@at_and_past
def test_files_listed_in_a_result(repo, past):
    packet = repo.add()
    run(repo, "touch " + " ".join(f"file-{n}" for n in range(200 + past)), packet)
    assert len(repo.packet(packet).result.output_files) == 200
    assert repo.run("show", packet, "--diff").stdout.count("new file") == 200 + past


@at_and_past
def test_follow_ups_of_one_packet(repo, past):
    packet = repo.add()
    for round_, count in enumerate([50] * 9 + [49, 1 + past]):
        parts = [f"Part {round_}.{n}" for n in range(count)]
        run(repo, block(status="failed", follow_up_packets=parts), packet)
        summary = repo.packet(packet).result.summary
        charter.retry(repo.ledger, packet)
    assert ("500 children" in summary, len(repo.events("packet.created")) - 1) == (bool(past), 500 - past)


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
