"""Plan the commits, check them as they will stand, record the copies, and move the branch."""

import os
from collections.abc import Sequence

from msgspec import Struct

from charter.events.envelope import Event
from charter.events.errors import BadInput, CharterError
from charter.events.requests import CheckPurpose, CheckRan, CheckRun, CommitPicked, LandingAbandoned, LandingFinished
from charter.git.rewrites import Commit, commits, copy_of
from charter.git.target import Target, Unmovable, upstream_of
from charter.harness.checkout import require_accepted_settings
from charter.harness.context import Observer, Run, RunListener, as_recorded, known_flaky, start_run
from charter.judge.change import Change, Leave, Policy
from charter.judge.checks import DEFAULT_MINUTES, Checks
from charter.judge.files.splitting import pattern_for
from charter.judge.judging import Verdict, judge, why_refused
from charter.ledger.core import Ledger
from charter.packets.views import title_of
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.ids import packet_named
from charter.rules.names import some_names
from charter.rules.picking import Need, Why, needs, require_takeable
from charter.rules.threads import thread_of, with_children

# Which commits go to the branch, in which order, and the tree after each. Nothing here moves or records.

MAX_OVERLAPS = 100  # earlier commits in the files of one conflict


class Step(Struct, frozen=True):
    need: Need
    landed: LandingFinished
    original: Commit
    tree: str


class _Clash(Struct, frozen=True):
    landed: LandingFinished
    paths: tuple[str, ...]


class Planner:
    def __init__(self, run: Run, branch: str, tip: str) -> None:
        self._run, self._git = run, run.git
        self._branch, self._tip = branch, tip
        self._originals: dict[str, Commit] = {}
        self._lacking: dict[str, list[LandingFinished]] = {}

    def plan(self, state: State, named: Sequence[PacketState]) -> list[Step]:
        """A commit that does not apply brings the earlier packets whose lines it changes, and no more than it must."""
        wanted, overlaps = [Need(packet, "named") for packet in named], list[Need]()
        require_takeable(self._needs(state, wanted))
        while isinstance(result := self._apply(state, [*wanted, *overlaps]), _Clash):
            overlaps.append(self._overlap(state, result, [*wanted, *overlaps]))
        for overlap in overlaps[:-1]:
            fewer = [each for each in overlaps if each is not overlap]
            if not isinstance(shorter := self._apply(state, [*wanted, *fewer]), _Clash):
                overlaps, result = fewer, shorter
        require_takeable(self._needs(state, [*wanted, *overlaps]))
        return result

    def _landings(self, state: State, packet: PacketState) -> list[LandingFinished]:
        """Those that were not reverted. A packet that was rejected and then retried has several."""
        found: list[LandingFinished] = []
        for event in self._run.ledger.log.segments.events_at(state.places(packet.id)):
            match event:
                case LandingFinished(revert=True) | LandingAbandoned(already_reverted=True):
                    found = found[:-1]
                case LandingFinished():
                    found.append(event)
        return found

    def _needs(self, state: State, roots: Sequence[Need]) -> list[Need]:
        return needs(state, roots, lambda packet: bool(packet.commit) and not self._lacks(state, packet))

    def _lacks(self, state: State, packet: PacketState) -> list[LandingFinished]:
        if packet.id not in self._lacking:
            self._lacking[packet.id] = [each for each in self._landings(state, packet) if not self._is_there(each)]
        return self._lacking[packet.id]

    def _is_there(self, landed: LandingFinished) -> bool:
        """As it is, or as a copy or a squash, which keep its trailers."""
        original = self._original(landed)
        if self._git.is_ancestor(original.id, self._tip):
            return True
        return any(original.marks & each.marks for each in commits(self._git, self._tip, original.id))

    def _original(self, landed: LandingFinished) -> Commit:
        if landed.commit not in self._originals:
            if not self._git.resolve(landed.commit):
                self._run.target(landed.target).find_tip()  # with a shared ledger, this fetches it
            if not self._git.resolve(landed.commit):
                raise CharterError(
                    f"The commit {landed.commit[:12]} of {landed.packet} is not in this repository.",
                    f"Fetch or restore the branch {landed.target}.",
                )
            self._originals[landed.commit] = commits(self._git, landed.commit, f"{landed.commit}^")[-1]
        return self._originals[landed.commit]

    def _apply(self, state: State, roots: Sequence[Need]) -> list[Step] | _Clash:
        """In the order in which they landed. One that changes nothing, as after a squash, is left out."""
        git, steps = self._git, list[Step]()
        tree = git.tree_of(self._tip)
        todo = [(landed, need) for need in self._needs(state, roots) for landed in self._lacks(state, need.packet)]
        for landed, need in sorted(todo, key=lambda each: each[0].seq):
            self._run.guard()
            original = self._original(landed)
            after, conflicts = git.transplant(git.tree_of(original.parents[0]), original.tree, tree)
            if conflicts:
                return _Clash(landed, conflicts)
            if after != tree:
                steps.append(Step(need, landed, original, after))
            tree = after
        return steps

    def _overlap(self, state: State, conflict: _Clash, roots: Sequence[Need]) -> Need:
        """The latest packet before the conflicting commit that changed the same files, and is not yet coming."""
        coming, landed = {need.packet.id for need in self._needs(state, roots)}, conflict.landed
        trailer = "--format=%(trailers:key=Charter-Packet,valueonly)"
        options = (f"-{MAX_OVERLAPS}", "--no-merges", "--no-show-signature", trailer, f"{self._tip}..{landed.commit}^")
        for name in self._git.text("--literal-pathspecs", "log", *options, "--", *conflict.paths).split():
            if name not in coming and (packet := state.find_packet(name)) and self._lacks(state, packet):
                return Need(packet, "overlap", landed.packet, is_extra=True)
        raise CharterError(
            f"{landed.packet} conflicts with {self._branch} in {some_names(conflict.paths)}.",
            f"Nothing was changed. Resolve it by hand, with `git cherry-pick {landed.commit[:12]}` on that branch.",
            code="conflict",
        )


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
        verdict = _judge(run, steps, landed)
        landed.checks, landed.verified = [as_recorded(run.ledger, ran) for ran in verdict.runs], verdict.verified
        _record(run, steps, landed)
    if not branch.advance(None if landed.created else landed.old_commit, commit):
        raise Unmovable(f"{branch.branch} moved while the checks ran, so nothing was brought.", "Run this again.")
    landed.commit = commit


def _judge(run: Run, steps: Sequence[Step], landed: Landed) -> Verdict:
    """The project's checks and those of every packet, on the final tree. What each packet was allowed still holds."""
    git, config, packets = run.git, run.ledger.config, [step.need.packet for step in steps]
    git.keep(*(step.tree for step in steps))
    change = Change(run.repository, git.tree_of(landed.old_commit), steps[-1].tree)
    owners = {check.command: step.landed for step in reversed(steps) for check in step.need.packet.work.checks()}
    due = (*(check for packet in packets for check in packet.work.checks()), *config.checks)
    may_change = [*map(pattern_for, change.paths), *(each for packet in packets for each in packet.work.may_change)]
    policy = Policy(
        checks=tuple(check for check in due if check.required),
        asks=frozenset({"results", "tests_kept"}),
        purpose="land",
        leave=Leave(protected=config.protected, may_change=tuple(may_change)),
        is_approved=any(packet.approved_tree for packet in packets),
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
            "It may rely on a packet that you left out. Name that one too.",
            code="checks_failed",
        )
    return verdict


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
