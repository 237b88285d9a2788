"""The settings that a commit's files suggest. Nothing is run, and nothing is written."""

import os
import posixpath
import shlex
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from charter import shell
from charter.events.errors import BadInput
from charter.events.work import Check
from charter.git.contents import list_tree
from charter.git.repository import Git
from charter.ledger.config import Config, WorktreeSettings
from charter.names import counted, matcher
from charter.project.detect import compiled, node, python
from charter.project.detect.gates import Gate, left_out, read_gates
from charter.project.detect.recipe import Candidate, Recipe
from charter.project.detect.sources import Sources, exactly, is_within
from charter.project.detect.tools import READ_ANY_FILE

_LANGUAGES = (python.recipe, node.recipe, compiled.rust, compiled.go)
_SOURCE = "*.py *.js *.jsx *.mjs *.cjs *.ts *.tsx *.vue *.svelte *.rs *.go *.c *.cpp *.java *.kt *.rb *.php *.swift"
_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "go.mod")
_NOT_THE_PROJECT = """bench benchmarks demo doc docs example examples fixtures fuzz node_modules samples templates test
testdata tests third_party vendor"""
_ORDER = ("lint", "typecheck", "build", "test")  # so that a linter does not meet what a build leaves
_DATABASE_DRIVERS = """aiomysql asyncpg diesel go-redis go-sql-driver ioredis mongo-driver mongodb mongoose motor mysql
mysql2 mysqlclient pg pgx postgres pq psycopg psycopg2 psycopg2-binary pymongo pymysql redis sqlx testcontainers
tokio-postgres @prisma/client"""


class ProposedSettings(NamedTuple):
    config: Config  # it has no checks if none was found
    lines: list[str]  # what was chosen, and what was not


def propose(git: Git, revision: str) -> ProposedSettings:
    """For a commit or a tree. It has no check that needs a browser, a service, the network or a missing program."""
    found = survey(committed_files(git, revision))
    lines, checks = [], []
    for each in found.checks:
        program = shell.first_program(each.check.command) or "/"
        if each.needs:
            lines.append(f"Left out, since it needs {each.needs}: {described(each.check)}")
        elif "/" not in program and program not in found.programs and not shutil.which(program):
            lines.append(f"Left out, since {program} is not installed: {described(each.check)}")
        else:
            checks.append(each.check)
    chosen = [f"setup: {found.worktree.setup}"] if found.worktree.setup else []
    chosen += [f"{check.type}: {described(check)}" for check in checks]
    heading = [f"Found {', '.join(found.kinds)}."] if found.kinds else []
    return ProposedSettings(
        Config(checks=tuple(checks), worktree=found.worktree), [*heading, *chosen, *lines, *found.notes]
    )


def described(check: Check) -> str:
    return check.command + (f" (in {check.cwd})" if check.cwd else "")


def committed_files(git: Git, revision: str) -> Sources:
    """A link to another of them reads as that file."""

    @cache
    def read(path: str) -> bytes:
        answer = git.run("cat-file", "--batch", "--follow-symlinks", stdin=os.fsencode(f"{revision}:{path}\n")).stdout
        header, _, content = answer.partition(b"\n")
        return content[:-1] if b" blob " in header else b""

    return Sources(list_tree(git, revision).files.keys(), read)


class ProjectSurvey(Struct, kw_only=True):
    """All the projects in a repository, as one."""

    kinds: list[str]
    programs: dict[str, str]  # each that must be installed, with the kind of project that needs it
    worktree: WorktreeSettings
    checks: list[Candidate]
    gates_left_out: list[str]
    notes: list[str]


def survey(top: Sources) -> ProjectSurvey:
    gates = read_gates(top)
    recipes = [each for language in _LANGUAGES for each in _recipes_of(language, top, gates)]
    covered = {name for recipe in recipes for each in recipe.checks for name in each.runs}
    if make := compiled.make(top, covered):
        recipes.append(replace(make, packages=set().union(*(each.packages for each in recipes))))
    useful = [each for each in recipes if each.checks]
    checks = []
    for recipe in useful:
        paths = _paths(recipe, recipes, top)
        for each in recipe.checks:
            check = each.check if each.runs & READ_ANY_FILE else replace(each.check, paths=paths)
            checks.append(replace(each, check=check, needs=_needs(each, recipe, gates)))
    return ProjectSurvey(
        kinds=[each.kind for each in useful or recipes],
        programs={program: each.kind for each in useful for program in each.programs},
        worktree=_worktree(useful, has_submodules=top.has(".gitmodules")),
        checks=sorted(dict.fromkeys(checks), key=lambda each: _ORDER.index(each.check.type)),
        gates_left_out=left_out(gates, {name for each in checks if not each.needs for name in each.runs}),
        notes=[note for each in recipes for note in each.notes],
    )


def untested_source(top: Sources, checks: Sequence[Check]) -> list[str]:
    """Where source lies that none of these tests covers, as in "12 files in frontend/"."""
    files = set(top.matching(*_SOURCE.split(), *(f"!**/{name}/**" for name in _NOT_THE_PROJECT.split())))
    for check in checks:
        if check.type == "test" and check.required:
            files.difference_update(top.matching(*check.paths or ["*"]))
    bare = Counter(f"{path.partition('/')[0]}/" if "/" in path else "the top folder" for path in sorted(files))
    return [f"{counted(count, 'file')} in {folder}" for folder, count in bare.most_common()]


def _recipes_of(
    language: Callable[[Sources, list[Gate]], Recipe | None], top: Sources, gates: list[Gate]
) -> list[Recipe]:
    """The one at the top, or else those of parts such as backend/ and apps/web/."""
    whole = language(top, gates)
    if whole and (whole.folders[1:] or any(each.check.type == "test" for each in whole.checks)):
        return [whole]
    patterns = [f"/{depth}/{name}" for depth in ("*", "*/*") for name in _MANIFESTS]
    parts: dict[str, Recipe] = {}
    for folder in sorted({posixpath.dirname(path) for path in top.matching(*patterns)}):
        is_project = set(folder.split("/")).isdisjoint(_NOT_THE_PROJECT.split()) and folder[0] not in ".-"
        with suppress(BadInput):  # such as a template for new projects
            if is_project and posixpath.dirname(folder) not in parts and (part := language(top.at(folder), gates)):
                parts[folder] = part
    return [*filter(None, [whole]), *parts.values()]


def _paths(recipe: Recipe, recipes: list[Recipe], top: Sources) -> tuple[str, ...]:
    """Beside another language, one that keeps to its own folders covers those. One at the top covers all the rest."""
    own = [each for each in recipes if each.language == recipe.language]
    folders = [folder for each in own for folder in each.folders]
    others = [folder for each in recipes if each.language not in (recipe.language, "Make") for folder in each.folders]
    if recipe.language == "Make" or not others:
        return ()
    if "" not in folders:
        paths = [f"{exactly(folder)}/" for folder in folders]
    elif apart := [other for other in others if not any(is_within(folder, other) for folder in folders)]:
        paths = ["*", *(f"!{exactly(folder)}/**" for folder in apart)]
    else:
        return ()
    outside = top.paths.difference(top.matching(*paths))  # where an extension's source may lie
    return _once([*paths, *(each for part in own for each in _inputs(part) if any(map(matcher([each]), outside)))])


def _needs(candidate: Candidate, recipe: Recipe, gates: list[Gate]) -> str | None:
    """Tests may wipe whatever database they find. With a driver at hand, only CI can show that they need none."""
    if candidate.needs or candidate.check.type != "test":
        return candidate.needs
    jobs = [
        gate
        for gate in gates
        if gate.kind == "job"
        and any(
            call.name in candidate.runs and not call.is_plumbing and is_within(call.folder, recipe.folders[0])
            for call in gate.calls
        )
    ]
    has_driver = not recipe.packages.isdisjoint(_DATABASE_DRIVERS.split())
    if any(job.has_services for job in jobs) or (has_driver and not jobs):
        return "a database" if has_driver else "a service"
    return None


def _worktree(recipes: list[Recipe], *, has_submodules: bool) -> WorktreeSettings:
    fill = ["git submodule update --init --recursive"] if has_submodules else []
    setup = fill + [_in_folder(each, " && ".join(each.setup)) for each in recipes if each.setup]
    locks = [_in_folder(each, each.lock) for each in recipes if each.lock]
    if locks[1:]:
        locks = [f"({each})" if "||" in each and not each.startswith("(") else each for each in locks]
    inputs = ["/.gitmodules"] * has_submodules + [pattern for each in recipes for pattern in _inputs(each)]
    return WorktreeSettings(
        setup=" && ".join(setup) or None,
        lock=" && ".join(locks) or None,
        setup_inputs=_once(inputs) if setup else (),
        build_caches=_once(name for each in recipes for name in each.caches),
    )


def _in_folder(recipe: Recipe, command: str) -> str:
    if not recipe.folders[0]:
        return command
    return f"(cd {shlex.quote(recipe.folders[0])} && {f'({command})' if '||' in command else command})"


def _inputs(recipe: Recipe) -> list[str]:
    start = exactly(recipe.folders[0]) if recipe.folders[0] else ""
    return [posixpath.normpath(start + each) if each.startswith("/") else each for each in recipe.inputs]


def _once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
