"""Editable installs, which make Python import from one folder wherever it runs."""

import os
import re
import site
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

_FILES = ("*.pth", "__editable__*.py", "_editable_impl_*.py", "*.egg-link")
_PATH_IN_CODE = re.compile(r"""['"](/[^'"\n]+)['"]""")
_MISSING = 'raise ModuleNotFoundError(f"No module named {__name__!r}", name=__name__)\n'


class EditableInstall(Struct, frozen=True):
    file: Path  # what Python reads at its start
    imports_from: Path


def editable_installs(environments: Iterable[Path]) -> Iterator[EditableInstall]:
    """In the environments with these prefixes, and in the user's own packages."""
    folders = [each for prefix in environments for each in prefix.glob("lib/python3*/*-packages")]
    for folder in dict.fromkeys([*folders, Path(site.getusersitepackages())]):
        for file in (each for name in _FILES for each in folder.glob(name) if os.access(each, os.R_OK)):
            yield from (EditableInstall(file, path.resolve()) for path in _import_folders(file))


def environments_on(path_variable: str) -> list[Path]:
    return [Path(each).parent for each in path_variable.split(os.pathsep) if os.path.isabs(each)]


def _import_folders(file: Path) -> Iterator[Path]:
    """A .pth file lists folders to import from. A finder, which is Python code, names each package itself."""
    text = os.fsdecode(file.read_bytes())
    if file.suffix != ".py":
        lines = (line.strip() for line in text.splitlines())
        yield from (file.parent / line for line in lines if line.startswith(("/", "../")))
        return
    for path in map(Path, _PATH_IN_CODE.findall(text)):
        yield path.parent.parent if path.name == "__init__.py" else path.parent


def hide_modules(folder: Path, modules: Iterable[Path]) -> None:
    """With `folder` on PYTHONPATH, importing one of these fails as if it were not installed."""
    for module in modules:
        (folder / module).parent.mkdir(parents=True, exist_ok=True)
        (folder / module).write_text(_MISSING, encoding="utf-8")
