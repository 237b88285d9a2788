"""How a run ended."""

from collections.abc import Sequence

from msgspec import Struct

from charter.events.errors import CharterError
from charter.git.target import Target
from charter.harness.agent.budget import Budget
from charter.harness.context import OUTAGES, Run
from charter.packets.views import Packet, packet_view
from charter.projections.state import Selection, State
from charter.signing.checkpoints import leave_checkpoint


class Problem(Struct):
    code: str
    message: str
    hint: str


class RunSummary(Struct, kw_only=True):
    """`ok` means that every packet ended DONE, and that nothing stopped the run early."""

    run: str
    ok: bool
    packets: list[Packet]
    still_queued: int
    needs_person: int  # in the whole ledger
    cost_usd: float
    requests_without_cost: int
    target: str | None
    merge_command: str | None
    warnings: list[str]
    error: Problem | None


def summarise(
    run: Run, budget: Budget, ids: Sequence[str], target: Target | None, stopped: CharterError | None
) -> RunSummary:
    try:
        leave_checkpoint(run.ledger)
    except CharterError as error:
        stopped = stopped or error
    is_cut_off = stopped and stopped.code in OUTAGES
    unmerged = target and not is_cut_off and (tip := target.find_tip()) and not run.git.is_ancestor(tip, "HEAD")

    def query(state: State) -> RunSummary:
        packets = [packet_view(run.ledger, state, state.packet(each)) for each in ids]
        return RunSummary(
            run=run.id,
            ok=stopped is None and all(packet.phase == "DONE" for packet in packets),
            packets=packets,
            still_queued=state.count(Selection(phases=("PENDING",))),
            needs_person=state.count(Selection(needs_person=True)),
            cost_usd=round(budget.spent_usd, 6),
            requests_without_cost=budget.requests_without_cost,
            target=target.branch if target else None,
            merge_command=target.merge_command() if target and unmerged else None,
            warnings=run.warnings,
            error=Problem(stopped.code, stopped.message, stopped.hint) if stopped else None,
        )

    return run.ledger.read(query)
