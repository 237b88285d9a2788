"""A packet never runs without the landed work that it is after, even if the target was deleted or reset since."""

from collections.abc import Iterator
from typing import NamedTuple

from charter.git.rewrites import commits, has_work, replay
from charter.git.target import Target
from charter.harness.context import Run
from charter.harness.run.base_checks import why_red
from charter.harness.workspace.checkout import last_work
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.names import some_names
from charter.rules.threads import work_so_far


class LandedWork(NamedTuple):
    """One packet's landing, and the trees before and after its change."""

    seq: int
    packet: str
    request: str
    target: str
    commit: str
    before: str
    after: str
    start: str | None  # the commit that its work stood on
    merge: str | None  # of its pull request, which may have been squashed, rebased or edited


def landing_of(run: Run, packet: PacketState) -> LandedWork | None:
    last = last_work(run.ledger, packet) if packet.commit else None
    if not (packet.commit and last and last.recorded and last.workspace and last.workspace.target):
        return None
    change = last.recorded
    return LandedWork(
        change.seq,
        packet.id,
        last.id,
        packet.landed_on or last.workspace.target,
        packet.commit,
        change.base_tree,
        change.tree,
        change.base_commit,
        packet.pull_request.commit if packet.pull_request else None,
    )


def is_in(run: Run, work: LandedWork, tip: str) -> bool:
    if work.merge and run.git.is_ancestor(work.merge, tip):
        return True
    return run.git.is_ancestor(work.commit, tip) or has_work(
        run.git, tip, work.request, work.before, work.after, work.start
    )


def restore_dependencies(run: Run, target: Target, packet: PacketState, sure_after_seq: int) -> str | None:
    """Put back what the target has lost. If that cannot be done, returns why. Later landings are taken on trust."""
    while True:
        if not (lost := sorted(_lost(run, target, packet, sure_after_seq))):
            return None
        git, tip, names = run.git, target.tip(), some_names([each.packet for each in lost])
        lacks = f"{target.branch} no longer has the work of {names}"
        if not all(git.resolve(each.commit) for each in lost):
            return f"{lacks}, and this repository lacks its commits"
        restored = replay(git, [commits(git, each.commit, f"{each.commit}^@")[0] for each in lost], tip)
        if restored is None:
            return f"{lacks}, which conflicts with it now"
        if (failure := why_red(run, git.tree_of(restored))) and not why_red(run, git.tree_of(tip)):
            return f"{lacks}, and `{failure}` fails with that work put back"
        if target.advance(tip, restored):
            run.observer.notice(f"Put the work of {names} back on {target.branch}, since {packet.id} needs it.")
            return None


def _lost(run: Run, target: Target, packet: PacketState, sure_after_seq: int) -> Iterator[LandedWork]:
    """What a lost dependency was itself after may be lost too."""
    waiting, seen = _needed_by(run, packet), {packet.id}
    while waiting:
        if (other := waiting.pop()).id in seen:
            continue
        seen.add(other.id)
        if work := landing_of(run, other):
            if work.seq > sure_after_seq or target.contains(work.commit):
                continue
            target.obtain(work.commit, work.after)
            if is_in(run, work, target.tip()) or target.has_accounted_for(work.commit):
                continue
            if work.target != target.branch:
                run.warn_once(f"{packet.id} will not see the work of {other.id}, which landed on {work.target}.")
                continue
            yield work
        if work or other.split:
            waiting += _needed_by(run, other)


def _needed_by(run: Run, packet: PacketState) -> list[PacketState]:
    def query(state: State) -> list[PacketState]:
        names = [*packet.work.after, *(state.children(packet.id) if packet.split else ())]
        names += [each.id for each in work_so_far(state, packet)]
        return [each for each in map(state.packet, names) if each.settled]

    return run.ledger.read(query)
