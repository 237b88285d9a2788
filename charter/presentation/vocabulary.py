"""The fixed words and numbers that a door offers, and the reading of what a user types, by the API's own rules."""

from charter.events.envelope import type_of
from charter.events.packets import Phase
from charter.events.requests import ReportStatus
from charter.events.work import CheckType, Complexity, Priority
from charter.ledger.inputs import choose, read_text, suggestion, typed
from charter.ledger.moments import assumed_zone, is_seq, parse_time
from charter.location import CONFIG_NAME
from charter.packets.queries import phases_named
from charter.project.guide import AGENTS_NAME, GUIDE
from charter.projections.packets import ACTIVE, CLAIMED, STATUSES
from charter.projections.requests import last_runs
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.validation import MAX_PACKET_BYTES, MAX_RESULT_BYTES

__all__ = [
    "ACTIVE",
    "AGENTS_NAME",
    "CLAIMED",
    "CONFIG_NAME",
    "GUIDE",
    "MAX_ATTEMPTS",
    "MAX_PACKET_BYTES",
    "MAX_RESULT_BYTES",
    "STATUSES",
    "CheckType",
    "Complexity",
    "Phase",
    "Priority",
    "ReportStatus",
    "assumed_zone",
    "choose",
    "is_seq",
    "last_runs",
    "parse_time",
    "phases_named",
    "read_text",
    "suggestion",
    "type_of",
    "typed",
]
