"""Plan the commits, check them as they will stand, record the copies, and move the branch."""

import os
from collections.abc import Sequence

from msgspec import Struct

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.requests import CheckRan, CheckRun, CommitPicked
from charter.git.rewrites import copy_of
from charter.git.target import Target, Unmovable, upstream_of
from charter.harness.context import Observer, Run, start_run
from charter.harness.landing.picking.plan import Planner, Step
from charter.harness.workspace.checks import DEFAULT_MINUTES, checks_for, clean_place
from charter.harness.workspace.station import open_station
from charter.harness.workspace.unaccepted_edits import require_accepted_settings
from charter.ledger.core import Ledger
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.projections.requests import last_runs
from charter.projections.state import State
from charter.rules.ids import packet_named
from charter.rules.picking import Why
from charter.rules.threads import thread_of, with_children


class Picked(Struct, kw_only=True):
    """One commit for the branch. It is `extra` if it is other work than was named, which `needed_by` needs."""

    packet: str
    title: str
    why: Why
    needed_by: str | None
    extra: bool
    original: str
    commit: str | None  # on the branch; null in a dry run


class Landed(Struct, kw_only=True):
    """With nothing `picked`, the branch had all the work already."""

    branch: str
    created: bool
    old_commit: str
    commit: str | None  # its new tip, if it moved
    picked: list[Picked]
    checks: list[CheckRun]
    verified: bool  # a required check ran, and all of them passed


def land(
    ledger: Ledger,
    packet_ids: Sequence[str] | str,
    *,
    into: str,
    yes: bool = False,
    dry_run: bool = False,
    observer: Observer | None = None,
) -> Landed:
    """Bring packets, their revisions and what they depend on to a local branch, checked as they will stand there.

    It brings all of them or none. Other work than was named comes only with `yes`. `dry_run` says what would come.
    """
    names = [packet_ids] if isinstance(packet_ids, str) else packet_ids
    if not names:
        raise BadInput("Say which packets to bring.", "As in: charter land wp-a1b2 --into main")
    if ledger.location.git_dir is None:
        raise BadInput("Only a git repository has branches.", "The work is in your files already.")
    with start_run(ledger, observer) as run:
        branch = Target(run.git, into)
        if run.git.run("check-ref-format", "--branch", into, ok=None).stdout != os.fsencode(f"{into}\n"):
            raise BadInput(f"{into!r} cannot be the name of a branch.", "See `git help check-ref-format`.")
        tip = branch.find_tip()
        start = tip or _start_of(run, into)
        steps = ledger.read(lambda state: _plan(run, state, names, into, start))
        picked = [_picked(step) for step in steps]
        landed = Landed(
            branch=into, created=tip is None, old_commit=start, commit=None, picked=picked, checks=[], verified=False
        )
        if dry_run or not (steps or landed.created):
            return landed
        if not yes and (extra := [each.packet for each in picked if each.extra]):
            raise CharterError(
                f"That must also bring {', '.join(dict.fromkeys(extra))}.",
                "Name them too, or give --yes. --dry-run says why each is needed.",
                code="needs_confirmation",
            )
        require_accepted_settings(ledger, run.git)
        _carry_out(run, branch, steps, landed)
        return landed


def _start_of(run: Run, branch: str) -> str:
    """A new branch starts where `git switch` would start it."""
    if (start := run.git.resolve(upstream_of(run.git, branch) or "HEAD")) is None:
        raise BadInput(f"The branch {branch} does not exist, and there is no commit to start it from.", "Create it.")
    return start


def _plan(run: Run, state: State, names: Sequence[str], branch: str, tip: str) -> list[Step]:
    planner, named = Planner(run, branch, tip), [packet_named(state, name) for name in names]
    steps = planner.plan(state, named)
    for packet in named:
        if _is_only_in_a_checkout(state, packet):
            raise CharterError(
                f"{packet.id} was done in a checkout, so it has no commit to bring.",
                "Commit its edits with git.",
                code="no_commit",
            )
    return steps


def _is_only_in_a_checkout(state: State, packet: PacketState) -> bool:
    parts = [part for member in thread_of(state, packet) for part in with_children(state, member)]
    records = (state.request(part.worked).recorded for part in parts if part.phase == "DONE" and part.worked)
    return any(each and each.base_commit is None and each.files_changed for each in records)


def _picked(step: Step) -> Picked:
    need = step.need
    return Picked(
        packet=need.packet.id,
        title=title_of(need.packet.work),
        why=need.why,
        needed_by=need.needed_by,
        extra=need.is_extra,
        original=step.landed.commit,
        commit=None,
    )


def _carry_out(run: Run, branch: Target, steps: Sequence[Step], landed: Landed) -> None:
    git, commit = run.git, landed.old_commit
    for step, picked in zip(steps, landed.picked, strict=True):
        follows = step.original.parents == (commit,)  # then it needs no copy
        commit = picked.commit = step.original.id if follows else copy_of(git, step.original, step.tree, commit)
    if steps:
        landed.checks = _check(run, steps, landed)
        landed.verified = any(check.required for check in landed.checks)
        _record(run, steps, landed)
    if not branch.advance(None if landed.created else landed.old_commit, commit):
        raise Unmovable(f"{branch.branch} moved while the checks ran, so nothing was brought.", "Run this again.")
    landed.commit = commit


def _check(run: Run, steps: Sequence[Step], landed: Landed) -> list[CheckRun]:
    """The project's checks and those of every packet, each once, on the final tree."""
    git, ledger, tree = run.git, run.ledger, steps[-1].tree
    git.keep(*(step.tree for step in steps))
    files = git.changed_paths(git.tree_of(landed.old_commit), tree)
    due = {
        planned.check: (planned, step)
        for step in steps
        for planned in checks_for(step.need.packet.work, ledger.config.checks, files)
        if planned.check.required
    }
    if not due:
        return []
    checks: list[CheckRun] = []
    with open_station(run, run.guard) as station:
        place = clean_place(station, tree, landed.old_commit)
        for planned, step in due.values():
            minutes = max(DEFAULT_MINUTES, step.need.packet.work.timeout_minutes)
            runs = list(place.run([planned], minutes, run.observer.notice))
            _record_runs(ledger, step, tree, runs)
            checks += last_runs(runs)
            if not runs[-1].passed:
                raise CharterError(
                    f"`{planned.check.command}` fails on {landed.branch} with this work, so nothing was brought.\n"
                    + ledger.excerpt(runs[-1].output_blob, 2000).strip(),
                    "It may rely on a packet that you left out. Name that one too.",
                    code="checks_failed",
                )
    return checks


def _record_runs(ledger: Ledger, step: Step, tree: str, runs: Sequence[CheckRun]) -> None:
    packet, request = step.landed.packet, step.landed.request
    events = [CheckRan(packet=packet, request=request, tree=tree, purpose="land", check=each) for each in runs]
    ledger.transact(lambda state: events)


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
