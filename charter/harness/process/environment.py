"""The environment variables of all that a run starts."""

from charter.events.log import FileLog
from charter.git.repository import environment

TAG = "CHARTER_PROCESS_TAG"  # ledger:run[:command], inherited by all that a run starts

REQUEST_VARIABLES = (
    "CHARTER_REQUEST_ID",
    "CHARTER_PACKET_ID",
    "CHARTER_PROMPT_FILE",
    "CHARTER_PROMPT_SHA256",
    "CHARTER_INBOX",
    "CHARTER_RUN_LEDGER",
    "CHARTER_ACTOR",
)
# How Charter reaches a shared ledger. Neither an agent nor the code that it wrote gets these.
_LEDGER_ACCESS = ("CHARTER_REMOTE",)
_LIBPQ_ACCESS = ("PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE", "PGSYSCONFDIR", "PGSSLCERT", "PGSSLKEY")


def inherited_environment(log: FileLog) -> dict[str, str]:
    """This process's variables, without those of an outer request and those that open the ledger."""
    withheld = (*REQUEST_VARIABLES, *_LEDGER_ACCESS)
    variables = {name: value for name, value in environment().items() if name not in withheld}
    if not log.remote:
        return variables
    from charter.ledger.shared import holds_password

    return {
        name: value for name, value in variables.items() if name not in _LIBPQ_ACCESS and not holds_password(log, value)
    }
