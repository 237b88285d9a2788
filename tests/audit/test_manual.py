"""The programs and commands in docs/audit.md and spec/audit.md, run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import charter
from charter.events import log
from tests.audit.scenes import finished
from tests.support import CHARTER, Repo

PAGE = "".join((Path(__file__).parents[2] / folder / "audit.md").read_text() for folder in ("docs", "spec"))


def block(language, containing):
    [found] = [text for text in re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL) if containing in text]
    return found


def shell(script, cwd, **env):
    env = {**os.environ, "PATH": f"{Path(CHARTER).parent}:{os.environ['PATH']}", **env}
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


# spec: log#lines
def test_the_ten_line_verifier_agrees_with_charter_and_catches_a_change(repo, monkeypatch):
    monkeypatch.setattr(log, "SEGMENT_BYTES", 1500)
    finished(repo.ledger, 'Grüße\u2028 ,"hash":"trap"}')
    program = block("python", "hashlib")
    command = [sys.executable, "-I", "-S", "-c", program, repo.directory]
    audit = charter.verify(repo.ledger)
    assert len(program.splitlines()) <= 10
    assert subprocess.check_output(command, text=True) == f"{audit.seq} {audit.hash}\n"
    last = max((repo.directory / "events").iterdir())
    last.write_bytes(last.read_bytes().replace(b'"verified":true', b'"verified":null'))
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, f"{last.name}, line 1: the chain breaks\n")


@pytest.fixture
def home(tmp_path, ann):
    (tmp_path / ".ssh").mkdir()
    shutil.copy(ann[0], tmp_path / ".ssh" / "id_ed25519")
    shutil.copy(ann[0].with_suffix(".pub"), tmp_path / ".ssh" / "id_ed25519.pub")
    return str(tmp_path)


def test_a_release_is_approved_audited_and_audited_again_in_a_fresh_clone(repo, home, ann, tmp_path):
    env = {"HOME": home, "GIT_PAGER": "cat"}
    repo.write({"charter.toml": block("toml", "[[approvals]]")})
    shell(block("sh", "git add charter.toml"), repo.path, **env)
    repo.git("tag", "v1.0")
    packet = repo.add(test_command="test -e payments/fees.py")
    charter.run(repo.ledger, agent_command="mkdir payments; echo 'FEE = 1' > payments/fees.py", worktree=True)
    assert "needs 1 signed approval" in repo.packet(packet).reason

    def run(containing, cwd=repo.path):
        return shell(block("sh", containing).replace("wp-5e724689", packet), cwd, **env)

    run("--diff")
    repo.git("tag", "v1.1", "charter/landed")
    repo.git("merge", "-q", "v1.1")
    assert f"{packet}  1 passed  proven  ann@example.com" in run("charter audit v1.0..v1.1\n")
    assert "commit,status,ok" in run("audit.html")
    assert "Passed." in (repo.path / "audit.html").read_text()
    repo.git("clone", "-q", "--bare", ".", tmp_path / "origin")
    repo.git("remote", "add", "origin", tmp_path / "origin")
    run("--write-notes")
    repo.git("clone", "-q", tmp_path / "origin", tmp_path / "clone")
    assert "OK  v1.0..v1.1 has 1 commit: 1 exact." in run("git fetch origin", tmp_path / "clone")
    run("--format in-toto")
    command = [sys.executable, "-c", block("python", "Envelope"), "work.intoto.jsonl", ann[0].with_suffix(".pub")]
    assert subprocess.check_output(command, cwd=repo.path, text=True).strip() == repo.packet(packet).commit


def test_checkpoints_and_receipts_with_charter_and_with_stock_tools(repo, home):
    packet, stock = finished(repo.ledger), block("sh", "body.sig")
    assert "signed by ann@example.com" in shell(block("sh", "charter checkpoint"), repo.path, HOME=home)
    assert 'Good "charter-checkpoint" signature' in shell(stock, repo.path)
    assert "was left out" in shell(block("sh", "a1b2.receipt").replace("wp-a1b2", packet), repo.path, HOME=home)
    for_receipt = stock.replace("march.checkpoint", "a1b2.receipt").replace("charter-checkpoint", "charter-receipt")
    assert 'Good "charter-receipt" signature' in shell(for_receipt, repo.path)


def test_the_configured_key_and_folder_give_a_checkpoint_for_each_run_and_approval(repo, home, ann, monkeypatch):
    monkeypatch.setenv("HOME", home)
    settings = block("toml", "[checkpoints]").replace(".pub", "").replace("/mnt/append-only", home)
    repo.commit({"charter.toml": settings})
    packet = repo.add(test_command="true")
    for step in (
        lambda: charter.run(repo.ledger, agent_command="touch a"),
        lambda: charter.approve(repo.ledger, packet),
    ):
        step()
        audit = charter.verify(repo.ledger, allowed_signers=ann[1])
        assert (audit.anchored_seq, audit.anchor.signer.principal) == (audit.seq, "ann@example.com")


def test_a_backup_restores_into_a_fresh_clone_where_recheck_works(repo, tmp_path):
    packet = repo.add(test_command="test -e made")
    charter.run(repo.ledger, agent_command="touch made")
    assert packet in shell(block("sh", "--format ledger"), repo.path)
    repo.git("clone", "-q", "--no-local", ".", tmp_path / "clone")
    repo.close()
    shutil.rmtree(repo.path)
    shell(block("sh", "git fetch ../backup"), tmp_path / "clone")
    assert Repo(tmp_path / "clone").json("recheck", packet)["holds"]
