"""Landing the revert of rejected work, checked like any other change."""

from charter.events.envelope import Event
from charter.events.errors import CharterError
from charter.events.requests import CheckRan, LandingAbandoned, LandingStarted
from charter.git.kept import keep_trees
from charter.git.rewrites import squashes_of
from charter.harness.commit_message import subject_for, trailers
from charter.harness.context import Job, Run, RunListener, known_flaky
from charter.harness.landing import LandingTurn, carry_out
from charter.harness.workspace import lacked_by, last_work
from charter.judge.change import Change, Leave, Policy
from charter.judge.checks import Checks
from charter.judge.files.splitting import pattern_for
from charter.judge.judging import judge, why_refused
from charter.ledger.core import Ledger
from charter.names import some_names
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.attempts import ACTOR
from charter.rules.steering import refuse_while_landing
from charter.signing.approval_rules import changes_rules, read_rulebook

_BRANCHES = ("refs/heads", "refs/remotes")


def landed_on(ledger: Ledger, packet: PacketState) -> str:
    """The branch that has the packet's commit. Work that did not land cannot be reverted."""
    last = last_work(ledger, packet)
    undo = f" `charter show {packet.id} --diff | git apply -R` undoes its edits in the checkout."
    if not (packet.has_landed and last and last.workspace and last.workspace.target):
        raise CharterError(
            f"{packet.id} landed no commit, so there is none to revert.",
            "Cancel it without --revert." + (undo if last and last.workspace and not last.workspace.target else ""),
        )
    return packet.landed_on or last.workspace.target


def land_revert(run: Run, packet: PacketState) -> str | None:
    """The revert's commit, or None if the target no longer has the change."""
    ledger, git, target = run.ledger, run.git, run.target(landed_on(run.ledger, packet))
    ids = Job(run, packet.id, packet.worked or "").ids
    again = f"run `charter cancel {packet.id} --revert` again"
    target.obtain(packet.commit or "")
    with LandingTurn(run, target).taken(run.guard):
        while True:
            tip = target.tip()
            if packet.reverted and not _has_come_back(run, packet, tip):
                return None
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
            keep_trees(git, tree)
            if trouble := _trouble(run, packet, tip, tree):
                raise CharterError(
                    f"{packet.id} is rejected, but nothing landed, since without it {trouble}",
                    f"Revert or mend what depends on it, and {again}.",
                    code="revert_failed",
                )
            message = f'Revert "{subject_for(packet)[:60]}"\n\nThis reverts commit {packet.commit}.'
            commit = git.lasting_commit(tree, [tip], f"{message}\n\n{trailers(ledger, packet.id, ids['request'])}")
            intent = LandingStarted(**ids, target=target.branch, old_commit=tip, commit=commit, revert=True, run=run.id)
            _append(run, packet, intent, actor=None)  # the person who asked for it
            if carry_out(run, intent):
                return commit


def _has_come_back(run: Run, packet: PacketState, tip: str) -> bool:
    """A target that was reset may have the work and not its revert. Other work with the same lines does not count."""
    search = ("--no-show-signature", "--format=%B", "--fixed-strings", f"--grep=Charter-Request: {packet.worked}")
    messages = run.git.text("log", *search, tip, "--")
    return bool(messages) and f"This reverts commit {packet.commit}." not in messages


def branches_with(run: Run, packet: PacketState) -> list[str]:
    """The branches, other than Charter's own, whose files still have this work."""
    git, request, commit = run.git, packet.worked or "", packet.commit or ""
    lacked_by(run.git, "HEAD", [packet])  # which notices a squash there
    search = ("--fixed-strings", f"--grep=Charter-Request: {request}", "--branches", "--remotes", f"^{commit}^", "--")
    copies = [*git.text("rev-list", *search).split(), *squashes_of(git, request)]
    holders = git.objects.ids([commit, packet.merge_commit or commit, *copies])
    containing = (f"--contains={each}" for each in holders)
    listed = git.text("for-each-ref", "--format=%(refname:short) %(tree) %(symref)", *containing, *_BRANCHES)
    branches = (line.split() for line in listed.splitlines())
    work, before = git.tree_of(commit), git.tree_of(f"{commit}^")
    return [
        name
        for name, tree, *alias in branches
        if not alias and "/charter/" not in f"/{name}" and git.transplant(work, before, tree) != (tree, ())
    ]


def _trouble(run: Run, packet: PacketState, tip: str, tree: str) -> str | None:
    """The project's checks judge a revert. It may remove the tests in the files that it changes."""
    change, ids = Change(run.repository, run.git.tree_of(tip), tree), Job(run, packet.id, packet.worked or "").ids
    policy = Policy(
        checks=run.ledger.config.checks,
        asks=frozenset({"results", "tests_kept"}),
        purpose="revert",
        leave=Leave(protected=run.ledger.config.protected, may_change=tuple(map(pattern_for, change.paths))),
        flaky=known_flaky(run.ledger),
    )
    listener = RunListener(run, lambda on, purpose, check: CheckRan(**ids, tree=on, purpose=purpose, check=check))
    with Checks(run.machine, listener, parent=tip) as checks:
        return why_refused(judge(change, policy, checks))


def _refuse_guarded_paths(run: Run, packet: PacketState, before: str, after: str) -> None:
    """Nobody has signed the revert, and it has no packet of its own in which to wait."""
    book, paths = read_rulebook(run.git, before), run.git.changed_paths(before, after)
    for guarded in book.due(paths, changes_rules=changes_rules(run.git, book, after)).values():
        raise CharterError(
            f"{packet.id} is rejected, but its revert changes {some_names(guarded)}, which needs approval.",
            f'Run `charter revise {packet.id} --note "Undo this"`, and have that packet approved.',
            code="revert_failed",
        )


def _append(run: Run, rejected: PacketState, *events: Event, actor: str | None = ACTOR) -> None:
    def decide(state: State) -> tuple[Event, ...]:
        packet = state.packet(rejected.id)
        refuse_while_landing(packet)
        if packet.phase != "CANCELLED" or packet.commit != rejected.commit:
            raise CharterError(f"{packet.id} was retried meanwhile, so its revert did not land.")
        return events

    run.ledger.transact(decide, actor=actor)
