"""What is made of a project's files, as tables."""

import json

import pytest

from charter import BadInput
from charter.project.detect.sources import Sources
from charter.project.detect.survey import joined, one_command, survey
from charter.rules.names import matcher

PACKAGE = '[build-system]\nrequires = ["hatchling"]\n[project]\nname = "calc"\n'
PYTHON = {"pyproject.toml": PACKAGE, "calc/__init__.py": "", "tests/test_calc.py": "def test_it(): pass"}
UNITTEST = "import unittest"
PIP = "python3 -m venv .venv && .venv/bin/pip install -q "
POETRY = "python3 -m venv .venv && . .venv/bin/activate && "
PYTEST = ".venv/bin/python -m pytest"
CI = ".github/workflows/ci.yml"


def recipe_for(files):
    sources = Sources(files.keys(), lambda path: files[path].encode())
    return joined(survey(sources), sources)


def python(pyproject="", **files):
    return PYTHON | {"pyproject.toml": PACKAGE + pyproject} | files


def manifest(scripts=None, **fields):
    return json.dumps({"scripts": {"test": "jest"} if scripts is None else scripts, **fields})


def node(scripts=None, **fields):
    return {"package.json": manifest(scripts, **fields)}


def workspace(root, member):
    return node(root, workspaces=["packages/*"]) | {"packages/a/package.json": manifest(member)}


SETUPS = {
    "pytest is named nowhere": (python(), PIP + "-e . pytest"),
    "an extra": (python('optional-dependencies = {docs = ["sphinx"], test = ["pytest"]}'), PIP + "-e '.[test]'"),
    "a dev extra": (python('optional-dependencies.dev = ["Pytest>=8"]'), PIP + "-e '.[dev]'"),
    "a group": (
        python('[dependency-groups]\ntests = ["pytest"]'),
        PIP + "'pip>=25.1' && .venv/bin/pip install -q -e . --group tests",
    ),
    "a requirements file": (
        python() | {"requirements-dev.txt": "pytest # why\r\n"},
        PIP + "-e . -r requirements-dev.txt",
    ),
    "tox": (python() | {"tox.ini": "[testenv]\ndeps =\n pytest>=8\n old: six\n"}, PIP + "-e . 'pytest>=8'"),
    "setup.py": ({"setup.py": "setup(extras_require={'test': ['pytest']})", "test_a.py": ""}, PIP + "-e '.[test]'"),
    "an application": ({"requirements.txt": "flask", "test_a.py": ""}, PIP + "-r requirements.txt pytest"),
    "nothing to install": ({"test_a.py": UNITTEST}, "python3 -m venv .venv"),
    "pre-commit's version": (
        python("[tool.ruff]") | {".pre-commit-config.yaml": "- repo: x/ruff-pre-commit\n  rev: v0.9.1\n"},
        PIP + "-e . pytest ruff==0.9.1",
    ),
    "uv": (
        python('optional-dependencies.test = ["pytest"]') | {"uv.lock": ""},
        "uv sync --locked --compile-bytecode --extra test || uv sync --compile-bytecode --extra test",
    ),
    "a uv workspace": (
        python("[tool.uv.workspace]\nmembers = []"),
        "uv sync --compile-bytecode --all-packages && uv pip install --compile-bytecode -p .venv pytest",
    ),
    "Poetry": (
        python('[tool.poetry.group.test.dependencies]\npytest = "*"'),
        POETRY + "poetry install -n --compile --with test",
    ),
    "npm": (node() | {"package-lock.json": ""}, "npm ci || npm install --no-save"),
    "npm with no lock": (node(), "npm install --no-package-lock"),
    "pnpm": (node() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile || pnpm install --no-frozen-lockfile"),
    "Yarn classic": (node() | {"yarn.lock": ""}, "yarn install --frozen-lockfile || yarn install --pure-lockfile"),
    "Yarn berry": (
        node(packageManager="yarn@4.1.0") | {"yarn.lock": ""},
        "yarn install --immutable || yarn install --no-immutable",
    ),
    "an install that builds": (
        node({"test": "jest", "prepare": "tsc"}),
        "npm install --no-package-lock --ignore-scripts",
    ),
    "an install that adds hooks": (node({"test": "jest", "prepare": "husky"}), "npm install --no-package-lock"),
    "Rust": ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked || cargo fetch"),
    "Go with its modules at hand": ({"go.mod": "", "vendor/modules.txt": ""}, ""),
    "submodules": ({"go.mod": "", ".gitmodules": ""}, "git submodule update --init --recursive && go mod download"),
    "a mixture": (
        {"go.mod": "", "my web/package.json": manifest(), "my web/package-lock.json": ""},
        "(cd 'my web' && (npm ci || npm install --no-save)) && go mod download",
    ),
}


@pytest.mark.parametrize(("files", "setup"), SETUPS.values(), ids=SETUPS)
def test_setup(files, setup):
    assert one_command(recipe_for(files).setup) == setup


CHECKS = {
    "a linter with no settings": (python('optional-dependencies.dev = ["ruff", "mypy"]'), [PYTEST]),
    "ruff and mypy": (
        python("[tool.ruff]\nfix = true\n[tool.mypy]"),
        [".venv/bin/ruff check --no-fix", ".venv/bin/mypy calc", PYTEST],
    ),
    "mypy knows its files": (python() | {"mypy.ini": "[mypy]\nfiles = calc"}, [".venv/bin/mypy", PYTEST]),
    "flake8": (python() | {"setup.cfg": "[flake8]"}, [".venv/bin/flake8 calc", PYTEST]),
    "commands of its own": (python('scripts.calc = "calc:main"'), [f'PATH="$PWD/.venv/bin:$PATH" {PYTEST}']),
    "unittest": ({"tests/test_a.py": UNITTEST}, [".venv/bin/python -m unittest discover -s tests"]),
    "Django": ({"requirements.txt": "", "manage.py": "", "shop/tests.py": ""}, [".venv/bin/python manage.py test"]),
    "scripts": (
        node({"test": "jest", "lint": "eslint .", "types": "tsc"}),
        ["npm run lint", "npm run types", "npm run test"],
    ),
    "npm's placeholder": (node({"test": 'echo "Error: no test specified" && exit 1'}), []),
    "a watcher beside a plain run": (node({"test": "jest --watch", "test:ci": "jest"}), ["npm run test:ci"]),
    "a watcher that is turned off": (node({"test": "jest --watchAll=false"}), ["npm run test"]),
    "a watcher by default": (node({"test": "vitest"}), ["CI=true npm run test"]),
    "a linter that fixes": (node({"lint": "eslint --fix src"}), ["npm exec --no -- eslint src"]),
    "a fixer behind a script": (node({"lint": "run-s lint:*", "lint:style": "prettier --write ."}), []),
    "a hook that downloads": (node({"test": "jest", "pretest": "curl -O x"}), ["npm exec --no -- jest"]),
    "TypeScript with no script": (
        node({}, devDependencies={"typescript": "5"}) | {"tsconfig.json": ""},
        ["npm exec --no -- tsc --noEmit"],
    ),
    "members' scripts": (workspace({}, {"test": "jest"}), ["npm run test --workspaces --if-present"]),
    "a member that fixes": (workspace({"lint": "npm run lint --workspaces"}, {"lint": "eslint --fix"}), []),
    "pnpm's members": (
        node({}) | {"pnpm-workspace.yaml": "packages: [./libs/**]", "libs/a/b/package.json": manifest()},
        ["pnpm -r run test"],
    ),
    "a Rust workspace": ({"Cargo.toml": "[workspace]"}, ["cargo test --workspace --no-fail-fast"]),
    "Clippy in CI": (
        {"Cargo.toml": "", CI: "run: cargo clippy -- -Dwarnings"},
        ["cargo clippy -- -D warnings", "cargo test --no-fail-fast"],
    ),
    "vet in CI": ({"go.mod": "", CI: "run: go vet ./..."}, ["go vet ./...", "go test ./..."]),
    "a Go workspace": ({"go.work": "use (\n . // top\n ./b\n)\nuse ./c\n"}, ["go test ./... ./b/... ./c/..."]),
    "Make": ({"Makefile": "check: calc\n\t./calc\nlint:\n\tcppcheck .\n"}, ["make lint", "make check"]),
    "Make with no tests": ({"Makefile": "all: calc\n"}, ["make all"]),
    "a variable named as a target": ({"Makefile": "test := 1\n"}, []),
    "a target that needs a fixer": ({"Makefile": "lint: tidy\n\ttrue\ntidy:\n\tclang-format -i a.c\n"}, []),
    "Make repeats Go": ({"go.mod": "", "Makefile": "GO ?= go\ntest:\n\t$(GO) test ./...\n"}, ["go test ./..."]),
    "Make adds to Go": ({"go.mod": "", "Makefile": "test:\n\t./smoke.sh\n"}, ["go test ./...", "make test"]),
    "an example is not the project": ({"examples/a/package.json": manifest()}, []),
}


@pytest.mark.parametrize(("files", "commands"), CHECKS.values(), ids=CHECKS)
def test_checks(files, commands):
    assert [check.command for check in recipe_for(files).checks] == commands


INCLUDING = python() | {"requirements/test.txt": "-r ../pins/base.txt\n./libs/x", "pins/base.txt": "pytest"}
INPUTS = [
    (python(), "calc/__init__.py", False),
    (python() | {"uv.lock": ""}, "members/new/pyproject.toml", True),
    (INCLUDING, "pins/base.txt", True),
    (INCLUDING, "libs/x/x.py", True),
    (python('[tool.uv.sources]\nx = {path = "libs/x"}'), "libs/x/x.py", True),
    (python('[tool.uv.sources]\nx = {path = "libs/x", editable = true}'), "libs/x/x.py", False),
    (python('[tool.hatch.version]\npath = "calc/__init__.py"'), "calc/__init__.py", True),
    (python() | {"setup.py": "setup(ext_modules=[])"}, "calc/fast.c", True),
    (workspace({}, {"test": "jest"}), "packages/new/package.json", True),
    (workspace({}, {"test": "jest"}), "packages/a/index.js", False),
    (node(dependencies={"x": "file:libs/x"}) | {"yarn.lock": ""}, "libs/x/index.js", True),
    ({"api/requirements.txt": "", "api/test_a.py": ""}, "api/requirements.txt", True),
    ({"Cargo.toml": ""}, "crates/a/Cargo.toml", True),
]


@pytest.mark.parametrize(("files", "path", "is_input"), INPUTS)
def test_setup_inputs(files, path, is_input):
    assert matcher(recipe_for(files).inputs)(path) == is_input


def test_a_part_is_checked_in_its_own_folder():
    assert [check.cwd for check in recipe_for(node({}) | {"apps/web/package.json": manifest()}).checks] == ["apps/web"]


def test_the_build_that_an_install_skips_moves_to_the_checks():
    assert recipe_for(node({"test": "jest", "prepare": "tsc"})).checks[0].builds == ("npm run prepare",)


def test_a_script_that_an_install_skips_does_not_displace_the_build():
    scripts = {"test": "jest", "postinstall": "node fetch-data.js", "build": "tsc"}
    builds = ("npm run postinstall", "npm run build", "npm run postinstall && npm run build")
    assert recipe_for(node(scripts)).checks[0].builds == builds


def test_an_unfit_script_is_explained():
    notes = recipe_for(node({"test": "nodemon t.js"})).notes
    assert notes == ["The script `test` is not a check, since it watches for changes."]


def test_a_byte_order_mark_makes_no_difference():
    assert recipe_for({"package.json": "\ufeff" + manifest()}) == recipe_for(node())


@pytest.mark.parametrize(("name", "text"), [("package.json", "{"), ("package.json", "[]"), ("Cargo.toml", "[")])
def test_a_broken_manifest_is_named(name, text):
    with pytest.raises(BadInput, match=name):
        recipe_for({name: text})
