"""Planning, the prompt, and what an agent's process is given."""

import hashlib
import os
import shlex
import subprocess
import sys
import tempfile

import pytest

import charter
from charter.process import capture
from tests.harness.scripts import DONE, block, execute, finish, launch, requests_of, run
from tests.support import Repo, need, wait_until


def test_planning_claims_nothing_and_reuses_an_identical_request(repo):
    packet = repo.add("Add auth")
    first = repo.json("agent", "next")
    assert (first["status"], repo.packet(packet).phase) == ("planned", "PENDING")
    assert repo.json("agent", "next")["id"] == first["id"]
    charter.edit(repo.ledger, packet, instruction="Add other auth")
    second = repo.json("agent", packet)
    assert [(each.id, each.status) for each in requests_of(repo, packet)] == [
        (first["id"], "cancelled"),
        (second["id"], "planned"),
    ]
    run(repo, "true", worktree=False)
    assert [each.status for each in requests_of(repo, packet)] == ["cancelled", "done"]


def test_a_changed_spec_outdates_a_planned_request(repo):
    repo.commit({"spec/auth.md": "# Auth\n\nOld rule.\n"})
    packet = repo.add(specs=["auth"])
    charter.plan(repo.ledger)
    repo.write({"spec/auth.md": "# Auth\n\nNew rule.\n"})
    charter.plan(repo.ledger)
    old, new = requests_of(repo, packet)
    assert (old.status, new.status, "New rule." in new.prompt) == ("cancelled", "planned", True)


def test_the_prompt_is_a_pipeline(repo):
    config = '[agents.dev]\nprompt = "ROLE TEXT"\nskills = ["skills"]\n'
    repo.commit({"charter.toml": config, "skills/tdd/SKILL.md": "SKILL TEXT", "spec/auth.md": "# Auth\nSPEC ``` TEXT"})
    first = repo.add("First")
    run(repo, block(status="done", summary="RESULT TEXT"))
    context = {"files": ["server.ts"], "notes": "NOTE TEXT", "references": [first]}
    packet = repo.add("INSTRUCTION TEXT", specs=["auth"], context=context, success_criteria=["CRITERION TEXT"])
    [request] = charter.plan(repo.ledger)
    prompt = requests_of(repo, packet)[0].prompt
    order = ["ROLE TEXT", "SKILL TEXT", str(repo.path), "INSTRUCTION TEXT", "server.ts", "NOTE TEXT", "CRITERION TEXT"]
    order += ["````markdown\n# Auth\nSPEC ``` TEXT\n````", "added: auth", "RESULT TEXT", "```workresult"]
    places = [prompt.index(text) for text in order]
    assert places == sorted(places)
    assert request.spec_ids == ["auth"]


def test_a_spec_too_long_for_a_prompt_is_named(repo):
    repo.commit({"spec/huge.md": "# Huge\n" + "word " * 200_000})
    packet = repo.add(specs=["huge"])
    charter.plan(repo.ledger)
    assert "Too long to include. Read spec/huge.md." in requests_of(repo, packet)[0].prompt


def test_the_agent_gets_the_prompt_three_ways_under_any_path(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / 'it\'s $(touch x) "odd"'))
    repo = Repo.create(tmp_path / "a repo's $HOME")
    repo.commit({"spec/big.md": "# Big\n" + "x" * 354_000})
    packet = repo.add(specs=["big"])
    script = (
        'cat > a; cat {promptFile} > b; cat "$CHARTER_PROMPT_FILE" > c; echo $CHARTER_REQUEST_ID $CHARTER_PROMPT_SHA256'
    )
    execute(repo, f"{script}; {DONE} >&2", "next", "--in-place")
    [request] = requests_of(repo, packet)
    assert {(repo.path / name).read_text() for name in "abc"} == {request.prompt}
    assert request.stdout_text.split() == [request.id, hashlib.sha256(request.prompt.encode()).hexdigest()]
    assert len(request.prompt) > 354_000


def test_output_is_streamed_live_and_kept_in_any_bytes(repo, tmp_path):
    packet = repo.add()
    script = f"echo one; while [ ! -f {tmp_path}/go ]; do sleep 0.05; done; printf '\\033[2Jtwo\\377' >&2; exit 3"
    runner = launch(repo, script, "next")
    while runner.stderr.readline() != "one\n":
        assert runner.poll() is None
    follower = repo.start("requests", packet, "--follow")
    assert follower.stdout.readline() == "one\n"
    (tmp_path / "go").touch()
    status, said = finish(runner)
    assert (status, "\x1b" in said) == (1, False)
    assert "two" in finish(follower)[1]
    [request] = requests_of(repo, packet)
    assert (request.exit_code, request.stdout_text, request.output_text) == (3, "one\n", "one\n\x1b[2Jtwo\ufffd")
    stderr_blob = repo.events("request.exited")[0]["stderr_blob"]
    assert repo.ledger.log.blobs.find(stderr_blob).read_bytes() == b"\x1b[2Jtwo\xff"
    assert repo.packet(packet).phase == "FAILED"


@pytest.mark.parametrize(("size", "is_cut"), [(4096, False), (4097, True), (100_000, True)])
def test_output_past_the_limit_keeps_head_and_tail(repo, monkeypatch, size, is_cut):
    monkeypatch.setattr(capture, "MAX_STREAM_BYTES", 4096)
    packet = repo.add()
    program = f"import sys; sys.stdout.write('HEAD' + 'x' * {size - 8} + 'TAIL')"
    run(repo, shlex.join([sys.executable, "-c", program]))
    text = requests_of(repo, packet)[0].stdout_text
    assert (text[:4], text[-4:], "bytes left out" in text) == ("HEAD", "TAIL", is_cut)
    assert len(text) < 4200 if is_cut else len(text) == size


def test_secrets_are_masked_in_all_that_is_stored(repo):
    repo.commit({"charter.toml": 'mask = ["ACME-[0-9]+"]\n'})
    env = {"MY_API_TOKEN": "hunter2hunter2"}
    packet = repo.run("add", "Use hunter2hunter2", "--test", "echo $MY_API_TOKEN; exit 0", env=env).stdout.strip()
    script = """printf hunter2; sleep 0.1; echo hunter2 ACME-12345; echo $MY_API_TOKEN > leak
                charter report --status done --message "$MY_API_TOKEN" """
    done = execute(repo, script.replace("ACME-12345", "ACME-$((12344+1))"), env=env, status=1)
    stored = b"".join(path.read_bytes() for path in repo.directory.rglob("*") if path.is_file())
    for secret in ("hunter2hunter2", "ACME-12345"):
        assert secret.encode() not in stored
        assert secret not in done.stderr
    assert "[masked:MY_API_TOKEN] [masked]" in requests_of(repo, packet)[0].stdout_text


def test_checks_do_not_inherit_the_requests_variables(repo):
    packet = repo.add(test_command='test -z "$CHARTER_REQUEST_ID$CHARTER_INBOX$CHARTER_PROMPT_FILE$CHARTER_ACTOR"')
    run(repo, "touch new")
    assert repo.packet(packet).verified


def test_inside_a_run_only_report_and_add_write(repo):
    other, packet = repo.add("Other"), repo.add("Mine")
    refused = [f"cancel {other}", f"approve {other}", "claim next", f"report --packet {other} --status done"]
    refused += ["report --request rq-00000000 --status done", f"edit {other} --priority P0", "agent next"]
    run(repo, "".join(f"charter {each} 2>/dev/null; echo $?; " for each in refused) + "charter queue >&2", packet)
    assert requests_of(repo, packet)[0].stdout_text.split() == ["1"] * len(refused)
    assert (repo.packet(other).phase, repo.packet(packet).phase) == ("PENDING", "DONE")


def test_an_agent_that_lost_its_variables_can_still_report(repo):
    packet = repo.add()
    run(repo, 'env -i PATH="$PATH" charter report --request $CHARTER_REQUEST_ID --status blocked -m why')
    assert (repo.packet(packet).phase, repo.packet(packet).reason) == ("BLOCKED", "why")


def test_rubbish_in_the_inbox_harms_nothing(repo):
    packet = repo.add()
    run(repo, f"cd $TMPDIR/.messages; mkfifo 1.json; echo '{{' > 2.json; ln -s /dev/zero 3.json; mkdir 4.json; {DONE}")
    assert repo.packet(packet).result.summary == "finished"


def test_a_run_records_its_version_and_masked_config(repo):
    repo.commit(
        {"charter.toml": 'runner = "mine"\n[runners.mine]\ncommand = "true"\nenv = { API_KEY = "sk-0123456789" }\n'}
    )
    repo.add()
    repo.run("agent", "--exec")
    [started] = repo.events("run.started")
    config = repo.ledger.text(started["config_blob"])
    assert (started["version"], "sk-0123456789" in config, '"mine"' in config) == (charter.__version__, False, True)


def test_tmux_gives_each_agent_a_window(repo, tmp_path):
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # a socket's path is short
        env = {"TMUX_TMPDIR": sockets, "TMUX": ""}
        tmux = [need("tmux"), "capture-pane", "-p", "-t", f"charter:{repo.add()}"]
        runner = launch(repo, f"echo on screen; until [ -f {tmp_path}/go ]; do sleep 0.05; done", "--tmux", env=env)
        try:
            wait_until(lambda: b"on screen" in subprocess.run(tmux, env=os.environ | env, capture_output=True).stdout)
        finally:
            (tmp_path / "go").touch()
        assert finish(runner)[0] == 0


@pytest.mark.parametrize("code", [0, 1])
def test_output_that_stands_in_for_a_report_can_be_redacted(repo, code):
    packet = repo.add()
    run(repo, f"echo leak-42 | tee file; exit {code}")
    assert "leak-42" in repo.run("show", packet).stdout
    assert charter.redact(repo.ledger, containing="leak-42", reason="leak").still_in_events == []
    repo.run("show", packet, "--diff", status=1)
    assert not any(b"leak-42" in path.read_bytes() for path in repo.directory.rglob("*") if path.is_file())
