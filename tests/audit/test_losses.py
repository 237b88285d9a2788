"""`doctor` on a damaged ledger: it names a way out, and that way leads to a ledger that verifies."""

import shutil

import pytest

import charter
from tests.audit.scenes import finished, first_segment, rewrite, the


def keep_lines(repo, count):
    path = first_segment(repo.directory)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))


def use_checkpoints(repo, tmp_path):
    (folder := tmp_path / "checkpoints").mkdir()
    repo.write({"charter.toml": f'[checkpoints]\nfolder = "{folder}"\n'})
    return folder


def test_missing_and_altered_blobs_are_written_off_at_once(repo, cli):
    finished(repo.ledger)
    blobs = repo.ledger.log.blobs
    gone, altered, *_ = blobs.names()
    blobs.path(gone).unlink()
    blobs.path(altered).unlink()
    blobs.path(altered).write_text("Mostly right")
    said = cli("doctor", status=4)
    assert "2 blobs are missing or altered" in said and "--accept-loss" in said
    cli("doctor", "--accept-loss", "--reason", "bad disk")
    audit = charter.verify(repo.ledger)
    assert ([(each.blobs, each.reason) for each in audit.redactions], audit.losses) == (
        [((gone, altered), "lost: bad disk")],
        [],
    )
    assert [path.read_text() for path in (repo.directory / "tails").iterdir()] == ["Mostly right"]


def test_a_loss_that_took_a_redaction_with_it_leaves_a_sound_ledger(repo, cli):
    finished(repo.ledger, output="a secret")
    seq = charter.redact(repo.ledger, containing="a secret", reason="leak").seq
    repo.add()
    keep_lines(repo, seq - 1)
    assert f"gives up seq {seq} to {seq + 1}" in cli("doctor", status=4)
    cli("doctor", "--accept-loss")
    cli("verify")


def test_an_old_copy_that_was_written_to_can_be_accepted(repo, cli, tmp_path):
    folder, directory = use_checkpoints(repo, tmp_path), repo.directory
    repo.close()
    shutil.copytree(directory, tmp_path / "old")
    repo.add("Lost")
    charter.checkpoint(repo.ledger, folder)
    repo.close()
    shutil.copytree(tmp_path / "old", directory, dirs_exist_ok=True)
    packets = [repo.add("Since"), repo.add("And since")]
    assert "It removes nothing" in cli("doctor", status=4)
    cli("doctor", "--accept-loss")
    assert "The history of 1 anchor went" in cli("verify")
    assert [packet.id for packet in charter.queue(repo.ledger)] == packets


def test_one_accepted_loss_does_not_excuse_the_next(repo, cli, tmp_path):
    folder = use_checkpoints(repo, tmp_path)
    for _ in range(2):
        repo.add()
        seq = charter.checkpoint(repo.ledger, folder).seq
        keep_lines(repo, seq - 1)
        (repo.directory / "head").unlink()
        repo.close()
        assert "its tail was cut" in cli("verify", status=4)
        cli("doctor", "--accept-loss")
    assert [loss.lost_seq for loss in charter.verify(repo.ledger).losses] == [2, 3]


def test_the_log_is_not_cut_under_a_run(repo):
    repo.add()
    keep_lines(repo, 1)
    with repo.ledger.log.alive("run-1"), pytest.raises(charter.CharterError, match="run-1 is at work"):
        charter.accept_loss(repo.ledger)


def test_doctor_does_not_send_the_reader_to_doctor(repo, cli):
    finished(repo.ledger)
    directory = repo.directory
    repo.close()
    rewrite(directory, lambda events: the(events, "packet.phase_changed").update(phase="DONE"))
    said = cli("doctor", status=4)
    assert "lifecycle forbids" in said and "charter doctor" not in said


def test_a_checkpoint_folder_that_is_not_there_is_named(repo, cli, tmp_path):
    use_checkpoints(repo, tmp_path).rmdir()
    for command in ("verify", "doctor"):
        assert "none of its checkpoints was checked" in cli(command)
