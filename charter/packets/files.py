"""Packets in a file: one JSON object, an array of them, or JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from charter.events.errors import BadInput
from charter.ledger.core import Ledger
from charter.ledger.inputs import read_text
from charter.packets.authoring import add_checked, draft_of

MAX_FILE_BYTES = 256 << 20

_SLIPS = {
    ("```",): "a Markdown code fence",
    ("//", "/*", "#"): "a comment",
    ("<<<<<<<", "=======", ">>>>>>>"): "the marker of a merge conflict",
    ("'", "“"): 'a quote other than "',
}


def add_from(ledger: Ledger, path: Path | str) -> list[str]:
    """Queue all the packets in a file, or none. `-` is stdin."""
    name = "stdin" if path == "-" else str(path)
    drafts = []
    for line, value in json_values(read_text(path, MAX_FILE_BYTES), name):
        if isinstance(value, dict) and list(value) == ["packets"]:
            value = value["packets"]
        if isinstance(value, list):
            drafts += [draft_of(each, f"{name}, packet {n}") for n, each in enumerate(value, 1)]
        else:
            drafts.append(draft_of(value, f"{name}, line {line}"))
    if not drafts:
        raise BadInput(f"{name} has no packets.", "Give one JSON object, an array of them, or one on each line.")
    return add_checked(ledger, drafts)


def json_values(text: str, name: str, *, floats_as_text: bool = False) -> Iterator[tuple[int, Any]]:
    """Each JSON value in a text, with the line that it starts on. As text, an id of 92.10 stays apart from 92.1."""
    decode, content = json.JSONDecoder(parse_float=str if floats_as_text else None).raw_decode, re.compile(r"\S")
    line, counted, end = 1, 0, 0
    while found := content.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            value, end = decode(text, counted)
        except json.JSONDecodeError as error:
            place = f"{name}, line {error.lineno}, column {error.colno}"
            raise BadInput(f"{place}: not valid JSON ({_cause(text, error)}).", "Mend that line.") from None
        except (RecursionError, ValueError):
            raise BadInput(f"{name}, line {line}: the JSON is nested too deeply, or has too long a number.") from None
        yield line, value


def _cause(text: str, error: json.JSONDecodeError) -> str:
    """In plain words, where it is one of the usual slips."""
    rest = text[error.pos : error.pos + 7]
    # Python points at the comma from 3.13 on, and before that at the bracket that follows it.
    before = text[: error.pos + 1 if rest.startswith(",") else error.pos]
    if before.rstrip().endswith(",") and text[len(before) :].lstrip().startswith(("]", "}")):
        return "a comma after the last item"
    return next((slip for start, slip in _SLIPS.items() if rest.startswith(start)), error.msg)
