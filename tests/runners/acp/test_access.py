import pytest

from charter.runners.acp import Access
from charter.runners.acp_adapter import command_of
from charter.runners.preset import Grant, Json

GRANTS = [Grant("charter", True), Grant("make test", False), Grant("test $(cat n) = 1", False)]
LEVELS = ("edit", "shell", "full")


@pytest.mark.parametrize(
    ("kind", "paths", "command", "least"),
    [
        ("think", [], "", "edit"),
        ("search", [], "", "edit"),
        ("read", ["a.py"], "", "edit"),
        ("edit", ["src/new/a.py", "../inbox/note"], "", "edit"),
        ("edit", [], "", "shell"),
        ("move", ["a.py", "../a.py"], "", "full"),
        ("edit", ["../work-2/a.py"], "", "full"),
        ("edit", ["link/a.py"], "", "full"),
        ("read", ["~/notes"], "", "full"),
        ("read", ["a\0"], "", "full"),
        ("execute", [], "charter report --message 'a; b (c) $(d)'", "edit"),
        ("execute", [], "cd src && make test 2>&1", "edit"),
        ("execute", [], "test $(cat n) = 1", "edit"),
        ("execute", [], "make test >log 2>/dev/null", "edit"),
        ("execute", [], "make test >../log", "shell"),
        ("execute", [], "charter queue >> $HOME/log", "shell"),
        ("execute", [], "charter queue >| ../log", "shell"),
        ("execute", [], "charter queue <> ../log", "shell"),
        ("execute", [], "cd .. && make test", "shell"),
        ("execute", [], "make test install", "shell"),
        ("execute", [], "chartered", "shell"),
        ("execute", [], "charter queue; make clean", "shell"),
        ("execute", [], "charter queue\nmake clean", "shell"),
        ("execute", [], 'charter add "$(make clean)"', "shell"),
        ("execute", [], "", "shell"),
        ("fetch", [], "", "full"),
        ("switch_mode", [], "", "full"),
        ("other", ["a.py"], "", "full"),
    ],
)
def test_the_least_access_that_allows_a_call(tmp_path, kind, paths, command, least):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "link").symlink_to(tmp_path)
    folders = {"workdir": str(tmp_path / "work"), "inbox": str(tmp_path / "inbox")}
    allowing = [each for each in LEVELS if Access(level=each, grants=GRANTS, **folders).allows(kind, paths, command)]
    assert allowing == list(LEVELS[LEVELS.index(least) :])


@pytest.mark.parametrize(
    ("arguments", "command"),
    [
        ({"command": "make test"}, "make test"),
        ({"command": ["/bin/bash", "-lc", "make test"]}, "make test"),
        ({"command": ["echo", "a b"]}, "echo 'a b'"),
        (None, "the title"),
    ],
)
def test_the_command_of_a_call(arguments, command):
    assert command_of(Json(arguments), "the title") == command
