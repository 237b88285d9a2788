import tomllib

import pytest

from charter import Check
from charter.ledger.config import Config
from charter.ledger.inputs import typed
from charter.project.creation import CONFIG_TEMPLATE
from charter.project.detect.settings_file import save, with_additions

SETTINGS = {
    "reviewer": "qa",
    "worktree.setup": "echo \"$A\" 'b'",
    "worktree.setup_inputs": ["a"],
    "sandbox.mode": "auto",
}
CHECK = Check(type="lint", command="lint it", cwd="web", required=False, fix="mend it", paths=("/web/",))
FILES = {
    "comments": '# Mine\nrunner = "codex"  # the one I pay for\n\n# The end',
    "tables": '[worktree]\ntarget = "dev" # ours\n\n[[checks]]\ncommand = "true"\n\n[agents.dev]\nprompt = "Hi"\n',
    "dotted keys": 'worktree.target = "dev"\nrunner = "codex"\n',
    "capitals": '[Worktree]\nTarget = "dev"\n',
    "CRLF": '# Mine\r\n[worktree]\r\ntarget = "dev"\r\n',
    "an edited template": CONFIG_TEMPLATE.replace("# runner =", "runner ="),
}
INLINE = 'checks = [{command = "true"}]\nworktree = {target = "dev"}\n'


def added_to(text):
    return with_additions(text, SETTINGS, [(CHECK, "Why")])


def loaded(text):
    return typed(tomllib.loads(text), Config, "charter.toml")


@pytest.mark.parametrize("text", [*FILES.values(), INLINE, ""], ids=[*FILES, "inline tables", "empty"])
def test_what_is_missing_is_added(text):
    config = loaded(added_to(text))
    assert config.reviewer == "qa"
    assert config.worktree.setup == SETTINGS["worktree.setup"]
    assert config.worktree.target == loaded(text).worktree.target
    assert config.sandbox.mode == "auto"
    assert config.checks == (*loaded(text).checks, CHECK)


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_every_line_of_a_persons_stays_in_order(text):
    new_lines = iter(added_to(text).split("\n"))
    assert [line for line in text.removesuffix("\n").split("\n") if line not in new_lines] == []


def test_a_check_that_is_off_is_written_once_and_can_be_uncommented():
    text = with_additions("runner = 'codex'", {}, [], [(CHECK, "Why")])
    assert loaded(text).checks == ()
    assert with_additions(text, {}, [], [(CHECK, "Why")]) == text
    assert loaded(text.replace("# Why", "").replace("# ", "")).checks == (CHECK,)


def test_a_setting_is_never_overwritten():
    assert loaded(added_to('[sandbox]\nMODE = "off"\n')).sandbox.mode == "off"


def test_the_untouched_template_gives_way_but_keeps_its_hint():
    assert added_to(CONFIG_TEMPLATE) == added_to("")
    assert '# runner = "claude"' in added_to("")


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link").symlink_to("real")
    save(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
