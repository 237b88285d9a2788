"""What is made of a project's files, as tables."""

import json

import pytest

from charter import BadInput
from charter.names import matcher
from charter.project.detect.proposal import survey, untested_source
from charter.project.detect.sources import Sources

PACKAGE = '[build-system]\nrequires = ["hatchling"]\n[project]\nname = "calc"\n'
PYTHON = {"pyproject.toml": PACKAGE, "calc/__init__.py": "", "tests/test_calc.py": "def test_it(): pass"}
UNITTEST = "import unittest"
PIP = "python3 -m venv .venv && .venv/bin/pip install -q "
POETRY = "python3 -m venv .venv && . .venv/bin/activate && "
PYTEST = ".venv/bin/python -m pytest"
CI = ".github/workflows/ci.yml"
TOOLS = dict.fromkeys(["eslint", "prettier", "typescript", "jest", "@biomejs/biome"], "1")


def sources_of(files):
    return Sources(files.keys(), lambda path: files[path].encode())


def recipe_for(files):
    return survey(sources_of(files))


def job(*steps, on="[push, pull_request]", **fields):
    listed = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {CI: f"on: {on}\njobs: {json.dumps({'check': {'steps': listed, **fields}})}"}


def hooks(*listed):
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"hooks": listed}]})}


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
        python("[tool.ruff]") | {".pre-commit-config.yaml": "repos:\n- repo: x/ruff-pre-commit\n  rev: v0.9.1\n"},
        PIP + "-e . pytest ruff==0.9.1",
    ),
    "uv": (
        python('optional-dependencies.test = ["pytest"]') | {"uv.lock": ""},
        "uv sync --locked --compile-bytecode --extra test",
    ),
    "a uv workspace": (
        python("[tool.uv.workspace]\nmembers = []"),
        "uv sync --compile-bytecode --all-packages && uv pip install --compile-bytecode -p .venv pytest",
    ),
    "Poetry": (
        python('[tool.poetry.group.test.dependencies]\npytest = "*"'),
        POETRY + "poetry install -n --compile --with test",
    ),
    "npm": (node() | {"package-lock.json": ""}, "npm ci"),
    "npm with no lock": (node(), "npm install --no-package-lock"),
    "pnpm": (node() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile"),
    "Yarn classic": (node() | {"yarn.lock": ""}, "yarn install --frozen-lockfile"),
    "Yarn berry": (
        node(packageManager="yarn@4.1.0") | {"yarn.lock": ""},
        "yarn install --immutable",
    ),
    "an install that builds": (
        node({"test": "jest", "prepare": "tsc"}),
        "npm pkg delete scripts.prepare && npm install --no-package-lock",
    ),
    "an install that adds hooks": (node({"test": "jest", "prepare": "husky"}), "npm install --no-package-lock"),
    "a member that builds": (
        workspace({}, {"test": "jest", "postinstall": "tsc"}) | {"package-lock.json": ""},
        "(cd packages/a && npm pkg delete scripts.postinstall) && npm ci",
    ),
    "Bun": (node() | {"bun.lock": ""}, "bun install --frozen-lockfile"),
    "Rust": ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked"),
    "Go with its modules at hand": ({"go.mod": "", "vendor/modules.txt": ""}, ""),
    "submodules": ({"go.mod": "", ".gitmodules": ""}, "git submodule update --init --recursive && go mod download"),
    "a mixture": (
        {"go.mod": "", "my web/package.json": manifest(), "my web/package-lock.json": ""},
        "(cd 'my web' && npm ci) && go mod download",
    ),
}


@pytest.mark.parametrize(("files", "setup"), SETUPS.values(), ids=SETUPS)
def test_setup(files, setup):
    assert (recipe_for(files).worktree.setup or "") == setup


@pytest.mark.parametrize(
    ("files", "lock"),
    [
        (python(), None),
        (node(), None),
        (python() | {"uv.lock": ""}, "uv lock"),
        (node() | {"package-lock.json": ""}, "npm install --package-lock-only --ignore-scripts"),
        (
            python() | {"poetry.lock": "", "web/package.json": manifest(), "web/bun.lock": ""},
            "(poetry check --lock || poetry lock -n) && (cd web && bun install --lockfile-only --ignore-scripts)",
        ),
    ],
)
def test_lock(files, lock):
    assert recipe_for(files).worktree.lock == lock


CHECKS = {
    "a linter with no settings": (python('optional-dependencies.dev = ["ruff", "mypy"]'), [PYTEST]),
    "ruff and mypy": (
        python("[tool.ruff]\nfix = true\n[tool.mypy]"),
        [".venv/bin/ruff check --no-fix", ".venv/bin/mypy calc", PYTEST],
    ),
    "mypy knows its files": (python() | {"mypy.ini": "[mypy]\nfiles = calc"}, [".venv/bin/mypy", PYTEST]),
    "flake8": (python() | {"setup.cfg": "[flake8]"}, [".venv/bin/flake8 calc tests", PYTEST]),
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
    "a linter that fixes": (node({"lint": "eslint --fix src"}, devDependencies=TOOLS), ["npm exec --no -- eslint src"]),
    "a fixer behind a script": (node({"lint": "run-s lint:*", "lint:style": "prettier --write ."}), []),
    "a hook that downloads": (node({"test": "jest", "pretest": "curl -O x"}), []),
    "an install that builds": (node({"test": "jest", "prepare": "tsc"}), ["npm run prepare && npm run test"]),
    "a formatter's script": (
        node({"format": "prettier -w 'src/**'"}, devDependencies=TOOLS),
        ["npm exec --no -- prettier --check 'src/**'"],
    ),
    "types in the build": (
        node({"build": "tsc -p app.json && vite build"}, devDependencies=TOOLS),
        ["npm exec --no -- tsc -p app.json --noEmit"],
    ),
    "a script that publishes": (node({"test": "jest && npm publish"}, devDependencies=TOOLS), []),
    "a script that calls itself": (node({"test": "npm test"}), ["npm run test"]),
    "a hook whose tool is not installed": (node() | hooks({"id": "prettier"}), ["npm run test"]),
    "tests that only CI calls": (
        node({}, devDependencies=TOOLS) | job("npx jest --ci"),
        ["npm exec --no -- jest --ci"],
    ),
    "Ruff's action": (
        python() | job({"uses": "astral-sh/ruff-action@v3", "with": {"args": "format --check"}}),
        [".venv/bin/ruff format --check", PYTEST],
    ),
    "Make repeats pytest": (python() | {"Makefile": "test:\n\t$(PYTHON) -m pytest\n"}, [PYTEST]),
    "a template is not a project": (python() | {"{{name}}/package.json": "{% raw %}"}, [PYTEST]),
    "the tests' variables": (python() | job("MODE='a b' SHA=$SHA coverage run -m pytest"), [f"MODE='a b' {PYTEST}"]),
    "hooks": (
        python() | hooks({"id": "ruff", "args": ["--fix"]}, {"id": "isort", "args": ["--profile", "black"]}),
        [".venv/bin/ruff check --no-fix", ".venv/bin/isort --check --profile black .", PYTEST],
    ),
    "a hook of the project's own": (
        python() | hooks({"id": "types", "entry": "uv run mypy calc", "pass_filenames": False}),
        [".venv/bin/mypy calc", PYTEST],
    ),
    "a hook that is run by hand": (python() | hooks({"id": "black", "stages": ["manual"]}), [PYTEST]),
    "a formatter in CI": (python() | job("python -m black . --check"), [".venv/bin/black --check .", PYTEST]),
    "a script in CI": (
        python() | job("uv run bash ci/all.sh") | {"ci/all.sh": "(cd tests && ls)\nmypy -p calc # why\ntwine upload"},
        [".venv/bin/mypy -p calc", PYTEST],
    ),
    "arguments that only CI knows": (python() | job("mypy ${{ matrix.path }}"), [".venv/bin/mypy calc", PYTEST]),
    "a tool that is only mentioned": (python() | job("pip install black && echo 'mypy .'"), [PYTEST]),
    "a release is no gate": (python() | job("black .", on="{push: {tags: ['v*']}}"), [PYTEST]),
    "GitLab": (python() | {".gitlab-ci.yml": "lint:\n  script: [flake8 calc]"}, [".venv/bin/flake8 calc", PYTEST]),
    "CircleCI": (
        python() | {".circleci/config.yml": "jobs: {a: {steps: [checkout, {run: {command: flake8 calc}}]}}"},
        [".venv/bin/flake8 calc", PYTEST],
    ),
    "tox": (
        python() | {"tox.ini": "[testenv:style]\ncommands = black --check {posargs:calc}"},
        [".venv/bin/black --check calc", PYTEST],
    ),
    "nox": (python() | {"noxfile.py": "s.run('black', '--check', 'calc')"}, [".venv/bin/black --check calc", PYTEST]),
    "a tool in a Make target": (
        python() | {"Makefile": "lint:\n\t@black calc\n"},
        [".venv/bin/black --check calc", PYTEST],
    ),
    "rustfmt in CI": (
        {"Cargo.toml": ""} | job("cargo +nightly fmt --all -- --check"),
        ["cargo fmt --check --all", "cargo test --no-fail-fast"],
    ),
    "gofmt in CI": ({"go.mod": ""} | job('test -z "$(gofmt -l .)"'), ["gofmt -l . | (! grep .)", "go test ./..."]),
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
        {"Cargo.toml": ""} | job("cargo clippy -- -D warnings"),
        ["cargo clippy -- -D warnings", "cargo test --no-fail-fast"],
    ),
    "vet in CI": ({"go.mod": ""} | job("go vet ./..."), ["go vet ./...", "go test ./..."]),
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
    assert [each.check.command for each in recipe_for(files).checks if not each.needs] == commands


@pytest.mark.parametrize(
    ("files", "fix"),
    [
        (python() | job("ruff format --check calc"), ".venv/bin/ruff format calc"),
        (python("[tool.mypy]"), None),
        (node({"lint": "eslint src"}, devDependencies=TOOLS), "npm exec --no -- eslint --fix src"),
        (
            node({"lint": "biome check --write --unsafe"}, devDependencies=TOOLS),
            "npm exec --no -- biome check --write .",
        ),
    ],
)
def test_fix(files, fix):
    assert recipe_for(files).checks[0].check.fix == fix


WITH_DRIVER = python('dependencies = ["psycopg[binary]>=3"]')
NEEDS = {
    "a driver": (WITH_DRIVER, "a database"),
    "a driver, and CI tests with no service": (WITH_DRIVER | job("pytest"), None),
    "a driver, and CI only lints": (WITH_DRIVER | job("ruff check"), "a database"),
    "a service in CI": (python() | job("tox", services={"queue": {"image": "nats"}}), "a service"),
    "Compose in CI": (WITH_DRIVER | job("docker compose up -d", "coverage run -m pytest"), "a database"),
    "a database that CI starts": (WITH_DRIVER | job("sudo systemctl start postgresql", "pytest"), "a database"),
    "an address in a script": (WITH_DRIVER | job("sh t.sh") | {"t.sh": "DATABASE_URL=x pytest"}, "a database"),
    "a driver for Node": (node(dependencies={"pg": "8"}) | job("npm ci"), "a database"),
    "a driver for Go": ({"go.mod": "require github.com/jackc/pgx/v5 v5.0.0"}, "a database"),
    "Playwright": (node({"test": "npx playwright test"}), "a browser"),
    "Playwright beside unit tests": (node({"test": "playwright test", "test:unit": "jest"}), None),
    "Selenium": (python() | {"tests/test_calc.py": "import selenium"}, "a browser"),
    "a download": (node({"test": "jest", "pretest": "curl -O x"}), "the network"),
    "Docker in Make": ({"Makefile": "test:\n\tdocker compose run tests\n"}, "a service"),
}


@pytest.mark.parametrize(("files", "needs"), NEEDS.values(), ids=NEEDS)
def test_what_tests_need(files, needs):
    assert recipe_for(files).checks[-1].needs == needs


def test_the_gates_that_no_check_stands_for_are_named():
    steps = {"uses": "actions/checkout@v5"}, "pip install -e .", "pytest", "cog --check README.md"
    others = {".github/workflows/news.yml": job("towncrier check")[CI], ".github/workflows/bad.yml": "{"}
    files = python() | job(*steps) | others | hooks({"id": "black"}, {"id": "check-yaml"})
    assert recipe_for(files).gates_left_out == [
        ".github/workflows/bad.yml, which cannot be read",
        "check in ci.yml: cog",
        "check in news.yml",
        "pre-commit: check-yaml",
    ]


FULL_STACK = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["backend"]',
    "uv.lock": "",
    **{f"backend/{path}": text for path, text in python("[tool.mypy]").items()},
    **node({"lint": "bun run --filter web lint"}, workspaces=["frontend"]),
    "bun.lock": "",
    "frontend/package.json": manifest({"lint": "biome check --write ."}, name="web", devDependencies=TOOLS),
    "frontend/app.tsx": "",
}


def test_each_half_of_an_application_has_its_own_checks():
    checks = [each.check for each in recipe_for(FULL_STACK).checks]
    assert [(check.cwd, check.command) for check in checks] == [
        ("frontend", "bun run biome check ."),
        ("backend", "../.venv/bin/mypy calc"),
        ("backend", "../.venv/bin/python -m pytest"),
    ]
    assert untested_source(sources_of(FULL_STACK), checks) == ["1 file in frontend/"]


BESIDE = python() | {"web/package.json": manifest()}
EXTENSION = python() | {"setup.py": "import setuptools_rust", "core/Cargo.toml": "", "core/lib.rs": ""}


@pytest.mark.parametrize(
    ("files", "path", "covered_in"),
    [
        (BESIDE, "calc/__init__.py", [None]),
        (BESIDE, "data/rates.csv", [None]),
        (BESIDE, "web/src/app.ts", ["web"]),
        (BESIDE | hooks({"id": "typos"}), "web/src/app.ts", [None, "web"]),
        (EXTENSION, "core/lib.rs", [None, "core"]),
        (FULL_STACK, "uv.lock", ["frontend", "backend", "backend"]),
        (FULL_STACK, "frontend/app.tsx", ["frontend"]),
    ],
)
def test_paths(files, path, covered_in):
    checks = [each.check for each in recipe_for(files).checks]
    assert [check.cwd for check in checks if matcher(check.paths or ["*"])(path)] == covered_in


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
    assert matcher(recipe_for(files).worktree.setup_inputs)(path) == is_input


def test_a_part_is_checked_in_its_own_folder():
    [part] = recipe_for(node({}) | {"apps/web/package.json": manifest()}).checks
    assert part.check.cwd == "apps/web"


def test_only_a_build_that_could_be_a_check_is_tried():
    assert recipe_for(node({"test": "jest", "build": "tsc"})).checks[0].builds == ("npm run build",)
    assert recipe_for(node({"test": "jest", "build": "docker build ."})).checks[0].builds == ()


def test_an_unfit_script_is_explained():
    notes = recipe_for(node({"test": "nodemon t.js"})).notes
    assert notes == ["The script `test` is not a check, since it watches for changes."]


def test_a_byte_order_mark_makes_no_difference():
    assert recipe_for({"package.json": "\ufeff" + manifest()}) == recipe_for(node())


@pytest.mark.parametrize(("name", "text"), [("package.json", "{"), ("package.json", "[]"), ("Cargo.toml", "[")])
def test_a_broken_manifest_is_named(name, text):
    with pytest.raises(BadInput, match=name):
        recipe_for({name: text})
