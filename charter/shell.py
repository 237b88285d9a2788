"""The one reader of shell, on tree-sitter's grammar for bash. The grammar is loaded when it is first needed."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_COMMANDS = ("command", "declaration_command", "unset_command", "test_command", "variable_assignments")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_EXPANSIONS = (*_SUBSTITUTIONS, "expansion", "simple_expansion", "arithmetic_expansion", "ansi_c_string")
_REDIRECTIONS = ("file_redirect", "herestring_redirect", "heredoc_redirect")
_BUILTINS = """. : [ [[ alias break builtin cd command continue declare echo eval exit export false getopts hash kill
let local printf pwd read readonly return set shift source test time times trap true type ulimit umask unalias unset
wait"""


class Word(NamedTuple):
    text: str  # as written
    value: str  # without its quotes and backslashes. Variables and substitutions stay as written.
    start: int  # in characters of the script
    end: int


class Redirection(NamedTuple):
    operator: str  # without a descriptor: `2>&1` has `>&`
    target: Word
    start: int


class ShellCommand(NamedTuple):
    """A simple command. `export A=1` has two words, and `A=1` alone has none."""

    text: str  # as written, with its assignments and redirections
    start: int
    end: int
    assignments: tuple[Word, ...]  # each as `NAME=value`
    words: tuple[Word, ...]
    redirections: tuple[Redirection, ...]

    @property
    def argv(self) -> list[str]:
        return [word.value for word in self.words]


def commands(script: str) -> list[ShellCommand]:
    """Every simple command in the order written, also in functions, loops and substitutions.

    Of a script with bad syntax, it gives those that can be made out.
    """
    return [_command(node, script) for node in _walk(_parse(script)) if _is_command(node)]


def plain_commands(script: str) -> list[ShellCommand]:
    """The commands of a script that only joins them by `&&`, `||`, `|`, `;`, `&`, `!` or new lines. Else none.

    Permissions rest on this, so nothing that the grammar may have misread counts as plain.
    """
    root = _parse(script)
    unquoted = list(script)
    for node in _walk(root):
        if node.type in (*_SUBSTITUTIONS, "arithmetic_expansion", "heredoc_redirect", "ansi_c_string"):
            return []
        if node.type in ("string", "raw_string", ">&", "<&", "&>", "&>>"):
            unquoted[node.start_byte : node.end_byte] = "_" * (node.end_byte - node.start_byte)
    found = commands(script)
    bare = re.sub(r"\\.", "__", "".join(unquoted), flags=re.DOTALL)
    edges = [0, *(edge for command in found for edge in (command.start, command.end)), len(script)]
    pieces = [script[a:b].replace("\\\n", "") if n % 2 == 0 else bare[a:b] for n, (a, b) in enumerate(pairwise(edges))]
    only_joined = all(re.fullmatch(r"[ \t\n;&|!]*", gap) for gap in pieces[::2])
    hides_a_command = any(re.search(r"""[\n;&|()'"]""", piece) for piece in pieces[1::2])
    substitutes = re.search(r"\$\(|`", "".join(_outside_single_quotes(root, script)))
    return found if only_joined and not (root.has_error or hides_a_command or substitutes) else []


def without_redirections(script: str) -> str:
    """A simple command without the plain redirections of output, such as `2>&1`, at its end."""
    end = len(script)
    for each in reversed([each for command in plain_commands(script) for each in command.redirections]):
        is_plain = ">" in each.operator and re.fullmatch(r"[\w./-]+", each.target.text)
        if not is_plain or script[each.target.end : end].strip():
            break
        end = each.start
    return script[:end].rstrip() or script


def first_program(script: str) -> str | None:
    """The program that a script starts with, if it is named outright and the script does not change PATH."""
    found = commands(script)
    if not found or script[: found[0].start].strip() or "PATH=" in script or _parse(script).has_error:
        return None
    word = next(dropwhile(lambda word: word in ("exec", "env") or re.match(r"\w+=", word), found[0].argv), "")
    return word if re.fullmatch(r"(?!-)[\w@%+,./ -]+", word) and word not in _BUILTINS.split() else None


def substitute(script: str, placeholder: str, value: str, variable: str) -> str:
    """Put `value`, which the environment holds as `variable`, for each `placeholder`, however that is quoted."""
    if shlex.quote(value) == value:
        return script.replace(placeholder, value)
    # The shell does not parse what a variable expands to, so the value itself never enters the script.
    root = _parse(script.replace(placeholder, "%" * len(placeholder)))

    def reference(found: re.Match[str]) -> str:
        node = root.descendant_for_byte_range(*found.span())
        while node and node.type not in ("raw_string", "string", "heredoc_body", *_SUBSTITUTIONS):
            node = node.parent
        if node is None or node.type in _SUBSTITUTIONS:
            return f'"${variable}"'
        return f"'\"${variable}\"'" if node.type == "raw_string" else f"${{{variable}}}"

    return re.sub(re.escape(placeholder), reference, script)


def _parse(script: str) -> "Node":
    import tree_sitter
    import tree_sitter_bash

    # One byte for each character makes the nodes' offsets those of `script`.
    # The grammar would join a line that starts like `\rm` to the line before it.
    data = re.sub(r"(?m)[^\x01-\x7f]|^\\(?=\w)", "%", script).encode()
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(data).root_node


def _walk(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def _outside_single_quotes(root: "Node", script: str) -> Iterator[str]:
    position = 0
    for node in _walk(root):
        if node.type == "raw_string" and node.parent and node.parent.type != "expansion":
            yield script[position : node.start_byte + 1]
            position = node.end_byte
    yield script[position:]


def _is_command(node: "Node") -> bool:
    if node.type == "variable_assignment":
        return node.parent is not None and node.parent.type not in _COMMANDS
    return node.type in _COMMANDS


def _command(node: "Node", script: str) -> ShellCommand:
    assignments: list[Word] = []
    words: list[Word] = []
    redirections: list[Redirection] = []
    parts = [node] if node.type == "variable_assignment" else [*_parts(node), *_redirections_after(node)]
    for part in parts:
        if part.type in _REDIRECTIONS:
            operator, *targets = (child for child in part.children if child.type != "file_descriptor")
            # The grammar takes the arguments that follow a redirection for more targets.
            target, *arguments = (targets[:1] if part.type == "heredoc_redirect" else targets) or [operator]
            redirections.append(Redirection(operator.type, _word(target, script), part.start_byte))
            words += (_word(argument, script) for argument in arguments)
        elif part.type == "variable_assignment" and not words:
            assignments.append(_word(part, script))
        else:
            words.append(_word(part, script))
    end = max(node.end_byte, *(word.end for word in words), *(each.target.end for each in redirections), 0)
    text = script[node.start_byte : end]
    return ShellCommand(text, node.start_byte, end, tuple(assignments), tuple(words), tuple(redirections))


def _parts(node: "Node") -> Iterator["Node"]:
    for child in node.children:
        if child.type.endswith("_expression"):  # in `[ ... ]`
            yield from _parts(child)
        else:
            yield child


def _redirections_after(node: "Node") -> Iterator["Node"]:
    """The grammar hangs those of `a && b > c` on the whole list. They are those of its last command."""
    while parent := node.parent:
        if parent.type == "redirected_statement" and parent.children[0] == node:
            yield from (child for child in parent.children[1:] if child.type in _REDIRECTIONS)
        elif parent.type not in ("list", "pipeline", "negated_command") or node.next_sibling:
            return
        node = parent


def _word(node: "Node", script: str) -> Word:
    return Word(script[node.start_byte : node.end_byte], _value(node, script), node.start_byte, node.end_byte)


def _value(node: "Node", script: str) -> str:
    text = script[node.start_byte : node.end_byte]
    if node.type in _EXPANSIONS:
        return text
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        return re.sub(r'\\\n|\\([$`"\\])', r"\1", text[1:-1])
    if node.children:
        return "".join(_value(child, script) for child in node.children)
    return re.sub(r"\\\n|\\(.)", r"\1", text)
