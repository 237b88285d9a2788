"""Node: npm, pnpm, both kinds of Yarn, and Bun, with or without workspaces."""

import posixpath
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from charter.events.work import Check, CheckType
from charter.project.detect.gates import Gate, calls_in, node_members, package_scripts, tools_in_use
from charter.project.detect.recipe import Candidate, Recipe, candidate_for_calls, candidate_for_tool
from charter.project.detect.sources import Sources, Table, exactly, joined, strings, table
from charter.project.detect.tools import Call, are_fit


class Manager(NamedTuple):
    program: str
    install: str  # strictly from the lock file
    install_unlocked: str  # for a project that has none
    lock: str
    run: str  # what runs a script
    execute: str  # what runs an installed program
    in_members: str  # what runs the script {} in each member that has it
    locks: tuple[str, ...]
    settings: tuple[str, ...] = ()


NPM = Manager(
    "npm",
    "npm ci",
    "npm install --no-package-lock",
    "npm install --package-lock-only --ignore-scripts",
    "npm run",
    "npm exec --no --",
    "npm run {} --workspaces --if-present",
    ("package-lock.json", "npm-shrinkwrap.json"),
)
PNPM = Manager(
    "pnpm",
    "pnpm install --frozen-lockfile",
    "pnpm install --no-lockfile",
    "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "pnpm run",
    "pnpm exec",
    "pnpm -r run {}",
    ("pnpm-lock.yaml",),
    ("pnpm-workspace.yaml", ".pnpmfile.*"),
)
YARN_CLASSIC = Manager(
    "yarn",
    "yarn install --frozen-lockfile",
    "yarn install --pure-lockfile",
    "yarn install --ignore-scripts",
    "yarn run",
    "yarn run",
    NPM.in_members,  # `yarn workspaces run` fails at a member that lacks the script
    ("yarn.lock",),
    (".yarnrc", ".yarn/"),
)
YARN_BERRY = Manager(
    "yarn",
    "yarn install --immutable",
    "yarn install --no-immutable",
    "yarn install --no-immutable --mode=update-lockfile",
    "yarn run",
    "yarn run",
    "yarn workspaces foreach --all --topological-dev run {}",
    ("yarn.lock",),
    (".yarnrc.yml", ".yarn/"),
)
BUN = Manager(
    "bun",
    "bun install --frozen-lockfile",
    "bun install --no-save",
    "bun install --lockfile-only --ignore-scripts",
    "bun run",
    "bun run",
    "bun run --filter '*' {}",
    ("bun.lock", "bun.lockb"),
    ("bunfig.toml",),
)

_SCRIPTS: dict[CheckType, tuple[str, ...]] = {
    "lint": ("lint", "lint:check", "lint:ci"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "types", "test:types", "lint:types", "tsc"),
    "test": ("test", "test:run", "test:ci", "test:unit"),
}
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "prepare")
_NO_BUILDS = ("husky", "lefthook", "simple-git-hooks", "only-allow", "patch-package", "prisma", "is-ci", "true")
_WATCH_OUTSIDE_CI = ("react-scripts", "craco", "vitest")


def recipe(sources: Sources, gates: list[Gate]) -> Recipe | None:
    if not sources.has("package.json"):
        return None
    manager = _manager(sources)
    places = [sources, *map(sources.at, node_members(sources))]
    project = Project(manager, places)
    is_locked = sources.has(*manager.locks)
    by_path = [path for place in places for path in _file_links(sources, place)]
    copied = [exactly(path) for path in by_path if manager != NPM or sources.has(path)]  # npm links to a folder
    checks = [each for check_type, names in _SCRIPTS.items() for each in project.checks(check_type, names)]
    for call in tools_in_use("Node", places, gates):
        if project.has_installed(call) and not any(call.name in each.runs for each in checks if _covers(each, call)):
            checks.append(project.for_tool(call))
    return Recipe(
        language="Node",
        manager=manager.program,
        folders=[place.folder for place in places],
        programs=[manager.program],
        setup=[*project.without_own_builds(), manager.install if is_locked else manager.install_unlocked],
        lock=manager.lock if is_locked else None,
        inputs=["package.json", *manager.locks, *manager.settings, ".npmrc", "*.patch", "*.prisma", *copied],
        packages={name for place in places for name in _dependencies(place)},
        checks=checks,
        notes=project.notes,
    )


def _covers(check: Candidate, call: Call) -> bool:
    return check.check.cwd in (None, call.folder) or call.folder.startswith(f"{check.check.cwd}/")


class Project:
    """A package, which is the first of `places`, and its workspace's members."""

    def __init__(self, manager: Manager, places: list[Sources]) -> None:
        self._manager = manager
        self._places = places
        self._root = places[0]
        self.notes: list[str] = []
        self._builds_at_install = [name for name in _INSTALL_SCRIPTS if any(_builds(each, name) for each in places)]

    def without_own_builds(self) -> Iterator[str]:
        """An install that built the project would leave setup with a build of some earlier source.

        So those scripts move to the checks. Setup's edit is undone when it ends, and dependencies are still built.
        """
        edit = "bun pm pkg delete" if self._manager == BUN else "npm pkg delete"
        for place in self._places:
            if keys := " ".join(f"scripts.{name}" for name in _INSTALL_SCRIPTS if _builds(place, name)):
                folder = shlex.quote(posixpath.relpath(place.folder or ".", self._root.folder or "."))
                yield f"{edit} {keys}" if place is self._root else f"(cd {folder} && {edit} {keys})"

    def checks(self, check_type: CheckType, names: tuple[str, ...]) -> list[Candidate]:
        """The first of these scripts that can be a check. Failing that, the known tools that the first one calls."""
        scripts = {name: commands[0] for name in names if (commands := self._commands(name))}
        calls = {name: calls_in(command, self._root) for name, command in scripts.items()}
        fit = [name for name in scripts if not any(call.why_unfit for call in calls[name])]
        if fit:
            name = min(fit, key=lambda name: any(call.needs for call in calls[name]))
            return [self._for_script(check_type, scripts[name], calls[name])]
        if not scripts:
            return []
        name = next(iter(scripts))
        why = next(call.why_unfit for call in calls[name] if call.why_unfit)
        tools = list(filter(self.has_installed, calls[name]))
        if tools and why != "publishes or migrates" and not any(call.needs for call in calls[name]):
            return list(map(self.for_tool, tools))
        self.notes.append(f"The script `{name}` is not a check, since it {why}.")
        return []

    def has_installed(self, call: Call) -> bool:
        is_tool = call.tool and call.tool.language == "Node"
        return bool(is_tool) and any(call.package in _dependencies(each) for each in self._places)

    def for_tool(self, call: Call) -> Candidate:
        return candidate_for_tool(call, f"{self._manager.execute} ")

    def _for_script(self, check_type: CheckType, command: str, calls: list[Call]) -> Candidate:
        if any(call.name in _WATCH_OUTSIDE_CI for call in calls):
            command = f"CI=true {command}"
        steps = [*(each for name in self._builds_at_install for each in self._commands(name)), command]
        tools = [call for call in calls if self.has_installed(call) and call.folder == self._root.folder]
        fixes = [fix for call in tools if check_type == "lint" and (fix := self.for_tool(call).check.fix)]
        cwd = self._root.folder or None
        check = Check(type=check_type, command=" && ".join(steps), cwd=cwd, fix="; ".join(fixes) or None)
        builds = [each for each in self._commands("build")[:1] if are_fit(calls_in(each, self._root))]
        return candidate_for_calls(check, calls, builds)

    def _commands(self, name: str) -> list[str]:
        """What runs the script of this name at the top, and what runs it in the members."""
        found = [f"{self._manager.run} {name}"] if name in package_scripts(self._root) else []
        if any(name in package_scripts(member) for member in self._places[1:]):
            found.append(self._manager.in_members.format(name))
        return found


def _builds(place: Sources, script: str) -> bool:
    """Whether this script of an install may read the project's source."""
    calls = calls_in(package_scripts(place).get(script, ""), place)
    return not any(call.needs for call in calls) and any(call.name not in _NO_BUILDS for call in calls)


def _manager(sources: Sources) -> Manager:
    name, _, version = str(sources.json("package.json").get("packageManager", "")).partition("@")
    if name == "pnpm" or (not name and sources.has("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        return PNPM
    if name == "bun" or (not name and sources.has(*BUN.locks)):
        return BUN
    if name == "yarn" or (not name and sources.has("yarn.lock")):
        is_berry = sources.has(".yarnrc.yml") or "\n__metadata:" in sources.text("yarn.lock")
        return YARN_BERRY if is_berry or (version and not version.startswith("1.")) else YARN_CLASSIC
    return NPM


def _dependencies(place: Sources) -> Table:
    manifest = place.json("package.json")
    return (
        table(manifest, "dependencies") | table(manifest, "devDependencies") | table(manifest, "optionalDependencies")
    )


def _file_links(root: Sources, place: Sources) -> list[str]:
    """An install may copy a `file:` dependency, and so depends on all that is in it."""
    folder = posixpath.relpath(place.folder or ".", root.folder or ".")
    return [joined(folder, each[5:]) for each in strings(_dependencies(place)) if each.startswith("file:")]
