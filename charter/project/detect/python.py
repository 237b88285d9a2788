"""Python: pip, uv and Poetry. Each installs the project as editable, into a .venv in the tree."""

import posixpath
import re
import shlex

from charter.project.detect import make
from charter.project.detect import python_requirements as requirements
from charter.project.detect.python_requirements import Supply
from charter.project.detect.recipe import Candidate, Recipe, exactly, frozen_if_possible
from charter.project.detect.sources import Sources, Table, strings, table

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_TEST_FILES = ("test_*.py", "*_test.py", "tests.py")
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


def recipe(sources: Sources) -> Recipe | None:
    if not _is_python(sources):
        return None
    pyproject, supplies = sources.toml("pyproject.toml"), requirements.declared(sources)
    checks = _checks(sources, pyproject, supplies)
    manager = _manager(sources, pyproject)
    if manager != "pip":  # the lock file has the versions, and requirements files are mostly exports of it
        supplies = [each for each in supplies if each.kind != "file"]
    wanted = [each for each in supplies if each.name in _MAIN_REQUIREMENTS] + requirements.for_tests(sources, supplies)
    for tool in checks:
        if tool != "python" and not any(tool in each.packages for each in wanted):
            wanted.append(requirements.for_tool(tool, sources, supplies))
    install = {"pip": _pip, "uv": _uv, "Poetry": _poetry}[manager]
    return Recipe(
        kind=f"Python ({manager})",
        programs={"pip": ["python3"], "uv": ["uv"], "Poetry": ["python3", "poetry"]}[manager],
        setup=install(sources, pyproject, list(dict.fromkeys(wanted))),
        inputs=_inputs(sources, pyproject, manager, wanted),
        caches=[".mypy_cache"] if "mypy" in checks else [],
        checks=list(checks.values()),
        tools=["pytest", "unittest", "tox", "nox", "uv", "poetry", "ruff", "flake8", "pylint", "mypy", *checks],
    )


def _is_python(sources: Sources) -> bool:
    if sources.has(*_MANIFESTS) or sources.matching(*requirements.REQUIREMENTS_FILES):
        return bool(sources.matching("*.py"))
    # Loose files are a project only at the top, and only if no Makefile knows better how to test them.
    return (
        not sources.folder and not sources.has(*make.FILES) and bool(sources.matching("/test_*.py", "/tests/test_*.py"))
    )


def _manager(sources: Sources, pyproject: Table) -> str:
    tools = table(pyproject, "tool")
    if sources.has("uv.lock"):
        return "uv"
    if sources.has("poetry.lock") or "poetry" in tools:
        return "Poetry"
    return "uv" if table(tools, "uv").keys() & {"sources", "workspace", "dev-dependencies"} else "pip"


def _checks(sources: Sources, pyproject: Table, supplies: list[Supply]) -> dict[str, Candidate]:
    """By the package that provides each."""
    tools = table(pyproject, "tool")
    sections = sources.ini("tox.ini") | sources.ini("setup.cfg") | sources.ini("mypy.ini") | sources.ini(".mypy.ini")
    automation = sources.automation() + sources.text("tox.ini")
    checks = {}
    if arguments := _test_arguments(sources, pyproject, sections, supplies):
        # Tests that start the project's own commands must find this tree's.
        commands = table(pyproject, "project", "scripts") or table(tools, "poetry", "scripts")
        has_commands = commands or "console_scripts" in sources.text("setup.py") + sources.text("setup.cfg")
        path = 'PATH="$PWD/.venv/bin:$PATH" ' if has_commands else ""
        runner = "pytest" if "pytest" in arguments else "python"
        checks[runner] = Candidate("test", f"{path}.venv/bin/python {arguments}")
    if "ruff" in tools or sources.has("ruff.toml", ".ruff.toml") or "ruff check" in automation:
        checks["ruff"] = Candidate("lint", ".venv/bin/ruff check --no-fix")
    if "flake8" in sections or sources.has(".flake8"):
        checks["flake8"] = Candidate("lint", f".venv/bin/flake8 {_code(sources)}")
    if "pylint" in tools or sources.has(".pylintrc", "pylintrc"):
        checks["pylint"] = Candidate("lint", f".venv/bin/pylint --recursive=y {_code(sources)}")
    if (
        "mypy" in tools
        or "mypy" in sections
        or re.search(r"^\W*(run: )?([\w -]+ )?mypy [\w.-]", automation, re.MULTILINE)
    ):
        knows_files = (table(tools, "mypy") | table(sections, "mypy")).keys() & {"files", "packages", "modules"}
        checks["mypy"] = Candidate("typecheck", ".venv/bin/mypy" + ("" if knows_files else f" {_code(sources)}"))
    return checks


def _test_arguments(sources: Sources, pyproject: Table, sections: Table, supplies: list[Supply]) -> str | None:
    files = sources.matching(*_TEST_FILES)
    if "pytest" in table(pyproject, "tool") or sections.keys() & {"pytest", "tool:pytest"} or sources.has("pytest.ini"):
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


def _code(sources: Sources) -> str:
    """What to give a linter that would otherwise look into .venv."""
    if sources.matching("/src/**/*.py"):
        return "src"
    packages = [posixpath.dirname(path) for path in sources.matching("/*/__init__.py", "!/test*/__init__.py")]
    tops = packages or sorted({path.partition("/")[0] for path in sources.matching("*.py")})
    return shlex.join(f"./{top}" if top.startswith("-") else top for top in tops)


def _options(wanted: list[Supply], **flags: str) -> str:
    """Each supply of a kind that `flags` names, after that flag."""
    words = [word for each in wanted if each.kind in flags for word in (flags[each.kind], each.name) if word]
    return "".join(f" {shlex.quote(word)}" for word in words)


def _pip(sources: Sources, pyproject: Table, wanted: list[Supply]) -> list[str]:
    steps = ["python3 -m venv .venv"]
    if any(each.kind == "group" for each in wanted):
        steps.append(".venv/bin/pip install -q 'pip>=25.1'")  # the first with --group
    extras = ",".join(each.name for each in wanted if each.kind == "extra")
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
    sync = f"uv sync{options}"
    steps = [frozen_if_possible(f"uv sync --locked{options}", sync) if sources.has("uv.lock") else sync]
    others = _options(wanted, file="-r", requirement="")
    return [*steps, f"uv pip install --compile-bytecode -p .venv{others}"] if others else steps


def _poetry(sources: Sources, pyproject: Table, wanted: list[Supply]) -> list[str]:
    """Poetry installs into the active environment, whatever its own settings say."""
    install = "poetry install -n --compile" + _options(wanted, extra="--extras", group="--with")
    if sources.has("poetry.lock"):
        install = frozen_if_possible(install, f"(poetry lock -n && {install})")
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
            files = requirements.read_requirements(sources, supply.name)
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
