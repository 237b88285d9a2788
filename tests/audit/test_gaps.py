"""What `verify` mentions and `verify --strict` fails on; backups that are behind; keys that were retired."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

import charter
from charter.audit import receipts
from charter.events import log
from charter.signing import checkpoints
from tests.audit.scenes import finished, rewrite


def landed(repo, name="made"):
    packet = repo.add(test_command="true")
    charter.run(repo.ledger, [packet], agent_command=f"echo {name} > {name}", worktree=True)
    return packet


def test_strict_passes_on_whole_evidence_and_fails_on_each_gap(repo, cli, ann, tmp_path):
    def strict(status):
        charter.checkpoint(repo.ledger, tmp_path / "head.checkpoint", key=ann[0])
        args = ("verify", "--checkpoint", tmp_path / "head.checkpoint", "--json")
        assert json.loads(cli(*args))["ok"]
        return json.loads(cli(*args, "--strict", status=status))["gaps"]

    packet = landed(repo)
    charter.approve(repo.ledger, packet, sign_with=ann[0])
    assert "No anchor covers the last" in cli("verify", "--strict", status=1)
    assert strict(0) == []
    charter.approve(repo.ledger, packet)
    assert strict(1) == [f"Nobody signed the approval at seq {repo.ledger.position().seq}."]
    finished(repo.ledger)  # its trees are invented
    assert strict(1)[-1] == "git lacks 2 recorded trees: aaaaaaaaaaaa, bbbbbbbbbbbb."


def test_strict_fails_on_an_accepted_loss(repo, cli):
    repo.add(), repo.add()
    segment = max((repo.directory / "events").iterdir())
    repo.close()
    segment.write_bytes(b"".join(segment.read_bytes().splitlines(keepends=True)[:-1]))
    charter.accept_loss(repo.ledger, "a bad disk")
    assert "A loss was accepted at seq 3" in cli("verify", "--strict", status=1)


def test_strict_wants_a_receipt_signed(repo, cli, ann, tmp_path):
    packet = finished(repo.ledger)
    charter.receipt(repo.ledger, packet, tmp_path / "signed", key=ann[0])
    charter.receipt(repo.ledger, packet, tmp_path / "bare")
    cli("verify", "--receipt", "signed", "--strict", cwd=tmp_path)
    assert "not signed" in cli("verify", "--receipt", "bare", "--strict", cwd=tmp_path, status=1)


def test_a_backup_is_behind_where_the_same_log_as_the_live_ledger_is_damaged(repo, cli, tmp_path, monkeypatch):
    charter.export_ledger(repo.ledger, tmp_path / "backup")
    landed(repo)
    charter.checkpoint(repo.ledger, tmp_path / "later.checkpoint")
    live = repo.directory
    repo.close()
    with monkeypatch.context() as patch:
        patch.setenv("CHARTER_DIR", str(tmp_path / "backup"))
        assert "intact but behind the repository" in cli("verify")
        cli("verify", "--strict", status=1)
        cli("verify", "--checkpoint", tmp_path / "later.checkpoint", status=4)
    shutil.rmtree(live)
    shutil.copytree(tmp_path / "backup", live)
    assert "tail was cut" in cli("verify", status=4)
    monkeypatch.setenv("CHARTER_DIR", str(live))
    assert "tail was cut" in cli("verify", status=4)


def test_a_live_ledger_that_is_kept_elsewhere_is_no_backup(repo, cli, tmp_path, monkeypatch):
    shutil.move(repo.directory, tmp_path / "elsewhere")
    repo.close()
    monkeypatch.setenv("CHARTER_DIR", str(tmp_path / "elsewhere"))
    landed(repo)
    repo.close()
    rewrite(tmp_path / "elsewhere", lambda events: events.__delitem__(slice(2, None)))
    assert "tail was cut" in cli("verify", status=4)


@pytest.mark.parametrize("place", ["repo/backup", "backup"])
def test_open_takes_a_backups_folder(repo, tmp_path, place):
    charter.export_ledger(repo.ledger, tmp_path / place)
    repo.add()
    with charter.open(tmp_path / place) as backup:
        assert backup.position().seq == repo.ledger.position().seq - 1


def test_a_wrong_path_says_what_to_call(repo):
    with pytest.raises(charter.CharterError, match="nothing at"):
        charter.open(repo.path / "misspelt-backup")
    with pytest.raises(charter.BadInput) as refusal:
        charter.connect(str(repo.path))
    assert "charter.open(PATH)" in refusal.value.hint


@pytest.mark.parametrize(("retired_days_ago", "status"), [(5, 0), (15, 1)])
@pytest.mark.parametrize("kind", ["checkpoint", "receipt", "approval"])
def test_a_retired_key_is_good_for_what_it_signed_before(
    repo, cli, ann, tmp_path, monkeypatch, kind, retired_days_ago, status
):
    now = datetime.now(UTC)
    then = f"{now - timedelta(days=10):%Y-%m-%dT%H:%M:%S.%fZ}"
    repo.close()
    shutil.rmtree(repo.path / ".git/charter")
    for module in (log, checkpoints, receipts):
        monkeypatch.setattr(module, "timestamp", lambda: then)
    charter.init(repo.path).close()
    packet, args = finished(repo.ledger), [f"--{kind}", tmp_path / "evidence"]
    if kind == "checkpoint":
        charter.checkpoint(repo.ledger, tmp_path / "evidence", key=ann[0])
    elif kind == "receipt":
        charter.receipt(repo.ledger, packet, tmp_path / "evidence", key=ann[0])
    else:
        charter.approve(repo.ledger, packet, sign_with=ann[0])
        args = []
    option = f' valid-before="{now - timedelta(days=retired_days_ago):%Y%m%d}" '
    (tmp_path / "signers").write_text(ann[1].read_text().replace(" ", option, 1))
    said = cli("verify", *args, "--allowed-signers", tmp_path / "signers", status=status)
    assert ("does not allow" if status else "self-declared") in said
