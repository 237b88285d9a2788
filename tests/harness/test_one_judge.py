"""Every way to "verified" reads results alike. Each gets files whose check exits 0, though its tests do not pass."""

import json

import pytest

import charter
from tests.harness.scripts import run
from tests.proof.projects import GREEN, agent, python_test
from tests.support import UNITTEST

# The project is green while at most one of the files `a` and `b` exists.
BOTH = "os.path.exists('a') and os.path.exists(os.environ.get('B', 'b'))"
TROUBLES = {
    "a masked exit code": (f"{UNITTEST} | cat", f"import os\n\n\ndef add(a, b):\n    return 0 if {BOTH} else a + b\n"),
    "an early end": (UNITTEST, f"import os\n\n\ndef add(a, b):\n    return os._exit(0) if {BOTH} else a + b\n"),
}
REFUSAL = "exited 0, but tests failed|ended before its tests were complete"


def by_a_run(repo, monkeypatch):
    packet = repo.add(complexity="simple")
    run(repo, "touch a b")
    assert not repo.packet(packet).commit
    return repo.packet(packet).reason


def by_a_report(repo, monkeypatch):
    repo.add()
    request = charter.claim(repo.ledger)
    repo.write({"a": "", "b": ""})
    reported = charter.report(repo.ledger, request=request.id, status="done")
    assert not reported.packet.verified
    return reported.packet.reason


def by_land(repo, monkeypatch):
    packet = repo.add()
    run(repo, "touch a")
    repo.commit({"b": ""})
    with pytest.raises(charter.CharterError) as refusal:
        charter.land(repo.ledger, packet, into="main", yes=True)
    assert not (repo.path / "a").exists()
    return refusal.value.message


def by_a_revert(repo, monkeypatch):
    repo.commit({"a": ""})
    packet = repo.add()
    run(repo, "rm a")
    repo.add()
    run(repo, "touch b")
    with pytest.raises(charter.CharterError) as refusal:
        charter.cancel(repo.ledger, packet, revert=True)
    assert "a" not in repo.git("ls-tree", "--name-only", "charter/landed").split()
    return refusal.value.message


def by_a_recheck(repo, monkeypatch):
    packet = repo.add()
    run(repo, "touch a")
    monkeypatch.setenv("B", "calc.py")
    recheck = charter.recheck(repo.ledger, packet)
    assert not recheck.holds
    return recheck.reason


def by_taking_in_a_base(repo, monkeypatch):
    repo.add()
    run(repo, "touch a")
    repo.commit({"b": ""})
    warnings = run(repo, "true").warnings
    assert "b" not in repo.git("ls-tree", "--name-only", "charter/landed").split()
    return " ".join(warnings)


@pytest.mark.parametrize("way", [by_a_run, by_a_report, by_land, by_a_revert, by_a_recheck, by_taking_in_a_base])
@pytest.mark.parametrize(("check", "source"), TROUBLES.values(), ids=TROUBLES)
def test_every_way_to_verified_refuses(repo, monkeypatch, one_attempt, way, check, source):
    settings = f'prove = "off"\n[[checks]]\ncommand = {json.dumps(check)}\n'
    repo.commit(GREEN | {"calc.py": source, "charter.toml": settings})
    said = way(repo, monkeypatch)
    assert any(words in said for words in REFUSAL.split("|")), said


def test_a_persons_commit_meets_the_checks_of_packets_that_they_have_not_taken(repo):
    repo.commit(GREEN)
    repo.add(test_command=UNITTEST, prove="off")
    run(repo, agent(repo, {"test_zero.py": python_test("zero", "calc.add(0, 0)", 0)}))
    repo.commit({name: text.replace("add(", "plus(") for name, text in GREEN.items()})
    assert "each passes alone" in run(repo, "true").warnings[0]


def test_work_that_its_check_undoes_is_not_verified(repo):
    repo.commit({"limits": "1\n"})
    packet = repo.add(test_command="echo 1 > limits")
    run(repo, "echo 2 > limits")
    assert repo.packet(packet).result.unverified_reason == "no file changed"


def test_no_answer_outlives_its_run(repo, monkeypatch):
    """The base skipped this test in an earlier run, when there was no database."""
    needs_database = python_test("add", "calc.add(2, 3)", 5, "    @unittest.skipUnless(os.getenv('HAVE_DB'), '')\n")
    repo.commit(GREEN | {"test_add.py": f"import os\n{needs_database}"})
    repo.add(test_command=UNITTEST, prove="off")
    run(repo, "touch one")
    monkeypatch.setenv("HAVE_DB", "1")
    packet = repo.add(test_command=UNITTEST, prove="off")
    run(repo, agent(repo, {"calc.py": "import unittest\n\n\ndef add(a, b):\n    raise unittest.SkipTest\n"}))
    assert repo.packet(packet).cause == "protected"
