"""`--output`, in the commands that have it."""

import pytest

import charter


@pytest.mark.parametrize("command", ["work --format markdown", "receipt wp-", "receipt wp- --format in-toto"])
def test_no_output_overwrites_the_log(repo, command):
    charter.run(repo.ledger, [repo.add(test_command="true")], agent_command="touch made", worktree=True)
    segment = next((repo.path / ".charter" / "events").iterdir())
    before = segment.read_bytes()

    refused = repo.run(*command.split(), "--output", segment, status=2)

    assert "inside the ledger" in refused.stderr
    assert segment.read_bytes() == before


@pytest.mark.parametrize("write", [charter.receipt, charter.attest])
def test_evidence_from_python_goes_outside_the_ledger(repo, write, tmp_path, monkeypatch):
    packet = repo.add(test_command="true")
    charter.run(repo.ledger, [packet], agent_command="touch made", worktree=True)
    with pytest.raises(charter.BadInput, match="inside the ledger"):
        write(repo.ledger, packet, str(repo.directory / "head"))
    monkeypatch.setenv("HOME", str(tmp_path))
    write(repo.ledger, packet, "~/evidence")
    assert packet in (tmp_path / "evidence").read_text()
