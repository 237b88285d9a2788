"""Python: pip, uv and Poetry. Each installs the project as editable, into a .venv in the tree."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from charter.project.detect.gates import MAKEFILES, Gate, tools_in_use
from charter.project.detect.recipe import Candidate, Recipe, candidate, candidate_for_tool
from charter.project.detect.sources import Sources, Table, exactly, strings, table
from charter.project.detect.tools import Call

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_TEST_FILES = ("test_*.py", "*_test.py", "tests.py")
_RUNNERS = ("pytest", "unittest", "manage.py", "tox", "nox")
_MAIN_REQUIREMENTS = ("requirements.txt", "requirements/base.txt")
_NATIVE_BUILD = re.compile(r"maturin|scikit.build|mesonpy|setuptools.rust|[cC]ython|ext.modules")
_NATIVE_SOURCES = (
    "*.[ch]",
    "*.[ch]pp",
    "*.cc",
    "*.pyx",
    "*.px[di]",
    "*.rs",
    "Cargo.*",
    "CMakeLists.txt",
    "meson.build",
)
_LOCKS = {"uv": ("uv.lock", "uv lock"), "Poetry": ("poetry.lock", "poetry check --lock || poetry lock -n")}
_REQUIREMENTS_FILES = ("/*requirements*.txt", "/requirements/*.txt", "/test*/*requirements*.txt")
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


def recipe(sources: Sources, gates: list[Gate]) -> Recipe | None:
    if not _is_python(sources):
        return None
    pyproject = sources.toml("pyproject.toml")
    manager = _manager(sources, pyproject)
    members = sources.members(table(pyproject, "tool", "uv", "workspace").get("members"), "pyproject.toml")
    places = [sources, *map(sources.at, members)]
    supplies = [each for place in places for each in _supplies_of(place)]
    calls = tools_in_use("Python", places, gates)
    tests = [each for place in _places_with_tests(places) if (each := _tests(sources, place, supplies, gates))]
    if manager != "pip":  # the lock file has the versions, and requirements files are mostly exports of it
        supplies = [each for each in supplies if each.kind != "file"]
    wanted = [each for each in supplies if each.name in _MAIN_REQUIREMENTS] + _supplies_for_tests(sources, supplies)
    for tool in ["pytest" for each in tests if "-m pytest" in each.check.command] + [call.package for call in calls]:
        if not any(tool in each.packages for each in wanted):
            wanted.append(_supply_of_tool(tool, sources, supplies))
    install = {"pip": _pip, "uv": _uv, "Poetry": _poetry}[manager]
    lock_file, lock = _LOCKS.get(manager, ("", None))
    return Recipe(
        language="Python",
        manager=manager,
        folders=[place.folder for place in places],
        programs={"pip": ["python3"], "uv": ["uv"], "Poetry": ["python3", "poetry"]}[manager],
        setup=install(sources, pyproject, wanted),
        lock=lock if sources.has(lock_file) else None,
        inputs=_inputs(sources, pyproject, manager, wanted),
        caches=[".mypy_cache"] if any(call.name == "mypy" for call in calls) else [],
        packages=set().union(*map(_always_needed, places), *(each.packages for each in wanted)),
        checks=[*(_for_tool(sources, call) for call in calls), *tests],
    )


def _is_python(sources: Sources) -> bool:
    if sources.has(*_MANIFESTS) or sources.matching(*_REQUIREMENTS_FILES):
        return bool(sources.matching("*.py"))
    # Loose files are a project only at the top, and only if no Makefile knows better how to test them.
    return (
        not sources.folder and not sources.has(*MAKEFILES) and bool(sources.matching("/test_*.py", "/tests/test_*.py"))
    )


def _manager(sources: Sources, pyproject: Table) -> str:
    tools = table(pyproject, "tool")
    if sources.has("uv.lock"):
        return "uv"
    if sources.has("poetry.lock") or "poetry" in tools:
        return "Poetry"
    return "uv" if table(tools, "uv").keys() & {"sources", "workspace", "dev-dependencies"} else "pip"


def _places_with_tests(places: list[Sources]) -> list[Sources]:
    """The members of a workspace are tested in their own folders, unless its top has tests or settings for them."""
    top = places[0]
    is_tested_whole = _has_pytest_settings(top) or top.matching("/test*/**/*.py", "/test_*.py")
    return [top] if is_tested_whole or not places[1:] else places[1:]


def _programs(home: Sources, folder: str, *, on_path: bool) -> str:
    """What to put before the name of an installed program, to run it in `folder`."""
    programs = posixpath.relpath(home.from_top(".venv/bin"), folder or ".")
    return (f'PATH="$PWD/{programs}:$PATH" ' if on_path else "") + f"{programs}/"


def _for_tool(home: Sources, call: Call) -> Candidate:
    place = home.at(call.folder)
    target = _code(place, with_tests=call.name == "flake8")
    if call.name == "mypy" and "." not in call.argv:
        files = [table(place.toml("pyproject.toml"), "tool"), *map(place.ini, ("mypy.ini", ".mypy.ini", "setup.cfg"))]
        if any(table(each, "mypy").keys() & {"files", "packages", "modules"} for each in files):
            target = ""
    return candidate_for_tool(call, _programs(home, call.folder, on_path=call.name == "pyright"), target)


def _tests(home: Sources, place: Sources, supplies: list[Supply], gates: list[Gate]) -> Candidate | None:
    if not (arguments := _test_arguments(place, supplies)):
        return None
    # Tests that start the project's own commands must find this tree's.
    pyproject = place.toml("pyproject.toml")
    commands = table(pyproject, "project", "scripts") or table(pyproject, "tool", "poetry", "scripts")
    has_commands = bool(commands) or "console_scripts" in place.text("setup.py") + place.text("setup.cfg")
    # They get the variables that the project's own call sets, if their values are written out.
    own = [
        call.variables for gate in gates for call in gate.calls if call.name in _RUNNERS and call.folder == place.folder
    ]
    variables = [each for each in next(iter(own), ()) if {"$", "`"}.isdisjoint(each)]
    command = " ".join([*variables, f"{_programs(home, place.folder, on_path=has_commands)}python {arguments}"])
    found = candidate("test", command, place.folder, *_RUNNERS)
    some = list(map(place.text, place.matching(*_TEST_FILES)[:20]))
    in_browser = [text for text in some if "playwright" in text or "selenium" in text]
    return replace(found, needs="a browser") if len(in_browser) > len(some) / 2 else found


def _has_pytest_settings(sources: Sources) -> bool:
    sections = table(sources.toml("pyproject.toml"), "tool") | sources.ini("tox.ini") | sources.ini("setup.cfg")
    return bool(sections.keys() & {"pytest", "tool:pytest"}) or sources.has("pytest.ini", "pytest.toml")


def _test_arguments(sources: Sources, supplies: list[Supply]) -> str | None:
    files = sources.matching(*_TEST_FILES)
    if _has_pytest_settings(sources):
        return "-m pytest"
    if not files:
        return None
    if sources.matching("conftest.py") or any("pytest" in each.packages for each in supplies):
        return "-m pytest"
    if sources.has("manage.py"):
        return "manage.py test"
    folders = {posixpath.dirname(path) for path in files}
    is_unittest = all("unittest" in text and "pytest" not in text for text in map(sources.text, files[:20]))
    if is_unittest and not sources.matching("*_test.py"):
        if all(not folder or sources.has(f"{folder}/__init__.py") for folder in folders):
            return "-m unittest"
        if len(folders) == 1:
            return f"-m unittest discover -s {shlex.quote(folders.pop())}"
    return "-m pytest"


def _code(sources: Sources, *, with_tests: bool) -> str:
    """What to give a linter that would otherwise look into .venv."""
    tops = sorted({path.partition("/")[0] for path in sources.matching("*.py")})
    if not with_tests:
        packages = [posixpath.dirname(path) for path in sources.matching("/*/__init__.py", "!/test*/__init__.py")]
        tops = ["src"] if "src" in tops else packages or tops
    return shlex.join(f"./{top}" if top.startswith("-") else top for top in tops)


def _options(wanted: list[Supply], **flags: str) -> str:
    """Each supply of a kind that `flags` names, after that flag."""
    pairs = dict.fromkeys((flags[each.kind], each.name) for each in wanted if each.kind in flags)
    words = [word for pair in pairs for word in pair if word]
    return "".join(f" {shlex.quote(word)}" for word in words)


def _pip(sources: Sources, pyproject: Table, wanted: list[Supply]) -> list[str]:
    steps = ["python3 -m venv .venv"]
    if any(each.kind == "group" for each in wanted):
        steps.append(".venv/bin/pip install -q 'pip>=25.1'")  # the first with --group
    extras = ",".join(dict.fromkeys(each.name for each in wanted if each.kind == "extra"))
    project = shlex.quote(f".[{extras}]" if extras else ".")
    arguments = _options(wanted, group="--group", file="-r", requirement="")
    if "build-system" in pyproject or sources.has("setup.py") or ("project" in pyproject and _is_one_package(sources)):
        arguments = f" -e {project}{arguments}"
    else:  # an application, which setuptools would refuse to install
        listed = table(pyproject, "project")
        chosen = [table(listed, "optional-dependencies").get(name) for name in extras.split(",")]
        arguments += "".join(f" {shlex.quote(each)}" for each in strings([listed.get("dependencies"), chosen]))
    return [*steps, f".venv/bin/pip install -q{arguments}"] if arguments else steps


def _is_one_package(sources: Sources) -> bool:
    """Whether setuptools can tell by itself what to install."""
    tops = {path.partition("/")[0] for path in sources.matching("*.py", "!/test*/**", "!/test_*", "!/conftest.py")}
    return "src" in tops or len(tops - {"docs", "examples", "scripts", "tools", "benchmarks"}) <= 1


def _uv(sources: Sources, pyproject: Table, wanted: list[Supply]) -> list[str]:
    """Checks write no bytecode, so without it from here each would compile its dependencies anew."""
    members = " --all-packages" if table(pyproject, "tool", "uv", "workspace") else ""
    options = " --compile-bytecode" + members + _options(wanted, extra="--extra", group="--group")
    steps = [f"uv sync{' --locked' if sources.has('uv.lock') else ''}{options}"]
    others = _options(wanted, file="-r", requirement="")
    return [*steps, f"uv pip install --compile-bytecode -p .venv{others}"] if others else steps


def _poetry(sources: Sources, pyproject: Table, wanted: list[Supply]) -> list[str]:
    """Poetry installs into the active environment, whatever its own settings say."""
    install = "poetry install -n --compile" + _options(wanted, extra="--extras", group="--with")
    steps = ["python3 -m venv .venv", ". .venv/bin/activate", install]
    others = _options(wanted, file="-r", requirement="")
    return [*steps, f".venv/bin/pip install -q{others}"] if others else steps


def _inputs(sources: Sources, pyproject: Table, manager: str, wanted: list[Supply]) -> list[str]:
    own = {"pip": [], "uv": ["uv.lock", "uv.toml"], "Poetry": ["poetry.lock", "poetry.toml"]}[manager]
    tools = table(pyproject, "tool")
    hatch = table(tools, "hatch")
    named = strings([table(tools, "setuptools", "dynamic"), table(hatch, "version"), table(hatch, "metadata")])
    named += re.findall(r"[\w./-]+", sources.text("setup.py") + sources.text("setup.cfg"))
    named += ["hatch.toml", "hatch_build.py", "pdm_build.py"]
    read = [path for path in named if sources.has(path) and not path.upper().startswith(("README", "CHANGE", "LICEN"))]
    for supply in wanted:
        if supply.kind == "file":
            files = _read_requirements(sources, supply.name)
            read += [*files, *(line.partition("[")[0] for line in strings(files) if line.startswith("."))]
    read += _copied_folders([table(tools, "uv", "sources"), table(tools, "poetry") | {"include": None}])
    is_native = _NATIVE_BUILD.search(str(pyproject.get("build-system")) + sources.text("setup.py"))
    return [*_MANIFESTS, *own, ".python-version", *map(exactly, read), *(_NATIVE_SOURCES if is_native else ())]


def _copied_folders(value: object) -> list[str]:
    """Dependencies by path that are not editable, as uv and Poetry write them."""
    if isinstance(value, list):
        return [path for each in value for path in _copied_folders(each)]
    if not isinstance(value, dict):
        return []
    if isinstance(path := value.get("path"), str):
        return [] if value.get("editable") or value.get("develop") else [path]
    return _copied_folders(list(value.values()))


def _supplies_of(sources: Sources) -> list[Supply]:
    """From each place where a project lists what its tests and linters need."""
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
        *(_supply_of_file(sources, path) for path in sources.matching(*_REQUIREMENTS_FILES)),
    ]


def _always_needed(sources: Sources) -> frozenset[str]:
    pyproject = sources.toml("pyproject.toml")
    listed = [table(pyproject, "project").get("dependencies"), list(table(pyproject, "tool", "poetry", "dependencies"))]
    listed += [table(sources.ini("setup.cfg"), "options").get("install_requires")]
    return _names(strings([listed, re.findall(r"""['"]([\w.-]+)""", sources.text("setup.py"))]))


def _supplies_for_tests(sources: Sources, supplies: list[Supply]) -> list[Supply]:
    """What tox installs for its tests, and what is named for tests. Failing both, what is named for development."""
    named = [
        each for each in supplies if each.words & _FOR_TESTS and each.words <= _FOR_TESTS | {"requirements", "txt"}
    ]
    return [*_supplies_for_tox(sources, supplies), *named] or [
        each for each in supplies if each.words & _FOR_DEVELOPMENT
    ][:1]


def _supply_of_tool(tool: str, sources: Sources, supplies: list[Supply]) -> Supply:
    """The smallest supply of it, or else the tool alone, at the version that pre-commit has."""
    if offering := [each for each in supplies if tool in each.packages]:
        return min(offering, key=lambda each: len(each.packages))
    repository = rf"\S+/(?:mirrors-)?{tool}(?:-pre-commit)?(?:-mirror)?"
    hook = rf"repo: {repository}\s+rev: (?:\w+ +# (?:frozen: )?)?['\"]?v?(\d+\.[\d.]+)"
    pin = re.search(hook, sources.top.text(".pre-commit-config.yaml"))
    return Supply("requirement", f"{tool}=={pin[1]}" if pin else tool, frozenset([tool]))


def _read_requirements(sources: Sources, path: str, found: dict[str, list[str]] | None = None) -> dict[str, list[str]]:
    """The lines of a requirements file and of each file that it includes, by path."""
    found = {} if found is None else found
    found[path] = _lines(sources.text(path))
    for include in filter(None, map(_INCLUDE.match, found[path])):
        other = posixpath.normpath(posixpath.join(posixpath.dirname(path), include[1]))
        if other not in found and "://" not in include[1]:
            _read_requirements(sources, other, found)
    return found


def _supply_of_file(sources: Sources, path: str) -> Supply:
    return Supply("file", path, _names(strings(_read_requirements(sources, path))))


def _supplies_for_tox(sources: Sources, supplies: list[Supply]) -> Iterator[Supply]:
    base = table(sources.toml("pyproject.toml"), "tool", "tox", "env_run_base")
    base = table(sources.ini("tox.ini"), "testenv") or table(sources.toml("tox.toml"), "env_run_base") or base
    for kind, key in (("extra", "extras"), ("group", "dependency_groups")):
        names = re.split(r"\s*[,\n]\s*", "\n".join(strings(base.get(key))).strip())
        yield from (each for each in supplies if each.kind == kind and each.name in names)
    for line in _lines("\n".join(strings(base.get("deps")))):
        line = re.sub(r"\{(toxinidir|tox_root)\}/", "", line)
        if line.startswith("-r") and sources.has(path := line[2:].strip()):
            yield _supply_of_file(sources, path)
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
