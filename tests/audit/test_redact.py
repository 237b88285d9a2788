import json
from hashlib import sha256

import pytest

import charter
from charter.events.blobs import Blobs
from tests.audit.scenes import finished

SECRET = 'sk-"live"-ü-12345'


def files_with(folder, text):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_a_secret_goes_from_every_file_and_verify_lists_it(repo, cli):
    spellings = [SECRET, json.dumps(SECRET), json.dumps(json.dumps(SECRET, ensure_ascii=False))]
    packets = [finished(repo.ledger, output=f"key={text}", number=n) for n, text in enumerate(spellings)]
    finished(repo.ledger, number=9)
    blobs = repo.ledger.log.blobs
    blobs.path(next(blobs.names())).with_name(".0123.partial").write_text(SECRET)
    done = json.loads(repo.run("redact", "--containing", "-", "--reason", "leak", "--json", stdin=SECRET + "\n").stdout)
    assert (len(done["blobs"]), done["packets"], done["still_in_events"]) == (3, packets, [])
    assert files_with(repo.directory, "-12345") == []
    [event] = repo.events("blob.redacted")
    assert (event["seq"], event["reason"], event["person"]["email"]) == (done["seq"], "leak", "test@example.com")
    assert "(test@example.com) removed 3 blobs" in cli("verify")
    assert "redacted" in repo.ledger.text(done["blobs"][0])


def test_a_secret_in_a_specs_heading_goes_from_the_caches_and_from_a_backup(repo, cli, tmp_path, monkeypatch):
    repo.write({"spec/auth.md": "# Auth\n\n## Log in with abcd-1234\n\nText.\n"})
    cli("spec", "sync")
    backup = charter.export_ledger(repo.ledger, tmp_path / "backup").folder
    with monkeypatch.context() as patch:
        patch.setenv("CHARTER_DIR", str(backup))
        cli("spec", "trace")
    cli("spec", "trace")
    assert files_with(repo.directory / "cache", "abcd-1234") and files_with(backup / "cache", "abcd-1234")
    charter.redact(repo.ledger, containing="abcd-1234", reason="leak")
    charter.export_ledger(repo.ledger, backup)
    assert files_with(repo.directory, "abcd-1234") == files_with(backup, "abcd-1234") == []


def test_a_secret_of_several_lines_is_found_in_a_diff(repo):
    finished(repo.ledger, output="+BEGIN KEY\n+abcdef\n+END KEY\n")
    assert charter.redact(repo.ledger, containing="BEGIN KEY\nabcdef\nEND KEY\n", reason="leak").blobs


def test_what_cannot_be_removed_is_named(repo, cli):
    finished(repo.ledger, "Use the key abcd-1234")
    (repo.directory / "tails").mkdir()
    (repo.directory / "tails" / "saved").write_text("abcd-1234")
    text = cli("redact", "--containing", "abcd-1234", "--reason", "leak")
    assert "seq 2, which cannot be changed" in text and "tails/saved" in text


def test_a_dry_run_removes_nothing_and_a_repeat_appends_nothing(repo, cli):
    finished(repo.ledger)
    name = sha256(b"1 passed\n").hexdigest()
    assert "Would remove 1 blob" in cli("redact", name[:8].upper(), "--dry-run")
    assert repo.ledger.log.blobs.find(name) and not repo.events("blob.redacted")
    assert "Removed 1 blob, as seq 13" in cli("redact", name[:8], "--reason", "private")
    assert "Already removed" in cli("redact", name[:8], "--reason", "private")
    assert "No blob contains it" in cli("redact", "--containing", "nowhere", "--reason", "private")
    assert len(repo.events("blob.redacted")) == 1


def test_a_crash_before_the_removal_is_noted_and_a_repeat_finishes(repo, monkeypatch):
    finished(repo.ledger)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Blobs, "remove", lambda *_: 1 / 0)
        charter.redact(repo.ledger, containing="1 passed", reason="private")
    assert "Redacted, but in the store" in charter.verify(repo.ledger).notes[0]
    charter.redact(repo.ledger, containing="1 passed", reason="private")
    assert charter.verify(repo.ledger).notes == []


def test_a_lost_blob_can_be_written_off(repo):
    finished(repo.ledger)
    name = sha256(b"1 passed\n").hexdigest()
    repo.ledger.log.blobs.path(name).unlink()
    charter.redact(repo.ledger, name[:12], reason="lost with the disk")
    assert charter.verify(repo.ledger).redactions[0].blobs == (name,)


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (["--reason", "x"], "Name a blob"),
        (["--containing", "passed"], "needs a reason"),
        (["--containing", "", "--reason", "x"], "at least 4"),
        (["--containing", "passed", "--reason", "it says passed"], "holds the secret"),
        (["../head", "--reason", "x"], "hex digits"),
        (["0123456789", "--containing", "passed", "--reason", "x"], "no blob 0123456789"),
    ],
)
def test_bad_input_removes_nothing(repo, cli, args, problem):
    finished(repo.ledger)
    assert problem in cli("redact", *args, status=2)
    assert (charter.verify(repo.ledger).blobs, repo.events("blob.redacted")) == (4, [])


def test_the_git_refs_that_keep_a_secret_are_named(repo, cli):
    for command in ("touch plain", "echo pw-$((6 * 7))-file > key"):
        packet = repo.add(test_command="true")
        charter.run(repo.ledger, packet, agent_command=command, worktree=True)
    tree = repo.git("rev-parse", "charter/landed^{tree}")
    refs = charter.redact(repo.ledger, containing="pw-42-file", reason="", dry_run=True).still_in_refs
    assert refs == [tree, "refs/heads/charter/landed"]
    assert charter.redact(repo.ledger, containing="pw-42-none", reason="", dry_run=True).still_in_refs == []
    said = cli("redact", "--containing", "pw-42-file", "--reason", "leak")
    assert f"git, under {tree}" in said
    assert "Charter cannot remove it" in said


def test_a_secret_in_hidden_tests_is_found_but_not_for_an_agent(repo, tmp_path):
    (folder := tmp_path / "hidden").mkdir()
    (folder / "test_key.py").write_text("KEY = 'abcd-1234'\n" * 20)
    packet = repo.add("Log in", test_command="true", hidden=folder)
    blob = repo.packet(packet).hidden_blob
    with charter.open(repo.path, is_agent=True) as agents:
        assert charter.redact(agents, containing="abcd-1234", reason="", dry_run=True).blobs == []
    done = charter.redact(repo.ledger, containing="abcd-1234", reason="leak")
    assert (done.blobs, done.packets, repo.ledger.log.blobs.find(blob)) == ([blob], [packet], None)
