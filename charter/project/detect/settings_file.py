"""Adding settings to charter.toml, around whatever a person has written there."""

import tomllib
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable, Item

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
    "prove": "ask once for a test that fails without the change",
    "worktree.setup_inputs": "setup runs again only when one of these changes",
    "worktree.build_caches": "kept from one packet to the next",
    "sandbox.mode": "guard the ledger and your repository, where bubblewrap is available",
}


def read(path: Path) -> str:
    return read_text(path, MAX_CONFIG_BYTES) if path.exists() else ""


def has_settings(path: Path) -> bool:
    return bool(tomllib.loads(read(path)))


def has_setting(text: str, name: str) -> bool:
    """`name` is as in `sandbox.mode`."""
    found: Any = tomllib.loads(text)
    for part in name.split("."):
        found = found.get(_spelling(found, part))
        if found is None:
            return False
    return True


def with_additions(text: str, settings: Mapping[str, Value], checks: Iterable[tuple[Check, str]]) -> str:
    """`checks` come with a comment each. A setting that is there stays, and so does every line of a person's."""
    if text in ("", CONFIG_TEMPLATE):
        return with_additions(_START, settings, checks) + _END
    if "\r\n" in text:
        return with_additions(text.replace("\r\n", "\n"), settings, checks).replace("\n", "\r\n")
    document = tomlkit.parse(text if text.endswith("\n") else text + "\n")
    for name, value in settings.items():
        if not has_setting(text, name):
            _add_setting(document, name, value)
    for check, comment in checks:
        _add_check(document, check, comment)
    return document.as_string()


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
    item = _string(value) if isinstance(value, str) else tomlkit.item(list(value))
    if name in _COMMENTS and not isinstance(parent, InlineTable):
        item.comment(_COMMENTS[name])
    parent[key] = item


def _add_check(document: tomlkit.TOMLDocument, check: Check, comment: str) -> None:
    checks = document.setdefault(_spelling(document, "checks"), tomlkit.aot())
    is_inline = isinstance(checks, Array)
    entry = tomlkit.inline_table() if is_inline else tomlkit.table()
    if comment and not is_inline:
        entry.add(tomlkit.comment(comment))
    entry["type"] = check.type
    entry["command"] = _string(check.command)
    if check.cwd:
        entry["cwd"] = check.cwd
    if not check.required:
        entry["required"] = False
    if checks and not is_inline and not checks[-1].as_string().endswith("\n\n"):
        entry.trivia.indent = "\n"
    checks.append(entry)


def _string(text: str) -> Item:
    """In the quotes that need no backslashes."""
    return tomlkit.string(text, literal='"' in text and "'" not in text and text.isprintable())
