import pytest

from charter.events.errors import BadInput, CharterError
from charter.ledger.config import Config, RunnerSettings
from charter.runners.registry import load_runner, runner_names
from tests.runners.reading import PRESETS, launch

PLUGIN = """
from charter.runners.base import Invocation

class Acme:
    def __init__(self, settings):
        self.settings = settings

    def invocation(self, launch):
        return Invocation(argv=["acme", *self.settings.args])
"""


def config(**tables):
    return Config(runners={name: RunnerSettings(**table) for name, table in tables.items()})


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """A package installed beside Charter."""
    (tmp_path / "acme_runner.py").write_text(PLUGIN)
    (info := tmp_path / "acme_runner-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-runner\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[charter.runners]\nacme = acme_runner:Acme\nbroken = acme_absent:Runner\n")
    monkeypatch.syspath_prepend(tmp_path)


def test_names_are_the_presets_and_the_tables():
    assert runner_names(config(mine={"command": "x"}, claude={})) == sorted([*PRESETS, "mine"])


def test_a_table_may_change_a_preset_rename_it_or_replace_it():
    tables = config(claude={"model": "a"}, cheap={"preset": "claude", "model": "b"}, codex={"command": "mine"})
    argv = {name: load_runner(name, tables).invocation(launch()).argv for name in tables.runners}
    assert [(words[0], words[-1]) for words in argv.values()] == [("claude", "a"), ("claude", "b"), ("/bin/sh", "mine")]


def test_another_package_adds_a_preset(plugin):
    assert "acme" in runner_names(Config())
    assert load_runner("acme", Config()).invocation(launch()).argv == ["acme"]
    tables = config(mine={"preset": "acme", "args": ("-x",)})
    assert load_runner("mine", tables).invocation(launch()).argv == ["acme", "-x"]


def test_a_broken_preset_is_named_and_harms_no_other(plugin):
    with pytest.raises(CharterError, match="acme_absent"):
        load_runner("broken", Config())
    assert load_runner("claude", Config()).invocation(launch()).argv[0] == "claude"


@pytest.mark.parametrize(
    ("name", "tables", "message", "hint"),
    [
        ("cluade", {}, "no runner named 'cluade'", "Did you mean 'claude'?"),
        ("min", {"mine": {"command": "x"}}, "no runner named", "Did you mean 'mine'?"),
        ("mine", {"mine": {"preset": "codx"}}, "preset 'codx'", "Did you mean 'codex'?"),
        ("mine", {"mine": {"model": "x"}}, "needs a `command` or a `preset`", "The presets are: claude"),
        ("mine", {"mine": {"command": "x", "preset": "codex"}}, "`preset` would do nothing", "Remove"),
        ("mine", {"mine": {"command": "x", "allow": ("ls",)}}, "`allow` would do nothing", "Remove"),
    ],
)
def test_a_mistake_is_named(name, tables, message, hint):
    with pytest.raises(BadInput, match=message) as refusal:
        load_runner(name, config(**tables))
    assert refusal.value.hint.startswith(hint)
