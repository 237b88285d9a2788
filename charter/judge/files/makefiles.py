"""Reads a Makefile, and tells the statements that steer a check from those that build the work."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from charter.judge.languages.syntax import decode, encode

NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make looks for them

_STATEMENT = re.compile(
    r"^define\s.*?^endef[^\n]*\n|^(?:[^\n\\]|\\.)*\n(?:(?:[ ]*(?:#[^\n]*)?\r?\n)*\t(?:[^\n\\]|\\.)*\n)*", re.M | re.S
)
_MAKE_VARIABLE = re.compile(r"(?:override\s+)?(?:define\s+([\w.-]+)|([\w.-]+)\s*(?::{0,3}|[?+!])=)(.*)", re.S)
_RULE = re.compile(r"(?!(?:export|ifn?eq|ifn?def)\b)([^:=#\t\n][^:=#\n]*)::?([^;\n#]*)[;]?(.*)", re.S)
_REFERENCE = re.compile(r"\$[({]([\w.-]+)[:)}]|\$[({]call ([\w.-]+)|\$\$?\{?(\w+)")
_STEERS_MAKE = re.compile(r"SHELL|MAKE\w*|GNUMAKEFLAGS|PATH|PYTHON[A-Z]+|PYTEST_\w+|NODE_OPTIONS|%|\.(?!PHONY)[A-Z_]+")


class MakeStatement(NamedTuple):
    kind: Literal["variable", "rule", "directive"]
    names: tuple[str, ...]
    text: str
    value: str = ""  # or a rule's recipe
    prerequisites: str = ""


def is_makefile(path: str) -> bool:
    return posixpath.basename(path) in NAMES or path.endswith(".mk")


class Makefile:
    def __init__(self, data: bytes) -> None:
        self.statements = list(_statements(decode(data) + "\n"))

    def rules(self, target: str) -> list[MakeStatement]:
        return [
            each
            for each in self.statements
            if each.kind == "rule" and any(_fits(self.expand(name), target) for name in each.names)
        ]

    def default_goal(self) -> str:
        targets = (each.names[0] for each in self.statements if each.kind == "rule")
        first = next((name for name in targets if not name.startswith((".", "%"))), "")
        return self.expand("$(.DEFAULT_GOAL)").strip() or first

    def includes(self) -> list[str]:
        lines = (each.text.split() for each in self.statements if each.kind == "directive")
        return [self.expand(name) for first, *names in lines if first.endswith("include") for name in names]

    def expand(self, text: str) -> str:
        """Fills in plain variables, as far as is needed to see which scripts run."""
        values = {each.names[0]: each.value.strip() for each in self.statements if each.kind == "variable"}
        values |= {"MAKE": "make", "CURDIR": ".", "PWD": "."}
        for _ in range(5):
            text = re.sub(r"\$[({]([\w.-]+)[)}]", lambda match: values.get(match[1], ""), text)[:100_000]
        return text

    def variables_used(self, targets: Collection[str]) -> set[str]:
        pending = [rule.text for target in targets for rule in self.rules(target)]
        pending += [each.text for each in self.statements if each.kind == "directive"]
        used: set[str] = set()
        while pending:
            names = {"".join(groups) for groups in _REFERENCE.findall(pending.pop())} - used
            used |= names
            pending += [each.value for each in self.statements if each.kind == "variable" and each.names[0] in names]
        return used

    def phony(self) -> set[str]:
        return {name for rule in self.rules(".PHONY") for name in rule.prerequisites.split()}


def _fits(pattern: str, target: str) -> bool:
    if target.startswith("."):
        return pattern == target
    return any(re.fullmatch(re.escape(each).replace("%", ".+"), target) for each in pattern.split())


def _statements(text: str) -> Iterator[MakeStatement]:
    for whole in _STATEMENT.findall(text):
        joined = re.sub(r"\\\r?\n\s*", " ", whole).lstrip(" ")
        if variable := _MAKE_VARIABLE.match(joined):
            yield MakeStatement("variable", (variable[1] or variable[2],), whole, variable[3])
        elif rule := _RULE.match(joined):
            yield MakeStatement("rule", tuple(rule[1].split()) or ("",), whole, rule[3], rule[2])
        elif _meaning(whole):
            yield MakeStatement("directive", (), whole)


def _meaning(text: str) -> list[list[str]]:
    lines = (re.sub(r"^\s*#.*|\s##.*", "", line).split() for line in text.splitlines())
    return [line for line in lines if line]


def graft_targets(source: bytes, tested: bytes, targets: Collection[str]) -> bytes:
    """The Makefile `source`, with these targets and all that steers them as they are in `tested`."""
    ours, theirs = Makefile(source), Makefile(tested)
    variables = theirs.variables_used(targets)

    def steers(each: MakeStatement, makefile: Makefile) -> bool:
        if each.kind == "directive" or any(_STEERS_MAKE.fullmatch(name) for name in each.names):
            return True
        if each.kind == "variable":
            return each.names[0] in variables
        return any(_fits(makefile.expand(name), target) for name in each.names for target in targets)

    def steering(makefile: Makefile) -> object:
        statements = [_meaning(each.text) for each in makefile.statements if steers(each, makefile)]
        default_goal = makefile.default_goal() if theirs.default_goal() in targets else None
        return statements, default_goal, makefile.phony() & theirs.phony() & set(targets)

    if steering(ours) == steering(theirs):
        return source
    # The tested file gives the order, so that no new condition or first target comes to matter.
    pending = [each for each in ours.statements if not steers(each, ours)]
    merged: list[MakeStatement] = []
    for each in theirs.statements:
        if steers(each, theirs) or each.names == (".PHONY",):
            merged.append(each)
            pending = [other for other in pending if other != each]
        elif twin := next((other for other in pending if other[:2] == each[:2]), None):
            earlier = [other for other in pending[: pending.index(twin)] if other.kind == "variable"]
            merged += [*earlier, twin]
            pending = [other for other in pending if other is not twin and other not in earlier]
    return encode("".join(each.text for each in [*merged, *pending]))
