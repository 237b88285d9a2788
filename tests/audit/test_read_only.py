"""An auditor's case: a read-only copy, no repository, and a user who is not root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import charter
from tests.audit.scenes import finished
from tests.support import need

NOBODY = 65534
# One process runs all the commands. It prints each one's exit status on a line after its output.
DRIVER = """
import json, os, sys
from charter.cli.app import run
assert os.getuid() and not os.access(os.environ["CHARTER_DIR"], os.W_OK)
for args in json.loads(sys.argv[1]):
    print(run([*args, "--json"]), flush=True)
"""


def as_auditor():
    """Root becomes nobody. It keeps the right to read, since Python may be installed in root's home."""
    if os.getuid():
        return []
    reading = [f"--{kind}-caps=-all,+dac_read_search" for kind in ("inh", "ambient")]
    return [need("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", *reading]


@pytest.fixture
def room():
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("cache", "home"), [("level", True), ("stale", True), ("none", False)])
def test_every_read_command_gives_the_same_answers(repo, cli, ann, room, cache, home):
    packet, copy = finished(repo.ledger), room / "ledger"
    charter.checkpoint(repo.ledger, room / "checkpoint", key=ann[0])
    charter.receipt(repo.ledger, packet, room / "receipt", key=ann[0])
    directory = repo.directory
    repo.close()
    shutil.copytree(directory / "cache", room / "stale")
    repo.add("Still queued")
    repo.close()
    shutil.copytree(directory, copy, ignore=None if cache == "level" else shutil.ignore_patterns("cache", "lock"))
    if cache == "stale":
        shutil.copytree(room / "stale", copy / "cache")
    commands = [
        ["verify", "--checkpoint", str(room / "checkpoint"), "--receipt", str(room / "receipt")],
        *(["queue", "--at", "12"], ["queue", "next"], ["work", "--all"], ["work", "--at", "6"]),
        *(["show", packet], ["show", packet, "--at", "6"], ["show", packet, "--diff"]),
        *(["requests"], ["requests", "rq-00000001", "--at", "6"], ["events"], ["events", "--packet", packet]),
        ["sql", "select id, phase from packets order by id", "--at", "6"],
        *(["stats", "attempts"], ["replay", packet], ["replay", "--from", "2"], ["replay"], ["verify"]),
    ]
    expected = [json.loads(cli(*args, "--json")) for args in commands]
    own = room / "home"
    own.mkdir()
    own.chmod(0o777 if home else 0o555)
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = files_in(copy)
    others = [["checkpoint"], ["receipt", packet], ["export", str(own / "backup"), "--format", "ledger"]][: 2 + home]
    writes = [["add", "More"], ["redact", "--containing", "passed", "--reason", "x"]]
    done = subprocess.run(
        [*as_auditor(), sys.executable, "-c", DRIVER, json.dumps([*commands, *others, *writes])],
        cwd=room,
        env={"PATH": os.environ["PATH"], "HOME": str(own), "CHARTER_DIR": str(copy), "CHARTER_DEBUG": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    values = list(json_values(done.stdout))
    answers, statuses = values[::2], values[1::2]
    assert statuses == [0] * len(commands + others) + [1, 1], answers
    assert answers[: len(commands)] == expected
    assert [answer["error"]["code"] for answer in answers[-2:]] == ["read_only"] * 2
    assert files_in(copy) == before


def json_values(text):
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        text = text[end:]
        yield value
