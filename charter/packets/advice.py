"""Why a packet stands where it does, and what to type next."""

from collections.abc import Sequence

from charter.events.packets import Phase
from charter.events.pull_requests import PullRequestSeen
from charter.projections.packets import PacketState
from charter.projections.state import Selection, State
from charter.rules.pull_requests import is_pull_request_branch

_STOPPED: tuple[Phase, ...] = ("FAILED", "BLOCKED")


def reason_for(state: State, packet: PacketState) -> str:
    if packet.cancelled_children:
        names = ", ".join(f"{child} is CANCELLED" for child in packet.cancelled_children[:5])
        if packet.stranded_children:
            return f"{packet.reason}: {names}, and {packet.stranded_children[0]} cannot start without that work"
        return f"{packet.reason}: {names}. Retry the child, or retry this packet to go on without it"
    if packet.cause == "children":
        stopped = state.packets(Selection(parent=packet.id, phases=_STOPPED), limit=5)
        if names := ", ".join(f"{child.id} is {child.phase}" for child in stopped):
            return f"{packet.reason}: {names}"
    if packet.phase == "DONE" and packet.recheck_holds is False:
        return "a recheck of its tree failed"
    if packet.phase == "DONE" and packet.published:
        return _why_not_merged(packet)
    return packet.reason


def next_command(state: State, packet: PacketState, waiting: Sequence[PacketState]) -> str | None:
    """The command that moves this packet on, or that shows why it is not moving. It waits for `waiting`."""
    return _next_for_child(state, packet) or _next_for_itself(packet, waiting)


def _why_not_merged(packet: PacketState) -> str:
    if (seen := packet.pull_request) is None:
        sequel = "not yet in a pull request" if is_pull_request_branch(packet.published) else "not yet merged"
        return f"published as {packet.published}, and {sequel}"
    if seen.state == "merged":
        return "its pull request is merged, but the target does not have that merge yet"
    if seen.state == "closed" and seen.commit:
        return "its pull request was merged before this work reached it. Cancel it, and `retry --keep` opens another"
    if seen.state == "closed":
        return "its pull request was closed without a merge. Reopen it, or cancel the packet"
    if seen.unanswered:
        return f"its pull request has comments or failed CI past the limit on rounds ({seen.unanswered} unanswered)"
    return "its pull request waits for review"


def _next_for_pull_request(packet: PacketState) -> str:
    match packet.pull_request:
        case PullRequestSeen(state="closed"):
            return f"charter cancel {packet.id}"
        case PullRequestSeen(state="open", unanswered=0):
            return f"charter show {packet.id} --diff"
        case PullRequestSeen(state="open"):
            return f"charter revise {packet.id} --note '...'"
    return "charter agent --exec"


def _next_for_child(state: State, packet: PacketState) -> str | None:
    if packet.cause != "children":
        return None
    if packet.cancelled_children:
        return f"charter retry {packet.cancelled_children[0] if packet.stranded_children else packet.id}"
    stopped = state.packets(Selection(parent=packet.id, phases=_STOPPED), limit=1)
    return next((_next_for_itself(child, []) for child in stopped), None)


def _run_alone(packet: PacketState) -> str:
    """A lone packet runs in the checkout, which would surprise someone whose last attempt at it was in a worktree."""
    return f"charter agent {packet.id} --exec" + (" --worktree" if packet.was_isolated else "")


def _next_for_itself(packet: PacketState, waiting: Sequence[PacketState]) -> str | None:
    match packet.phase, packet.cause:
        case "PENDING", _:
            return f"charter show {waiting[0].id}" if waiting else _run_alone(packet)
        case "BLOCKED", "protected" if packet.lacks_signatures:
            return f"charter approve {packet.id} --sign-with KEY"
        case "BLOCKED", "commands" | "protected":
            return f"charter approve {packet.id}"
        case "BLOCKED", "landing":
            return f"charter retry {packet.id} --checks-only"
        case "CANCELLED", _ if packet.landing:
            return "charter doctor"
        case "CANCELLED", _ if packet.rejected_on_target:
            return f"charter cancel {packet.id} --revert"
        case "BLOCKED", "children":
            return "charter agent --exec"
        case "BLOCKED", "question" | "permission":
            return f"charter retry {packet.id} --note '...'" + (" --keep" if packet.worked else "")
        case "BLOCKED" | "FAILED", _:
            return f"charter retry {packet.id}"
        case "DONE", _ if is_pull_request_branch(packet.published):
            return _next_for_pull_request(packet)
        case "DONE", _ if packet.needs_person:
            return f"charter show {packet.id} --diff"
        case "DONE" | "CANCELLED", _:
            return None
    if packet.owner is None:
        return f"charter agent {packet.id} --exec"
    if packet.owner.run is None:
        return f"charter report --request {packet.request} --status done"
    return f"charter requests {packet.request} --follow"
