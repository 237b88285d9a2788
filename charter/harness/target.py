"""Taking the user's new commits into the target, unless the two only work apart."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from charter.events.envelope import Event
from charter.events.requests import LandingFinished
from charter.events.work import Check
from charter.git.combination import Combination, combine
from charter.git.repository import Git
from charter.git.rewrites import commits, has_work, replay
from charter.git.target import Target
from charter.harness.base import why_red
from charter.harness.context import Run
from charter.harness.workspace import last_work
from charter.harness.worktree import REPAIR_KEY, repair_branch, source_of
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.state import Selection, State
from charter.rules.attempts import ACTOR
from charter.rules.names import some_names
from charter.rules.pull_requests import is_left_to_forge
from charter.rules.threads import work_so_far

# A packet never runs without the landed work that it is after, even if the target was deleted or reset since.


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
        before, checks = git.tree_of(tip), run.ledger.config.checks
        if (failure := why_red(run, before, git.tree_of(restored), checks)) and not why_red(
            run, before, before, checks
        ):
            return f"{lacks}, and with that work put back {failure}"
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


def take_in_base(run: Run, target: Target, base_name: str) -> None:
    target.take_in(base_name, only_if_new=True)
    finish_repairs(run, target)
    _take_in(run, target, base_name)
    if run.ledger.log.remote and run.git.resolve(target.ref):
        _take_in(run, target, target.ref)  # what landed here while the ledger was local


def _take_in(run: Run, target: Target, base_name: str) -> None:
    base = run.git.resolve(base_name)
    assert base
    while True:
        tip = target.tip()
        combination = combine(target, tip, base, base_name, may_rebuild=not run.ledger.read(_is_landing))
        if combination.commit == tip:
            break
        if trouble := _trouble(run, tip, base, combination):
            if combination.is_rebuilt:  # a repair is a merge, which must drop the same commits
                combination = combine(target, tip, base, base_name, may_rebuild=False)
            _ask_for_repair(run, target, combination.source, base, trouble)
            return
        assert combination.commit
        if (target.rebuild if combination.is_rebuilt else target.advance)(tip, combination.commit):
            _tell_of_rewrites(run, target, tip, combination)
            break
    # What the base's own branch on the remote has, such as a merged pull request, is only waiting for a `git pull`.
    upstream = f"refs/remotes/{run.ledger.config.worktree.remote}/{base_name.removeprefix('refs/heads/')}"
    strays = [each for each in combination.strays if not run.git.is_ancestor(each.id, upstream)]
    if strays and target.is_own():
        run.warn_once(
            f"{target.branch} also holds commits from an earlier base, and merging it brings them: "
            f"{some_names([each.label for each in strays])}. They stay while another branch has them. "
            "To keep lines of work apart, run with --into BRANCH."
        )


def finish_repairs(run: Run, target: Target) -> None:
    """Tell git that the base which a landed repair started from is in. No file changes, so nothing is checked."""
    for packet, source in run.ledger.read(lambda state: landed_repairs(state, target.branch))[-1:]:
        git, message = run.git, f"Merge {source[:12]} into {target.branch}\n\nCharter-Repair: {packet.id}"
        while git.is_ancestor(packet.commit or "", tip := target.tip()) and not git.is_ancestor(source, tip):
            target.obtain(source)
            target.advance(tip, git.lasting_commit(git.tree_of(tip), [tip, source], message))


def _is_landing(state: State) -> bool:
    """Recovery settles a landing by looking for its very commit on the target."""
    return any(each.landing for each in state.packets(Selection(phases=CLAIMED)))


def _trouble(run: Run, tip: str, base: str, combination: Combination) -> str | None:
    """A side that is red by itself is no trouble: the base may bring a failing test, or mend one."""
    if combination.commit is None:
        return f"they conflict in {some_names(combination.conflicts)}"
    together, alone, landed = map(run.git.tree_of, (combination.commit, base, tip))
    if together in (alone, landed):
        return None
    own, untaken = run.ledger.config.checks, _checks_of_untaken_packets(run, tip, base)
    if not own and not untaken:
        return None
    run.observer.notice("Checking your new commits together with the landed work.")
    for check in dict.fromkeys([*own, *untaken]):
        sides = (landed, alone) if check in own else (landed,)
        failure = why_red(run, landed, together, [check])
        if failure and not any(why_red(run, landed, side, [check]) for side in sides):
            return f"each passes alone, but together {failure}"
    return None


def _checks_of_untaken_packets(run: Run, tip: str, base: str) -> list[Check]:
    trailer = "--format=%(trailers:key=Charter-Packet,valueonly)"
    names = run.git.text("log", "--no-show-signature", trailer, tip, "--not", base, "--").split()
    packets = run.ledger.read(lambda state: list(filter(None, map(state.find_packet, names))))
    return [check for packet in packets if packet.verified for check in packet.work.checks()]


def _ask_for_repair(run: Run, target: Target, source: str, base: str, trouble: str) -> None:
    said = f"{target.branch} stays as it was, without your commit {base[:12]}: {trouble}."
    repairs = run.ledger.read(lambda state: state.packet_ids(Selection(key_prefix=REPAIR_KEY, open=True)))
    if repairs:
        run.warn_once(f"{said} {repairs[0]} is there to repair that.")
        return
    run.git.keep_commit(source)
    target.share(source, source)
    number = run.ledger.read(lambda state: state.count(Selection(key_prefix=REPAIR_KEY))) + 1
    key = f"{REPAIR_KEY}{source}:{number}"
    instruction = (
        f"Finish the merge of {base[:12]} into {target.branch}: {trouble}. "
        "Your files hold that merge. Keep the work of both sides."
    )
    command = shlex.join(["charter", "add", "--priority", "P0", "--key", key, instruction])
    run.warn_once(f"{said} To queue a repair, run:\n{command}")


def _tell_of_rewrites(run: Run, target: Target, old_tip: str, combination: Combination) -> None:
    if combination.recognised:
        run.observer.notice(f"Your base already has {combination.recognised} of the commits on {target.branch}.")
    if combination.dropped:
        names = some_names([each.label for each in combination.dropped])
        run.observer.notice(f"{target.branch} drops what you rewrote away: {names}.")
    if combination.is_rebuilt:
        run.observer.notice(f"Rebuilt {target.branch} on your base. Its old tip, {old_tip[:12]}, is kept.")


def landed_repairs(state: State, branch: str) -> list[tuple[PacketState, str]]:
    """Each with the commit that it merged."""
    found = []
    for packet in state.packets(Selection(key_prefix=REPAIR_KEY, phases=("DONE",)), "created"):
        place = state.request(packet.worked).workspace if packet.worked and packet.commit else None
        if place and (place.target, place.branch) == (branch, repair_branch(packet)) and (source := source_of(packet)):
            found.append((packet, source))
    return found


def published(state: State) -> list[PacketState]:
    return [each for each in state.packets(Selection(needs_person=True, phases=("DONE",))) if each.published]


def notice_merged(run: Run, target: Target) -> None:
    """Published work counts as landed once the target has it, by a merge or a squash."""
    git, tip = run.git, target.tip()
    for packet in run.ledger.read(published):
        if run.ledger.config.forge.kind and is_left_to_forge(packet):
            continue
        commit = packet.commit
        if packet.published and commit:
            target.obtain(commit)
        if not (commit and packet.worked and git.resolve(commit)):
            continue
        if git.is_ancestor(commit, tip) or _adds_nothing(git, commit, git.tree_of(tip)):
            event = LandingFinished(packet=packet.id, request=packet.worked, target=target.branch, commit=commit)

            def decide(state: State, event: LandingFinished = event) -> list[Event]:
                return [event] if state.packet(event.packet).published else []

            run.ledger.transact(decide, actor=ACTOR)


def _adds_nothing(git: Git, commit: str, tree: str) -> bool:
    merged, conflicts = git.transplant(git.tree_of(f"{commit}^"), git.tree_of(commit), tree)
    return merged == tree and not conflicts
