"""The fixed words and numbers that a door offers or explains."""

from charter.events.envelope import type_of
from charter.events.packets import Phase
from charter.events.requests import ReportStatus
from charter.events.work import CheckType, Complexity, Priority
from charter.ledger.config import CONFIG_NAME
from charter.project.guide import AGENTS_NAME, GUIDE
from charter.projections.packets import ACTIVE, CLAIMED, STATUSES
from charter.projections.requests import last_runs
from charter.rules.lifecycle import MAX_ATTEMPTS

__all__ = [
    "ACTIVE",
    "AGENTS_NAME",
    "CLAIMED",
    "CONFIG_NAME",
    "GUIDE",
    "MAX_ATTEMPTS",
    "STATUSES",
    "CheckType",
    "Complexity",
    "Phase",
    "Priority",
    "ReportStatus",
    "last_runs",
    "type_of",
]
