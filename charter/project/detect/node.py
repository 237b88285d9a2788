"""Node: npm, pnpm and both kinds of Yarn, with or without workspaces."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

import yaml

from charter.events.errors import BadInput
from charter.events.work import CheckType
from charter.project.detect.recipe import Candidate, Recipe, exactly, frozen_if_possible, why_unfit
from charter.project.detect.sources import Sources, Table, strings, table


class Manager(NamedTuple):
    program: str
    frozen: str
    resolving: str
    no_scripts: str  # the flag that keeps an install from running scripts
    execute: str  # what runs an installed program
    in_members: str  # what runs the script {} in each member that has it
    inputs: tuple[str, ...]  # the lock files, and then the settings


NPM = Manager(
    "npm",
    "npm ci",
    "npm install --no-package-lock",
    "--ignore-scripts",
    "npm exec --no --",
    "npm run {} --workspaces --if-present",
    ("package-lock.json", "npm-shrinkwrap.json"),
)
PNPM = Manager(
    "pnpm",
    "pnpm install --frozen-lockfile",
    "pnpm install --no-frozen-lockfile",
    "--ignore-scripts",
    "pnpm exec",
    "pnpm -r run {}",
    ("pnpm-lock.yaml", "pnpm-workspace.yaml", ".pnpmfile.*"),
)
YARN_CLASSIC = Manager(
    "yarn",
    "yarn install --frozen-lockfile",
    "yarn install --pure-lockfile",
    "--ignore-scripts",
    "yarn run",
    NPM.in_members,  # `yarn workspaces run` fails at a member that lacks the script
    ("yarn.lock", ".yarnrc", ".yarn/"),
)
YARN_BERRY = Manager(
    "yarn",
    "yarn install --immutable",
    "yarn install --no-immutable",
    "--mode=skip-build",
    "yarn run",
    "yarn workspaces foreach --all --topological-dev run {}",
    ("yarn.lock", ".yarnrc.yml", ".yarn/"),
)

_LOCKS = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock")
_SCRIPTS: dict[CheckType, tuple[str, ...]] = {
    "test": ("test", "test:run", "test:ci", "test:unit"),
    "lint": ("lint", "lint:check", "lint:ci"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "types", "test:types", "lint:types", "tsc"),
}
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "prepare")
_READS_NO_SOURCE = re.compile(r"(npx )?(husky|lefthook|simple-git-hooks|only-allow|patch-package)\b[^&;]*")
_WATCHES_OUTSIDE_CI = re.compile(r"\b(react-scripts|craco) test\b|\bvitest\b(?! run| --run)")
_ONE_TOOL = re.compile(r"(eslint|biome|oxlint|standard|xo|jest|vitest|mocha|tsc)\b[^&;|]*")
_UNFIT_FLAGS = re.compile(r" --(fix|write|unsafe|apply|apply-unsafe|watch|watchAll)(?= |$)")


def recipe(sources: Sources) -> Recipe | None:
    if not sources.has("package.json"):
        return None
    root = sources.json("package.json")
    manager = _manager(sources, root)
    members = {posixpath.dirname(path): sources.json(path) for path in _member_manifests(sources, root)}
    scripts = Scripts(manager, root, list(members.values()))
    # A script that builds the project during an install would leave setup with a build of some earlier source.
    skipped = [name for name in _INSTALL_SCRIPTS if scripts.builds_at(name)]
    flag = f" {manager.no_scripts}" if skipped else ""
    install = manager.resolving + flag
    if any(sources.has(name) for name in manager.inputs if name in _LOCKS):
        install = frozen_if_possible(manager.frozen + flag, install.replace("--no-package-lock", "--no-save"))
    by_path = [path for folder, each in {"": root, **members}.items() for path in _file_links(folder, each)]
    copied = [exactly(path) for path in by_path if manager != NPM or sources.has(path)]  # npm links to a folder
    found = Recipe(
        kind=f"Node ({manager.program}{' workspace' if members else ''})",
        programs=["node", manager.program],
        setup=[install],
        inputs=["package.json", *manager.inputs, ".npmrc", "*.patch", *copied],
        tools=["npm", "npx", "pnpm", "yarn", "node_modules"],
        is_workspace=bool(members),
    )
    builds = _builds_to_try(scripts, skipped)
    for check_type, names in _SCRIPTS.items():
        if command := scripts.first_fit(names, found.notes) or _implied(check_type, sources, root, manager):
            found.checks.append(Candidate(check_type, command, builds))
    return found


def _builds_to_try(scripts: "Scripts", skipped: list[str]) -> tuple[str, ...]:
    """A script that the install skipped may be the build, or have nothing to do with it, or prepare for it."""
    at_install = [command for name in skipped for command in scripts.commands(name)]
    build = scripts.commands("build")[:1]
    return tuple(dict.fromkeys(" && ".join(steps) for steps in (at_install, build, at_install + build) if steps))


class Scripts:
    """The scripts of a package and of its workspace's members."""

    def __init__(self, manager: Manager, root: Table, members: list[Table]) -> None:
        self._manager = manager
        self._root = _scripts_of(root)
        self._members = [_scripts_of(each) for each in members]

    def commands(self, name: str) -> list[str]:
        """What runs the script of this name at the top, and what runs it in the members."""
        found = [f"{self._manager.program} run {name}"] if name in self._root else []
        if any(name in member for member in self._members):
            found.append(self._manager.in_members.format(name))
        return found

    def builds_at(self, name: str) -> bool:
        return any(name in each and not _READS_NO_SOURCE.fullmatch(each[name]) for each in (self._root, *self._members))

    def first_fit(self, names: tuple[str, ...], notes: list[str]) -> str | None:
        """The command for the first of these scripts that can be a check, or for its tool without the unfit flags."""
        unfit = {}
        for name in filter(self.commands, names):
            text = "\n".join(self._reached_from(name, set()))
            if not (why := why_unfit(text)):
                return ("CI=true " if _WATCHES_OUTSIDE_CI.search(text) else "") + self.commands(name)[0]
            unfit[name] = why
        for name, why in unfit.items():
            plain = _UNFIT_FLAGS.sub("", self._root.get(name, ""))
            if _ONE_TOOL.fullmatch(plain) and not why_unfit(plain):
                return ("CI=true " if _WATCHES_OUTSIDE_CI.search(plain) else "") + f"{self._manager.execute} {plain}"
            notes.append(f"The script `{name}` is not a check, since it {why}.")
        return None

    def _reached_from(self, name: str, seen: set[str]) -> Iterator[str]:
        """The text of a script, of its hooks, and of the scripts that those seem to call."""
        seen.add(name)
        own = self._root.get(name)
        stays_at_top = own and not re.search(r" -r\b|--recursive|--filter|workspace|\b(turbo|lerna|nx)\b", own)
        for scripts in [self._root] if stays_at_top else [self._root, *self._members]:
            for text in filter(None, map(scripts.get, (f"pre{name}", name, f"post{name}"))):
                yield text
                for call in re.findall(r"\b(?:npm|pnpm|yarn|run-[sp]|turbo|concurrently)\b[^&;|]*", text):
                    for word in re.findall(r"[\w:*-]+", call.replace("npm:", "")):
                        pattern = re.escape(word).replace(r"\*", "[^:]*") if ":" in word else re.escape(word)
                        for other in scripts:
                            if other not in seen and re.fullmatch(pattern, other):
                                yield from self._reached_from(other, seen)


def _scripts_of(manifest: Table) -> dict[str, str]:
    """Without the test script that `npm init` writes."""
    scripts = table(manifest, "scripts").items()
    return {name: text for name, text in scripts if isinstance(text, str) and text and "no test specified" not in text}


def _manager(sources: Sources, root: Table) -> Manager:
    name, _, version = str(root.get("packageManager", "")).partition("@")
    if name == "pnpm" or (not name and sources.has("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        return PNPM
    if name == "yarn" or (not name and sources.has("yarn.lock")):
        is_berry = sources.has(".yarnrc.yml") or "\n__metadata:" in sources.text("yarn.lock")
        return YARN_BERRY if is_berry or (version and not version.startswith("1.")) else YARN_CLASSIC
    return NPM


def _member_manifests(sources: Sources, root: Table) -> list[str]:
    try:
        pnpm = yaml.safe_load(sources.text("pnpm-workspace.yaml"))
    except yaml.YAMLError as error:
        raise BadInput(f"pnpm-workspace.yaml cannot be read: {error}", "Mend it, and commit.") from None
    listed = pnpm if isinstance(pnpm, dict) else table(root, "workspaces") or {"packages": root.get("workspaces")}
    patterns = []
    for glob in strings(listed.get("packages")):
        sign = "!" if glob.startswith("!") else ""
        patterns.append(f"{sign}/{posixpath.normpath(glob.removeprefix('!') + '/package.json')}")
    return [path for path in sources.matching(*patterns) if path != "package.json"]


def _file_links(folder: str, manifest: Table) -> list[str]:
    """An install may copy a `file:` dependency, and so depends on all that is in it."""
    wanted = strings([manifest.get(key) for key in ("dependencies", "devDependencies", "optionalDependencies")])
    paths = [each.removeprefix("file:") for each in wanted if each.startswith("file:")]
    return [posixpath.normpath(posixpath.join(folder, path)) for path in paths]


def _implied(check_type: CheckType, sources: Sources, root: Table, manager: Manager) -> str | None:
    """A tool that is installed and has settings, though no script runs it."""
    installed = table(root, "devDependencies") | table(root, "dependencies")
    if check_type == "typecheck" and "typescript" in installed and sources.has("tsconfig.json"):
        has_parts = '"references"' in sources.text("tsconfig.json")  # which tsc alone would not look into
        return None if has_parts else f"{manager.execute} tsc --noEmit"
    if check_type == "lint" and "eslint" in installed and sources.matching("/eslint.config.*", "/.eslintrc*"):
        return f"{manager.execute} eslint ."
    return None
