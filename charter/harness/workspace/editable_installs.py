"""Editable installs, which make Python import from one folder wherever it runs."""

import os
import re
import site
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

_FOLDER_LISTS = ("*.pth", "*.egg-link")
_FINDERS = ("__editable__*.py", "_editable_impl_*.py")  # of setuptools and hatchling
_EAGER_FINDERS = ("_*_editable.py", "_*_editable_loader.py")  # of scikit-build-core and meson-python
_PATH_IN_CODE = re.compile(r"""['"](/[^'"\n]+)['"]""")
_MODULE_IN_CODE = re.compile(r"""['"]([\w.]+)['"][:,] \[?['"](/[^'"\n]+)['"]""")
_VERSIONS_BEHIND_SHIMS = ("versions/*", "installs/python/*")  # of pyenv, and of asdf and mise
_MISSING = 'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'


class EditableInstall(Struct, frozen=True):
    file: Path  # what Python reads at its start
    imports_from: Path
    can_be_overridden: bool = True  # by a copy of that folder on PYTHONPATH


def editable_installs(environments: Iterable[Path]) -> Iterator[EditableInstall]:
    """In the environments with these prefixes, and in the user's own packages."""
    folders = [each for prefix in environments for each in prefix.glob("lib/python3*/*-packages")]
    readers = {_FOLDER_LISTS: _listed_in, _FINDERS: _mapped_by, _EAGER_FINDERS: _named_by}
    for folder in dict.fromkeys([*folders, Path(site.getusersitepackages())]):
        for patterns, read in readers.items():
            for file in (each for name in patterns for each in folder.glob(name) if os.access(each, os.R_OK)):
                yield from read(file, os.fsdecode(file.read_bytes()))


def environments_on(path_variable: str) -> list[Path]:
    folders = [Path(each) for each in path_variable.split(os.pathsep) if os.path.isabs(each)]
    managers = [each.parent for each in folders if each.name == "shims"]
    versions = [each for manager in managers for name in _VERSIONS_BEHIND_SHIMS for each in manager.glob(name)]
    return [*(each.parent for each in folders), *versions]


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


def hide_modules(folder: Path, modules: Iterable[Path]) -> None:
    """With `folder` on PYTHONPATH, importing one of these fails as if it were not installed."""
    for module in modules:
        (folder / module).parent.mkdir(parents=True, exist_ok=True)
        (folder / module).write_text(_MISSING, encoding="utf-8")
