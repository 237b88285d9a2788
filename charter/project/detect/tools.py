"""The linters, formatters and test runners that Charter knows, and what one call of a program is good for."""

import re
from typing import NamedTuple

from charter.events.work import CheckType


class Tool(NamedTuple):
    """In `check` and `fix`, `{}` stands for the project's own arguments, or else for `target`."""

    language: str
    type: CheckType
    check: str
    fix: str = ""
    target: str | None = "."  # None leaves it to the language
    settings: str = ""  # the files, or the [sections] of a shared file, which show that a project uses it
    modes: str = ""  # its short flags that, like MODES, choose between looking and writing
    package: str = ""  # if that is not its program's name


_RUFF = "[ruff] ruff.toml .ruff.toml"
_GOLANGCI = "golangci-lint run --fix=false --allow-parallel-runners {}"
_BIOME = "@biomejs/biome"
TOOLS = {
    "ruff check": Tool("Python", "lint", "ruff check --no-fix {}", "ruff check --fix {}", "", _RUFF),
    "ruff format": Tool("Python", "lint", "ruff format --check {}", "ruff format {}", "", "[ruff.format]"),
    "isort": Tool("Python", "lint", "isort --check {}", "isort {}", modes="-c"),
    "black": Tool("Python", "lint", "black --check {}", "black {}", settings="[black]"),
    "flake8": Tool("Python", "lint", "flake8 {}", "", None, "[flake8] .flake8"),
    "pylint": Tool("Python", "lint", "pylint --recursive=y {}", "", None, "[pylint] .pylintrc pylintrc"),
    "codespell": Tool("Python", "lint", "codespell {}", target="", modes="-w"),
    "typos": Tool("Python", "lint", "typos {}", target="", modes="-w"),
    "mypy": Tool("Python", "typecheck", "mypy {}", "", None, "[mypy] mypy.ini .mypy.ini"),
    "pyright": Tool("Python", "typecheck", "pyright {}", target=""),
    "ty check": Tool("Python", "typecheck", "ty check {}", target=""),
    "eslint": Tool("Node", "lint", "eslint {}", "eslint --fix {}", settings="eslint.config.* .eslintrc*"),
    "oxlint": Tool("Node", "lint", "oxlint {}", "oxlint --fix {}"),
    "stylelint": Tool("Node", "lint", "stylelint {}", "stylelint --fix {}"),
    "standard": Tool("Node", "lint", "standard {}", "standard --fix {}", ""),
    "xo": Tool("Node", "lint", "xo {}", "xo --fix {}", ""),
    "biome check": Tool("Node", "lint", "biome check {}", "biome check --write {}", package=_BIOME),
    "biome ci": Tool("Node", "lint", "biome ci {}", "biome check --write {}", package=_BIOME),
    "biome lint": Tool("Node", "lint", "biome lint {}", "biome lint --write {}", package=_BIOME),
    "biome format": Tool("Node", "lint", "biome format {}", "biome format --write {}", package=_BIOME),
    "prettier": Tool("Node", "lint", "prettier --check {}", "prettier --write {}", modes="-c -l -w"),
    "oxfmt": Tool("Node", "lint", "oxfmt --check {}", "oxfmt {}", ""),
    "tsc": Tool("Node", "typecheck", "tsc {} --noEmit", "", "", "tsconfig.json", "-w", "typescript"),
    "vue-tsc": Tool("Node", "typecheck", "vue-tsc {} --noEmit", target="", modes="-w"),
    "svelte-check": Tool("Node", "typecheck", "svelte-check {}", target=""),
    "jest": Tool("Node", "test", "jest {}", target="", modes="-u"),
    "vitest": Tool("Node", "test", "vitest run {}", target="", modes="-u -w watch run"),
    "mocha": Tool("Node", "test", "mocha {}", target="", modes="-w"),
    "cargo fmt": Tool("Rust", "lint", "cargo fmt --check {}", "cargo fmt {}", "--all", "rustfmt.toml .rustfmt.toml"),
    "cargo clippy": Tool("Rust", "lint", "cargo clippy {}", "", None, "[clippy] clippy.toml .clippy.toml"),
    "gofmt": Tool("Go", "lint", "gofmt -l {} | (! grep .)", "gofmt -w {}", modes="-d -l -w"),
    "go vet": Tool("Go", "lint", "go vet {}", target=None),
    "golangci-lint run": Tool("Go", "lint", _GOLANGCI, "", None, ".golangci.*"),
}
READ_ANY_FILE = {"codespell", "typos"}

# What the hooks of pre-commit and the actions of GitHub run, where that is not their name.
ALIASES = {
    "ruff": "ruff check",
    "ruff-check": "ruff check",
    "ruff-format": "ruff format",
    "black-jupyter": "black",
    "biome-check": "biome check",
    "go-fmt": "gofmt",
    "golangci-lint": "golangci-lint run",
    "astral-sh/ruff-action": "ruff check",
    "codespell-project/actions-codespell": "codespell",
    "crate-ci/typos": "typos",
    "golangci/golangci-lint-action": "golangci-lint run",
    "psf/black": "black",
}

_WRITES = {"--fix", "--write", "--apply", "--apply-unsafe", "--write-changes", "--updateSnapshot", "--update-snapshots"}
_WATCHES = {"--watch", "--watchAll", "--watch=true", "--watchAll=true"}
_LOOKS = {"--check", "--check-only", "--diff", "--list-different"}
MODES = _WRITES | _WATCHES | _LOOKS | {"--no-fix", "--fix-only", "--unsafe", "--unsafe-fixes", "--noEmit"}
MODES |= {"--exit-non-zero-on-fix", "--exit-non-zero-on-format", "--exit-zero"}

# Each is a program, and words that stand among its arguments.
_NEEDS = {
    "a browser": "playwright test, cypress run, karma, wdio, testcafe, vitest --browser",
    "a service": "docker, docker-compose, podman, psql, createdb, mysql, redis-server, mongod",
    "the network": "curl, wget, uvx, pipx, npx -y, npx --yes, npx -p, npx --package, pnpm dlx, yarn dlx, npm audit, "
    "pnpm audit, yarn audit, npm ci, npm install, pnpm install, yarn install, bun install, pip install, pip3 install, "
    "go install, playwright install",
}
_UNFIT = {
    "watches for changes": "nodemon, tsc -w, mocha -w, vitest watch",
    "rewrites files": "pre-commit, prek, go fmt, gofmt -w, goimports -w, prettier -w, clang-format -i, "
    "jest -u, vitest -u",
    "publishes or migrates": "npm publish, twine upload, git push, alembic upgrade, prisma migrate",
}
_PLUMBING = """[ [[ . apt apt-get brew cat cd chmod corepack cp echo exit export git grep ls mkdir mv pip poetry printf
pwd rm set sleep source sudo test touch true uv which"""
_PLUMBING_ACTION = re.compile(r"^actions/|setup|cache|toolchain|codecov|coveralls|install")


class Call(NamedTuple):
    """A program with its arguments, without what only starts it, such as `uv run`."""

    argv: tuple[str, ...]
    written: tuple[str, ...]  # the same words, with their quotes
    folder: str
    is_given_files: bool = False  # as a hook is, beside these arguments
    variables: tuple[str, ...] = ()  # each `NAME=value` before it, as written

    @property
    def name(self) -> str:
        """Its program, with the subcommand if that says which tool it is."""
        both = " ".join(self.argv[:2])
        return both if both in TOOLS or self.argv[0] in ("cargo", "go") else self.argv[0]

    @property
    def tool(self) -> Tool | None:
        return TOOLS.get(self.name)

    @property
    def package(self) -> str:
        return TOOLS[self.name].package or self.argv[0]

    @property
    def is_plumbing(self) -> bool:
        """Whether it only prepares for a job's real work."""
        installs = not {"install", "ci", "sync", "download", "venv", "--version"}.isdisjoint(self.argv[1:3])
        is_action = "/" in self.name and _PLUMBING_ACTION.search(self.name)
        return not self.tool and bool(self.name in _PLUMBING.split() or installs or is_action)

    @property
    def needs(self) -> str | None:
        return next((need for need, patterns in _NEEDS.items() if self._is_among(patterns)), None)

    @property
    def why_unfit(self) -> str | None:
        """Why it can be no part of a check as it stands."""
        tool, flags = self.tool, set(self.argv)
        if flags & _WATCHES:
            return "watches for changes"
        if flags & _WRITES or (tool and tool.fix == f"{self.name} {{}}" and not flags & _LOOKS):
            return "rewrites files"
        return next((why for why, patterns in _UNFIT.items() if self._is_among(patterns)), None)

    def commands(self, prefix: str, target: str = ".") -> tuple[str, str | None]:
        """A known tool's check and fix. `prefix` starts the tool, and `target` is the language's."""
        tool = TOOLS[self.name]
        modes = MODES | set(tool.modes.split())
        pairs = list(zip(self.argv, self.written, strict=True))[len(self.name.split()) :]
        words = [text for value, text in pairs if value not in modes and "{posargs" not in value]
        if words[-1:] == ["--"]:
            words.pop()
        if any("$" in word or "`" in word or word.startswith("{") for word in words):
            words = []  # only CI or tox knows their values
        if tool.target is None and "." in words:
            words[words.index(".")] = target
        elif self.is_given_files or not words or (all(word[0] == "-" for word in words) and tool.language == "Python"):
            words.append(target if tool.target is None else tool.target)
        arguments = "".join(f" {word}" for word in words if word)
        check, fix = (prefix + each.replace(" {}", arguments) for each in (tool.check, tool.fix))
        return check, fix if tool.fix else None

    def _is_among(self, patterns: str) -> bool:
        split = map(str.split, patterns.split(","))
        return any(self.argv[0] == program and set(words) <= set(self.argv[1:]) for program, *words in split)


def are_fit(calls: list[Call]) -> bool:
    return not any(call.why_unfit or call.needs for call in calls)
