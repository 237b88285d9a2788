"""Edits that an agent made in the checkout, and that its run could not record: it died, or the disk was full."""

from charter.events.errors import CharterError
from charter.ledger.core import Ledger
from charter.ledger.location import live_folder
from charter.projections.state import State
from charter.rules.names import printable


def require_recorded_checkout(ledger: Ledger) -> None:
    """Those edits would pass for the user's own, as the next packet's base."""
    names = [folder.name for folder in live_folder(ledger.location).glob("*")]

    def query(state: State) -> list[str]:
        return [
            request.packet
            for request in filter(None, map(state.find_request, names))
            if request.workspace and request.workspace.directory == printable(str(ledger.root))
            if request.started and not request.recorded
            if request.exited or not (request.started.run and ledger.log.is_alive(request.started.run))
        ]

    if names and (packets := ledger.read(query)):
        raise CharterError(
            f"The edits that {packets[0]} made in this checkout are not recorded yet.",
            "Run `charter doctor`, which records them or says what stands in the way, such as a full disk.",
            code="unrecorded_edits",
        )
