"""What a revision's prompt tells of the work that it is to change."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from charter.events.packets import Comment
from charter.ledger.core import Ledger, whole_work
from charter.packets.views import whole_comment
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.threads import work_so_far

MAX_DIFF_BYTES = 120_000  # of all the rounds together
MAX_ROUNDS = 20


class Round(Struct, kw_only=True):
    """One finished packet of a thread."""

    packet: str
    instruction: str
    comments: Sequence[Comment]
    summary: str
    rejection: str | None
    diff: str


def earlier_rounds(ledger: Ledger, state: State, revision: PacketState) -> Iterator[Round]:
    packets = work_so_far(state, revision)
    if len(packets) > MAX_ROUNDS:
        packets = [packets[0], *packets[1 - MAX_ROUNDS :]]
    for packet in packets:
        recorded = state.request(packet.worked).recorded if packet.worked else None
        yield Round(
            packet=packet.id,
            instruction=whole_work(ledger, packet).instruction,
            comments=[whole_comment(ledger, comment) for comment in packet.comments],
            summary=packet.verdict.summary if packet.verdict else "",
            rejection=packet.rejection,
            diff=ledger.excerpt(recorded.diff_blob, MAX_DIFF_BYTES // len(packets)) if recorded else "",
        )
