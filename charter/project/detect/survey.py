"""Finding the ecosystems in a repository, and joining their recipes into one."""

import posixpath
import shlex
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from charter.project.detect import go, make, node, python, rust
from charter.project.detect.recipe import Recipe, exactly
from charter.project.detect.sources import Sources

_LANGUAGES = (python.recipe, node.recipe, rust.recipe, go.recipe)
_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "package.json", "Cargo.toml", "go.mod")
_NOT_THE_PROJECT = {"bench", "benchmarks", "demo", "doc", "docs", "example", "examples", "fixtures", "fuzz"}
_NOT_THE_PROJECT |= {"node_modules", "samples", "templates", "test", "testdata", "tests", "third_party", "vendor"}
_ORDER = ("lint", "typecheck", "build", "test")  # so that a linter does not meet what a build leaves


def survey(sources: Sources) -> list[Recipe]:
    """Paths in the recipes are from the top. One with no checks is there for its notes."""
    recipes = [each for language in _LANGUAGES for each in _recipes_of(language, sources)]
    covered_tools = [tool for each in recipes if each.checks for tool in each.tools]
    return [*recipes, *filter(None, [make.recipe(sources, covered_tools)])]


def joined(recipes: list[Recipe], sources: Sources) -> Recipe:
    useful = [each for each in recipes if each.checks]
    if sources.has(".gitmodules"):
        fill = "git submodule update --init --recursive"
        useful.insert(0, Recipe(kind="submodules", programs=[], setup=[fill], inputs=["/.gitmodules"]))
    return Recipe(
        kind=", ".join(each.kind for each in useful),
        programs=_once(program for each in useful for program in each.programs),
        setup=[step for each in useful for step in each.setup],
        inputs=_once(pattern for each in useful for pattern in each.inputs),
        caches=_once(name for each in useful for name in each.caches),
        checks=sorted((check for each in useful for check in each.checks), key=lambda check: _ORDER.index(check.type)),
        notes=[note for each in recipes for note in each.notes],
    )


def one_command(steps: list[str]) -> str:
    return steps[0] if len(steps) == 1 else _grouped(steps)


def _grouped(steps: list[str]) -> str:
    """Joined by `&&`, so that a step's `||` covers that step alone."""
    return " && ".join(f"({step})" if "||" in step and not step.startswith("(") else step for step in steps)


def _recipes_of(language: Callable[[Sources], Recipe | None], sources: Sources) -> list[Recipe]:
    """The one at the top, or else those of parts such as backend/ and apps/web/."""
    top = language(sources)
    if top and (top.checks or top.is_workspace):
        return [top]
    parts: dict[str, Recipe] = {}
    for folder in _folders_with_manifests(sources):
        if posixpath.dirname(folder) not in parts and (part := language(sources.below(folder))) and part.checks:
            parts[folder] = _moved(part, folder)
    return [*filter(None, [top]), *parts.values()]


def _folders_with_manifests(sources: Sources) -> list[str]:
    patterns = [f"/{depth}/{name}" for depth in ("*", "*/*") for name in _MANIFESTS]
    folders = {posixpath.dirname(path) for path in sources.matching(*patterns)}
    return sorted(each for each in folders if _NOT_THE_PROJECT.isdisjoint(each.split("/")) and each[0] not in ".-")


def _moved(recipe: Recipe, folder: str) -> Recipe:
    def from_top(pattern: str) -> str:
        return posixpath.normpath(exactly(folder) + pattern) if pattern.startswith("/") else pattern

    return replace(
        recipe,
        kind=f"{recipe.kind} in {folder}",
        setup=[f"(cd {shlex.quote(folder)} && {_grouped(recipe.setup)})"] if recipe.setup else [],
        inputs=list(map(from_top, recipe.inputs)),
        checks=[replace(check, cwd=folder) for check in recipe.checks],
    )


def _once(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
