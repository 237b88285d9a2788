"""Adding settings to charter.toml, around whatever a person has written there."""

import textwrap
import tomllib
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array, Item, Table

from charter.events import disk
from charter.events.work import Check
from charter.ledger.config import MAX_CONFIG_BYTES
from charter.ledger.inputs import read_text
from charter.project.creation import CONFIG_TEMPLATE

Value = str | Sequence[str]

_START = """\
# Charter's settings for this project. Commit this file.

# What `charter agent --exec` runs: claude, codex, gemini, letta, opencode, or one of your own below.
# runner = "claude"

"""
_END = """
# A runner of your own: any command that takes the prompt on stdin.
# [runners.mine]
# command = "my-agent --headless"
"""
_COMMENTS = {
    "prove": "Ask once for a test that fails without the change.",
    "worktree.lock": "Brings the lock files up to date, for work that changes one of `setup_inputs`.",
    "worktree.setup_inputs": "Setup runs again only when one of these changes.",
    "worktree.build_caches": "Kept from one packet to the next.",
}
_WIDTH = 80


def read(path: Path) -> str:
    return read_text(path, MAX_CONFIG_BYTES) if path.exists() else ""


def has_setting(text: str, name: str) -> bool:
    """`name` is as in `sandbox.mode`."""
    found: Any = tomllib.loads(text)
    for part in name.split("."):
        found = found.get(_spelling(found, part))
        if found is None:
            return False
    return True


def with_additions(
    text: str, settings: Mapping[str, Value], checks: Iterable[tuple[Check, str]], off: Iterable[tuple[Check, str]] = ()
) -> str:
    """A setting that is there stays, and so does every line of a person's.

    Each check comes with a comment. Those of `off` are written commented out.
    """
    if text in ("", CONFIG_TEMPLATE):
        return with_additions(_START, settings, checks, off) + _END
    if "\r\n" in text:
        return with_additions(text.replace("\r\n", "\n"), settings, checks, off).replace("\n", "\r\n")
    document = tomlkit.parse(text if text.endswith("\n") else text + "\n")
    for name, value in settings.items():
        if not has_setting(text, name):
            _add_setting(document, name, value)
    for check, comment in checks:
        _add_check(document, check, comment)
    text = document.as_string()
    for check, comment in off:
        alone = tomlkit.document()
        _add_check(alone, check, "")
        block = textwrap.indent(alone.as_string().lstrip(), "# ")
        if block not in text:
            text = f"{text.rstrip()}\n\n{textwrap.indent(textwrap.fill(comment, 110), '# ')}\n{block}"
    return text


def save(path: Path, text: str) -> None:
    """Whole or not at all, through a link, and with the permissions that it had."""
    real = path.resolve()
    mode = real.stat().st_mode if real.exists() else 0o644
    disk.write_file(real, [text.encode()])
    real.chmod(mode)


def _spelling(keys: Iterable[str], name: str) -> str:
    """Charter reads keys in any letter case."""
    return next((key for key in keys if key.lower() == name), name)


def _add_setting(document: tomlkit.TOMLDocument, name: str, value: Value) -> None:
    section, _, key = name.rpartition(".")
    parent: MutableMapping[str, Any] = document
    if section:
        parent = document.setdefault(_spelling(document, section), tomlkit.table())
    item = _item(value)
    if not section and name in _COMMENTS:  # a line of its own would come after the tables
        item.comment(_COMMENTS[name])
    elif name in _COMMENTS and isinstance(parent, Table) and not parent.is_super_table():
        parent.add(tomlkit.comment(_COMMENTS[name]))
    parent[key] = item


def _add_check(document: tomlkit.TOMLDocument, check: Check, comment: str) -> None:
    checks = document.setdefault(_spelling(document, "checks"), tomlkit.aot())
    is_inline = isinstance(checks, Array)
    entry = tomlkit.inline_table() if is_inline else tomlkit.table()
    if comment and not is_inline:
        entry.add(tomlkit.comment(comment))
    entry["type"] = check.type
    for key in ("command", "fix", "cwd", "paths"):
        if value := getattr(check, key):
            entry[key] = _item(value)
    if not check.required:
        entry["required"] = False
    if not is_inline and not (checks[-1] if checks else document).as_string().endswith("\n\n"):
        entry.trivia.indent = "\n"
    checks.append(entry)


def _item(value: Value) -> Item:
    """A string is in the quotes that need no backslashes."""
    if isinstance(value, str):
        return tomlkit.string(value, literal='"' in value and "'" not in value and value.isprintable())
    array = tomlkit.array()
    array.extend(value)
    return array.multiline(len(array.as_string()) > _WIDTH)
