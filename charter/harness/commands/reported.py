"""The answer to `charter report`."""

from msgspec import Struct

from charter.packets.views import Packet, RequestInFull


class Reported(Struct, kw_only=True):
    """What came of a report. A run takes it from here unless `packet` is set."""

    request: str
    status: str  # as reported
    packet: Packet | None = None
    next_request: RequestInFull | None = None  # if the checks failed and the claim goes on

    @property
    def accepted(self) -> bool:
        return (
            self.packet is None
            or self.status != "done"
            or self.packet.phase == "DONE"
            or self.packet.cause == "children"
        )
