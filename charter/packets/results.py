"""What an agent hands in: a report, or a `workresult` block in its final message."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from charter.events.errors import BadInput
from charter.events.requests import ReportStatus
from charter.ledger.inputs import bare, typed
from charter.packets.views import Result
from charter.rules.validation import MAX_RESULT_BYTES, encoded_size

MAX_FOLLOW_UPS = 50

_OPENING = re.compile(r"(`{3,}|~{3,})[ \t]*(?:json[ \t]+)?workresult[ \t]*\r?\n?", re.IGNORECASE)
_STATED = re.compile(r"""["']?status["']?\s*:\s*["']?(failed|blocked)["']?\s*[,}\n]""", re.IGNORECASE)
_SYNONYMS = {"success": "done", "complete": "done", "completed": "done", "failure": "failed", "error": "failed"}


class WorkResult(Struct, kw_only=True):
    """An agent's own account of its work. It is only a report: Charter runs the checks."""

    status: ReportStatus
    summary: str = ""
    result_text: str = ""
    output_files: tuple[str, ...] = ()
    criteria_met: dict[str, bool | None] = {}
    follow_up_packets: tuple[Any, ...] = ()

    @property
    def text(self) -> str:
        return "\n\n".join(dict.fromkeys(filter(None, (self.summary, self.result_text))))


# Charter finds these out for itself. They are allowed so that a whole result, as `show --json` prints one, fits.
_CHARTERS_OWN = frozenset(map(bare, set(Result.__struct_fields__) - set(WorkResult.__struct_fields__)))


def result_of(fields: object, where: str) -> WorkResult:
    """A result as a caller wrote it, who can be told of a mistake."""
    if isinstance(fields, Mapping):
        fields = {key: value for key, value in fields.items() if bare(str(key)) not in _CHARTERS_OWN}
    result = typed(fields, WorkResult, where)
    if len(result.follow_up_packets) > MAX_FOLLOW_UPS:
        raise BadInput(f"{where} is over the limit of {MAX_FOLLOW_UPS} follow-ups.", "Hand on fewer, larger packets.")
    if encoded_size(result, where) > MAX_RESULT_BYTES:
        raise BadInput(f"{where} is over the limit of {MAX_RESULT_BYTES >> 20} MB.", "Put the rest in a file.")
    return result


def result_in(message: str, prompt: str) -> WorkResult | None:
    """The last result block that is not an echo of the prompt. Its agent is gone, so it is read leniently."""
    echoes = {"".join(body.split()) for body in _blocks(prompt)}
    for body in reversed(list(_blocks(message))):
        if "".join(body.split()) not in echoes and (result := _read_block(body)):
            return result
    return None


def _blocks(text: str) -> Iterator[str]:
    at = 0
    while opening := _OPENING.search(text, at):
        # JSON has no raw line end inside a string, so a fence at the start or end of a line is not part of it.
        fence = re.escape(opening[1][:3])
        closing_fence = re.compile(rf"^[ \t>]*{fence}|(?<=\}})[ \t]*{fence}+[ \t]*\r?$", re.MULTILINE)
        closing = closing_fence.search(text, opening.end())
        at = closing.start() if closing else len(text)
        yield text[opening.end() : at]


def _read_block(body: str) -> WorkResult | None:
    try:
        fields = {bare(key): value for key, value in msgspec.json.decode(body, type=dict[str, Any]).items()}
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        # Falling back on an exit code of 0 would turn a plainly stated failure into a success.
        if not (stated := _STATED.search(body)):
            return None
        return result_of({"status": stated[1], "summary": body[:2000].encode(errors="replace").decode()}, "")
    status = str(fields.get("status")).strip().lower()
    try:
        result = typed({"status": _SYNONYMS.get(status, status)}, WorkResult, "")
    except BadInput:
        return None
    for name in WorkResult.__struct_fields__[1:]:
        with suppress(BadInput):
            with_field = typed({"status": "done", name: fields.get(bare(name))}, WorkResult, "")
            setattr(result, name, getattr(with_field, name))
    if isinstance(criteria := fields.get("criteriamet"), dict):
        result.criteria_met = {text: _truth(met) for text, met in criteria.items()}
    return result


def _truth(value: object) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())
