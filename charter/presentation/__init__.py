"""What the doors share besides the API: words, constants, and the parsing of what a user types.

Nothing here reads or writes a ledger. Where a lower layer needs the same thing, it is defined there and named here.
"""

from typing import TYPE_CHECKING

from charter.events.envelope import type_of
from charter.events.packets import Phase
from charter.events.requests import ReportStatus
from charter.events.work import CheckType, Complexity, Priority
from charter.ledger.inputs import choose, read_text, suggestion, typed
from charter.ledger.moments import assumed_zone, is_seq, parse_time
from charter.location import CONFIG_NAME
from charter.names import counted
from charter.packets.queries import phases_named
from charter.project.guide import AGENTS_NAME, GUIDE
from charter.projections.packets import ACTIVE, CLAIMED, STATUSES
from charter.projections.requests import last_runs
from charter.rules.lifecycle import MAX_ATTEMPTS
from charter.rules.validation import MAX_PACKET_BYTES, MAX_RESULT_BYTES

if TYPE_CHECKING:  # the parts of the API's results, which would load every layer
    from charter.analysis.stats import Report
    from charter.audit.receipts import CheckedReceipt
    from charter.audit.snapshot import ChangedFile
    from charter.audit.stories import PacketChange, Spending, StoryStep
    from charter.events.requests import CheckRun, Usage
    from charter.signing.signatures import SignedApproval, Signer
    from charter.specs.coverage import PartState
    from charter.specs.documents import SpecProblem
    from charter.specs.sync import SpecChange
    from charter.specs.trace import Part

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
    "ChangedFile",
    "CheckRun",
    "CheckType",
    "CheckedReceipt",
    "Complexity",
    "PacketChange",
    "Part",
    "PartState",
    "Phase",
    "Priority",
    "Report",
    "ReportStatus",
    "SignedApproval",
    "Signer",
    "SpecChange",
    "SpecProblem",
    "Spending",
    "StoryStep",
    "Usage",
    "assumed_zone",
    "choose",
    "counted",
    "is_seq",
    "last_runs",
    "parse_time",
    "phases_named",
    "read_text",
    "suggestion",
    "type_of",
    "typed",
]
