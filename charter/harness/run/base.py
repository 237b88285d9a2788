"""Taking the user's new commits into the target, unless the two only work apart."""

import shlex

from charter.git.combination import Combination, combine
from charter.git.target import Target
from charter.harness.context import Run
from charter.harness.run.base_checks import why_red
from charter.harness.workspace.repair import REPAIR_KEY, landed_repairs
from charter.projections.packets import CLAIMED
from charter.projections.state import Selection, State
from charter.rules.names import some_names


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
    together, *apart = map(run.git.tree_of, (combination.commit, base, tip))
    if together in apart:
        return None
    if run.ledger.config.checks:
        run.observer.notice("Checking your new commits together with the landed work.")
    if not (failure := why_red(run, together)) or any(why_red(run, each) for each in apart):
        return None
    return f"each passes alone, but together `{failure}` fails"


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
