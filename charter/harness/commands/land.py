"""`land`: check the planned commits as they will stand on a branch, record the copies, and move the branch."""

import os
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.packets import ResultRecorded
from charter.events.requests import CheckPurpose, CheckRan, CheckRun, CommitPicked
from charter.events.work import Check
from charter.git.kept import keep_trees
from charter.git.remote_target import RemoteTarget
from charter.git.rewrites import copy_of
from charter.git.target import Target, Unmovable, upstream_of
from charter.git.worktrees import branch_of
from charter.harness.checkout import require_accepted_settings
from charter.harness.commands.land_plan import Plan, Planner, Step
from charter.harness.context import Observer, Run, RunListener, as_recorded, known_flaky, start_run
from charter.harness.target import finish_repairs
from charter.judge.change import Approval, Change, Leave, Policy
from charter.judge.checks import DEFAULT_MINUTES, Checks
from charter.judge.files.splitting import pattern_for
from charter.judge.judging import Verdict, judge, why_refused
from charter.ledger.core import Ledger
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.evidence import MAX_LISTED_FILES
from charter.rules.ids import packet_named
from charter.rules.picking import Why


class Picked(Struct, kw_only=True):
    """One commit for the branch. It is `extra` if it is other work than was named, which `needed_by` needs."""

    packet: str
    title: str
    why: Why
    needed_by: str | None
    extra: bool
    original: str
    commit: str | None  # on the branch; null in a dry run
    revert: bool = False  # it undoes the packet's work, which the branch has


class LeftOut(Struct, kw_only=True):
    packet: str
    title: str
    code: str  # rejected, not_done, lost, conflict, or left_out if it needs one of those
    reason: str
    hint: str


class Landed(Struct, kw_only=True):
    """With nothing `picked`, the branch had all the work that can come."""

    branch: str
    created: bool
    old_commit: str
    commit: str | None  # its new tip, if it moved
    picked: list[Picked]
    checks: list[CheckRun]
    verified: bool  # a required check ran, and all of them passed
    left_out: list[LeftOut] = []


def land(
    ledger: Ledger,
    packet_ids: Sequence[str] | str | None = None,
    *,
    into: str | None = None,
    yes: bool = False,
    dry_run: bool = False,
    confirm: Callable[[Landed], bool] | None = None,
    observer: Observer | None = None,
) -> Landed:
    """Bring all accepted work, or only some packets, to the current branch or `into`, checked as it will stand there.

    Named packets bring their revisions, and what they depend on if `yes` is given: all of that, or nothing.
    `dry_run` says what would come. `confirm` is shown the same, and says whether to bring it.
    """
    names = [packet_ids] if isinstance(packet_ids, str) else packet_ids
    if names is not None and not names:
        raise BadInput("The list of packets is empty.", "Name some, or leave it out to bring all accepted work.")
    if ledger.location.git_dir is None:
        raise BadInput("Only a git repository has branches.", "The work is in your files already.")
    with start_run(ledger, observer) as run:
        branch = _branch_named(run, into)
        tip = branch.find_tip()
        start, target_tip = tip or _start_of(run, branch.branch), _tip_of_target(run, fetch=not names)
        if target_tip and not (names or dry_run):
            finish_repairs(run, target := run.target(ledger.config.worktree.target))
            target_tip = target.tip()

        def make_plan(state: State) -> Plan:
            planner = Planner(run, state, branch.branch, start, target_tip)
            return (
                planner.of_packets([packet_named(state, each) for each in names]) if names else planner.of_everything()
            )

        plan = ledger.read(make_plan)
        landed = Landed(
            branch=branch.branch,
            created=tip is None,
            old_commit=start,
            commit=None,
            picked=[_picked(step) for step in plan.steps],
            checks=[],
            verified=False,
            left_out=ledger.read(lambda state: _left_out(state, plan)),
        )
        if dry_run or not (plan.steps or landed.created) or (confirm and not confirm(landed)):
            return landed
        if names and not (yes or confirm) and (extra := [each.packet for each in landed.picked if each.extra]):
            raise CharterError(
                f"That must also bring {', '.join(dict.fromkeys(extra))}.",
                "Name them too, or give --yes. --dry-run says why each is needed.",
                code="needs_confirmation",
            )
        require_accepted_settings(ledger, run.git)
        _carry_out(run, branch, plan, landed)
        return landed


def _branch_named(run: Run, into: str | None) -> Target:
    if (name := branch_of(run.git) if into is None else into) is None:
        raise BadInput("You are on no branch, since HEAD is detached.", "Switch to one, or give --into BRANCH.")
    if run.git.run("check-ref-format", "--branch", name, ok=None).stdout != os.fsencode(f"{name}\n"):
        raise BadInput(f"{name!r} cannot be the name of a branch.", "See `git help check-ref-format`.")
    return Target(run.git, name)


def _tip_of_target(run: Run, *, fetch: bool) -> str | None:
    """Named packets can be taken while a team's git remote is away."""
    target = run.target(run.ledger.config.worktree.target)
    if isinstance(target, RemoteTarget) and not (fetch and target.has_remote()):
        return run.git.resolve(target.tracking_ref)
    return target.find_tip()


def _start_of(run: Run, branch: str) -> str:
    """A new branch starts where `git switch` would start it."""
    if (start := run.git.resolve(upstream_of(run.git, branch) or "HEAD")) is None:
        raise BadInput(f"The branch {branch} does not exist, and there is no commit to start it from.", "Create it.")
    return start


def _left_out(state: State, plan: Plan) -> list[LeftOut]:
    packets = sorted(map(state.packet, plan.left_out), key=lambda each: each.commit_seq)
    return [
        LeftOut(
            packet=each.id, title=title_of(each.work, each.verdict), code=why.code, reason=why.message, hint=why.hint
        )
        for each in packets
        for why in [plan.left_out[each.id]]
    ]


def _picked(step: Step) -> Picked:
    need = step.need
    return Picked(
        packet=need.packet.id,
        title=title_of(need.packet.work, need.packet.verdict),
        why=need.why,
        needed_by=need.needed_by,
        extra=need.is_extra,
        original=step.landed.commit,
        commit=None,
        revert=step.landed.revert,
    )


def _carry_out(run: Run, branch: Target, plan: Plan, landed: Landed) -> None:
    git, steps, commit = run.git, plan.steps, landed.old_commit
    for step, picked in zip(steps, landed.picked, strict=True):
        needs_copy = not plan.whole and step.original.parents != (commit,)
        commit = picked.commit = copy_of(git, step.original, step.tree, commit) if needs_copy else step.original.id
    if plan.whole and git.is_ancestor(landed.old_commit, plan.whole):
        commit = plan.whole
    elif plan.whole:
        message = f"Merge branch '{run.ledger.config.worktree.target}' into {branch.branch}"
        commit = git.lasting_commit(plan.tree, [landed.old_commit, plan.whole], message)
    if steps:
        verdict = _judge(run, steps, plan.tree, landed)
        landed.checks, landed.verified = [as_recorded(run.ledger, ran) for ran in verdict.runs], verdict.verified
        _record(run, steps, landed)
    if not branch.advance(None if landed.created else landed.old_commit, commit):
        raise Unmovable(f"{branch.branch} moved while the checks ran, so nothing was brought.", "Run this again.")
    landed.commit = commit


def _judge(run: Run, steps: Sequence[Step], tree: str, landed: Landed) -> Verdict:
    """The project's checks and those of every packet, on the final tree. What each packet was allowed still holds."""
    git, config, packets = run.git, run.ledger.config, [step.need.packet for step in steps]
    keep_trees(git, tree, *(step.tree for step in steps))
    change = Change(run.repository, git.tree_of(landed.old_commit), tree)
    own = run.ledger.read(lambda state: [(check, step) for step in steps for check in _checks_of(state, step)])
    owners = {check.command: step.landed for check, step in reversed(own)}
    due = dict.fromkeys([*(check for check, _ in own), *config.checks])
    may_change = [*map(pattern_for, change.paths), *(each for packet in packets for each in packet.work.may_change)]
    holds = run.ledger.read(lambda state: [tests for each in packets for tests in _approved_holds(state, each)])
    approved = frozenset(test for tests in holds for test in tests)
    approval: Approval | None = "edits_to_tests" if any(packet.approved_tree for packet in packets) else None
    if any(len(tests) >= MAX_LISTED_FILES for tests in holds):  # the log may not name them all
        approval = "whole"
    policy = Policy(
        checks=tuple(check for check in due if check.required),
        asks=frozenset({"results", "tests_kept"}),
        purpose="land",
        leave=Leave(protected=config.protected, may_change=tuple(may_change), may_vanish=approved),
        approval=approval,
        flaky=known_flaky(run.ledger),
    )

    def event_for(tree: str, purpose: CheckPurpose, check: CheckRun) -> CheckRan:
        owner = owners.get(check.written or check.command, steps[-1].landed)
        return CheckRan(packet=owner.packet, request=owner.request, tree=tree, purpose=purpose, check=check)

    listener = RunListener(run, event_for, say=run.observer.notice)
    with Checks(run.machine, listener, parent=landed.old_commit) as checks:
        checks.minutes = max(DEFAULT_MINUTES, *(packet.work.timeout_minutes for packet in packets))
        verdict = judge(change, policy, checks)
    if trouble := why_refused(verdict):
        raise CharterError(
            f"Nothing was brought, since on {landed.branch} with this work {trouble}",
            "It may rely on a packet that is left out, or clash with another. "
            "`charter land ID` takes one at a time: start with the oldest.",
            code="checks_failed",
        )
    return verdict


def _checks_of(state: State, step: Step) -> tuple[Check, ...]:
    """A divided packet may have no commit of its own, so its parts bring its checks."""
    need = step.need
    whole = state.packet(need.needed_by).work.checks() if need.why == "part" and need.needed_by else ()
    return () if step.landed.revert else (*need.packet.work.checks(), *whole)


def _approved_holds(state: State, packet: PacketState) -> Iterator[tuple[str, ...]]:
    """The tests that it was held for each time, if a person then approved it."""
    for event in state.events_of(packet.id) if packet.approved_tree else ():
        if isinstance(event, ResultRecorded):
            yield event.verdict.held_tests


def _record(run: Run, steps: Sequence[Step], landed: Landed) -> None:
    """Before the branch moves, so that no branch ever has a copy which the ledger does not know."""

    def decide(state: State) -> list[Event]:
        for step in steps:
            before, now = step.need.packet, state.packet(step.need.packet.id)
            if (now.phase, now.reverted, now.revisions) != (before.phase, before.reverted, before.revisions):
                message = f"{now.id} changed while the checks ran, so nothing was brought."
                raise CharterError(message, f"Read `charter show {now.id}` again.")
        return [
            CommitPicked(
                packet=step.landed.packet,
                request=step.landed.request,
                branch=landed.branch,
                original=picked.original,
                commit=picked.commit or "",
                tree=step.tree,
            )
            for step, picked in zip(steps, landed.picked, strict=True)
        ]

    run.ledger.transact(decide)
