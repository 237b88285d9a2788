"""Which commits go to the branch, in which order, and the tree after each. Nothing here moves or records."""

from collections.abc import Sequence

from msgspec import Struct

from charter.events.errors import CharterError
from charter.events.requests import LandingAbandoned, LandingFinished
from charter.git.rewrites import Commit, commits
from charter.harness.context import Run
from charter.projections.packets import PacketState
from charter.projections.state import State
from charter.rules.names import some_names
from charter.rules.picking import Need, needs, require_takeable

MAX_OVERLAPS = 100  # earlier commits in the files of one conflict


class Step(Struct, frozen=True):
    need: Need
    landed: LandingFinished
    original: Commit
    tree: str


class Conflict(Struct, frozen=True):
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
        while isinstance(result := self._apply(state, [*wanted, *overlaps]), Conflict):
            overlaps.append(self._overlap(state, result, [*wanted, *overlaps]))
        for overlap in overlaps[:-1]:
            fewer = [each for each in overlaps if each is not overlap]
            if not isinstance(shorter := self._apply(state, [*wanted, *fewer]), Conflict):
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

    def _apply(self, state: State, roots: Sequence[Need]) -> list[Step] | Conflict:
        """In the order in which they landed. One that changes nothing, as after a squash, is left out."""
        git, steps = self._git, list[Step]()
        tree = git.tree_of(self._tip)
        todo = [(landed, need) for need in self._needs(state, roots) for landed in self._lacks(state, need.packet)]
        for landed, need in sorted(todo, key=lambda each: each[0].seq):
            self._run.guard()
            original = self._original(landed)
            after, conflicts = git.transplant(git.tree_of(original.parents[0]), original.tree, tree)
            if conflicts:
                return Conflict(landed, conflicts)
            if after != tree:
                steps.append(Step(need, landed, original, after))
            tree = after
        return steps

    def _overlap(self, state: State, conflict: Conflict, roots: Sequence[Need]) -> Need:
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
