"""Planning a `land`: which commits come to a branch, and the tree after each. This moves and records nothing."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from charter.events.errors import CharterError
from charter.events.packets import PacketLost, PhaseChanged
from charter.events.requests import LandingAbandoned, LandingFinished
from charter.git.commits import Commit, commits_between, read_commits
from charter.git.rewrites import ahead_of, already_in, by_request
from charter.harness.context import Run
from charter.harness.target import landed_packets
from charter.harness.workspace import holdings
from charter.names import some_names
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.picking import Need, needs, refusal
from charter.rules.threads import thread_of, with_children

MAX_OVERLAPS = 100  # earlier commits in the files of one conflict


class Step(Struct, frozen=True):
    need: Need
    landed: LandingFinished
    original: Commit
    tree: str


class Plan(Struct, frozen=True):
    """With `whole`, the branch takes that very commit of the target. Otherwise it takes the steps one by one."""

    steps: list[Step]
    tree: str
    whole: str | None = None
    left_out: dict[str, CharterError] = {}  # why, for each packet


class _Clash(Struct, frozen=True):
    landed: LandingFinished
    paths: tuple[str, ...]


class Planner:
    def __init__(self, run: Run, state: State, branch: str, tip: str, target_tip: str | None) -> None:
        self._run, self._git, self._state = run, run.git, state
        self._branch, self._tip, self._target_tip = branch, tip, target_tip
        self._landed = landed_packets(state)
        self._held = holdings(run.git, tip, self._landed)
        self._ahead = ahead_of(run.git, target_tip, tip) if target_tip else []
        self._held.learn(by_request(already_in(run.git, tip, target_tip, self._ahead)) if target_tip else {})
        self._originals: dict[str, Commit] = {}
        self._lacking: dict[str, list[LandingFinished]] = {}

    def of_packets(self, named: Sequence[PacketState]) -> Plan:
        """A commit that does not apply brings the earlier packets whose lines it changes, and no more than it must."""
        wanted, overlaps = [Need(packet, "named") for packet in named], list[Need]()
        self._require_takeable(wanted)
        while isinstance(result := self._apply([*wanted, *overlaps]), _Clash):
            if (overlap := self._overlap(result, [*wanted, *overlaps])) is None:
                raise self._conflict(result)
            overlaps.append(overlap)
        for overlap in overlaps[:-1]:
            fewer = [each for each in overlaps if each is not overlap]
            if not isinstance(shorter := self._apply([*wanted, *fewer]), _Clash):
                overlaps, result = fewer, shorter
        self._require_takeable([*wanted, *overlaps])
        for packet in named:
            if _is_only_in_a_checkout(self._state, packet):
                message = f"{packet.id} was done in a checkout, so it has no commit to bring."
                raise CharterError(message, "Commit its edits with git.", code="no_commit")
        return result

    def of_everything(self) -> Plan:
        """All that landed on the usual target, less what cannot come and what needs that."""
        wanted, left_out = list[Need](), dict[str, CharterError]()
        for packet in filter(self._is_due, reversed([*self._retried(), *self._landed])):
            if error := self._lost(packet) or next(self._refusals([Need(packet, "accepted")]), None):
                left_out[packet.id] = error
            else:
                wanted.insert(0, Need(packet, "accepted"))
        if not left_out and self._is_plain_fast_forward(wanted) and (whole := self._whole_target(wanted)):
            return whole
        while True:
            wanted = [each for each in wanted if not self._needs_left_out(each, left_out)]
            if not isinstance(result := self._apply(wanted), _Clash):
                return Plan(result.steps, result.tree, left_out=left_out)
            if not left_out and (whole := self._whole_target(wanted)):  # as after a repair, which only fits there
                return whole
            overlap, name = self._overlap(result, wanted), result.landed.packet
            left_out[name] = _needing(name, overlap.packet.id) if overlap else self._conflict(result)

    def _retried(self) -> list[PacketState]:
        """A retry forgets a packet's commit, but the branch may yet lack that commit's revert."""
        landed, known = {each.id for each in self._landed}, {each.worked for each in self._landed}
        unknown = [request for each in self._ahead for request, _ in each.marks if request not in known]
        requests = filter(None, map(self._state.find_request, unknown))
        names = dict.fromkeys(each.packet for each in requests if each.packet not in landed)
        return list(map(self._state.packet, names))

    def _is_due(self, packet: PacketState) -> bool:
        """A pull request's work reaches a branch through its merge, and its revert does not."""
        if packet.landed_on != self._run.ledger.config.worktree.target or packet.given_up:
            return False
        is_for_review = packet.work.expected_output.type == "pr"
        if packet.is_on_target and (is_for_review or self._held.names(packet.worked or "", packet.commit or "")):
            return False
        return bool(self._lacks(packet))

    def _lost(self, packet: PacketState) -> CharterError | None:
        if packet.phase == "DONE" and packet.lost:
            return CharterError(f"{packet.id} is lost: {packet.lost}.", "See `charter work`.", code="lost")
        absent = (each for each in self._lacks(packet) if not self._is_obtainable(each.commit, each.target))
        return next(map(_absent, absent), None)

    def _needs_left_out(self, root: Need, left_out: dict[str, CharterError]) -> bool:
        for need in self._needs([root]) if left_out else ():
            if need.packet.id in left_out:
                left_out.setdefault(root.packet.id, _needing(root.packet.id, need.packet.id))
                return True
        return False

    def _is_plain_fast_forward(self, wanted: Sequence[Need]) -> bool:
        """The target is ahead by just this work, and by the merges that took in the branch."""
        if not wanted or not self._target_tip or not self._git.is_ancestor(self._tip, self._target_tip):
            return False
        coming = commits_between(self._git, [self._tip], [self._target_tip])
        return sum(each.is_landing for each in coming) == len(self._todo(wanted))

    def _whole_target(self, wanted: Sequence[Need]) -> Plan | None:
        """None if the target lacks some of this work, would bring anything else, or conflicts with the branch."""
        if not self._target_tip or not all(each.is_charters for each in self._ahead):
            return None
        on_target = {mark: each for each in self._ahead if each.is_landing for mark in each.marks}
        steps = []
        for landed, need in self._todo(wanted):
            if (commit := on_target.pop(min(self._original(landed).marks, default=("", "")), None)) is None:
                return None
            steps.append(Step(need, landed, commit, commit.tree))
        undone = {each.worked for each in self._landed if each.reverted}
        if not all(request in undone or self._held.names(request) for request, _ in on_target):
            return None
        tree, conflicts = self._git.merge(self._tip, self._target_tip)
        if conflicts or any(step.landed.revert and self._is_missed_by_a_merge(step.original) for step in steps):
            return None
        return Plan(steps, tree, whole=self._target_tip)

    def _is_missed_by_a_merge(self, revert: Commit) -> bool:
        """A merge undoes only work that the branch and the target had when they parted."""
        git = self._git
        shared = git.tree_of(git.text("merge-base", self._tip, revert.id))
        return git.transplant(git.tree_of(revert.parents[0]), revert.tree, shared) == (shared, ())

    def _needs(self, roots: Sequence[Need]) -> list[Need]:
        return needs(self._state, roots, lambda packet: bool(packet.commit) and not self._lacks(packet))

    def _refusals(self, roots: Sequence[Need]) -> Iterator[CharterError]:
        """A reverted packet can be taken where that brings its revert."""
        coming = (need for need in self._needs(roots) if not self._lacks_a_revert(need.packet))
        return filter(None, map(refusal, coming))

    def _lacks_a_revert(self, packet: PacketState) -> bool:
        return not packet.is_on_target and any(each.revert for each in self._lacks(packet))

    def _require_takeable(self, roots: Sequence[Need]) -> None:
        for error in self._refusals(roots):
            raise error

    def _lacks(self, packet: PacketState) -> list[LandingFinished]:
        """Its landings that the branch lacks, and the reverts of those that it has. A retried packet has several."""
        if packet.id not in self._lacking:
            lacking: list[LandingFinished] = []
            last_is_there = is_lost = False
            for event in self._state.events_of(packet.id):
                match event:
                    case LandingFinished(revert=True) if last_is_there:
                        lacking += [] if self._held.has_copy_of(self._original(event)) else [event]
                    case LandingFinished(revert=True) | LandingAbandoned(already_reverted=True) if not last_is_there:
                        lacking = lacking[:-1]
                    case PacketLost():
                        is_lost = not event.found
                    case PhaseChanged(phase="CANCELLED") if is_lost:
                        lacking, is_lost = [], False
                    case LandingFinished():
                        last_is_there = self._is_there(event)
                        lacking += [] if last_is_there else [event]
            self._lacking[packet.id] = lacking
        return self._lacking[packet.id]

    def _is_there(self, landed: LandingFinished) -> bool:
        if self._held.names(landed.request, landed.commit):
            return True
        if not self._is_obtainable(landed.commit, landed.target):
            return False
        return self._held.has(landed.request, landed.commit) or self._git.is_ancestor(landed.commit, self._tip)

    def _is_obtainable(self, commit: str, target: str) -> bool:
        if not self._git.resolve(commit):
            self._run.target(target).obtain(commit)
            return self._git.resolve(commit) is not None
        return True

    def _original(self, landed: LandingFinished) -> Commit:
        if landed.commit not in self._originals:
            if not self._is_obtainable(landed.commit, landed.target):
                raise _absent(landed)
            (self._originals[landed.commit],) = read_commits(self._git, [landed.commit])
        return self._originals[landed.commit]

    def _todo(self, roots: Sequence[Need]) -> list[tuple[LandingFinished, Need]]:
        """In the order in which they landed."""
        todo = [(landed, need) for need in self._needs(roots) for landed in self._lacks(need.packet)]
        return sorted(todo, key=lambda each: each[0].seq)

    def _apply(self, roots: Sequence[Need]) -> Plan | _Clash:
        """A commit that changes nothing is left out."""
        git, steps = self._git, list[Step]()
        tree = git.tree_of(self._tip)
        for landed, need in self._todo(roots):
            self._run.guard()
            original = self._original(landed)
            before = git.tree_of(original.parents[0])
            after, conflicts = git.transplant(before, original.tree, tree)
            if conflicts:
                return _Clash(landed, conflicts)
            # If it undoes work that the branch lacks, git sees no conflict. But taking it off again would add that.
            undone = _Clash(landed, tuple(git.changed_paths(tree, git.transplant(original.tree, before, after)[0])))
            if undone.paths and self._overlap(undone, roots):
                return undone
            if after != tree:
                steps.append(Step(need, landed, original, after))
            tree = after
        return Plan(steps, tree)

    def _overlap(self, clash: _Clash, roots: Sequence[Need]) -> Need | None:
        """The latest packet before the conflicting commit that changed the same files, and is not yet coming."""
        coming, landed = {need.packet.id for need in self._needs(roots)}, clash.landed
        trailer = "--format=%(trailers:key=Charter-Packet,valueonly)"
        options = (f"-{MAX_OVERLAPS}", "--no-merges", "--no-show-signature", trailer, f"{self._tip}..{landed.commit}^")
        for name in self._git.text("--literal-pathspecs", "log", *options, "--", *clash.paths).split():
            if name not in coming and (packet := self._state.find_packet(name)) and self._lacks(packet):
                return Need(packet, "overlap", landed.packet, is_extra=True)
        return None

    def _conflict(self, clash: _Clash) -> CharterError:
        return CharterError(
            f"{clash.landed.packet} conflicts with {self._branch} in {some_names(clash.paths)}.",
            "`charter agent --exec` on that branch offers a repair. "
            f"Or resolve it by hand, with `git cherry-pick {clash.landed.commit[:12]}`.",
            code="conflict",
        )


def _absent(landed: LandingFinished) -> CharterError:
    message = f"The commit {landed.commit[:12]} of {landed.packet} is not in this repository."
    return CharterError(message, f"Fetch or restore the branch {landed.target}.", code="lost")


def _needing(packet: str, other: str) -> CharterError:
    return CharterError(f"{packet} needs {other}, which is left out.", code="left_out")


def _is_only_in_a_checkout(state: State, packet: PacketState) -> bool:
    parts = [part for member in thread_of(state, packet) for part in with_children(state, member)]
    records = (state.request(part.worked).recorded for part in parts if part.phase == "DONE" and part.worked)
    return any(each and each.base_commit is None and each.files_changed for each in records)
