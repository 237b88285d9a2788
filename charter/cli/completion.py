"""Tab completion. The shell calls `charter` with its words, and gets a line for each choice: value, tab, description.

Typer's own zsh script passes the answer to `eval`, which is no place for text that agents write. These never do.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from typer._click.shell_completion import _resolve_context, _resolve_incomplete

from charter.cli import output
from charter.cli.session import session
from charter.events.errors import CharterError
from charter.ledger.inputs import choose
from charter.packets.views import title_of
from charter.projections.state import Selection, State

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


def complete(root: Any, words: Sequence[str]) -> None:
    """Print the choices for the last word. Without a ledger, or past a mistake, there are none."""
    *before, word = [each for each in words[:-1] if each != "="] + [words[-1] if words else ""]  # bash splits at =
    with suppress(CharterError):
        context = _resolve_context(root, {}, "charter", before)
        target, incomplete = _resolve_incomplete(context, before, word)
        option = word[: len(word) - len(incomplete)]  # the `--spec=` of `--spec=auth`
        for choice in target.shell_complete(context, incomplete):
            if choice.value.isprintable():
                description = output.clip(output.one_line(choice.help or ""), DESCRIPTION_COLUMNS)
                output.say(f"{option}{choice.value}\t{description}".rstrip("\t"))


def ids(incomplete: str) -> list[tuple[str, str]]:
    """Open packets, or the newest if none is open. Once a digit is typed, every id that starts so."""

    def query(state: State) -> list[tuple[str, str]]:
        if incomplete.startswith("r"):
            requests = map(state.request, state.ids_starting(incomplete, MAX_IDS))
            return [(each.id, f"{each.status}: {title_of(state.packet(each.packet).work)}") for each in requests]
        if "wp-".startswith(incomplete):
            found = state.packet_ids(Selection(open=True), "attention", MAX_IDS)
            found = found or state.packet_ids(Selection(), "updated", MAX_IDS)
        else:
            found = state.ids_starting(incomplete, MAX_IDS) if incomplete.startswith("wp-") else []
        return [(each.id, f"{each.phase}: {title_of(each.work)}") for each in map(state.packet, found)]

    return session.ledger().read(query)


def specs(incomplete: str) -> list[str]:
    from charter.specs.attach import spec_names

    return spec_names(session.ledger(), incomplete)
