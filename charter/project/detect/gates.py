"""What a project runs on itself: its CI jobs, its pre-commit hooks, tox, nox and its scripts. They are only read."""

import ast
import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import accumulate, product
from typing import Literal, NamedTuple

from charter import shell
from charter.events.errors import BadInput
from charter.project.detect.sources import Sources, Table, is_within, joined, strings, table, tables
from charter.project.detect.tools import ALIASES, TOOLS, Call

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks


class Gate(NamedTuple):
    kind: Literal["job", "hook", "script", "settings"]
    name: str
    calls: list[Call]
    has_services: bool = False


def read_gates(top: Sources) -> list[Gate]:
    """Those of the whole repository."""
    gates: list[Gate] = []
    readers = {"/.github/workflows/*.y*ml": _github, "/.gitlab-ci.yml": _gitlab, "/.circleci/config.yml": _circleci}
    for pattern, reader in (readers | {"/.pre-commit-config.yaml": _hooks}).items():
        for path in top.matching(pattern):
            try:
                gates += reader(top, posixpath.basename(path), top.yaml(path))
            except BadInput:
                gates.append(Gate("job", f"{path}, which cannot be read", []))
    return gates


def tools_in_use(language: str, places: list[Sources], gates: list[Gate]) -> list[Call]:
    """The calls of a language's known tools in one project, which is the first of `places`.

    The others are its workspace's members. The first gate to call a tool says how it is called.
    """
    home, folders = places[0].folder, {each.folder for each in places}
    own = [gate for place in places for gate in _scripts(place)]
    chosen: list[Call] = []
    for gate in [*gates, *own, *map(_implied_by_settings, places)]:
        earlier = {(call.name, call.folder) for call in chosen}
        for call in gate.calls:
            if not call.tool or call.tool.language != language:
                continue
            if call.folder != home and is_within(home, call.folder):  # its paths are not from here
                words = len(call.argv if call.is_given_files else call.name.split())
                call = Call(call.argv[:words], call.written[:words], home, is_given_files=True)
            around = ["", *accumulate(call.folder.split("/"), posixpath.join)]
            if call.folder in folders and earlier.isdisjoint(product([call.name], around)):
                chosen.append(call)
    return sorted(chosen, key=lambda call: list(TOOLS).index(call.name))


def left_out(gates: list[Gate], taken: Collection[str]) -> list[str]:
    """The jobs and hooks of which no check does the work, and what else the other jobs run. `taken` names programs."""
    names, hooks = [], []
    for gate in gates:
        others = [call.name for call in gate.calls if call.name not in taken and not call.is_plumbing]
        is_taken = any(call.name in taken and not call.is_plumbing for call in gate.calls)
        if gate.kind == "hook":
            hooks += [] if is_taken and not others else [gate.name]
        elif is_taken and others:
            names.append(f"{gate.name}: {', '.join(dict.fromkeys(others))}")
        elif not is_taken and not any(call.name in ("pre-commit", "prek", "pre-commit/action") for call in gate.calls):
            names.append(gate.name)
    return names + ([f"pre-commit: {', '.join(dict.fromkeys(hooks))}"] if hooks else [])


_SERVICE = re.compile(r"postgres|mysql|mariadb|mongo|redis\b|database_url|pghost|db_(host|url)", re.IGNORECASE)


def _job(name: str, calls: list[Call], job: Table, *, has_services: bool) -> Gate:
    starts_one = any(call.needs == "a service" for call in calls) or _SERVICE.search(str([job, calls]))
    return Gate("job", name, calls, has_services or bool(starts_one))


def _github(top: Sources, file: str, workflow: Table) -> Iterator[Gate]:
    """Only a workflow that a change to the code sets off is a gate."""
    events = workflow.get("on")
    events = events if isinstance(events, dict) else dict.fromkeys(strings(events))
    push = table(events, "push")
    on_push = "push" in events and ("tags" not in push or "branches" in push)
    if not on_push and events.keys().isdisjoint({"pull_request", "merge_group", "workflow_call"}):
        return
    for name in table(workflow, "jobs"):
        job, calls = table(workflow, "jobs", name), []
        defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
        for step in tables(job.get("steps")):
            if action := str(step.get("uses", "")).partition("@")[0]:
                words = tuple(ALIASES.get(action, action).split())
                if words == ("ruff", "check") and (arguments := table(step, "with").get("args")):
                    words = ("ruff", *str(arguments).split())
                calls.append(Call(words, words, ""))
            script = re.sub(r"\$\{\{.*?\}\}", "$EXPRESSION", str(step.get("run", "")))
            calls += calls_in(script, top.at(joined("", str((defaults | step).get("working-directory", "")))))
        if "environment" not in job and not any(word in f"{file} {name}" for word in ("deploy", "publish", "release")):
            yield _job(f"{name} in {file}", calls, job | table(workflow, "env"), has_services="services" in job)


def _gitlab(top: Sources, file: str, pipeline: Table) -> Iterator[Gate]:
    has_services = "services" in pipeline | table(pipeline, "default")
    for name in pipeline:
        if "script" in (job := table(pipeline, name)) and "environment" not in job:
            calls = calls_in("\n".join(strings([job.get("before_script"), job["script"]])), top)
            inherits = "extends" in job or "<<" in job
            yield _job(
                f"{name} in {file}",
                calls,
                job,
                has_services=has_services or "services" in (pipeline if inherits else job),
            )


def _circleci(top: Sources, file: str, pipeline: Table) -> Iterator[Gate]:
    for name in table(pipeline, "jobs"):
        job = table(pipeline, "jobs", name)
        scripts = [table(step, "run").get("command", step.get("run")) for step in tables(job.get("steps"))]
        calls = [call for script in strings(scripts) for call in calls_in(script, top)]
        yield _job(f"{name} in {file}", calls, job, has_services=len(tables(job.get("docker"))) > 1)


def _hooks(top: Sources, _: str, settings: Table) -> Iterator[Gate]:
    for hook in (hook for repo in tables(settings.get("repos")) for hook in tables(repo.get("hooks"))):
        if hook.get("stages") != ["manual"]:
            name = str(hook.get("id"))
            calls = calls_in(
                f"{hook.get('entry', ALIASES.get(name, name))} {shlex.join(strings(hook.get('args')))}", top
            )
            is_given_files = str(hook.get("pass_filenames")).lower() != "false" and not _runs_a_script(hook)
            yield Gate("hook", name, [call._replace(is_given_files=is_given_files) for call in calls])


def _runs_a_script(hook: Table) -> bool:
    return str(hook.get("entry")).partition(" ")[0] in (*_SCRIPT_RUNNERS, *_SHELLS, "make")


_CHECKING_SCRIPTS = ("lint*", "check*", "format*", "fmt*", "prettier*", "type*", "*:types", "build")


def _scripts(place: Sources) -> Iterator[Gate]:
    tox = [place.ini("tox.ini"), place.toml("tox.toml"), table(place.toml("pyproject.toml"), "tool", "tox")]
    texts = [script for settings in tox for script in _tox_commands(settings)] + _nox_commands(place.text("noxfile.py"))
    names = sorted(package_scripts(place), key=lambda name: "check" not in name)
    texts += [f"npm run {shlex.quote(name)}" for each in _CHECKING_SCRIPTS for name in names if fnmatchcase(name, each)]
    texts += [f"make {name}" for name in ("lint", "check", "typecheck", "format", "fmt")]
    files = place.matching(*(f"/scripts/{name}{end}" for name in ("lint", "check", "format") for end in ("", ".sh")))
    texts += [shlex.join(["sh", path]) for path in files]
    return (Gate("script", text, calls_in(text, place)) for text in texts)


def _tox_commands(settings: Table) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _tox_commands(value)
        elif key == "commands" and isinstance(value, str):
            yield re.sub(r"\{posargs:([^{}]*)\}", r"\1", value)
        elif key == "commands" and isinstance(value, list):
            yield from (shlex.join(word for word in each if isinstance(word, str)) for each in value)


def _nox_commands(text: str) -> list[str]:
    """The written-out arguments of each `session.run`."""
    with suppress(SyntaxError, ValueError):
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
        runs = [call.args for call in calls if isinstance(call.func, ast.Attribute) and call.func.attr == "run"]
        return [
            shlex.join(str(each.value) if isinstance(each, ast.Constant) else "$VALUE" for each in run) for run in runs
        ]
    return []


def _implied_by_settings(place: Sources) -> Gate:
    tools, cargo = table(place.toml("pyproject.toml"), "tool"), place.toml("Cargo.toml")
    sections = [
        *tools,
        *(f"ruff.{name}" for name in table(tools, "ruff")),
        *place.ini("setup.cfg"),
        *place.ini("tox.ini"),
    ]
    sections += [*table(cargo, "lints"), *table(cargo, "workspace", "lints")]

    def has(sign: str) -> bool:
        return sign[1:-1] in sections if sign.startswith("[") else bool(place.matching(f"/{sign}"))

    names = [name for name, tool in TOOLS.items() if any(map(has, tool.settings.split()))]
    if '"references"' in place.text("tsconfig.json"):  # which tsc alone would not look into
        names.remove("tsc")
    return Gate("settings", "", [Call(words := tuple(name.split()), words, place.folder) for name in names])


_SHELLS = ("sh", "bash")
_SCRIPT_RUNNERS = (
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "run-s",
    "run-p",
    "npm-run-all",
    "concurrently",
    "turbo",
    "lerna",
    "nx",
)
_STARTERS = """uv run, uv tool run, uvx, poetry run, pdm run, pipenv run, pipx run, coverage run,
npx, bunx, npm exec, pnpm exec, yarn exec, cross-env, env, exec, time, xvfb-run, c8, nyc"""
_STARTERS_VALUES = {"--with", "--group", "--only-group", "--extra", "--python", "--source", "--package", "--project"}
_IN_ALL_MEMBERS = {"-r", "--recursive", "--workspaces", "-ws", "foreach", "turbo", "lerna", "nx"}
_IN_ONE_MEMBER = {"--filter", "-F", "--workspace", "-w", "workspace", "--prefix", "--dir", "-C", "--cwd"}


def calls_in(script: str, place: Sources, seen: set[tuple[str, str]] | None = None) -> list[Call]:
    """It follows `cd`, and looks into the package scripts, shell scripts and Make targets that it meets."""
    seen = set() if seen is None else seen
    if (script, place.folder) in seen:
        return []
    seen.add((script, place.folder))
    calls, here, position = [], place, 0
    for command in shell.commands(script):
        if ")" in script[position : command.start]:
            here = place
        position = command.end
        if command.argv[:1] == ["cd"]:
            here = here.at(here.from_top(command.argv[-1]))
        elif call := _without_starters(command, here.folder):
            inner = list(_scripts_run_by(call, here))
            calls += [each for text, where in inner for each in calls_in(text, where, seen)] if inner else [call]
    return calls


def _without_starters(command: shell.ShellCommand, folder: str) -> Call | None:
    words = list(command.words)
    while words:
        argv = [posixpath.basename(words[0].value), *(word.value for word in words[1:] if word.value[:1] != "+")]
        starter = next((each for each in map(str.split, _STARTERS.split(",")) if argv[: len(each)] == each), None)
        if "python" in argv[0].lower() and argv[1:] and (argv[1] == "-m" or argv[1].endswith(".py")):
            starter = argv[:1]
        if argv[0] in ("pnpm", "yarn", "bun") and len(argv) > 1:  # each runs an installed program by its name, too
            skipped = 2 if argv[1] == "run" else 1
            if any(name.split()[0] in argv[skipped : skipped + 1] for name in TOOLS):
                starter = argv[:skipped]
        if not starter or (argv[0] == "npx" and Call(tuple(argv), (), folder).needs):
            written = [word.text for word in words if word.value[:1] != "+"]  # `cargo +nightly`
            argv[0] = words[0].value if argv[0].endswith(".sh") else argv[0]
            return Call(tuple(argv), tuple(written), folder, variables=tuple(each.text for each in command.assignments))
        del words[: len(starter)]
        while words and (words[0].value.startswith("-") or "=" in words[0].value):
            del words[: 2 if words[0].value in _STARTERS_VALUES else 1]
    return None


def _scripts_run_by(call: Call, place: Sources) -> Iterator[tuple[str, Sources]]:
    program, *arguments = call.argv
    operands = [word for word in arguments if not word.startswith("-")]
    if program in _SCRIPT_RUNNERS:
        yield from _package_scripts_run_by(call, place)
    elif program == "make":
        yield from ((script, place) for target in operands if (script := make_script(place, target)))
    elif program in _SHELLS and "-c" in arguments:
        yield from ((script, place) for script in operands[:1])
    elif program in _SHELLS or program.endswith(".sh"):
        for path in operands[:1] if program in _SHELLS else [program]:
            if text := place.top.text(place.from_top(path)):
                yield text, place


def _package_scripts_run_by(call: Call, place: Sources) -> Iterator[tuple[str, Sources]]:
    argv = [part for word in call.argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    argv, passed_on = (argv[: argv.index("--")], argv[argv.index("--") + 1 :]) if "--" in argv else (argv, [])
    picks = [argv[index + 1] for index, word in enumerate(argv[:-1]) if word in _IN_ONE_MEMBER]
    places = [place]
    if picks or not _IN_ALL_MEMBERS.isdisjoint(argv):
        places = [place.at(folder) for folder in node_members(place)]
        picked = [each for each in places if each.json("package.json").get("name") in picks]
        picked += [place.at(place.from_top(pick)) for pick in picks if place.has(joined(pick, "package.json"))]
        places = list({each.folder: each for each in picked}.values()) or places
    names = [
        word.removeprefix("npm:") for word in argv[1:] if word[:1] != "-" and word not in (*picks, *_IN_ONE_MEMBER)
    ]
    if argv[0] in ("npm", "pnpm", "yarn", "bun"):
        is_built_in = names[:1] in (["install"], ["ci"]) or argv[:2] == ["bun", "test"]
        names = [] if is_built_in else [name for name in names if name not in ("run", "workspaces", "foreach")][:1]
    for each in places:
        scripts = package_scripts(each)
        for name in (name for pattern in names for name in scripts if fnmatchcase(name, pattern)):
            steps = scripts.get(f"pre{name}"), f"{scripts[name]} {shlex.join(passed_on)}", scripts.get(f"post{name}")
            yield from ((text, each) for text in steps if text)


def package_scripts(place: Sources) -> dict[str, str]:
    """Without the test script that `npm init` writes."""
    scripts = table(place.json("package.json"), "scripts").items()
    return {name: text for name, text in scripts if isinstance(text, str) and text and "no test specified" not in text}


def node_members(place: Sources) -> list[str]:
    root = place.json("package.json")
    listed = place.yaml("pnpm-workspace.yaml") or table(root, "workspaces") or {"packages": root.get("workspaces")}
    return place.members(listed.get("packages"), "package.json")


_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?![:=])([^\n;]*);?(.*(?:\n(?:\t.*|#.*|(?=\n)))*)", re.MULTILINE)
_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?]*= *(.*)", re.MULTILINE)


def make_script(place: Sources, target: str) -> str | None:
    """The commands of a target, after a `make` of what it needs. None if there is no such target."""
    text = next(filter(None, map(place.text, MAKEFILES)), "").replace("\\\n", " ")
    values = {"MAKE": "make"} | dict(_VARIABLE.findall(text))
    text = re.sub(r"\$[({](\w+)[)}]", lambda use: values.get(use[1], use[0]), text)
    rules = [rule for rule in _RULE.finditer(text) if target in rule[1].split()]
    needed = [shlex.join(["make", word]) for rule in rules for word in rule[2].partition("#")[0].split()]
    lines = [line.lstrip("\t @-+") for rule in rules for line in rule[3].splitlines()]
    return "\n".join([*needed, *(f"({line}\n)" for line in lines if line and line[0] != "#")]) if rules else None
