import re
import shlex

import pytest

from charter.cli.commands import COMMANDS
from charter.events.errors import BadInput
from charter.project.guide import BLOCK, END, GUIDE, START, write_agents_block
from tests.support import CHARTER, Repo


def test_the_guide_is_short_and_needs_no_ledger(tmp_path):
    printed = Repo(tmp_path).run("guide").stdout
    assert printed == GUIDE
    assert len(printed.encode()) < 2000


def test_the_guide_names_only_real_commands_and_flags(repo):
    used = {}
    for command, rest in re.findall(r"charter ([a-z]+)([^`\n]*)", GUIDE + BLOCK):
        used.setdefault(command, set()).update(re.findall(r"--[a-z-]+", rest))
    assert {"claim", "report", "add"} <= used.keys() <= COMMANDS.keys()
    for command, flags in used.items():
        if flags:
            assert flags <= set(re.findall(r"--[a-z-]+", repo.run(command, "--help").stdout))


@pytest.mark.parametrize(
    "before",
    [
        b"",
        b"# Ours\n",
        b"No last newline",
        b"# Ours\r\n\r\nText\r\n",
        b"\xef\xbb\xbf# \xc3\x9c\n",
        f"See `{START}`.\n".encode(),
    ],
)
def test_the_block_is_added_once_and_the_rest_is_kept(tmp_path, before):
    path = tmp_path / "AGENTS.md"
    path.write_bytes(before)
    assert write_agents_block(tmp_path)
    after = path.read_bytes()
    assert after.startswith(before)
    assert BLOCK in path.read_text()
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in before else 0)
    assert not write_agents_block(tmp_path)
    assert path.read_bytes() == after


@pytest.mark.parametrize("above", ["", "\ufeff", "Above\n\n  "])
def test_an_old_block_is_replaced_in_place_and_through_a_link(tmp_path, above):
    real = tmp_path / "CLAUDE.md"
    real.write_text(f"{above}{START}\nold words\n{END}\nBelow\n")
    (tmp_path / "AGENTS.md").symlink_to("CLAUDE.md")
    write_agents_block(tmp_path)
    assert real.read_text() == f"{above}{BLOCK}\nBelow\n"
    assert (tmp_path / "AGENTS.md").is_symlink()


@pytest.mark.parametrize(
    "text", [f"{START}\nMine\n".encode(), f"{END}\nMine\n{START}\n".encode(), "Mine".encode("utf-16")]
)
def test_a_file_that_could_be_spoiled_is_left_alone(tmp_path, text):
    (tmp_path / "AGENTS.md").write_bytes(text)
    with pytest.raises(BadInput, match=r"AGENTS\.md"):
        write_agents_block(tmp_path)
    assert (tmp_path / "AGENTS.md").read_bytes() == text


def test_init_writes_the_block_only_when_asked_and_prints_both_registrations(repo):
    repo.run("init")
    assert not (repo.path / "AGENTS.md").exists()
    (repo.path / "sub").mkdir()
    printed = repo.run("init", "--agents", cwd=repo.path / "sub").stdout
    assert (repo.path / "AGENTS.md").read_text() == BLOCK + "\n"
    assert f"claude mcp add --scope user charter -- {shlex.quote(CHARTER)} mcp" in printed
    assert f"codex mcp add charter -- {shlex.quote(CHARTER)} mcp" in printed
