"""Telling a test that names something that the code lacks from one that fails on its assertion."""

import re

_NAME = r"(?P<name>[\w$./@:-]+)"
_PYTHON_ERROR = r"^(?:failed on setup with \")?(?:Import|ModuleNotFound|Attribute|Name|Type)Error: "
_BUILT_IN = "NoneType|bool|int|float|str|bytes|list|tuple|dict|set"  # the code gave a wrong value, and lacks nothing
_PYTHON = (
    rf"cannot import name '{_NAME}'",
    rf"No module named '{_NAME}'",
    rf"(?:module '[\w.]+'|type object '\w+'|'(?!(?:{_BUILT_IN})')\w+' object) has no attribute '{_NAME}'",
    rf".* does not have the attribute '{_NAME}'",  # mock.patch
    rf"name '{_NAME}' is not defined",
    rf".* got an unexpected keyword argument '{_NAME}'",
)
_JAVASCRIPT = (
    r"^(?:TypeError: )?.*?(?P<name>[\w$]+)\)? is not a (?:function|constructor)\b",
    r"^(?:ReferenceError: )?(?P<name>[\w$]+) is not defined$",
    rf"^SyntaxError: .*(?:does not provide an export named|Named export) '{_NAME}'",
    r"^(?:\w*Error(?: \[\w+\])?: )?Cannot find (?:module|package) '(?P<name>[^']+)'",
    r"^(?:Error: )?Failed to (?:resolve import \"|load url )(?P<name>[^\s\"]+)",  # Vite
    rf"\bTS(?:2304|2305|2339|2551|2552|2724): .*?(?:find name|exported member(?: named)?|Property) '{_NAME}'",
)
_RUST = (
    r"^error\[E0(?:405|412|422|425|531)\]: cannot find [\w ,]+ `(?P<name>\w+)`",
    r"^error: cannot find macro `(?P<name>\w+)`",
    r"^error\[E0433\]: [^`\n]*`(?P<name>\w+)`",
    r"^error\[E0(?:599|609)\]: no [\w ,]+ `(?P<name>\w+)`",
    r"^error\[E0560\]: .* has no field named `(?P<name>\w+)`",
)
_RUST_IMPORTS = re.compile(r"^error\[E0432\]: unresolved imports? (.*)", re.MULTILINE)
_GO = (
    r"undefined: (?:\w+\.)?(?P<name>\w+)",
    r".* undefined \(type .* has no field or method (?P<name>\w+)",
    r"unknown field '?(?P<name>\w+)",
    r"(?:no required module provides package|package(?= \S+ is not in )) (?P<name>[^\s;]+)",
)
_PATTERNS = (
    *(_PYTHON_ERROR + each for each in _PYTHON),
    *_JAVASCRIPT,
    *_RUST,
    *(rf"^(?:vet: )?\S+\.go:\d+:\d+: {each}" for each in _GO),
)
# An assertion may quote any error, as when it expected none.
_ASSERTION = re.compile(r"(?:Error: )?(?:Assertion\w*|assert|Failed:|expect\b|thread '|\S+\.go:\d+: )")


def missing_names(message: str) -> list[str]:
    """What a failure's message says does not exist: modules as they were named, and all else by its last name."""
    if _ASSERTION.match(message):
        return []
    found = [match for pattern in _PATTERNS for match in re.finditer(pattern, message, re.MULTILINE)]
    names = [match["name"] for match in sorted(found, key=re.Match.start)]
    names += [name for imports in _RUST_IMPORTS.findall(message) for name in re.findall(r"(\w+)`", imports)]
    return list(dict.fromkeys(names))


def last_word(name: str) -> str:
    """Of a missing name: `helpers` for the modules `calc.helpers`, `../src/helpers.js` and `example.com/helpers`."""
    _, slash, last = name.rstrip("/").rpartition("/")
    return (last.partition(".")[0] or last) if slash else last.rpartition(".")[2]
