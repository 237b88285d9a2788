"""Tab completion. The shell calls `charter` with its words, and gets a line for each choice: value, tab, description.

Typer's own zsh script passes the answer to `eval`, which is no place for text that agents write. These never do.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from typer import Context
from typer.core import TyperArgument, TyperGroup, TyperOption

import charter
from charter import CharterError
from charter.cli import output
from charter.cli.commands import COMMANDS, SUBCOMMANDS
from charter.cli.session import session
from charter.presentation import choose

MAX_IDS = 50
DESCRIPTION_COLUMNS = 70

SCRIPTS = {
    "bash": r"""
_charter() {
    local value rest
    COMPREPLY=()
    while IFS=$'\t' read -r value rest; do
        printf -v value %q "$value"
        COMPREPLY+=("${value//\\#/#}")
    done < <(_CHARTER_COMPLETE=1 "$1" "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null)
}
complete -o default -F _charter charter
""",
    "zsh": r"""
_charter() {
    local value description
    local -a choices
    _CHARTER_COMPLETE=1 ${(Q)words[1]} "${(@Q)words[2,CURRENT]}" 2>/dev/null |
        while IFS=$'\t' read -r value description; do
            choices+=("${value//:/\\:}${description:+:$description}")
        done
    if (( $#choices )); then _describe charter choices; else _files; fi
}
compdef _charter charter
""",
    "fish": r"""
function __charter_complete
    set -l word (commandline -ct)
    _CHARTER_COMPLETE=1 charter (commandline -opc)[2..] "$word" 2>/dev/null | string match '*'
    or __fish_complete_path "$word"
end
complete -c charter -f -a '(__charter_complete)'
""",
}


def script(shell: str) -> str:
    return SCRIPTS[choose(shell, SCRIPTS, "--completion")].strip()


def complete(root: TyperGroup, words: Sequence[str]) -> None:
    """Print the choices for the last word. Without a ledger, or past a mistake, there are none."""
    before = [each for each in words[:-1] if each != "="]  # bash splits at =
    word = words[-1] if words else ""
    option = ""  # the `--spec=` of `--spec=auth`
    if word == "=" or (word.startswith("-") and "=" in word):
        name, _, word = word.partition("=")
        option = f"{name}="
        if name:
            before.append(name)
    with suppress(CharterError):
        for value, description in _choices(root, before, word):
            if value.isprintable():
                description = output.clip(output.one_line(description or ""), DESCRIPTION_COLUMNS)
                output.say(f"{option}{value}\t{description}".rstrip("\t"))


def _choices(root: TyperGroup, before: list[str], word: str) -> list[tuple[str, str | None]]:
    context = _innermost_context(root, before)
    command = context.command
    target = command if word.startswith("-") and "--" not in before else _parameter_due(context, before)
    if target is not None:
        return [(choice.value, choice.help) for choice in target.shell_complete(context, word)]
    if isinstance(command, TyperGroup):  # from the table, since building every command would import them all
        entries = SUBCOMMANDS.get(command.name or "", COMMANDS)
        return [(name, summary) for name, (_, summary, _) in entries.items() if name.startswith(word)]
    return []


def _innermost_context(root: TyperGroup, words: list[str]) -> Any:
    """Follow the names of commands, and let the last one parse the words after it."""
    command: Any = root
    context, start = Context(root), 0
    for index, word in enumerate(words):
        is_a_value = index > 0 and words[index - 1] == "--actor"
        if isinstance(command, TyperGroup) and word in command.list_commands(context) and not is_a_value:
            command = command.get_command(context, word)
            start = index + 1
    return command.make_context("charter", words[start:], resilient_parsing=True, help_option_names=["-h", "--help"])


def _parameter_due(context: Any, before: list[str]) -> Any:
    """The option that waits for its value, or else the first argument that can take one."""
    parameters = context.command.get_params(context)
    for each in parameters:
        if isinstance(each, TyperOption) and not each.is_flag and before and before[-1] in each.opts:
            return each
    for each in parameters:
        if isinstance(each, TyperArgument) and (each.nargs == -1 or context.params.get(each.name) is None):
            return each
    return None


def ids(incomplete: str) -> list[tuple[str, str]]:
    """Open packets, or the newest if none is open. Once a digit is typed, every id that starts so."""

    def query(now: charter.Snapshot) -> list[tuple[str, str]]:
        if incomplete.startswith("r"):
            requests = map(now.request, now.ids_starting(incomplete, MAX_IDS))
            return [(each.id, f"{each.status}: {now.packet(each.packet).title}") for each in requests]
        found = []
        if "wp-".startswith(incomplete):
            found = now.packets(charter.PacketFilter(open=True), "attention", MAX_IDS)
            found = found or now.packets(order="updated", limit=MAX_IDS)
        elif incomplete.startswith("wp-"):
            found = [now.packet(each) for each in now.ids_starting(incomplete, MAX_IDS)]
        return [(each.id, f"{each.phase}: {each.title}") for each in found]

    return charter.read(session.ledger(), query)


def specs(incomplete: str) -> list[str]:
    return charter.spec_names(session.ledger(), incomplete)
