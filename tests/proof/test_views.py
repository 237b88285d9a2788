"""Where a proof and held work are shown, and where hidden tests are not."""

import subprocess

import pytest

import charter
from charter.mcp import tools
from charter.process.sandbox import why_unavailable
from tests.proof.projects import ADD, FEATURE, GREEN, RED, agent, attempt, folder_of, python_test
from tests.support import CHARTER, missing

HIDDEN = {"test_odd.py": python_test("odd", "calc.half(2469)", 1234.5)}
ROUNDS_DOWN = {"calc.py": ADD + "\n\ndef half(a):\n    return a // 2\n"}


def test_every_view_has_the_proof(repo, tmp_path):
    repo.commit(GREEN)
    packet = attempt(repo, FEATURE, success_criteria=["It is quick"])
    assert "DONE, verified, tested by the agent's own test" in repo.run("show", packet.id).stdout
    assert "own test; 1 criterion is not confirmed" in repo.run("work", "--all").stdout
    assert tools.packet(packet, 0)["proof"] == "own_test"
    charter.receipt(repo.ledger, packet.id, tmp_path / "receipt")
    assert charter.verify_receipt(tmp_path / "receipt").receipt.proving_tests == ("test_half.py::Calc.test_half",)
    with charter.connect(repo.ledger) as db:
        rows = db.execute("SELECT purpose, status FROM tests WHERE test LIKE '%test_half' ORDER BY seq").fetchall()
    assert rows[0] == ("verdict", "passed")
    assert ("proof", "failed") in rows


def test_held_work_shows_its_tests_and_not_the_whole_change(repo):
    repo.commit(RED)
    packet = attempt(repo, {"test_half.py": python_test("half", "calc.half(6)", 6), "other.py": "unrelated = 1\n"})
    screen = repo.run("show", packet.id).stdout
    assert "test_half.py::Calc.test_half" in screen
    assert "+        self.assertEqual(calc.half(6), 6)" in screen
    assert "unrelated" not in screen


def test_an_agent_in_the_sandbox_can_read_all_of_a_long_output(repo):
    if reason := why_unavailable():
        missing(reason)
    repo.commit({"charter.toml": '[sandbox]\nmode = "auto"\n'})
    noisy = r"printf '\033[31m%s\033[0m\n' $(seq 20000)"
    packet = repo.add(test_command=f"test -s whole || {{ test -e started || exit 1; {noisy}; false; }}")
    fetch = "blob=$(grep -o 'charter show [0-9a-f]*' | cut -d' ' -f3); touch started; "
    fetch += f"[ -z $blob ] || {CHARTER} show $blob > whole"
    charter.run(repo.ledger, [packet], agent_command=fetch, worktree=False)
    assert "\033" not in charter.get_request(repo.ledger, packet).prompt
    assert (repo.path / "whole").read_text().split() == [str(number) for number in range(1, 20001)]


def test_hidden_tests_are_in_no_output_until_they_land(repo, tmp_path, one_attempt):
    repo.commit(RED)
    packet = attempt(repo, ROUNDS_DOWN, hidden=folder_of(repo, HIDDEN), worktree=True)
    assert "hidden tests fail: test_odd" in packet.reason
    with pytest.raises(charter.CharterError, match="hidden tests"):
        charter.show(repo.ledger, packet.hidden_blob)
    with charter.connect(repo.ledger) as db:
        assert db.execute("SELECT blob_text(?)", [packet.hidden_blob]).fetchone() == (None,)
    with charter.open(repo.path, is_agent=True) as ledger, pytest.raises(charter.CharterError, match="hidden tests"):
        charter.export_ledger(ledger, tmp_path / "backup")
    charter.receipt(repo.ledger, packet.id, tmp_path / "receipt")
    assert charter.verify_receipt(tmp_path / "receipt").ok
    assert '"base64"' not in (tmp_path / "receipt").read_text()
    stored = [path for path in repo.directory.rglob("*") if path.is_file()]
    assert [path for path in stored if b"half(2469)" in path.read_bytes()] == []
    objects = subprocess.run(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repo.path, capture_output=True)
    assert b"half(6)" in objects.stdout
    assert b"half(2469)" not in objects.stdout

    charter.retry(repo.ledger, packet.id)
    charter.run(repo.ledger, [packet.id], agent_command=agent(repo, FEATURE), worktree=True)
    assert repo.packet(packet.id).proof == "hidden_test"
    assert "half(2469)" in repo.git("show", "charter/landed:test_odd.py")


def test_hidden_tests_land_with_work_that_has_no_edit_of_its_own(repo):
    repo.commit(FEATURE)
    attempt(repo, {}, hidden=folder_of(repo, HIDDEN), worktree=True)
    assert "half(2469)" in repo.git("show", "charter/landed:test_odd.py")


def test_hidden_tests_that_an_edit_replaced_stay_hidden(repo):
    packet = repo.add(hidden=folder_of(repo, HIDDEN))
    first = repo.packet(packet).hidden_blob
    charter.edit(repo.ledger, packet, hidden=folder_of(repo, {"test_other.py": "pass\n"}))
    with pytest.raises(charter.CharterError, match="hidden tests"):
        charter.show(repo.ledger, first)
