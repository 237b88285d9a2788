"""Reading what a user types, by the same rules and limits as the API."""

from charter.ledger.inputs import choose, read_text, suggestion, typed
from charter.ledger.moments import assumed_zone, is_seq, parse_time
from charter.packets.queries import phases_named
from charter.rules.validation import MAX_PACKET_BYTES, MAX_RESULT_BYTES

__all__ = [
    "MAX_PACKET_BYTES",
    "MAX_RESULT_BYTES",
    "assumed_zone",
    "choose",
    "is_seq",
    "parse_time",
    "phases_named",
    "read_text",
    "suggestion",
    "typed",
]
