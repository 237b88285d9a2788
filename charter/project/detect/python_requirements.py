"""The places where a Python project lists what its tests and linters need."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from charter.project.detect.sources import Sources, Table, strings, table

REQUIREMENTS_FILES = ("/*requirements*.txt", "/requirements/*.txt", "/test*/*requirements*.txt")

_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]*(\S+)")
_FOR_TESTS = {"test", "tests", "testing"}
_FOR_DEVELOPMENT = {"dev", "develop", "development"}


class Supply(NamedTuple):
    """One way to install some packages. `name` is that of an extra, a group or a file, or else a requirement."""

    kind: Literal["extra", "group", "file", "requirement"]
    name: str
    packages: frozenset[str] = frozenset()

    @property
    def words(self) -> set[str]:
        return set(re.findall("[a-z]+", self.name.lower()))


def declared(sources: Sources) -> list[Supply]:
    pyproject = sources.toml("pyproject.toml")
    poetry = table(pyproject, "tool", "poetry")
    groups = {name: strings(each) for name, each in table(pyproject, "dependency-groups").items()}
    groups |= {name: list(table(poetry, "group", name, "dependencies")) for name in table(poetry, "group")}
    if older := [*strings(table(pyproject, "tool", "uv").get("dev-dependencies")), *table(poetry, "dev-dependencies")]:
        groups["dev"] = groups.get("dev", []) + older
    extras = _extras_in_setup_py(sources.text("setup.py")) | table(sources.ini("setup.cfg"), "options.extras_require")
    extras |= table(poetry, "extras") | table(pyproject, "project", "optional-dependencies")
    return [
        *(Supply("group", name, _names(each)) for name, each in groups.items()),
        *(Supply("extra", name, _names(strings(each))) for name, each in extras.items()),
        *(_file(sources, path) for path in sources.matching(*REQUIREMENTS_FILES)),
    ]


def always_needed(sources: Sources) -> frozenset[str]:
    pyproject = sources.toml("pyproject.toml")
    listed = [table(pyproject, "project").get("dependencies"), list(table(pyproject, "tool", "poetry", "dependencies"))]
    listed += [table(sources.ini("setup.cfg"), "options").get("install_requires")]
    return _names(strings([listed, re.findall(r"""['"]([\w.-]+)""", sources.text("setup.py"))]))


def for_tests(sources: Sources, supplies: list[Supply]) -> list[Supply]:
    """What tox installs for its tests, and what is named for tests. Failing both, what is named for development."""
    named = [
        each for each in supplies if each.words & _FOR_TESTS and each.words <= _FOR_TESTS | {"requirements", "txt"}
    ]
    return [*_for_tox(sources, supplies), *named] or [each for each in supplies if each.words & _FOR_DEVELOPMENT][:1]


def for_tool(tool: str, sources: Sources, supplies: list[Supply]) -> Supply:
    """The smallest supply of it, or else the tool alone, at the version that pre-commit has."""
    if offering := [each for each in supplies if tool in each.packages]:
        return min(offering, key=lambda each: len(each.packages))
    repository = rf"\S+/(?:mirrors-)?{tool}(?:-pre-commit)?(?:-mirror)?"
    hook = rf"repo: {repository}\s+rev: (?:\w+ +# (?:frozen: )?)?['\"]?v?(\d+\.[\d.]+)"
    pin = re.search(hook, sources.top.text(".pre-commit-config.yaml"))
    return Supply("requirement", f"{tool}=={pin[1]}" if pin else tool, frozenset([tool]))


def read_requirements(sources: Sources, path: str, found: dict[str, list[str]] | None = None) -> dict[str, list[str]]:
    """The lines of a requirements file and of each file that it includes, by path."""
    found = {} if found is None else found
    found[path] = _lines(sources.text(path))
    for include in filter(None, map(_INCLUDE.match, found[path])):
        other = posixpath.normpath(posixpath.join(posixpath.dirname(path), include[1]))
        if other not in found and "://" not in include[1]:
            read_requirements(sources, other, found)
    return found


def _file(sources: Sources, path: str) -> Supply:
    return Supply("file", path, _names(strings(read_requirements(sources, path))))


def _for_tox(sources: Sources, supplies: list[Supply]) -> Iterator[Supply]:
    base = table(sources.toml("pyproject.toml"), "tool", "tox", "env_run_base")
    base = table(sources.ini("tox.ini"), "testenv") or table(sources.toml("tox.toml"), "env_run_base") or base
    for kind, key in (("extra", "extras"), ("group", "dependency_groups")):
        names = re.split(r"\s*[,\n]\s*", "\n".join(strings(base.get(key))).strip())
        yield from (each for each in supplies if each.kind == kind and each.name in names)
    for line in _lines("\n".join(strings(base.get("deps")))):
        line = re.sub(r"\{(toxinidir|tox_root)\}/", "", line)
        if line.startswith("-r") and sources.has(path := line[2:].strip()):
            yield _file(sources, path)
        elif re.fullmatch(r"\w[^:{]*", line):  # a line with a colon is for some of tox's environments only
            yield Supply("requirement", line, _names([line]))


def _extras_in_setup_py(text: str) -> Table:
    """Those that are written out in the call. The file is never run."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.keyword) and node.arg == "extras_require" and isinstance(node.value, ast.Dict):
                pairs = zip(node.value.keys, node.value.values, strict=True)
                return {str(key.value): _constants(value) for key, value in pairs if isinstance(key, ast.Constant)}
    return {}


def _constants(node: ast.AST) -> list[object]:
    return [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line]


def _names(requirements: Iterable[str]) -> frozenset[str]:
    starts = re.findall(r"^\s*(\w[\w.-]*)", "\n".join(requirements), re.MULTILINE)
    return frozenset(re.sub(r"[-_.]+", "-", name).lower() for name in starts)
