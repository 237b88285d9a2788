"""`--output`, in the commands that have it."""

import pytest

import charter


@pytest.fixture
def packet(repo):
    packet = repo.add(test_command="true")
    charter.run(repo.ledger, [packet], agent_command="touch made")
    return packet


def test_no_output_overwrites_the_log(repo, packet):
    segment = next((repo.path / ".charter" / "events").iterdir())
    before = segment.read_bytes()
    for command in ("work --format markdown", f"receipt {packet}", f"receipt {packet} --format in-toto"):
        assert "inside the ledger" in repo.run(*command.split(), "--output", segment, status=2).stderr
    assert segment.read_bytes() == before


def test_evidence_from_python_goes_outside_the_ledger(repo, packet, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for write in (charter.receipt, charter.attest):
        with pytest.raises(charter.BadInput, match="inside the ledger"):
            write(repo.ledger, packet, str(repo.directory / "head"))
        write(repo.ledger, packet, f"~/{write.__name__}")
        assert packet in (tmp_path / write.__name__).read_text()
