"""Checkpoints, commit trailers and signed approvals."""

import json
import os
import shutil
import subprocess

import pytest

import charter
from charter.events.ledger import LossAccepted
from charter.events.segments import Head, write_head
from charter.signing.checkpoints import leave_checkpoint
from charter.signing.signatures import signed_approval
from tests.audit.scenes import append, approval, finished, first_segment, rewrite, the


def cut_tail(events):
    del events[-2:]


def reword(events):
    the(events, "packet.created")["work"]["instruction"] = "Something nobody asked for"


def anchor_in_commit(repo):
    head, ledger_id = repo.ledger.position(), repo.events()[0]["ledger"]
    message = f"Work\n\nCharter-Ledger: {ledger_id} {head.seq} {head.hash.decode()}"
    repo.git("commit", "--allow-empty", "-m", message)


def configure(repo, key, folder):
    repo.write({"charter.toml": f'[checkpoints]\nkey = "{key}"\nfolder = "{folder}"\n'})


def test_stock_ssh_keygen_accepts_a_checkpoint_and_refuses_a_changed_one(repo, cli, ann, tmp_path):
    finished(repo.ledger)
    cli("checkpoint", "--sign-with", ann[0], "--output", tmp_path / "made")
    body, signature = (tmp_path / "made").read_text().split("\n", 1)
    (tmp_path / "made.sig").write_text(signature)
    stock = ["ssh-keygen", "-Y", "verify", "-n", "charter-checkpoint", "-I", "ann@example.com"]
    stock += ["-f", ann[1], "-s", tmp_path / "made.sig"]
    assert subprocess.run(stock, input=body + "\n", text=True, capture_output=True).returncode == 0
    assert subprocess.run(stock, input=body.replace(":12", ":11") + "\n", text=True, capture_output=True).returncode
    first, last = repo.events()[0], repo.events()[-1]
    assert json.loads(body).items() >= {"ledger": first["ledger"], "seq": 12, "hash": last["hash"]}.items()


def test_verify_prints_the_last_anchored_seq_and_its_signer(repo, cli, ann, tmp_path):
    finished(repo.ledger)
    (tmp_path / "made").write_text(cli("checkpoint", "--sign-with", ann[0]))
    repo.add()
    text = cli("verify", "--checkpoint", tmp_path / "made", "--allowed-signers", ann[1])
    assert "up to seq 12" in text and "signed by ann@example.com" in text and "what follows seq 12" in text
    assert "give --allowed-signers" in cli("verify", "--checkpoint", tmp_path / "made")


@pytest.mark.parametrize("anchor", ["file", "folder", "commit"])
@pytest.mark.parametrize("attack", ["cut", "old copy", "rewrite"])
def test_an_anchor_catches_what_the_chain_cannot(repo, ann, tmp_path, anchor, attack):
    directory = repo.directory
    repo.add()
    repo.close()
    shutil.copytree(directory, tmp_path / "old")
    finished(repo.ledger)
    given = [tmp_path / "made"] * (anchor == "file")
    if anchor == "file":
        charter.checkpoint(repo.ledger, given[0], key=ann[0])
    elif anchor == "folder":
        configure(repo, ann[0], tmp_path / "outside")
        leave_checkpoint(repo.ledger)
    else:
        anchor_in_commit(repo)
    assert charter.verify(repo.ledger, checkpoints=given).anchored_seq == 13
    repo.close()
    if attack == "old copy":
        shutil.rmtree(directory)
        shutil.copytree(tmp_path / "old", directory)
    else:
        rewrite(directory, cut_tail if attack == "cut" else reword)
    with pytest.raises(charter.LedgerDamaged, match="history changed" if attack == "rewrite" else "cut") as caught:
        charter.verify(repo.ledger, checkpoints=given)
    assert (caught.value.code, caught.value.seq) == ("anchor_broken", {"cut": 12, "old copy": 3, "rewrite": 13}[attack])
    if anchor == "file":
        assert charter.verify(repo.ledger).anchored_seq == 0  # the chain alone is content


def test_an_accepted_loss_excuses_trailers_but_not_a_checkpoint_that_the_auditor_brings(repo, tmp_path):
    finished(repo.ledger)
    anchor_in_commit(repo)
    made = charter.checkpoint(repo.ledger, tmp_path / "made")
    rewrite(repo.directory, cut_tail)
    append(repo.ledger, LossAccepted(lost_seq=made.seq, lost_hash=made.hash, reason="the disk died"))
    assert charter.verify(repo.ledger).notes == ["The history of 1 anchor went in the loss accepted at seq 11."]
    with pytest.raises(charter.LedgerDamaged, match="a loss was accepted at seq 11"):
        charter.verify(repo.ledger, checkpoints=tmp_path / "made")


def test_a_loss_excuses_no_anchor_before_it(repo):
    finished(repo.ledger)
    anchor_in_commit(repo)
    rewrite(repo.directory, reword)
    append(repo.ledger, LossAccepted(lost_seq=99, reason="nothing to see"))
    with pytest.raises(charter.LedgerDamaged, match="history changed"):
        charter.verify(repo.ledger)


def test_a_replaced_ledger_fails_its_checkpoint_and_notes_its_trailers(repo, tmp_path):
    anchor_in_commit(repo)
    charter.checkpoint(repo.ledger, tmp_path / "made")
    rewrite(repo.directory, lambda events: events[0].update(ledger="lg-new"))
    assert "of another ledger" in charter.verify(repo.ledger).notes[0]
    with pytest.raises(charter.BadEvidence, match="this is lg-new"):
        charter.verify(repo.ledger, checkpoints=tmp_path / "made")


def test_a_checkpoint_that_is_altered_unsigned_or_by_a_stranger_is_refused(repo, ann, bob, tmp_path):
    path = tmp_path / "made"
    charter.checkpoint(repo.ledger, path, key=ann[0])
    text = path.read_text()
    for changed, signers, problem in [
        (text, bob[1], "does not allow"),
        (text.replace('"ts":"2', '"ts":"1'), None, "does not match"),
        (text.split("\n")[0], ann[1], "not signed"),
        (text + text, ann[1], "text follows"),
    ]:
        path.write_text(changed)
        with pytest.raises(charter.BadEvidence, match=problem):
            charter.verify(repo.ledger, checkpoints=path, allowed_signers=signers)


def test_a_checkpoint_survives_mail_and_editors(repo, ann, tmp_path):
    path = tmp_path / "made"
    charter.checkpoint(repo.ledger, path, key=ann[0])
    path.write_bytes(b"\xef\xbb\xbf\n" + path.read_bytes().replace(b"\n", b"\r\n").rstrip())
    audit = charter.verify(repo.ledger, checkpoints=path, allowed_signers=ann[1])
    assert audit.anchor.signer.principal == "ann@example.com"


def test_bad_input_is_named_and_writes_nothing(repo, cli, ann, tmp_path):
    assert "no SSH key" in cli("checkpoint", "--sign-with", "nokey", "-o", tmp_path / "made", status=2)
    assert "could not sign" in cli("checkpoint", "--sign-with", "README.md", "-o", tmp_path / "made", status=2)
    assert "inside the ledger" in cli("checkpoint", "-o", ".charter/made", status=2)
    assert "folder that exists" in cli("checkpoint", "-o", tmp_path / "no" / "made", status=2)
    assert "not a checkpoint" in cli("verify", "--checkpoint", "README.md", status=2)
    assert "Cannot read" in cli("verify", "--checkpoint", "absent", status=2)
    assert "has no file" in cli("verify", "--checkpoint", tmp_path, status=2)
    assert "allowed-signers" in cli("verify", "--allowed-signers", "absent", status=2)
    (tmp_path / "big").write_bytes(b"x" * (2 << 20))
    assert "limit of 1 MB" in cli("verify", "--checkpoint", tmp_path / "big", status=2)
    assert not (tmp_path / "made").exists()


def test_a_checkpoint_is_left_only_when_configured(repo, ann, tmp_path):
    assert leave_checkpoint(repo.ledger) is None
    configure(repo, ann[0], "../outside")
    first = leave_checkpoint(repo.ledger)
    repo.add()
    assert {path.name for path in (first, leave_checkpoint(repo.ledger))} == set(os.listdir(tmp_path / "outside"))
    assert charter.verify(repo.ledger, allowed_signers=ann[1]).anchors == 2
    configure(repo, "absent", "../outside")
    with pytest.raises(charter.CharterError, match="The work is recorded, but"):
        leave_checkpoint(repo.ledger)


def test_a_checkpoint_syncs_what_a_dead_writer_left(repo, tmp_path):
    old = repo.ledger.position()
    repo.add()
    write_head(str(repo.directory / "head"), Head(old.seq, old.hash))
    assert charter.checkpoint(repo.ledger, tmp_path / "made").seq == repo.ledger.log.segments.head().seq == 2


@pytest.fixture
def signed(repo, ann, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")
    packet = finished(repo.ledger)
    append(repo.ledger, signed_approval(repo.ledger, approval(repo.ledger, packet, "ok, hunter2hunter2"), ann[0]))
    return packet


def test_a_signed_approval_is_checked_and_holds_no_secret(repo, signed, ann, bob):
    [found] = charter.verify(repo.ledger, allowed_signers=ann[1]).signed_approvals
    assert (found.seq, found.packet, found.signer.principal) == (13, signed, "ann@example.com")
    assert b"hunter2" not in first_segment(repo.directory).read_bytes()
    with pytest.raises(charter.BadEvidence, match="does not allow"):
        charter.verify(repo.ledger, allowed_signers=bob[1])


def restate(events):
    events[-1].update(reason="no", statement=json.dumps({**json.loads(events[-1]["statement"]), "reason": "no"}))


@pytest.mark.parametrize(
    ("forge", "problem"),
    [
        (lambda events: events[-1].update(tree="c" * 40), "for something else"),
        (lambda events: events[-1].pop("signature"), "does not match"),
        (lambda events: events[-1].pop("statement"), "no valid statement"),
        (restate, "does not match"),
        (reword, "signed over another seq 12"),
    ],
)
def test_a_signature_cannot_be_moved_to_another_approval_or_history(repo, signed, forge, problem):
    rewrite(repo.directory, forge)
    with pytest.raises(charter.BadEvidence, match=problem):
        charter.verify(repo.ledger)


def test_a_file_given_with_the_wrong_flag_is_not_called_forged(repo, cli, ann, tmp_path):
    charter.checkpoint(repo.ledger, tmp_path / "one", key=ann[0])
    charter.receipt(repo.ledger, repo.add(), tmp_path / "two", key=ann[0])
    assert "Give it with --checkpoint" in cli("verify", "--receipt", tmp_path / "one", status=2)
    assert "Give it with --receipt" in cli("verify", "--checkpoint", tmp_path / "two", status=2)


def test_doctor_names_a_configured_key_that_is_not_there(repo, cli):
    repo.write({"charter.toml": '[checkpoints]\nkey = "gone"\nfolder = "."\n'})
    assert "gone is not there" in cli("doctor")
