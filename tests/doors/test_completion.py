import os
import subprocess
from pathlib import Path

import pytest

import charter
from charter.cli import app
from tests.doors.stage import Attempt
from tests.support import CHARTER, need, wait_until

HOSTILE = "\\$(touch hacked) `touch hacked` ')) ; touch hacked \x1b[2J [/red]"


@pytest.fixture
def choices(repo, monkeypatch, capfd):
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("_CHARTER_COMPLETE", "1")

    def choices(line):
        assert app.run(line.split(" ")) == 0
        return [each.split("\t")[0] for each in capfd.readouterr().out.splitlines()]

    return choices


def test_commands_subcommands_and_flags(choices):
    assert choices("re") == [
        "retry",
        "revise",
        "report",
        "requests",
        "replay",
        "receipt",
        "recheck",
        "redact",
        "remote",
    ]
    assert choices("spec s") == ["status", "sync"]
    assert choices("board --r") == ["--read-only"]
    assert choices("--version nonsense ") == choices("")


def test_ids_offer_open_work_first_and_any_by_prefix(repo, choices):
    done, queued = repo.add(), repo.add()
    attempt = Attempt(repo.ledger, done).exit().end("DONE", "passed")
    charter.approve(repo.ledger, done)  # unverified work is open until then
    assert choices("show ") == choices("add x --after ") == choices("add x --after = ") == [queued]
    assert choices("add x --after=") == [f"--after={queued}"]
    assert choices(f"show {done[:9]}") == [done]
    assert choices("requests rq") == [attempt.id]


def test_spec_names_and_sections(repo, choices):
    repo.write({"spec/auth.md": "# Auth\n\n## Token refresh\n\nText.\n", "spec/billing.md": "# Billing\n"})
    assert choices("add x --spec ") == ["auth", "billing"]
    assert choices("add x --spec auth#t") == ["auth#token-refresh"]


def test_without_a_ledger_there_is_no_choice_and_no_error(choices, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert choices("show ") == []


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc", 'eval "$(charter --completion bash)"'),
        ("zsh -f", 'autoload compinit && compinit -u -D && eval "$(charter --completion zsh)"'),
        ("fish -N", "charter --completion fish | source"),
    ],
)
def test_tab_in_a_real_shell_completes_and_runs_no_stored_text(repo, tmp_path, shell, setup):
    need(shell.split()[0])
    packet = repo.add(HOSTILE)
    repo.write({"spec/auth.md": "# Auth\n\n## Token refresh\n\nText.\n"})
    env = {**os.environ, "HOME": str(tmp_path), "PATH": f"{Path(CHARTER).parent}:{os.environ['PATH']}"}

    def tmux(*args):
        command = [need("tmux"), "-L", f"charter-test-{os.getpid()}-{shell[0]}", "-f", "/dev/null", *args]
        return subprocess.run(command, env=env, cwd=repo.path, capture_output=True, text=True, check=True).stdout

    def type_until(text, *keys):
        tmux("send-keys", *keys)
        wait_until(lambda: text in tmux("capture-pane", "-p"))

    tmux("new-session", "-d", "-x", "200", *shell.split())
    try:
        type_until("is ready", f"{setup}; printf 'is %s\\n' ready", "Enter")
        type_until(f"charter add x --after {packet}", "charter ad", "Tab", "x --after ", "Tab")
        type_until("#token-refresh", " --spec auth#t", "Tab")
    finally:
        tmux("kill-server")
    assert not (repo.path / "hacked").exists()
