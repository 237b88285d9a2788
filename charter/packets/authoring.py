"""Adding packets, one at a time or from a file, and changing what they ask for."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.work import Work
from charter.ledger.core import MAX_INLINE_CHARS, Ledger, shortened, whole_work
from charter.ledger.inputs import bare, read_text, typed
from charter.packets.queries import get_packet
from charter.packets.views import Packet
from charter.projections.state import State
from charter.rules import creation
from charter.rules.creation import Draft, Origin, commands_of
from charter.rules.ids import is_packet_id, packet_named
from charter.rules.validation import validate_name, validate_work

Fields = Mapping[str, Any]

MAX_FILE_BYTES = 256 << 20
_NOT_WORK = {"id": "id", "key": "key", "invokedby": "invoked_by", "hidden": "hidden"}
# A packet's state is Charter's to keep. Input may carry these fields only with the values of a new packet.
_NEW_STATE: dict[str, tuple[object, ...]] = {
    "status": ("pending", "queued"),
    "legacystatus": ("pending",),
    "phase": ("pending",),
    "active": (True,),
    "fixiteration": (0,),
}
_WORK_FIELDS = frozenset(Work.__struct_fields__)
_FLAT_FIELDS = _WORK_FIELDS - {"context", "expected_output", "verification_spec"}
# What `show --json` prints beside the work, and so may come back in a copied packet.
_DERIVED_FIELDS = frozenset(map(bare, set(Packet.__struct_fields__) - _WORK_FIELDS))
_SLIPS = {
    ("```",): "a Markdown code fence",
    ("//", "/*", "#"): "a comment",
    ("<<<<<<<", "=======", ">>>>>>>"): "the marker of a merge conflict",
    ("'", "“"): 'a quote other than "',
}


def add(ledger: Ledger, instruction: str, **fields: Any) -> str:
    """Queue one packet and return its id. `fields` are those of `Work`, `hidden` (a folder of tests) and `key`."""
    return add_many(ledger, [{"instruction": instruction, **fields}])[0]


def add_many(ledger: Ledger, packets: Iterable[Work | Fields]) -> list[str]:
    """Queue all of these or none. One may name another in `after` or `parent`, by its `id` or `key`."""
    packets = list(packets)
    one = len(packets) == 1
    return add_checked(
        ledger, [draft_of(each, "The packet" if one else f"Packet {n}") for n, each in enumerate(packets, 1)]
    )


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


def add_checked(ledger: Ledger, drafts: Sequence[Draft]) -> list[str]:
    """Queue validated drafts, or pass them to the runner if this process is inside a run."""
    if ledger.inside_run:
        from charter.packets.inbox import add_through_inbox

        return add_through_inbox(ledger.location.directory, drafts)
    if ledger.is_agent:
        drafts = [replace(draft, work=without_grants(draft.work), hidden=None) for draft in drafts]
    holds = ledger.is_agent and not ledger.config.trust.agent_commands
    origin = Origin(invoked_by=ledger.actor, trusted=frozenset(commands_of(ledger.config.checks)) if holds else None)
    drafts, ids = stored(ledger, with_specs_checked(ledger, drafts)), list[str]()

    def decide(state: State) -> list[Event]:
        given = [draft.label for draft in drafts if draft.label and not draft.key and is_packet_id(draft.label)]
        if given and (taken := state.taken(given)):
            raise BadInput(f"{min(taken)} exists already.", "Leave out `id`, or use `key` to add a packet only once.")
        ids[:], events = creation.create(state, drafts, origin)
        return events

    ledger.transact(decide)
    return ids


def edit(ledger: Ledger, packet_id: str, **changes: Any) -> Packet:
    """Replace fields of a packet that is not running or done. In `context` and `expected_output`, only those given."""
    ledger.require_writable()
    before = ledger.read(lambda state: packet_named(state, packet_id))
    fields = msgspec.to_builtins(whole_work(ledger, before))
    if (hidden := changes.pop("hidden", None)) is not None:
        fields["hidden_blob"] = None
    for name, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(fields.get(name), dict)
        fields[name] = {**fields[name], **value} if nested else value
    draft = Draft(typed(fields, Work, "The packet"), hidden=str(hidden) if hidden else None)
    validate_work(draft.work)
    stored(ledger, with_specs_checked(ledger, [draft]) if "specs" in changes else [draft])
    trusted = frozenset(commands_of(ledger.config.checks))

    def decide(state: State) -> list[Event]:
        packet = state.packet(before.id)
        if (packet.work, packet.work_blob) != (before.work, before.work_blob):
            raise CharterError(f"{packet.id} was edited by someone else meanwhile.", "Look at it, and edit again.")
        return creation.edit(state, packet, draft.work, draft.work_blob, trusted)

    ledger.transact(decide)
    return get_packet(ledger, before.id)


def draft_of(packet: Work | Fields, where: str) -> Draft:
    """Check one packet as a user wrote it."""
    if type(packet) is dict and _FLAT_FIELDS.issuperset(packet):  # no table in it can hide a mistyped key
        try:
            work = msgspec.convert(packet, Work)
        except (msgspec.ValidationError, UnicodeError):
            pass  # another spelling, or a mistake that the slow way names
        else:
            validate_work(work, where)
            return Draft(work)
    extra: dict[str, Any] = {}
    if isinstance(packet, Mapping) and not _WORK_FIELDS.issuperset(packet):
        fields = {}
        for key, value in packet.items():
            name = bare(str(key))
            if name in _NOT_WORK:
                extra[_NOT_WORK[name]] = None if value is None else str(value)
            elif name in ("revises", "comments") and value:
                raise BadInput(f"{where} has `{key}`, which only a revision has.", "Ask for one with `charter revise`.")
            elif name not in _DERIVED_FIELDS:
                fields[key] = value
            elif name in _NEW_STATE and (value.lower() if isinstance(value, str) else value) not in _NEW_STATE[name]:
                raise BadInput(
                    f"{where}: {key} is {value!r}, but a new packet is pending.",
                    "`charter import` brings in past work.",
                )
        packet = fields
        for name, value in extra.items():
            if value is not None and name != "hidden":
                validate_name(value, f"{where}: {name}")
    work = typed(packet, Work, where)
    validate_work(work, where)
    return Draft(
        work,
        key=extra.get("key"),
        label=extra.get("id"),
        invoked_by=extra.get("invoked_by"),
        hidden=extra.get("hidden"),
    )


def with_specs_checked(ledger: Ledger, drafts: Sequence[Draft]) -> Sequence[Draft]:
    """Refuse a spec that does not exist, and spell each as its id."""
    if names := list(dict.fromkeys(name for draft in drafts for name in draft.work.specs)):
        from charter.specs.attach import canonical_refs

        spelled = dict(zip(names, canonical_refs(ledger, names), strict=True))
        for draft in drafts:
            if draft.work.specs:
                draft.work = replace(draft.work, specs=tuple(dict.fromkeys(spelled[name] for name in draft.work.specs)))
    return drafts


def stored(ledger: Ledger, drafts: Sequence[Draft]) -> Sequence[Draft]:
    """Make validated drafts fit for the log: long texts go to blobs, and no command holds a secret."""
    ledger.require_writable()
    texts = "\n".join([_what_may_hold_secrets(draft.work) for draft in drafts])
    if ledger.masker.may_change(texts.encode(errors="replace")):
        _heed_secrets(ledger, drafts)
    for draft in drafts:
        if draft.hidden or draft.work.hidden_blob:
            draft.work = _with_hidden_tests(ledger, draft)
        work = draft.work
        if len(work.instruction) + len(work.context.notes) + len(work.expected_output.description) > MAX_INLINE_CHARS:
            draft.work, draft.work_blob = shortened(ledger, work)
    return drafts


def _what_may_hold_secrets(work: Work) -> str:
    text = f"{work.instruction}\n{work.context.notes}\n{work.test_command}"
    for check in work.verification_spec:
        text += f"\n{check.command}"
    return text


def _heed_secrets(ledger: Ledger, drafts: Sequence[Draft]) -> None:
    """Refuse one in a command, and warn of one in an instruction."""
    ledger.masker.refuse_secrets({check: None for draft in drafts for check in draft.work.checks()})
    texts = "\n".join(f"{draft.work.instruction}\n{draft.work.context.notes}" for draft in drafts)
    data = texts.encode(errors="replace")
    if ledger.masker.mask(data) != data:
        ledger.warn(
            "Part of an instruction looks like a secret, and was masked, since the log cannot be erased. "
            "The agent will not see it: pass it in a variable, and name that."
        )


def _with_hidden_tests(ledger: Ledger, draft: Draft) -> Work:
    from charter.packets.hidden import store_hidden

    if draft.hidden:
        return replace(draft.work, hidden_blob=store_hidden(ledger, draft.hidden))
    blob = draft.work.hidden_blob or ""
    if not re.fullmatch("[0-9a-f]{64}", blob) or ledger.log.blobs.find(blob) is None:
        raise BadInput("hidden_blob names no blob of this ledger.", "Give a folder of tests as `hidden`.")
    return draft.work


def without_grants(work: Work) -> Work:
    """Only a person may let a packet change tests, spare it a proof or a second opinion, or give it hidden tests."""
    protected = tuple(each for each in work.protected if not each.startswith("!"))
    return replace(work, protected=protected, may_change=(), prove=None, hidden_blob=None, second_opinion=None)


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
