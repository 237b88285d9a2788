"""Make: the targets that check a project, unless they only repeat what a language's own checks do."""

import re
from collections.abc import Collection

from charter.events.work import CheckType
from charter.project.detect.recipe import Candidate, Recipe, why_unfit
from charter.project.detect.sources import Sources

FILES = ("GNUmakefile", "makefile", "Makefile")  # in the order in which make looks

_TARGETS: dict[CheckType, tuple[str, ...]] = {
    "test": ("test", "tests", "check"),
    "lint": ("lint",),
    "typecheck": ("typecheck", "type-check"),
}
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*)::?(?![:=])([^\n;]*);?(.*(?:\n(?:\t.*|#.*|(?=\n)))*)", re.MULTILINE)
_VARIABLE = re.compile(r"^(?:export +)?(\w+) *[:?]*= *(.*)", re.MULTILINE)


def recipe(sources: Sources, covered_tools: Collection[str] = ()) -> Recipe | None:
    name = next((each for each in FILES if sources.has(each)), None)
    if name is None:
        return None
    text = _with_variables_filled(sources.text(name).replace("\\\n", " "))
    found = Recipe(kind="Make", programs=["make"])
    for check_type, targets in _TARGETS.items():
        for target in targets:
            script = _script_of(target, text, set())
            if script is None:
                continue
            if not set(re.findall(r"[\w-]+", script)).isdisjoint(covered_tools):
                break
            if why := why_unfit(script):
                found.notes.append(f"`make {target}` is not a check, since it {why}.")
                continue
            found.checks.append(Candidate(check_type, f"make {target}", builds=("make",)))
            break
    if not found.checks and not covered_tools and (script := _script_of("all", text, set())) is not None:
        found.checks = [] if why_unfit(script) else [Candidate("build", "make all")]
    return found


def _with_variables_filled(text: str) -> str:
    values = dict(_VARIABLE.findall(text))
    return re.sub(r"\$[({](\w+)[)}]", lambda use: values.get(use[1], use[0]), text)


def _script_of(target: str, text: str, seen: set[str]) -> str | None:
    """The commands of a target and of all that it needs, or None if there is no such target."""
    rules = [rule for rule in _RULE.finditer(text) if target in rule[1].split()]
    if not rules or target in seen:
        return None
    seen.add(target)
    needed = [_script_of(word, text, seen) or "" for rule in rules for word in rule[2].partition("#")[0].split()]
    return "\n".join([*needed, *(re.sub(r"(?m)^\s*@?(#|echo ).*", "", rule[3]) for rule in rules)])
