"""The little that runners need to know about shell syntax. Where a command is beyond it, the answer is "unknown"."""

import re
import shlex
from itertools import dropwhile

_TOKEN = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|.""", re.DOTALL)
_NESTING = re.compile(r"\$\(|`|<<")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_REDIRECTION = re.compile(r"[\d&]?>>?&?[\w./-]+")
_LITERAL = re.compile(r"[\w@%+,./ -]+")
_KEYWORDS = "! [[ { case for function if select time until while"
_BUILTINS = """. : [ alias break builtin cd command continue declare echo eval exit export false getopts hash kill let
local printf pwd read readonly return set shift source test times trap true type ulimit umask unalias unset wait"""


def simple_commands(command: str) -> list[str]:
    """The commands of a list or pipeline, as written. Empty if it nests commands or has a comment."""
    tokens = _TOKEN.findall(command)
    outside_single_quotes = "".join(token for token in tokens if token[0] != "'")
    if _NESTING.search(outside_single_quotes) or {"(", ")", "#", "'", '"'}.intersection(tokens):
        return []
    parts = "".join("\0" if token in ";&|\n" else token for token in tokens).split("\0")
    return [part.strip() for part in parts if part.strip()]


def without_redirections(command: str) -> str:
    """A simple command without the plain redirections, such as `2>&1`, at its end."""
    words = command.split(" ")
    while len(words) > 1 and _REDIRECTION.fullmatch(words[-1]):
        words.pop()
    return " ".join(words).rstrip()


def first_program(command: str) -> str | None:
    """The program that `command` starts with, if it is named outright and the command does not change PATH."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    if "PATH=" in command or re.match(r"\s*\w+=[^\s]*[`(]|\s*(\d+[<>]|[\w-]+\s*\()", command):
        return None
    try:
        word = next(dropwhile(lambda word: word in ("exec", "env") or _ASSIGNMENT.match(word), words), "")
    except ValueError:
        return None
    named = _LITERAL.fullmatch(word) and not word.startswith("-") and word not in f"{_KEYWORDS} {_BUILTINS}".split()
    return word if named else None


def substitute(command: str, placeholder: str, value: str, variable: str) -> str:
    """Put `value`, which the environment holds as `variable`, for each `placeholder`, however that is quoted."""
    if shlex.quote(value) == value:
        return command.replace(placeholder, value)
    # The shell does not parse what a variable expands to, so the value itself never enters the command.
    references = {"'": f"'\"${variable}\"'", '"': f"${{{variable}}}"}
    closers = [""]  # what ends each quotation or substitution that is open here
    written = []
    for token in re.findall(rf"{re.escape(placeholder)}|\$\(|.", command, re.DOTALL):
        inside = closers[-1]
        if token == placeholder:
            token = references.get(inside, f'"${variable}"')
        elif inside == "\\" or token == inside:
            closers.pop()
        elif inside == "'":
            pass
        elif token == "$(" or (token == "(" and inside != '"'):
            closers.append(")")
        elif token in ("\\", "`", '"') or (token == "'" and inside != '"'):
            closers.append(token)
        written.append(token)
    return "".join(written)
