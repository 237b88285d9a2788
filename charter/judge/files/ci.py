"""Finds the checks that a change takes out of CI or a project's git hooks, alters there, or runs less often.

The services differ in layout, but all nest commands under keys that limit them. So one walk reads them all.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from charter.judge.files.roles import is_among
from charter.judge.files.values import Edit, Shortcut
from charter.judge.languages.syntax import decode, is_text

_YAML = """
/.github/workflows/*.y*ml /.gitea/workflows/*.y*ml /.forgejo/workflows/*.y*ml /.github/actions/**/action.y*ml
*.gitlab-ci.yml /.gitlab/ci/**/*.y*ml /.circleci/config.yml azure-pipelines*.y*ml /.travis.yml /bitbucket-pipelines.yml
/.drone.yml /.woodpecker.y*ml /.woodpecker/*.y*ml /.buildkite/*.y*ml /.cirrus.yml /appveyor.yml /.appveyor.yml
.pre-commit-config.y*ml /lefthook.y*ml /.lefthook.y*ml
"""
_SCRIPTS = "Jenkinsfile /.husky/pre-* /.githooks/pre-*"

_COMMAND_KEYS = re.compile(r"run|(\w+_)?script|commands?|cmd|bash|pwsh|powershell")
_LIMIT_KEYS = re.compile(
    r"if|when|unless|condition|rules|only|except|filters|branches|continue-on-error|continueOnError|allow_failures?"
    r"|soft_fail|failure|enabled|skip|only_if|exclude(_types)?|files|glob|types(_or)?|default_stages"
    r"|working-directory|SKIP|PYTEST_ADDOPTS"
)
_NO_LIMIT = re.compile(r"(\$\{\{)?(always\(\)|success\(\)|!cancelled\(\)|always|on_success|)(\}\})?")
_CHECK = re.compile(
    r"(?i)(?<!la)test|lint|check(?!out)|verify|audit|valid|codeql|\b(tox|nox|mypy|\w*pyright|ruff|flake8|black|isort"
    r"|bandit|tsc|jest|mocha|rspec|rubocop|phpunit|phpstan|clippy|vet|\w*fmt|format|prettier|biome|pre-commit|miri"
    r"|coverage run|semgrep|gitleaks|codespell|typos)\b"
)
_BUILD = re.compile(r"^(make|just|task|mvn|gradle|(ba)?sh|\./\S+|(npm|pnpm|yarn|bun) run)\b|\bbuild\b|\.sh\b")
_NO_CHECK = re.compile(
    r"(?i)^(echo|printf|cd|export|set|mkdir|cp|mv|rm|ls|cat|curl|wget|chmod|source|rustup|git (?!diff))\b|^\w+=\S*$"
    r"|\b(install|setup|sync|add|upload|download|publish|deploy|release|cache|codecov|coveralls|toolchain)\b(?![./]\w)"
    r"|--version$"
)
_DELIVERY = re.compile(r"(?i)release|deploy|publish|pages|docker|stale|label")
_ESCAPE = re.compile(r"set \+e|exit 0$|if\b.*|trap\b.*")
_VERSION = re.compile(r"(@|==)[\w.-]*\d[\w./-]*|@(main|master|stable|latest)|(?<![=\d.])\bv?\d+(\.[\dx]+)+|(?<=py)\d+")
_EVENTS = ("push", "pull_request", "pull_request_target", "merge_group", "workflow_call", "schedule")


class _Step(NamedTuple):
    """One check, as one file runs it."""

    command: str
    limits: frozenset[tuple[str, str]]  # each may keep it from running, or from failing the run
    matrix: frozenset[str]  # what it runs on, without versions
    triggers: dict[str, Any]


def weakened_ci(edits: Sequence[Edit]) -> Iterator[Shortcut]:
    """A check may move to another job or file, so long as it still runs whenever it did."""
    files = [edit for edit in edits if is_among(edit.path, _YAML) or is_among(edit.path, _SCRIPTS)]
    now: dict[str, list[_Step]] = {}
    for edit in files:
        for step in _steps(edit.path, edit.new):
            now.setdefault(_VERSION.sub("", step.command), []).append(step)
    for edit in files:
        found: dict[Shortcut, None] = {}
        for step in _steps(edit.path, edit.old):
            losses = [_loss(step, other) for other in now.get(_VERSION.sub("", step.command), [])]
            if all(losses):
                clause, key = next(filter(None, losses), ("no longer runs `{}` as it did", ""))
                text = "the project's CI " + clause.replace("{}", step.command[:80], 1)
                found[Shortcut("ci_check", edit.path, _new_line(edit, key), text)] = None
        yield from found


def _loss(old: _Step, new: _Step) -> tuple[str, str] | None:
    """What is weaker about the new step, and the key that makes it so."""
    if limits := sorted(new.limits - old.limits):
        return f"now runs `{{}}` under a new `{limits[0][0]}`", limits[0][0]
    if lost := sorted(old.matrix - new.matrix):
        return f"no longer runs `{{}}` for `{lost[0]}`", "matrix"
    for event in _EVENTS:
        if event in old.triggers and (event not in new.triggers or _narrowed(old.triggers[event], new.triggers[event])):
            return f"runs `{{}}` for fewer `{event}` events", event
    return None


def _narrowed(old: Any, new: Any) -> bool:
    before = old if isinstance(old, dict) else {}
    for key, value in new.items() if isinstance(new, dict) else ():
        was, now = set(_strings(before.get(key))), set(_strings(value))
        if key == "types":
            was = was or {"opened", "synchronize", "reopened"}
        if key.endswith("-ignore") or any(each.startswith("!") for each in now - was):
            if now - was:
                return True
        elif key == "tags" and not was and "branches" in new:
            continue  # beside branches, tags are more events
        elif key in ("branches", "tags", "paths", "types"):
            covered = all(any(fnmatchcase(each, pattern) for pattern in now) for each in was or {"**"})
            if not covered and not (key == "branches" and not was and "tags" in before):
                return True
    return False


def _new_line(edit: Edit, key: str) -> int | None:
    known = set(decode(edit.old or b"").splitlines())
    lines = enumerate(decode(edit.new or b"").splitlines(), 1)
    return next((number for number, line in lines if key and key in line and line not in known), None)


def _steps(path: str, data: bytes | None) -> list[_Step]:
    """A file that cannot be read runs nothing."""
    import yaml  # slow to load, and seldom needed

    if not data or not is_text(data):
        return []
    blank = _Step("", frozenset(), frozenset(), {})
    if is_among(path, _SCRIPTS):
        return list(_in_script(re.sub(r"(?m)^\s*(sh|bat)\b|['\"]|^\s*(stage\b|//).*", "", decode(data)), blank, path))
    try:
        documents = [each for each in yaml.load_all(decode(data), yaml.BaseLoader) if isinstance(each, dict)]
    except (yaml.YAMLError, RecursionError):
        return []
    steps: list[_Step] = []
    for document in documents:
        events = document.get("on")
        triggers = events if isinstance(events, dict) else dict.fromkeys(_strings(events))
        workflow = document.get("workflow")  # GitLab's rules for the whole pipeline
        jobs = {key: value for key, value in document.items() if key != "on" and not key.startswith(".")}
        jobs |= workflow if isinstance(workflow, dict) else {}
        steps += _Walk(document).steps(jobs, blank._replace(triggers=triggers), path)
    return steps


class _Walk:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._seen: set[object] = set()  # an alias may repeat a node many times over

    def steps(self, node: Any, around: _Step, place: str) -> Iterator[_Step]:
        """`place` has the names of the file and of the keys that lead here."""
        visit = (id(node), around.limits, around.matrix)
        if not isinstance(node, list | dict) or visit in self._seen:
            return
        self._seen.add(visit)
        if isinstance(node, list):
            for item in node:
                yield from self.steps(item, around, place)
            return
        table = self._merged(node)
        around = around._replace(limits=around.limits | _limits(table), matrix=around.matrix | _matrix(table))
        options = table["with"] if isinstance(table.get("with"), dict) else {}
        if "id" in table and place.endswith("hooks"):
            yield around._replace(command=" ".join(_strings([table["id"], table.get("entry"), table.get("args")])))
        elif isinstance(action := table.get("uses") or table.get("template"), str):
            command = " ".join(_strings([action, options.get("command"), options.get("args")]))
            if (_CHECK.search(command) or "/workflows/" in action) and not _NO_CHECK.search(action):
                yield around._replace(command=command)
        for key, value in table.items():
            lines = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]
            if lines and _COMMAND_KEYS.fullmatch(key):
                yield from _in_script("\n".join(lines), around, place)
            else:
                yield from self.steps(value, around, f"{place} {key}")

    def _merged(self, table: dict[str, Any], depth: int = 0) -> dict[str, Any]:
        """With what it takes from others by `<<` or GitLab's `extends`."""
        merged = table.get("<<")
        parents = merged if isinstance(merged, list) else [merged]
        found: dict[str, Any] = {}
        for parent in (*parents, *map(self._document.get, _strings(table.get("extends")))):
            if isinstance(parent, dict) and depth < 5:
                found |= self._merged(parent, depth + 1)
        return {key: value for key, value in (found | table).items() if key != "<<"}


def _limits(table: dict[str, Any]) -> set[tuple[str, str]]:
    pairs = list(table.items())
    for holder in ("env", "variables", "ci"):
        pairs += table[holder].items() if isinstance(table.get(holder), dict) else ()
    found = set()
    for key, value in pairs:
        if _LIMIT_KEYS.fullmatch(key) or (key == "stages" and "id" in table):
            written = re.sub(r"\s", "", _VERSION.sub("", ",".join(_strings(value, keys=True))))
            harmless = "true" if key in ("if", "condition", "enabled") else "false"
            if written.lower() != harmless and not _NO_LIMIT.fullmatch(written):
                found.add((key, written))
    return found


def _matrix(table: dict[str, Any]) -> set[str]:
    strategy = table.get("strategy")
    matrix = strategy.get("matrix") if isinstance(strategy, dict) else None
    axes = [value for key, value in matrix.items() if key != "exclude"] if isinstance(matrix, dict) else []
    return {re.sub(r"[-.]?(\d[\w.-]*|latest)", "", value) for value in _strings(axes)} - {""}


def _in_script(script: str, around: _Step, place: str) -> Iterator[_Step]:
    for line in re.split(r"\n|&&", script.replace("\r", "").replace("\\\n", " ")):
        command = " ".join(re.sub(r"(^|\s)#.*", "", line).split())
        is_check = _CHECK.search(command) or (_BUILD.search(command) and not _DELIVERY.search(place))
        if is_check and not _NO_CHECK.search(command):
            yield around._replace(command=command)
        if command == "fi":
            around = around._replace(limits=frozenset(each for each in around.limits if not each[0].startswith("if ")))
        elif _ESCAPE.fullmatch(command) and not command.endswith(" fi"):
            around = around._replace(limits=around.limits | {(command, "")})


def _strings(value: Any, keys: bool = False) -> Iterator[str]:
    pending, seen = [value], set()
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, list | dict) and id(value) not in seen:
            seen.add(id(value))
            pending += reversed(value if isinstance(value, list) else [*(value if keys else ()), *value.values()])
