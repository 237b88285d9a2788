"""Landing the revert of rejected work, checked like any other change."""

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.requests import CheckRan, LandingAbandoned, LandingStarted
from charter.harness.context import ACTOR, Job, Run
from charter.harness.landing.land import carry_out
from charter.harness.landing.lock import LandingLock
from charter.harness.workspace.checkout import last_work
from charter.harness.workspace.checks import checks_for, clean_place
from charter.harness.workspace.commit_message import subject_for, trailers
from charter.harness.workspace.station import open_station
from charter.ledger.core import Ledger
from charter.projections.packets import PacketState
from charter.projections.requests import last_runs
from charter.projections.state import State
from charter.rules.names import some_names
from charter.rules.steering import refuse_while_landing
from charter.signing.approval_rules import changes_rules, read_rulebook


def landed_on(ledger: Ledger, packet: PacketState) -> str:
    """The branch that has the packet's commit. Work that did not land cannot be reverted."""
    last = last_work(ledger, packet)
    undo = f" `charter show {packet.id} --diff | git apply -R` undoes its edits in the checkout."
    if not (packet.commit and not packet.published and last and last.workspace and last.workspace.target):
        raise CharterError(
            f"{packet.id} landed no commit, so there is none to revert.",
            "Cancel it without --revert." + (undo if last and last.workspace and not last.workspace.target else ""),
        )
    return packet.landed_on or last.workspace.target


def land_revert(run: Run, packet: PacketState) -> str | None:
    """The revert's commit, or None if the target no longer has the change. Only the project's checks judge it."""
    ledger, git, target = run.ledger, run.git, run.target(landed_on(run.ledger, packet))
    ids = Job(run, packet.id, packet.worked or "").ids
    again = f"run `charter cancel {packet.id} --revert` again"
    with LandingLock(run, run.guard) as lock, open_station(run, run.guard) as station:
        lock.take(target)
        while True:
            tip = target.tip()
            onto = git.tree_of(tip)
            tree, conflicts = git.transplant(git.tree_of(packet.commit or ""), git.tree_of(f"{packet.commit}^"), onto)
            if conflicts:
                raise CharterError(
                    f"{packet.id} is rejected, but its revert conflicts with later work: {', '.join(conflicts[:10])}.",
                    f"Revert that work first and {again}, or use `git revert {(packet.commit or '')[:12]}`.",
                    code="revert_failed",
                )
            if tree == onto:
                if not packet.reverted:
                    _append(run, packet, LandingAbandoned(**ids, reason="nothing to revert", already_reverted=True))
                return None
            _refuse_guarded_paths(run, packet, onto, tree)
            git.keep(tree)
            checks = checks_for(None, ledger.config.checks, git.changed_paths(onto, tree))
            runs = list(clean_place(station, tree, tip).run(checks)) if checks else []
            _append(run, packet, *(CheckRan(**ids, tree=tree, purpose="revert", check=each) for each in runs))
            if failed := next((each for each in last_runs(runs) if each.required and not each.passed), None):
                said = ledger.excerpt(failed.output_blob, 2000).strip()
                raise CharterError(
                    f"{packet.id} is rejected, but `{failed.command}` fails without it, so nothing landed.\n{said}",
                    f"Revert or mend what depends on it, and {again}.",
                    code="revert_failed",
                )
            message = f'Revert "{subject_for(packet)[:60]}"\n\nThis reverts commit {packet.commit}.'
            commit = git.lasting_commit(tree, [tip], f"{message}\n\n{trailers(ledger, packet.id, ids['request'])}")
            intent = LandingStarted(**ids, target=target.branch, old_commit=tip, commit=commit, revert=True, run=run.id)
            _append(run, packet, intent)
            if carry_out(run, intent):
                return commit


def _refuse_guarded_paths(run: Run, packet: PacketState, before: str, after: str) -> None:
    """Nobody has signed the revert, and it has no packet of its own in which to wait."""
    book, paths = read_rulebook(run.git, before), run.git.changed_paths(before, after)
    for guarded in book.due(paths, changes_rules=changes_rules(run.git, book, after)).values():
        raise CharterError(
            f"{packet.id} is rejected, but its revert changes {some_names(guarded)}, which needs approval.",
            f'Run `charter revise {packet.id} --note "Undo this"`, and have that packet approved.',
            code="revert_failed",
        )


def _append(run: Run, rejected: PacketState, *events: Event) -> None:
    def decide(state: State) -> tuple[Event, ...]:
        packet = state.packet(rejected.id)
        refuse_while_landing(packet)
        if packet.phase != "CANCELLED" or packet.commit != rejected.commit:
            raise CharterError(f"{packet.id} was retried meanwhile, so its revert did not land.")
        return events

    run.ledger.transact(decide, actor=ACTOR)
