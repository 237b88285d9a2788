"""Making sure that a check reads the tree that it runs in, and not the user's checkout.

Where a variable can send it to the right tree, it gets that variable. Otherwise it does not run.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from charter.events.errors import CharterError
from charter.git.folders import remove
from charter.harness.workspace.checkout_paths import CheckoutPaths
from charter.harness.workspace.editable_installs import (
    EditableInstall,
    editable_installs,
    environments_on,
    hide_modules,
)
from charter.shell import simple_commands

MAX_SCRIPT_BYTES = 1 << 20

# These run none of the project's code, so no import can mislead them.
_PLAIN_PROGRAMS = frozenset(
    ["!", ":", "[", "cat", "cd", "cmp", "diff", "echo", "exit", "false", "grep", "head", "ls", "printf", "sleep"]
) | {"sort", "tail", "test", "touch", "true", "wc"}
_OWN_ENVIRONMENT = re.compile(r"\s*((uv|poetry|pdm|hatch) run|\.?venv/bin/)")
_IGNORES_PYTHONPATH = re.compile(r"\bPYTHONPATH\s*[:?]?=(?!\S*PYTHONPATH)|\bpython[\d.]* +-[A-Za-z]*[IE]|\benv +-i\b")
_WORD = re.compile(r"[\w~$/.{][\w${}/.@+-]*")
_BEHIND = {"make": "Makefile", "npm": "package.json", "pnpm": "package.json", "yarn": "package.json"}
_MANIFESTS = ("Cargo.toml", "go.mod", "go.work", "pytest.ini")  # each can name code by its absolute path

OWN_ENVIRONMENT_ADVICE = "Give each tree an environment of its own with `setup` under [worktree] in charter.toml."


class ReadsCheckout(CharterError):
    code = "reads_checkout"

    def __init__(self, command: str, cause: str, cure: str) -> None:
        super().__init__(f"`{command[:100]}` would read your checkout instead of the recorded files: {cause}.", cure)


def variables_for(
    command: str, cwd: Path, environment: Mapping[str, str], paths: CheckoutPaths, links: Iterable[Path], scratch: Path
) -> dict[str, str]:
    """What the check needs in order to read `paths.tree`. `links` are the symbolic links in that tree."""
    named = list(_paths_in(command, cwd, environment))
    scripts = dict(_scripts(command, named, cwd))
    _refuse_links(command, () if is_plain(command) else links, paths)
    _refuse_named_paths(command, named, scripts, paths)
    if is_plain(command):
        return {}
    ignores_pythonpath = any(_IGNORES_PYTHONPATH.search(text) for text in (command, *scripts.values()))
    folders: dict[Path, Path] = {}
    for install in _installs(command, named, environment, paths):
        if (folder := paths.in_other_copy(install.imports_from)) is None:
            continue
        if ignores_pythonpath or not install.can_be_overridden:
            raise ReadsCheckout(command, f"{install.file} is an editable install of it", OWN_ENVIRONMENT_ADVICE)
        folders[install.imports_from] = folder
    return {"PYTHONPATH": _import_path(folders, environment, paths, scratch / "missing-modules")} if folders else {}


def is_plain(command: str) -> bool:
    programs = [each.removeprefix("! ").split()[0] for each in simple_commands(command)]
    return bool(programs) and _PLAIN_PROGRAMS.issuperset(programs)


def _paths_in(text: str, cwd: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    for word in _WORD.findall(text):
        expanded = re.sub(r"\$\{?(\w+)\}?", lambda found: environment.get(found[1], found[0]), word)
        if os.path.exists(path := cwd / os.path.expanduser(expanded)):
            yield path


def _scripts(command: str, named: list[Path], cwd: Path) -> Iterator[tuple[Path, str]]:
    """The text of the shell scripts that a check names, and of the file behind `make` or `npm`."""
    behind = [cwd / name for program, name in _BEHIND.items() if program in command.split()]
    for path in (*named, *behind):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
                text = path.read_text(encoding="utf-8", errors="replace")
                if path in behind or path.suffix == ".sh" or re.match(r"#!.*sh\b", text):
                    yield path, text


def _refuse_named_paths(command: str, named: list[Path], scripts: Mapping[Path, str], paths: CheckoutPaths) -> None:
    """The plain spelling in a command is replaced before this. What is left comes by a link, `~` or a file."""
    cure = "Name it by a relative path, or by $CHARTER_TREE."
    for path in named:
        if paths.is_tracked(path.resolve()):
            raise ReadsCheckout(command, f"it names {path}", cure)
    texts = {path: text for path, text in scripts.items() if path.name not in _BEHIND.values()}
    for name in () if is_plain(command) else _MANIFESTS:
        with suppress(OSError):
            texts[paths.tree / name] = (paths.tree / name).read_text(encoding="utf-8", errors="replace")
    for file, text in texts.items():
        for word in _WORD.findall(text):
            if word.startswith(str(paths.root)) and paths.is_tracked(Path(word)):
                raise ReadsCheckout(command, f"{file.name} names {word}", cure)


def _refuse_links(command: str, links: Iterable[Path], paths: CheckoutPaths) -> None:
    """A link may lead straight there, or to a folder of packages in which a workspace's own link does."""
    for link in links:
        if (target := Path(os.path.realpath(link))).is_relative_to(paths.tree):
            continue
        inner = [*target.glob("*"), *target.glob("@*/*")] if target.name == "node_modules" else []
        for each in (target, *inner):
            if paths.is_tracked(real := Path(os.path.realpath(each))):
                cause = f"the link {link.relative_to(paths.tree)} leads to {real}"
                raise ReadsCheckout(command, cause, "Let `setup` under [worktree] install into the tree, not link.")


def _installs(
    command: str, named: list[Path], environment: Mapping[str, str], paths: CheckoutPaths
) -> Iterator[EditableInstall]:
    """Those of each Python that the check may start."""
    own = [each.parent for each in paths.tree.glob("*/pyvenv.cfg")]
    prefixes = [*own, *(path.parent.parent for path in named if path.parent.name == "bin")]
    prefixes += [path.parent for path in named if path.name == "bin"]
    if not (own and _OWN_ENVIRONMENT.match(command)):
        prefixes += environments_on(environment.get("PATH", ""))
    return editable_installs(prefixes)


def _import_path(
    folders: Mapping[Path, Path], environment: Mapping[str, str], paths: CheckoutPaths, hiding: Path
) -> str:
    """PYTHONPATH comes before an editable install. A module that the tree lacks must not fall through to it.

    `folders` has each installed folder, with its path in the project.
    """
    remove(hiding)
    for installed, folder in folders.items():
        loose = [folder / each.name for each in installed.glob("*.py")]
        modules = [*loose, *(Path(file) for file in paths.files if file.endswith(".py"))]
        lacking = [each for each in modules if each.is_relative_to(folder) and not (paths.tree / each).exists()]
        hide_modules(hiding, (each.relative_to(folder) for each in lacking))
    entries = [environment.get("PYTHONPATH"), *(str(paths.tree / folder) for folder in folders.values()), str(hiding)]
    return os.pathsep.join(filter(None, entries))
