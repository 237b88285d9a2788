"""`recheck`: whether a verdict still holds when its checks run again on its tree."""

from typing import TYPE_CHECKING

from msgspec import Struct

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import PacketRechecked
from charter.events.requests import CheckRan, CheckRun
from charter.exports.backup import take_in_bundle
from charter.git.repository import open_git
from charter.ledger.copies import update_safety_copy
from charter.ledger.core import Ledger, short_text
from charter.names import counted
from charter.projections.packets import PacketState
from charter.projections.requests import RequestState, last_runs
from charter.projections.state import State
from charter.rules.ids import packet_named

if TYPE_CHECKING:
    from charter.harness.context import Observer


class Recheck(Struct, kw_only=True):
    """`holds` is whether every required check passed again. `checks` has every run, retries too."""

    packet: str
    request: str
    tree: str
    holds: bool
    reason: str
    checks: list[CheckRun]


def recheck(ledger: Ledger, packet_id: str, *, observer: "Observer | None" = None) -> Recheck:
    """Run a DONE packet's recorded checks on its recorded tree, in a scratch worktree, and record the outcome."""
    from charter.harness.commands.recheck import judge_again

    packet, request, tree = ledger.read(lambda state: _judged(state, packet_named(state, packet_id)))
    ledger.require_writable()
    if not open_git(ledger.location).has_trees(tree):
        take_in_bundle(ledger.location)
    verdict, runs = judge_again(ledger, packet, request, observer)
    required = [run for run in last_runs(runs) if run.required]
    failures = [each.sentence() for each in verdict.obstacles]
    reason = short_text(ledger, "; ".join(failures))[0] or f"{counted(len(required), 'required check')} passed again"

    def decide(state: State) -> list[Event]:
        if _judged(state, state.packet(packet.id))[1].recorded != request.recorded:
            raise CharterError(f"{packet.id} got another verdict meanwhile.", "Recheck it again.")
        return [
            *(CheckRan(packet=packet.id, request=request.id, tree=tree, purpose="recheck", check=run) for run in runs),
            PacketRechecked(packet=packet.id, request=request.id, tree=tree, holds=not failures, reason=reason),
        ]

    ledger.transact(decide)
    update_safety_copy(ledger)
    return Recheck(packet=packet.id, request=request.id, tree=tree, holds=not failures, reason=reason, checks=runs)


def _judged(state: State, packet: PacketState) -> tuple[PacketState, RequestState, str]:
    if packet.phase != "DONE":
        again = f"`charter retry {packet.id} --checks-only` checks stopped work again."
        hint = again if packet.phase in ("FAILED", "BLOCKED") else f"See `charter show {packet.id}`."
        raise CharterError(f"{packet.id} is {packet.phase}; only DONE work has a verdict to recheck.", hint)
    request = state.request(packet.verdict_request) if packet.verdict_request else None
    if not (request and request.recorded and request.workspace and any(run.required for run in request.checks)):
        message = f"No required check judged {packet.id}, so there is none to run again."
        raise CharterError(message, f"See `charter show {packet.id}`.", code="no_checks")
    return packet, request, request.checked_tree or request.recorded.tree
