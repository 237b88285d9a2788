"""Changing what a packet asks for."""

from collections.abc import Mapping
from typing import Any

import msgspec

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.work import Work
from charter.ledger.core import Ledger
from charter.ledger.inputs import typed
from charter.ledger.long_text import whole_work
from charter.packets.authoring import stored, with_specs_checked
from charter.packets.queries import get_packet
from charter.packets.views import Packet
from charter.projections.state import State
from charter.rules import creation
from charter.rules.creation import Draft, commands_of
from charter.rules.ids import packet_named
from charter.rules.validation import validate_work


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
