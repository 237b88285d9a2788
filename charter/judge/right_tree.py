"""Making sure that a check reads the tree that it runs in, and not the user's checkout.

Where a variable can send it to the right tree, it gets that variable. Otherwise it does not run.
"""

import fnmatch
import os
import re
import site
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from msgspec import Struct

from charter.events.errors import CharterError
from charter.git.folders import remove
from charter.git.repository import Git
from charter.location import trees_folder
from charter.shell import commands, plain_commands, substitute

MAX_SCRIPT_BYTES = 1 << 20

_AFTER_ROOT = r"(/[\w./@+-]*)?(?![\w.-])"

# The files that an editable install leaves among the packages.
_FOLDER_LISTS = ("*.pth", "*.egg-link")
_FINDERS = ("__editable__*.py", "_editable_impl_*.py")  # of setuptools and hatchling
_EAGER_FINDERS = ("_*_editable.py", "_*_editable_loader.py")  # of scikit-build-core and meson-python
_PATH_IN_CODE = re.compile(r"""['"](/[^'"\n]+)['"]""")
_MODULE_IN_CODE = re.compile(r"""['"]([\w.]+)['"][:,] \[?['"](/[^'"\n]+)['"]""")
_VERSIONS_BEHIND_SHIMS = ("versions/*", "installs/python/*")  # of pyenv, and of asdf and mise
_MISSING = 'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'

# These run none of the project's code, so no import can mislead them.
_PLAIN_PROGRAMS = frozenset(
    ["!", ":", "[", "cat", "cd", "cmp", "diff", "echo", "exit", "false", "grep", "head", "ls", "printf", "sleep"]
) | {"sort", "tail", "test", "touch", "true", "wc"}
_OWN_ENVIRONMENT = ("uv run", "poetry run", "pdm run", "hatch run", ".venv/bin/", "venv/bin/")
# These two search Makefiles, manifests and the text inside `sh -c` too, which the shell's grammar does not read.
_IGNORES_PYTHONPATH = re.compile(r"\bPYTHONPATH\s*[:?]?=(?!\S*PYTHONPATH)|\bpython[\d.]* +-[A-Za-z]*[IE]|\benv +-i\b")
_WORD = re.compile(r"[\w~$/.{][\w${}/.@+-]*")
_BEHIND = {"make": "Makefile", "npm": "package.json", "pnpm": "package.json", "yarn": "package.json"}
_MANIFESTS = ("Cargo.toml", "go.mod", "go.work", "pytest.ini")  # each can name code by its absolute path

OWN_ENVIRONMENT_ADVICE = "Give each tree an environment of its own with `setup` under [worktree] in charter.toml."


class ReadsCheckout(CharterError):
    code = "reads_checkout"

    def __init__(self, command: str, cause: str, cure: str) -> None:
        super().__init__(f"`{command[:100]}` would read your checkout instead of the recorded files: {cause}.", cure)


class CheckoutPaths:
    """The paths that lead into the user's checkout, as seen from the folder `tree`."""

    def __init__(self, checkout: Git, tree: Path) -> None:
        assert checkout.work_tree
        self._git = checkout
        self.root = checkout.work_tree
        self.tree = tree

    @cached_property
    def files(self) -> list[str]:
        """Those that a snapshot would take."""
        return self._git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")

    @cached_property
    def _tracked(self) -> set[str]:
        files = self._git.paths("ls-files", "-z")
        return {*files, *(str(folder) for file in files for folder in PurePosixPath(file).parents)} | {"."}

    def is_tracked(self, path: Path) -> bool:
        """Whether a real path is a file that the checkout tracks, or a folder with such files."""
        return path.is_relative_to(self.root) and str(path.relative_to(self.root)) in self._tracked

    def in_other_copy(self, path: Path) -> Path | None:
        """The relative path, if a real path leads to recorded files in the checkout or in a job's other tree.

        An agent's `pip install -e .` into a shared environment leaves such a path to its own tree.
        """
        if self.is_tracked(path):
            return path.relative_to(self.root)
        if path.is_relative_to(self.tree) or not path.is_relative_to(trees := trees_folder()):
            return None
        depth = len(self.tree.relative_to(trees).parts)
        below = Path(*path.relative_to(trees).parts[depth:])
        return below if self.is_tracked(self.root / below) else None

    def aimed(self, command: str) -> str:
        """`command` with the tree's path for the checkout's, but for what only the checkout has, such as `.venv`."""
        if str(self.root) not in command:
            return command

        def aim(found: re.Match[str]) -> str:
            below = found[1] or ""
            return found[0] if self._only_in_checkout(below.lstrip("/")) else "\0" + below

        marked = re.sub(rf"(?<![\w/.]){re.escape(str(self.root))}{_AFTER_ROOT}", aim, command)
        return substitute(marked, "\0", str(self.tree), "CHARTER_TREE")

    def aimed_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The same for each variable that is a path, or a list of paths. Only those that change are returned."""
        aimed = {
            name: os.pathsep.join(map(self._aimed_path, value.split(os.pathsep)))
            for name, value in variables.items()
            if name.endswith("PATH") or (value.startswith("/") and not name.startswith("CHARTER_"))
        }
        return {name: value for name, value in aimed.items() if value != variables[name]}

    def _aimed_path(self, text: str) -> str:
        if not text.startswith("/"):
            return text
        inside = f"{self.root}/"  # plain strings, since every check asks about every folder on PATH
        spelling = text if f"{text}/".startswith(inside) else os.path.realpath(text)
        if not f"{spelling}/".startswith(inside) or (path := Path(spelling)).is_relative_to(self.tree):
            return text
        below = path.relative_to(self.root)
        return text if self._only_in_checkout(str(below)) else str(self.tree / below)

    def _only_in_checkout(self, path: str) -> bool:
        """Whether the path leads into something that the tree lacks and git does not track."""
        parts = PurePosixPath(path).parts
        if parts[:1] in ((".git",), (".charter",), ("..",)):
            return True
        steps = (Path(*parts[:length]) for length in range(1, len(parts) + 1))
        lacking = next((step for step in steps if not os.path.lexists(self.tree / step)), None)
        return lacking is not None and os.path.lexists(self.root / lacking) and not self.is_tracked(self.root / lacking)


def variables_for(
    command: str, cwd: Path, environment: Mapping[str, str], paths: CheckoutPaths, links: Iterable[Path], scratch: Path
) -> dict[str, str]:
    """What the check needs in order to read `paths.tree`. `links` are the symbolic links in that tree."""
    named = list(_paths_in(command, cwd, environment))
    scripts = dict(_scripts(command, named, cwd))
    if is_plain(command):
        _refuse_named_paths(command, named, scripts, paths)
        return {}
    _refuse_links(command, links, paths)
    _refuse_named_paths(command, named, scripts | _manifests(paths.tree), paths)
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
    found = plain_commands(command)
    return bool(found) and all(each.text.split()[0] in _PLAIN_PROGRAMS for each in found)


def _paths_in(command: str, cwd: Path, environment: Mapping[str, str]) -> Iterator[Path]:
    """A quoted path may have spaces in it."""
    quoted = [word for each in commands(command) for word in each.argv]
    for word in dict.fromkeys([*_WORD.findall(command), *filter(None, quoted)]):
        expanded = re.sub(r"\$\{?(\w+)\}?", lambda found: environment.get(found[1], found[0]), word)
        if os.path.exists(path := cwd / os.path.expanduser(expanded)):
            yield path


def _scripts(command: str, named: list[Path], cwd: Path) -> Iterator[tuple[Path, str]]:
    """The text of the shell scripts that a check names, and of the file behind `make` or `npm`."""
    behind = [cwd / name for program, name in _BEHIND.items() if program in _WORD.findall(command)]
    for path in (*named, *behind):
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_SCRIPT_BYTES:
                text = path.read_text(encoding="utf-8", errors="replace")
                if path in behind or path.suffix == ".sh" or re.match(r"#!.*sh\b", text):
                    yield path, text


def _manifests(tree: Path) -> dict[Path, str]:
    files = (tree / name for name in _MANIFESTS)
    return {file: file.read_text(encoding="utf-8", errors="replace") for file in files if os.path.isfile(file)}


def _refuse_named_paths(command: str, named: list[Path], texts: Mapping[Path, str], paths: CheckoutPaths) -> None:
    """The plain spelling in a command is replaced before this. What is left comes by a link, `~` or a file."""
    cure = "Name it by a relative path, or by $CHARTER_TREE."
    for path in named:
        if paths.is_tracked(path.resolve()):
            raise ReadsCheckout(command, f"it names {path}", cure)
    for file, text in texts.items():
        for word in () if file.name in _BEHIND.values() else _WORD.findall(text):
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


class EditableInstall(Struct, frozen=True):
    """It makes Python import from one folder, wherever it runs."""

    file: Path  # what Python reads at its start
    imports_from: Path
    can_be_overridden: bool = True  # by a copy of that folder on PYTHONPATH


def _installs(
    command: str, named: list[Path], environment: Mapping[str, str], paths: CheckoutPaths
) -> Iterator[EditableInstall]:
    """Those of each Python that the check may start."""
    own = [each.parent for each in paths.tree.glob("*/pyvenv.cfg")]
    prefixes = [*own, *(path.parent.parent for path in named if path.parent.name == "bin")]
    prefixes += [path.parent for path in named if path.name == "bin"]
    if not (own and _stays_in_own_environment(command)):
        prefixes += environments_on(environment.get("PATH", ""))
    return editable_installs(prefixes)


def _stays_in_own_environment(command: str) -> bool:
    programs = [each.argv for each in commands(command) if each.argv and each.argv[0] not in _PLAIN_PROGRAMS]
    return all(" ".join(argv).startswith(_OWN_ENVIRONMENT) for argv in programs)


def environments_on(path_variable: str) -> list[Path]:
    folders = [Path(each) for each in path_variable.split(os.pathsep) if os.path.isabs(each)]
    managers = [each.parent for each in folders if each.name == "shims"]
    versions = [each for manager in managers for name in _VERSIONS_BEHIND_SHIMS for each in manager.glob(name)]
    return [*(each.parent for each in folders), *versions]


def editable_installs(environments: Iterable[Path]) -> Iterator[EditableInstall]:
    """In the environments with these prefixes, and in the user's own packages."""
    folders = [each for prefix in environments for each in prefix.glob("lib/python3*/*-packages")]
    readers = {_FOLDER_LISTS: _listed_in, _FINDERS: _mapped_by, _EAGER_FINDERS: _named_by}
    for folder in dict.fromkeys([*folders, Path(site.getusersitepackages())]):
        names = os.listdir(folder) if os.access(folder, os.R_OK) and folder.is_dir() else []
        for patterns, read in readers.items():
            for file in (folder / name for pattern in patterns for name in fnmatch.filter(names, pattern)):
                if os.access(file, os.R_OK):
                    yield from read(file, os.fsdecode(file.read_bytes()))


def _listed_in(file: Path, text: str) -> Iterator[EditableInstall]:
    for line in map(str.strip, text.splitlines()):
        if line.startswith(("/", "../")):
            folder = (file.parent / line).resolve()
            if folder.name.startswith("__editable__."):  # the strict mode of setuptools: links, in PROJECT/build/
                yield EditableInstall(file, folder.parent.parent, can_be_overridden=False)
            else:
                yield EditableInstall(file, folder)


def _mapped_by(file: Path, text: str) -> Iterator[EditableInstall]:
    """Each module is named with its place, which may be a folder of another name."""
    for name, place in _MODULE_IN_CODE.findall(text):
        path = Path(place.removesuffix("/__init__.py").removesuffix(".py")).resolve()
        parts = tuple(name.split("."))
        if path.parts[-len(parts) :] == parts:
            yield EditableInstall(file, path.parents[len(parts) - 1])
        else:
            yield EditableInstall(file, path.parent, can_be_overridden=False)


def _named_by(file: Path, text: str) -> Iterator[EditableInstall]:
    """Python asks such a finder before it looks at PYTHONPATH."""
    for path in _PATH_IN_CODE.findall(text):
        project = next((each for each in Path(path).parents if (each / "pyproject.toml").exists()), None)
        if project:
            yield EditableInstall(file, project.resolve(), can_be_overridden=False)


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
        _hide_modules(hiding, (each.relative_to(folder) for each in lacking))
    entries = [environment.get("PYTHONPATH"), *(str(paths.tree / folder) for folder in folders.values()), str(hiding)]
    return os.pathsep.join(filter(None, entries))


def _hide_modules(folder: Path, modules: Iterable[Path]) -> None:
    """With `folder` on PYTHONPATH, importing one of these fails as if it were not installed."""
    for module in modules:
        (folder / module).parent.mkdir(parents=True, exist_ok=True)
        (folder / module).write_text(_MISSING, encoding="utf-8")
