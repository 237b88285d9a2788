"""Keeping the target whole: it takes in the user's new commits, and gets back the landed work that it has lost."""

import shlex
from collections.abc import Sequence

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.packets import PacketLost
from charter.events.requests import LandingFinished
from charter.events.work import Check
from charter.git.commits import read_commits
from charter.git.rewrites import replay
from charter.git.target import Combination, Target, combine
from charter.harness.base import why_red
from charter.harness.context import Run
from charter.harness.workspace import lacked_by
from charter.harness.worktree import REPAIR_KEY, repair_branch, source_of
from charter.names import some_names
from charter.projections.packets import CLAIMED, PacketState
from charter.projections.state import Selection, State
from charter.rules.attempts import ACTOR
from charter.rules.pull_requests import is_left_to_forge
from charter.rules.threads import built_on


def take_in_base(run: Run, target: Target, base_name: str, *, is_named: bool) -> None:
    """`is_named` says that the user gave this base, and so lets it be published."""
    if not is_named:
        require_pushed(target, base_name)
    target.take_in(base_name, only_if_new=True)
    finish_repairs(run, target)
    _take_in(run, target, base_name)
    if run.ledger.log.remote and run.git.resolve(target.ref):  # what landed here while the ledger was local
        require_pushed(target, target.ref, but_for_landings=True)
        _take_in(run, target, target.ref)


def require_pushed(target: Target, revision: str, *, but_for_landings: bool = False) -> None:
    if own := [each.label for each in target.unpushed(revision) if not (but_for_landings and each.is_charters)]:
        name = revision.removeprefix("refs/heads/")
        raise CharterError(
            f"A team's run would publish commits of {name} that you have not pushed: {some_names(own)}.",
            f"Push them, or start from a pushed branch with --base. To publish them, give --base {shlex.quote(name)}.",
            code="unpushed_commits",
        )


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
            f"{target.branch} also holds commits from an earlier base, which agents see: "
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


def landed_packets(state: State) -> list[PacketState]:
    """In the order in which their commits were made."""
    finished = state.packets(Selection(phases=("DONE", "CANCELLED")))
    return sorted((each for each in finished if each.has_landed), key=lambda each: each.commit_seq)


def restore_lost_work(run: Run, target: Target) -> None:
    """Even if the target was deleted or reset, or a squash undone. What cannot be put back needs a person."""
    landed = run.ledger.read(landed_packets)
    standing = [each for each in landed if each.landed_on == target.branch and _should_stand(each)]
    while True:
        tip = target.tip() if standing else ""
        lost = lacked_by(run.git, tip, standing, target)
        restored, troubles = _put_back(run, target, tip, lost) if lost else (tip, {})
        if restored == tip or target.advance(tip, restored):
            break
    if restored != tip:
        names = some_names([each.id for each in lost if each.id not in troubles])
        run.observer.notice(f"{target.branch} had lost the work of {names}, which is now back.")
    reasons = {name: f"{target.branch} no longer has its work, and {why}" for name, why in troubles.items()}
    if news := [each for each in standing if each.phase == "DONE" and each.lost != reasons.get(each.id)]:
        events = [PacketLost(packet=p.id, reason=reasons.get(p.id, "")[:500], found=p.id not in reasons) for p in news]
        run.ledger.transact(lambda state: events, actor=ACTOR)
    if reasons:
        run.warn_once(f"{target.branch} has lost the work of {some_names(list(reasons))}. See `charter work`.")


def _should_stand(packet: PacketState) -> bool:
    return not (packet.reverted or packet.rejected_on_target or packet.given_up or packet.landing)


def _put_back(run: Run, target: Target, tip: str, lost: Sequence[PacketState]) -> tuple[str, dict[str, str]]:
    """The tip with as much of that work as applies, and for each of the other packets, why it does not."""
    git, restored, troubles = run.git, tip, dict[str, str]()
    for packet in lost:
        if target.branch != run.ledger.config.worktree.target:
            troubles[packet.id] = "Charter puts nothing back on a branch of yours"
        elif not git.resolve(packet.commit or ""):
            troubles[packet.id] = "this repository lacks its commit"
        elif needed := [each for each in (*packet.work.after, packet.revises) if each in troubles]:
            troubles[packet.id] = f"it builds on {needed[0]}, which is lost too"
        elif replayed := replay(git, read_commits(git, [packet.commit or ""]), restored):
            restored = replayed
        else:
            troubles[packet.id] = "it now conflicts there"
    back = [each for each in lost if each.id not in troubles]
    before, after, own = git.tree_of(tip), git.tree_of(restored), run.ledger.config.checks
    theirs = [check for packet in back if packet.verified for check in packet.work.checks()]
    for check in dict.fromkeys([*own, *theirs]) if after != before else ():
        failure = why_red(run, before, after, [check])
        if failure and not (check in own and why_red(run, before, before, [check])):
            return tip, troubles | {each.id: f"with it put back {failure}" for each in back}
    return restored, troubles


def lost_dependencies(run: Run, target: Target, packet: PacketState) -> list[str]:
    """The packets whose work this one builds on, and which the target has lost for good."""
    if not (needed := run.ledger.read(lambda state: built_on(state, packet))):
        return []
    lacked = lacked_by(run.git, target.tip(), needed, target)
    for other in (each for each in lacked if each.landed_on != target.branch):
        run.warn_once(f"{packet.id} will not see the work of {other.id}, which landed on {other.landed_on}.")
    if not (names := [each.id for each in lacked if each.landed_on == target.branch]):
        return []
    restore_lost_work(run, target)
    return run.ledger.read(lambda state: [each for each in names if state.packet(each).lost])


def published(state: State) -> list[PacketState]:
    return [each for each in state.packets(Selection(needs_person=True, phases=("DONE",))) if each.published]


def notice_merged(run: Run, target: Target) -> None:
    """Published work counts as landed once the target has had it, by a merge or a squash."""
    has_forge = run.ledger.config.forge.kind is not None
    waiting = [each for each in run.ledger.read(published) if not (has_forge and is_left_to_forge(each))]
    lacked = {each.id for each in lacked_by(run.git, target.tip(), waiting, target)}
    events = [
        LandingFinished(packet=each.id, request=each.worked, target=target.branch, commit=each.commit)
        for each in waiting
        if each.id not in lacked and each.worked and each.commit
    ]

    def decide(state: State) -> list[Event]:
        return [each for each in events if state.packet(each.packet).published]

    run.ledger.transact(decide, actor=ACTOR)
