"""The types of the parts of the API's results. Import these only under TYPE_CHECKING, since they load every layer."""

from charter.analysis.stats import Report
from charter.audit.receipts import CheckedReceipt
from charter.audit.snapshot import ChangedFile
from charter.audit.stories import PacketChange, Spending, Step
from charter.events.requests import CheckRun, Usage
from charter.signing.signatures import SignedApproval, Signer
from charter.specs.coverage import PartState
from charter.specs.documents import Problem
from charter.specs.sync import SpecChange
from charter.specs.trace import Part

__all__ = [
    "ChangedFile",
    "CheckRun",
    "CheckedReceipt",
    "PacketChange",
    "Part",
    "PartState",
    "Problem",
    "Report",
    "SignedApproval",
    "Signer",
    "SpecChange",
    "Spending",
    "Step",
    "Usage",
]
